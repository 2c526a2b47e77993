#include "session/rtt_copy.h"

#include <string.h>

#include "arm/debug_registers.h"
#include "target/cache.h"
#include "target/memory.h"

static GArray *spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Span));
}

static void add_span(GArray *spans, Span span)
{
    g_array_append_val(spans, span);
}

/* The start of the block's id, which reads as 0 only while the bus is dead. */
static Span witness(const RttView *view)
{
    return (Span){ view->symbol->range.address, 1 };
}

/* `words` is new, and all zeros if a span cannot be read. */
static bool read_spans(const RttView *view, const GArray *spans, uint32_t **words, GError **error)
{
    size_t count = spans_word_count(spans);
    bool readable;
    *words = g_new(uint32_t, count);
    if (!target_read_spans(view->target, &g_array_index(spans, Span, 0), spans->len, *words,
                           &readable, error))
        return false;
    memset(*words, 0, readable ? 0 : 4 * count);
    return true;
}

/* Reads `spans`, and then the block in the same batch. */
static bool read_with_block(const RttView *view, GArray *spans, uint32_t **words, RttBlock *block,
                            bool *is_halted, GError **error)
{
    size_t start = spans_word_count(spans);
    Span own = rtt_block_span(view->symbol, view->channels);
    bool runs_on = view->target->caps.live_access;
    add_span(spans, own);
    if (runs_on) {
        add_span(spans, witness(view));
        add_span(spans, (Span){ DHCSR, 1 });
    }
    if (!read_spans(view, spans, words, error))
        return false;
    const uint32_t *after = *words + start + own.count;
    *block = (RttBlock){ 0 };
    memcpy(block, *words + start, !runs_on || after[0] ? 4 * own.count : 0);
    *is_halted = runs_on && after[1] & DHCSR_S_HALT;
    return true;
}

bool rtt_copy_block(const RttView *view, RttBlock *block, bool *is_halted, GError **error)
{
    g_autoptr(GArray) spans = spans_new();
    g_autofree uint32_t *words = NULL;
    return read_with_block(view, spans, &words, block, is_halted, error);
}

/* Reads each of the span's words that is 0 again, between two witnesses. `count` is how many words
 * from its start are then certain. */
static bool confirm_zeros(const RttView *view, Span span, uint32_t *words, uint32_t *count,
                          GError **error)
{
    g_autoptr(GArray) spans = spans_new();
    add_span(spans, witness(view));
    for (uint32_t i = 0; i < span.count && view->target->caps.live_access; i++) {
        if (words[i] == 0) {
            add_span(spans, (Span){ span.address + 4 * i, 1 });
            add_span(spans, witness(view));
        }
    }
    *count = span.count;
    if (spans->len == 1)
        return true;
    g_autofree uint32_t *again = NULL;
    if (!read_spans(view, spans, &again, error))
        return false;
    for (guint i = spans->len - 1; i > 0; i -= 2) {
        uint32_t index = (g_array_index(spans, Span, i - 1).address - span.address) / 4;
        words[index] = again[i - 1];
        if (!again[i - 1] && !(again[i - 2] && again[i]))
            *count = index;
    }
    return true;
}

bool rtt_copy_unread(const RttView *view, unsigned index, const RttChannel *channel, uint32_t limit,
                     GByteArray *bytes, GError **error)
{
    uint32_t size = MIN(rtt_unread(channel), limit);
    uint32_t to_end = MIN(size, channel->size - channel->read);
    const Range parts[] = { { channel->buffer + channel->read, to_end },
                            { channel->buffer, size - to_end } };
    size_t part_count = (size > 0) + (size > to_end);
    g_autoptr(GArray) spans = spans_new();
    for (size_t i = 0; i < part_count; i++)
        add_span(spans, span_covering(parts[i].address, parts[i].size));
    g_autofree uint32_t *words = NULL;
    RttBlock block = { 0 };
    bool is_halted;
    if (size && !read_with_block(view, spans, &words, &block, &is_halted, error))
        return false;
    const RttChannel *after = rtt_channel(&block, index);
    bool is_whole = after && after->buffer == channel->buffer && after->read == channel->read &&
                    rtt_unread(after) >= size;
    uint32_t *part = words;
    for (size_t i = 0; i < part_count && is_whole; i++) {
        Span span = g_array_index(spans, Span, i);
        uint32_t certain, skipped = parts[i].address % 4;
        if (!confirm_zeros(view, span, part, &certain, error))
            return false;
        g_byte_array_append(bytes, (const uint8_t *)part + skipped,
                            certain ? MIN(parts[i].size, 4 * certain - skipped) : 0);
        is_whole = certain == span.count;
        part += span.count;
    }
    return true;
}
