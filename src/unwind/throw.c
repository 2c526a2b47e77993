#include "unwind/throw.h"

#include "elf/code.h"
#include "unwind/analysis/callers.h"

/* Distances below the CFA. */
enum { SAVED_LR = 8, SAVED_PC = 4, FRAME_SIZE = 72 };

bool throw_is_wrapper(const Symbol *function)
{
    static const char *const names[] = { "Unwind_RaiseException", "Unwind_Resume",
                                         "Unwind_Resume_or_Rethrow", "Unwind_ForcedUnwind", NULL };
    return function && function->raw_name[0] == '_' &&
           g_strv_contains(names, function->raw_name + strspn(function->raw_name, "_"));
}

bool throw_has_registers_at_top(const Rule *rule)
{
    return place_equal(rule->caller[CPU_SP], place_new(CPU_SP, FRAME_SIZE, false));
}

bool throw_is_linked(const Image *image)
{
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        if (throw_is_wrapper(&functions[i]))
            return true;
    return false;
}

/* No frame further up can be waiting for a wrapper, so such an address is the original. */
static bool follows_call_to(const Image *image, uint32_t address, const Symbol *function)
{
    ThumbInstruction call;
    return address & 1 && thumb_fetch(image, address - 5, &call) && call.operation == THUMB_CALL &&
           function && call.immediate == function->range.address;
}

bool throw_find_return_address(Walk *walk, uint32_t cfa, uint32_t *return_address)
{
    const Image *image = walk->unwinder->image;
    const Symbol *wrapper = image_function_at(image, walk_last_frame(walk)->address - 1);
    for (uint32_t depth = SAVED_LR; depth >= SAVED_PC; depth -= 4) {
        if (!walk_stack_word(walk, cfa - depth, return_address))
            return false;
        if (follows_call_to(image, *return_address, wrapper))
            return true;
    }
    *return_address = 0;
    return true;
}

bool throw_step_from_rewritten(Walk *walk, const Rule *rule)
{
    Rule bare = rule_new_gap(GAP_NEVER_SAVED);
    bare.caller[CPU_SP] = rule->caller[CPU_SP];
    return callers_step(walk, &bare);
}
