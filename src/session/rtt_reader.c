#include "session/rtt_reader.h"

#include <math.h>
#include <string.h>

#include "arm/debug_registers.h"
#include "target/memory.h"

/* In seconds. The last is for firmware that may yet set up a channel, or make one block. */
static const double MIN_INTERVAL = 0.001;
static const double MAX_INTERVAL = 0.01;
static const double WATCH_INTERVAL = 0.05;

/* For a GDB server, through which every access is a halt. */
static const double MAX_HALTED_SHARE = 0.03;

/* From one channel in one poll, so that samples go on beside a large ring. */
enum { MAX_CHUNK_BYTES = 4096 };

/* The last chunk of a channel, and where it came from. */
typedef struct {
    GBytes *bytes; /* NULL before the first */
    RttChannel channel;
    uint64_t resets;
    bool is_named_binary;
} Taken;

struct RttReader {
    Target *target;
    const Image *image;
    const Symbol *symbol;
    RttSink sink;
    size_t channels; /* worth reading */
    double interval;
    double due;
    Taken taken[RTT_MAX_CHANNELS];
};

RttReader *rtt_reader_new(Target *target, const Image *image, RttSink sink)
{
    const Symbol *symbol = rtt_find(image);
    if (!symbol)
        return NULL;
    RttReader *reader = g_new(RttReader, 1);
    *reader =
        (RttReader){ target, image, symbol, sink, RTT_MAX_CHANNELS, .interval = MIN_INTERVAL };
    return reader;
}

/* Reads the first `count` of `spans`, and then in the same batch the block and DHCSR. `spans` and
 * `words` have room for these. A block that cannot be read has no channels. */
static bool read_with_block(RttReader *reader, Span *spans, size_t count, uint32_t *words,
                            RttBlock *block, bool *is_halted, GError **error)
{
    const uint32_t *block_words = words;
    for (size_t i = 0; i < count; i++)
        block_words += spans[i].count;
    Span block_span = spans[count++] = rtt_block_span(reader->symbol, reader->channels);
    bool has_status = reader->target->caps.live_access, readable;
    if (has_status)
        spans[count++] = (Span){ DHCSR, 1 };
    if (!target_read_spans(reader->target, spans, count, words, &readable, error))
        return false;
    *block = (RttBlock){ 0 };
    memcpy(block, block_words, readable ? 4 * block_span.count : 0);
    *is_halted = readable && has_status && block_words[block_span.count] & DHCSR_S_HALT;
    return true;
}

enum { BLOCK_SPANS = 2, BLOCK_WORDS = sizeof(RttBlock) / 4 + 1 };

/* Copies `size` unread bytes. Leaves `copy` NULL if the channel was not the same afterwards, as
 * after a reset, or on a chip that reads as zeros in sleep. */
static bool copy_unread(RttReader *reader, unsigned index, const RttChannel *channel, uint32_t size,
                        GBytes **copy, GError **error)
{
    uint32_t to_end = MIN(size, channel->size - channel->read);
    const Range parts[] = { { channel->buffer + channel->read, to_end },
                            { channel->buffer, size - to_end } };
    size_t count = parts[1].size ? 2 : 1;
    Span spans[G_N_ELEMENTS(parts) + BLOCK_SPANS];
    for (size_t i = 0; i < count; i++)
        spans[i] = span_covering(parts[i].address, parts[i].size);
    g_autofree uint32_t *words = g_new(uint32_t, size / 4 + 2 * count + BLOCK_WORDS);
    RttBlock block;
    bool is_halted;
    if (!read_with_block(reader, spans, count, words, &block, &is_halted, error))
        return false;
    const RttChannel *after = rtt_channel(&block, index);
    if (!after || after->buffer != channel->buffer || after->read != channel->read ||
        (rtt_blocks(after) && rtt_unread(after) < size))
        return true;
    GByteArray *bytes = g_byte_array_sized_new(size);
    const uint32_t *part = words;
    for (size_t i = 0; i < count; part += spans[i++].count)
        g_byte_array_append(bytes, (const uint8_t *)part + parts[i].address % 4, parts[i].size);
    *copy = g_byte_array_free_to_bytes(bytes);
    return true;
}

/* Some chips drop a write in sleep, and the last chunk is then still at the start of `bytes`. */
static size_t count_repeated(const Taken *last, const Taken *taken)
{
    if (!last->bytes || last->resets != taken->resets || last->channel.read != taken->channel.read)
        return 0;
    size_t size = g_bytes_get_size(last->bytes);
    bool repeats = size <= g_bytes_get_size(taken->bytes) &&
                   memcmp(g_bytes_get_data(last->bytes, NULL), g_bytes_get_data(taken->bytes, NULL),
                          size) == 0;
    return repeats ? size : 0;
}

