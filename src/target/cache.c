#include "target/cache.h"

#include "target/memory.h"

/* No hole in a memory map is this small, so what lies between two words that near is memory. */
enum { MAX_GAP_WORDS = 63 };

struct MemoryCache {
    Target base;
    Target *target;
    GHashTable *words; /* by address */
    unsigned misses;
};

static bool look_up(const MemoryCache *cache, Span span, uint32_t *words)
{
    for (uint32_t i = 0; i < span.count; i++) {
        void *word;
        if (!g_hash_table_lookup_extended(cache->words, GUINT_TO_POINTER(span.address + 4 * i),
                                          NULL, &word))
            return false;
        words[i] = GPOINTER_TO_UINT(word);
    }
    return true;
}

static bool read_memory(Target *base, Span span, uint32_t *words, bool *readable, GError **error)
{
    MemoryCache *cache = (MemoryCache *)base;
    *readable = look_up(cache, span, words);
    if (*readable)
        return true;
    cache->misses++;
    if (!cache->target->ops->read(cache->target, span, words, readable, error))
        return false;
    /* A word keeps the value that it had first, so that all readers see the same. */
    for (uint32_t i = 0; *readable && i < span.count; i++) {
        Span one = { span.address + 4 * i, 1 };
        if (!look_up(cache, one, &words[i]))
            memory_cache_put(cache, &one, 1, &words[i]);
    }
    return true;
}

MemoryCache *memory_cache_new(Target *target)
{
    static const TargetOps ops = { .read = read_memory };
    MemoryCache *cache = g_new(MemoryCache, 1);
    *cache = (MemoryCache){ .base = { .ops = &ops, .costs = target->costs },
                            .target = target,
                            .words = g_hash_table_new(NULL, NULL) };
    return cache;
}

void memory_cache_free(MemoryCache *cache)
{
    if (cache)
        g_hash_table_unref(cache->words);
    g_free(cache);
}

Target *memory_cache_target(MemoryCache *cache)
{
    return &cache->base;
}

void memory_cache_put(MemoryCache *cache, const Span *spans, size_t count, const uint32_t *words)
{
    for (const Span *span = spans; span < spans + count; span++)
        for (uint32_t i = 0; i < span->count; i++)
            g_hash_table_insert(cache->words, GUINT_TO_POINTER(span->address + 4 * i),
                                GUINT_TO_POINTER(*words++));
}

unsigned memory_cache_misses(const MemoryCache *cache)
{
    return cache->misses;
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void join_spans(GArray *spans, uint32_t max_gap)
{
    g_array_sort(spans, compare_spans);
    guint kept = 0;
    for (guint i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        Span *last = kept ? &g_array_index(spans, Span, kept - 1) : NULL;
        if (last && (span.address - last->address) / 4 <= last->count + max_gap)
            last->count = MAX(last->count, (span.address - last->address) / 4 + span.count);
        else
            g_array_index(spans, Span, kept++) = span;
    }
    g_array_set_size(spans, kept);
}

void spans_merge(GArray *spans, const Target *target)
{
    join_spans(spans, (uint32_t)MIN(target->costs.span / target->costs.word, MAX_GAP_WORDS));
}

size_t spans_word_count(const GArray *spans)
{
    size_t count = 0;
    for (guint i = 0; i < spans->len; i++)
        count += g_array_index(spans, Span, i).count;
    return count;
}

static void add_word(void *address, void *word G_GNUC_UNUSED, void *spans)
{
    g_array_append_vals(spans, &(Span){ GPOINTER_TO_UINT(address), 1 }, 1);
}

GArray *memory_cache_spans(const MemoryCache *cache)
{
    GArray *spans = g_array_new(false, false, sizeof(Span));
    g_hash_table_foreach(cache->words, add_word, spans);
    join_spans(spans, 0);
    return spans;
}

bool memory_cache_refresh(MemoryCache *cache, GError **error)
{
    g_autoptr(GArray) spans = memory_cache_spans(cache);
    spans_merge(spans, cache->target);
    g_autofree uint32_t *words = g_new(uint32_t, spans_word_count(spans));
    bool readable;
    g_hash_table_remove_all(cache->words);
    if (!target_read_spans(cache->target, (Span *)spans->data, spans->len, words, &readable, error))
        return false;
    if (readable)
        memory_cache_put(cache, (Span *)spans->data, spans->len, words);
    return true;
}
