/* What has been read of a core during one halt. Targets fill it and the unwinder reads it. */
#pragma once

#include <stddef.h>

#include "arm/registers.h"

/* Consecutive aligned words of target memory. */
typedef struct {
    uint32_t address;
    uint32_t count;
} Span;

static inline bool span_contains(Span span, uint32_t address)
{
    return address >= span.address && (address - span.address) / 4 < span.count;
}

/* Fixed sizes, so that nothing is allocated while the core is halted. */
enum { SNAPSHOT_MAX_SPANS = 1024, SNAPSHOT_MAX_WORDS = 16384 };

typedef struct {
    Registers registers;
    size_t span_count;
    size_t word_count;
    Span spans[SNAPSHOT_MAX_SPANS];
    uint32_t words[SNAPSHOT_MAX_WORDS]; /* the spans' words, back to back */
} Snapshot;

/* Forgets every register and word. */
void snapshot_clear(Snapshot *snapshot);

/* Adds `span` and returns the place for its words, or NULL if the snapshot is full. */
uint32_t *snapshot_add(Snapshot *snapshot, Span span);

/* Forgets all but the first `span_count` spans. */
void snapshot_truncate(Snapshot *snapshot, size_t span_count);

/* False if the word at `address` has not been read, or `address` is not aligned. */
bool snapshot_word(const Snapshot *snapshot, uint32_t address, uint32_t *word);