static void deliver(RttReader *reader, unsigned index, const RttChannel *channel, GBytes *bytes)
{
    Taken *last = &reader->taken[index];
    Taken taken = { bytes, *channel, reader->target->counts.resets, last->is_named_binary };
    if (!last->bytes || last->channel.name != channel->name)
        taken.is_named_binary = rtt_is_named_binary(reader->target, reader->image, channel);
    size_t repeated = count_repeated(last, &taken);
    RttChunk chunk = { .channel = index,
                       .blocks = rtt_blocks(channel),
                       .is_named_binary = taken.is_named_binary,
                       .fell_behind = last->bytes && rtt_is_behind(channel),
                       .bytes = (const uint8_t *)g_bytes_get_data(bytes, NULL) + repeated,
                       .size = g_bytes_get_size(bytes) - repeated };
    reader->sink.take(reader->sink.data, &chunk);
    g_bytes_unref(last->bytes);
    *last = taken;
}

static bool drain_channel(RttReader *reader, unsigned index, const RttChannel *channel,
                          uint32_t limit, GError **error)
{
    uint32_t size = MIN(rtt_unread(channel), limit);
    GBytes *bytes = NULL;
    if (size && !copy_unread(reader, index, channel, size, &bytes, error))
        return false;
    if (!bytes)
        return true;
    uint32_t address = reader->symbol->range.address + offsetof(RttBlock, up) +
                       index * sizeof *channel + offsetof(RttChannel, read);
    bool written =
        target_write_word(reader->target, address, (channel->read + size) % channel->size, error);
    deliver(reader, index, channel, bytes);
    return written;
}

static const RttChannel *wanted_channel(const RttReader *reader, const RttBlock *block,
                                        unsigned index)
{
    const RttChannel *channel = rtt_channel(block, index);
    bool is_asked_for = index == 0 && reader->sink.wants_first_channel;
    return channel && (is_asked_for || rtt_blocks(channel)) ? channel : NULL;
}

/* Aims at rings that are an eighth full, which leaves room for bursts. */
static double next_interval(const RttReader *reader, const RttBlock *block)
{
    double fill = reader->sink.wants_first_channel ? 0 : -1;
    for (unsigned i = 0; i < RTT_MAX_CHANNELS; i++) {
        const RttChannel *channel = wanted_channel(reader, block, i);
        if (channel)
            fill = fmax(fill, (double)rtt_unread(channel) / MIN(channel->size, MAX_CHUNK_BYTES));
    }
    double interval = reader->interval / fmax(8 * fill, 0.8);
    return CLAMP(interval, MIN_INTERVAL, fill < 0 ? WATCH_INTERVAL : MAX_INTERVAL);
}

static bool drain(RttReader *reader, bool is_last, GError **error)
{
    Span spans[BLOCK_SPANS];
    uint32_t words[BLOCK_WORDS];
    RttBlock block;
    bool is_halted;
    if (!read_with_block(reader, spans, 0, words, &block, &is_halted, error))
        return false;
    /* A core at a breakpoint waits for us, and comes first. */
    if (is_halted && !is_last)
        return true;
    reader->channels = rtt_channel(&block, 0) ? block.up_count : RTT_MAX_CHANNELS;
    reader->interval = next_interval(reader, &block);
    for (unsigned i = 0; i < RTT_MAX_CHANNELS; i++) {
        const RttChannel *channel = wanted_channel(reader, &block, i);
        if (channel &&
            !drain_channel(reader, i, channel, is_last ? UINT32_MAX : MAX_CHUNK_BYTES, error))
            return false;
    }
    return true;
}

double rtt_reader_due(const RttReader *reader)
{
    return reader->due;
}

bool rtt_reader_poll(RttReader *reader, GError **error)
{
    Target *target = reader->target;
    if (target_now(target) < reader->due)
        return true;
    double halted_before = target->counts.halted_seconds;
    if (!drain(reader, false, error))
        return false;
    double halted = target->counts.halted_seconds - halted_before;
    reader->due = target_now(target) + fmax(reader->interval, halted / MAX_HALTED_SHARE);
    return true;
}

void rtt_reader_close(RttReader *reader)
{
    if (!reader)
        return;
    drain(reader, true, NULL);
    for (size_t i = 0; i < RTT_MAX_CHANNELS; i++)
        g_bytes_unref(reader->taken[i].bytes);
    g_free(reader);
}
