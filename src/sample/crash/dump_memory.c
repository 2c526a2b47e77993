#include "sample/crash/dump_memory.h"

enum { BLOCK_WORDS = 256 };

bool dump_holds(const Dump *dump, uint32_t address)
{
    uint32_t word;
    return dump_words(dump, (Span){ address, 1 }, &word);
}

bool dump_read_range(Target *target, uint64_t start, uint64_t end, Dump *dump, GError **error)
{
    while (start < end && dump_holds(dump, start))
        start += 4;
    g_autofree uint32_t *words = g_malloc(end - start);
    uint32_t count = 0;
    for (uint32_t stride = BLOCK_WORDS; stride && start + 4 * count < end;) {
        Span span = { start + 4 * count, MIN(stride, (end - start) / 4 - count) };
        bool readable;
        if (!target->ops->read(target, span, words + count, &readable, error))
            return false;
        count += readable ? span.count : 0;
        stride = readable ? stride : span.count / 2;
    }
    if (count)
        dump_add(dump, start, g_bytes_new(words, 4 * count));
    return true;
}

static bool copy_words(const Dump *dump, uint32_t address, Snapshot *snapshot)
{
    uint32_t words[BLOCK_WORDS], known;
    Span span = { address, 0 };
    for (uint32_t at = address; address % 4 == 0 && span.count < BLOCK_WORDS; at += 4) {
        if (snapshot_word(snapshot, at, &known) ||
            !dump_words(dump, (Span){ at, 1 }, &words[span.count]))
            break;
        span.count++;
    }
    uint32_t *place = span.count ? snapshot_add(snapshot, span) : NULL;
    if (place)
        memcpy(place, words, 4 * span.count);
    return place;
}

void dump_walk(const Dump *dump, const Unwinder *unwinder, Snapshot *snapshot, Stack *stack)
{
    do
        unwinder_walk(unwinder, snapshot, stack);
    while (stack->end == END_NEEDS_WORD && copy_words(dump, stack->missing, snapshot));
}
