#include "unwind/analysis/naked.h"

#include "elf/code.h"
#include "unwind/analysis/audit.h"
#include "unwind/analysis/frame_state.h"

#define ENTRY_HOOK "__cyg_profile_func_enter"

enum { COUNTER_BYTES = 8, MAX_UPDATE_LENGTH = 16 };

static bool ends_straight_code(const ThumbInstruction *instruction)
{
    return instruction->operation == THUMB_BRANCH || thumb_is_call(instruction) ||
           instruction->writes >> CPU_PC & 1;
}

/* By its shown name, since link-time optimisation may clone it. */
static bool is_entry_hook(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    return function && g_str_equal(symbol_name(image, function), ENTRY_HOOK);
}

static bool calls_hook_unprepared(const RuleTable *rules, Sweep sweep)
{
    while (sweep_next(&sweep) && !ends_straight_code(&sweep.instruction))
        continue;
    const Rule *rule = rule_table_at(rules, sweep.address);
    return rule && sweep.instruction.operation == THUMB_CALL &&
           is_entry_hook(sweep.image, sweep.instruction.immediate) &&
           place_equal(rule->caller[CPU_SP], place_new(CPU_SP, 0, false));
}

/* Passes over the update of a counter. Returns the registers that it overwrote with the count, or
 * 0 if the code is anything else. `pointer` gets the one that holds the counter's address. */
static unsigned pass_update(Sweep *sweep, Range counters, unsigned *pointer)
{
    FrameState state = frame_state_at_entry();
    unsigned count = 0, stored = 0;
    for (unsigned i = 0; i < MAX_UPDATE_LENGTH && stored < COUNTER_BYTES; i++) {
        const ThumbInstruction *instruction = &sweep->instruction;
        if (!sweep_next(sweep) || ends_straight_code(instruction) ||
            instruction->reads & frame_state_intact(&state))
            return 0;
        Value base = frame_state_read(&state, instruction->rn, sweep->address);
        bool is_counter = instruction->size && base.base == VALUE_CONSTANT &&
                          range_contains(counters, base.offset + instruction->immediate);
        if (is_counter)
            *pointer = 1u << instruction->rn;
        if (is_counter && instruction->operation == THUMB_STORE)
            stored += instruction->size;
        bool makes_count = is_counter || instruction->reads & count;
        count = makes_count ? count | instruction->writes : count & ~instruction->writes;
        frame_state_execute(&state, instruction, sweep->address, sweep->image);
    }
    return stored == COUNTER_BYTES ? count : 0;
}

static bool may_count_again(Sweep sweep)
{
    while (sweep_next(&sweep))
        if (sweep.instruction.adds_carry)
            return true;
    return false;
}

static bool reads_after_update(Sweep sweep, Range counters)
{
    unsigned pointer = 0;
    unsigned clobbered = pass_update(&sweep, counters, &pointer);
    if (clobbered && !may_count_again(sweep))
        clobbered |= pointer;
    while (clobbered && sweep_next(&sweep)) {
        bool is_padding = sweep.instruction.operation == THUMB_STORE &&
                          sweep.instruction.rn == CPU_SP && sweep.instruction.writeback;
        if (sweep.instruction.reads & clobbered && !is_padding)
            return true;
        clobbered &= ends_straight_code(&sweep.instruction) ? 0 : ~sweep.instruction.writes;
    }
    return false;
}

static Range find_counters(const Image *image)
{
    size_t count;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(segments[i].name, "__llvm_prf_cnts"))
            return segments[i].range;
    /* A linker script may have put them in another section. */
    const Symbol *start = image_find_symbol(image, "__start___llvm_prf_cnts");
    const Symbol *stop = image_find_symbol(image, "__stop___llvm_prf_cnts");
    return start && stop
               ? (Range){ start->range.address, stop->range.address - start->range.address }
               : (Range){ 0 };
}

GArray *naked_find_instrumented(const Image *image, const RuleTable *rules, const Origins *origins)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(InstrumentedNaked));
    bool has_hook = image_find_symbol(image, ENTRY_HOOK);
    Range counters = find_counters(image);
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        Sweep sweep = sweep_new(image, sweep_own_range(image, i));
        InstrumentedNaked naked = { &functions[i], INSTRUMENTED_BY_COUNTER };
        /* Clang saves nothing in any function that never returns. */
        const Origin *origin = origins_at(origins, functions[i].range.address);
        bool returns = origin && !origin->never_returns;
        if (has_hook && returns && calls_hook_unprepared(rules, sweep))
            naked.kind = INSTRUMENTED_BY_HOOK;
        else if (!counters.size || !reads_after_update(sweep, counters))
            continue;
        g_array_append_val(found, naked);
    }
    return found;
}
