#include "rtos/task.h"

/* Another read costs more than this many words. */
enum { MAX_SPAN_WORDS = 64 };

/* The span that covers the word at `first`, and as many of those after it as are near. */
static Span span_from(const Watch *watch, unsigned first, unsigned *end)
{
    uint32_t low = watch->words[first].address, high = low;
    for (*end = first + 1; *end < watch->count; ++*end) {
        uint32_t address = watch->words[*end].address;
        if ((MAX(high, address) - MIN(low, address)) / 4 >= MAX_SPAN_WORDS)
            break;
        low = MIN(low, address);
        high = MAX(high, address);
    }
    return (Span){ low, (high - low) / 4 + 1 };
}

bool watch_check(const Watch *watch, Target *target, bool *holds, GError **error)
{
    *holds = true;
    for (unsigned i = 0, end; *holds && i < watch->count; i = end) {
        uint32_t words[MAX_SPAN_WORDS];
        Span span = span_from(watch, i, &end);
        if (!target->ops->read(target, span, words, holds, error))
            return false;
        for (const WordGuard *word = watch->words + i; *holds && word < watch->words + end; word++)
            *holds = words[(word->address - span.address) / 4] == word->value;
    }
    return true;
}

bool handles_contain(const GArray *handles, uint32_t handle)
{
    for (guint i = 0; i < handles->len; i++)
        if (g_array_index(handles, uint32_t, i) == handle)
            return true;
    return false;
}

bool handles_add(GArray *handles, uint32_t handle)
{
    if (handles_contain(handles, handle))
        return false;
    g_array_append_val(handles, handle);
    return true;
}

bool task_is_same(const Task *a, const Task *b)
{
    return a->handle == b->handle && a->stack_low == b->stack_low &&
           a->stack_high == b->stack_high && g_str_equal(a->name, b->name);
}
