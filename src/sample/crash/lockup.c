#include "sample/crash/lockup.h"

#include "arm/debug_registers.h"
#include "elf/code.h"
#include "elf/symbols.h"
#include "sample/crash/dump_memory.h"

enum { BL_BYTES = 4 };

/* Bounds the search. A function has shown its kinds of frame long before. */
enum { MAX_BYTES_TRIED = 16 * 1024 };

typedef struct {
    const Dump *dump;
    const BacktraceOptions *options;
    Snapshot snapshot;
    Stack walk;
    Stack agreed;  /* of no frames until a walk is complete */
    size_t shared; /* how many of its outermost frames every complete walk has */
} Search;

static void walk_from(Search *search, uint32_t pc)
{
    search->snapshot.registers = search->dump->registers;
    search->snapshot.registers.value[CPU_PC] = pc;
    dump_walk(search->dump, search->options->unwinder, &search->snapshot, &search->walk);
}

static const StackFrame *from_root(const Stack *stack, size_t index)
{
    return &stack->frames[stack->depth - 1 - index];
}

static void compare_walk(Search *search)
{
    const Stack *walk = &search->walk;
    if (!search->agreed.depth) {
        search->agreed = *walk;
        search->shared = walk->depth - 1;
    }
    size_t same = 0;
    while (same < MIN(search->shared, walk->depth - 1) &&
           from_root(walk, same)->address == from_root(&search->agreed, same)->address &&
           from_root(walk, same)->sp == from_root(&search->agreed, same)->sp)
        same++;
    search->shared = same;
}

static void try_function_at(Search *search, uint32_t address)
{
    const Symbol *function = image_function_at(search->options->image, address);
    uint32_t size = function ? MIN(function->range.size, MAX_BYTES_TRIED) : 0;
    for (uint32_t offset = 0; offset < size; offset += 2) {
        walk_from(search, function->range.address + offset);
        if (stack_is_complete(&search->walk) && search->walk.depth > 1)
            compare_walk(search);
    }
}

/* The handler of the active exception, or else 0. */
static uint32_t active_handler(const Dump *dump, const Image *image)
{
    uint32_t number = dump->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (size_t i = 0; i < image_file_count(image); i++) {
        const VectorTable *other = image_file(image, i)->vectors;
        if (other && other->address == dump_word_or_zero(dump, VTOR))
            vectors = other;
    }
    return vectors && number && number < vectors->count ? vectors->handlers[number] : 0;
}

/* The function that a BL calls, if one ends at `return_address`; or else 0. */
static uint32_t callee_before(const Image *image, uint32_t return_address)
{
    ThumbInstruction call;
    bool is_direct =
        thumb_fetch(image, return_address - BL_BYTES, &call) && call.operation == THUMB_CALL;
    return is_direct ? call.immediate : 0;
}

void lockup_recover(Backtrace *backtrace, const BacktraceOptions *options)
{
    Stack *stack = &backtrace->stack;
    stack->depth = 1;
    stack->end = END_NO_RULE;
    stack->exc_return = stack->exception_frame_end = 0;
    if (!options->image)
        return;
    g_autofree Search *search = g_new0(Search, 1);
    search->dump = backtrace->dump;
    search->options = options;
    uint32_t link = backtrace->dump->registers.value[CPU_LR] & ~1u;
    const uint32_t suspects[] = { active_handler(backtrace->dump, options->image), link - 2,
                                  callee_before(options->image, link) };
    for (size_t i = 0; i < G_N_ELEMENTS(suspects); i++)
        if (suspects[i])
            try_function_at(search, suspects[i]);
    if (!search->shared)
        return;
    Stack *outer = &backtrace->outer;
    memcpy(outer->frames, from_root(&search->agreed, search->shared - 1),
           search->shared * sizeof *outer->frames);
    outer->depth = search->shared;
    outer->end = search->agreed.end;
    backtrace->broken_by = BREAK_LOCKUP;
}
