#include "arm/snapshot.h"

void snapshot_clear(Snapshot *snapshot)
{
    snapshot->registers.known = 0;
    snapshot->span_count = 0;
    snapshot->word_count = 0;
}

uint32_t *snapshot_add(Snapshot *snapshot, Span span)
{
    if (snapshot->span_count == SNAPSHOT_MAX_SPANS ||
        span.count > SNAPSHOT_MAX_WORDS - snapshot->word_count)
        return NULL;
    uint32_t *words = snapshot->words + snapshot->word_count;
    snapshot->spans[snapshot->span_count++] = span;
    snapshot->word_count += span.count;
    return words;
}

void snapshot_truncate(Snapshot *snapshot, size_t span_count)
{
    while (snapshot->span_count > span_count)
        snapshot->word_count -= snapshot->spans[--snapshot->span_count].count;
}

bool snapshot_word(const Snapshot *snapshot, uint32_t address, uint32_t *word)
{
    if (address % 4)
        return false;
    const uint32_t *words = snapshot->words;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        Span span = snapshot->spans[i];
        if (span_contains(span, address)) {
            *word = words[(address - span.address) / 4];
            return true;
        }
        words += span.count;
    }
    return false;
}
