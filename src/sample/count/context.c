#include "sample/count/context.h"

/* The compiler splits f into f, f.part.0 and f.cold. */
static bool is_own_part(const Context *context, const Symbol *caller, const Symbol *function)
{
    const Image *image = context->setup->image;
    return caller && function && caller != function && strchr(function->raw_name, '.') &&
           (strstr(function->raw_name, ".part.") || strstr(function->raw_name, ".cold")) &&
           g_str_equal(symbol_name(image, caller), symbol_name(image, function));
}

static void push(Context *context, OpenCall call, const Block *block)
{
    if (context->depth == context->capacity) {
        context->capacity = 2 * context->capacity + 8;
        context->calls = g_renew(OpenCall, context->calls, context->capacity);
    }
    call.function = block->function;
    call.address = block->start;
    call.is_counted = !is_own_part(context, call.caller, block->function);
    call.start = context->executed;
    context->calls[context->depth++] = call;
    if (call.is_counted)
        context->setup->begin(context->setup->data, context);
}

static void pop_to(Context *context, size_t depth, bool has_returned)
{
    for (; context->depth > depth; context->depth--)
        if (context_top(context)->is_counted)
            context->setup->end(context->setup->data, context, has_returned);
}

Context *context_new(const ContextSetup *setup, unsigned number, CallPath *root, const Block *first)
{
    Context *context = g_new(Context, 1);
    *context = (Context){ .setup = setup, .number = number, .last = first };
    push(context, (OpenCall){ .path = root }, first);
    return context;
}

void context_free(Context *context, bool has_returned)
{
    pop_to(context, 0, has_returned);
    g_free(context->calls);
    g_free(context);
}

/* A system call may end with an SVC, whose handler returns for it. */
static bool returns_to(const Context *context, uint32_t address)
{
    return (block_is_indirect(context->last) || context->last->exit == EXIT_SVC) &&
           address == context_top(context)->return_address;
}

bool context_expects(const Context *context, uint32_t address)
{
    const Block *last = context->last;
    /* A handler may return to its own last instruction, where what it interrupted shares code. */
    bool may_repeat =
        context->number || last->exit != EXIT_RETURN || context_top(context)->return_address;
    return address == last->next || address == last->target ||
           (address == last->last && may_repeat) || returns_to(context, address);
}

/* The index of the innermost call that was no tail call. */
static size_t chain_start(const Context *context)
{
    size_t index = context->depth - 1;
    while (context->calls[index].entry != ENTRY_CALL)
        index--;
    return index;
}

static bool was_made_by(const OpenCall *call, const Symbol *function)
{
    return call->entry == ENTRY_CALL && call->caller == function;
}

size_t context_count_frames(const Context *context, const Symbol *function)
{
    size_t frames = context->last->function == function;
    for (size_t i = 1; i < context->depth; i++)
        frames += was_made_by(&context->calls[i], function);
    return frames;
}

void context_unwind(Context *context, const Symbol *function, size_t frames)
{
    size_t depth = context->depth;
    for (size_t i = 1, seen = 0; i < context->depth && seen < frames; i++)
        if (was_made_by(&context->calls[i], function)) {
            depth = i;
            seen++;
        }
    if (context->last->function != function || context_count_frames(context, function) > frames)
        pop_to(context, depth, false);
}

static void replace(Context *context, size_t index, const Block *block)
{
    OpenCall call = context->calls[index];
    context->replaced_depth = index + 1;
    pop_to(context, index, true);
    context->replaced_depth = 0;
    push(context, call, block);
}

static void call(Context *context, CallEntry entry, const Block *block)
{
    const OpenCall *top = context_top(context);
    const Block *last = context->last;
    push(context,
         (OpenCall){ .path = call_tree_call(context->setup->tree, top->path, last->next),
                     .entry = entry,
                     .return_address = entry == ENTRY_CALL ? last->next : top->return_address,
                     .caller = last->function },
         block);
}

/* The caller keeps its frame, as in the source. But a cycle of tail calls, and the operations of
 * an interpreter that jump to each other, would make stacks without end. */
static void tail_call(Context *context, const Block *block)
{
    for (size_t i = chain_start(context); i < context->depth; i++)
        if (context->calls[i].function == block->function) {
            replace(context, i, block);
            return;
        }
    CallEntry entry = block_is_indirect(context->last) ? ENTRY_JUMP : ENTRY_BRANCH;
    if (function_is_veneer(context->last->function) ||
        (entry == ENTRY_JUMP && context_top(context)->entry == ENTRY_JUMP))
        replace(context, context->depth - 1, block);
    else
        call(context, entry, block);
}

/* Armv6-M also uses BL for a long jump, and a call in an IT block may not be made. */
static bool is_call(const Block *last, const Block *block)
{
    bool is_local = last->exit == EXIT_CALL && last->function && last->function->is_sized &&
                    block->function == last->function;
    return block_calls(last) && (block->is_entry || (block->start != last->next && !is_local));
}

void context_follow(Context *context, const Block *block)
{
    const Block *last = context->last;
    /* The same instruction again, as after a fault. */
    if (block->start == last->last && !returns_to(context, block->start))
        return;
    if (is_call(last, block))
        call(context, ENTRY_CALL, block);
    else if (returns_to(context, block->start))
        pop_to(context, MAX(chain_start(context), 1), true);
    else if (block->function == last->function)
        return;
    else if (block->is_entry)
        tail_call(context, block);
    else if (block->function && !context_expects(context, block->start))
        context_unwind(context, block->function, SIZE_MAX);
}
