/* Remembers the memory that is read through it, so that code which reads a word here and a word
 * there can be served from one batch. */
#pragma once

#include "target/target.h"

typedef struct MemoryCache MemoryCache;

/* `target` must outlive it. */
MemoryCache *memory_cache_new(Target *target);
void memory_cache_free(MemoryCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryCache, memory_cache_free)

/* Borrows a target that can do nothing but `read`. */
Target *memory_cache_target(MemoryCache *cache);

/* Adds or replaces words, which lie back to back. */
void memory_cache_put(MemoryCache *cache, const Span *spans, size_t count, const uint32_t *words);

/* How many reads have gone on to the target. */
unsigned memory_cache_misses(const MemoryCache *cache);

/* A new array of the Spans that it holds, in order. */
GArray *memory_cache_spans(const MemoryCache *cache);

/* Reads all that it holds again, in one batch. */
bool memory_cache_refresh(MemoryCache *cache, GError **error);

/* Sorts an array of Spans, and joins those that are cheaper for `target` to read as one. */
void spans_merge(GArray *spans, const Target *target);

size_t spans_word_count(const GArray *spans);
