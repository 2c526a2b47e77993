#include "session/rtt_reader.h"

#include <math.h>
#include <string.h>

#include "session/data.h"
#include "session/rtt_copy.h"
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
    GByteArray *bytes; /* NULL before the first */
    RttChannel channel;
    uint64_t resets;
    bool is_named_binary;
} Taken;

struct RttReader {
    Target *target;
    const Image *image;
    RttSink sink;
    RttView view;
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
    *reader = (RttReader){
        target, image, sink, { target, symbol, RTT_MAX_CHANNELS }, .interval = MIN_INTERVAL
    };
    return reader;
}

/* Whether `taken` begins where `last` did, and with the same bytes. Some chips drop writes in
 * sleep.
 */
static bool repeats(const Taken *last, const Taken *taken)
{
    return last->bytes && last->resets == taken->resets &&
           last->channel.read == taken->channel.read &&
           memcmp(last->bytes->data, taken->bytes->data,
                  MIN(last->bytes->len, taken->bytes->len)) == 0;
}

/* Takes over `bytes`. Returns how many from the read offset on the sink now has. */
static uint32_t deliver(RttReader *reader, unsigned index, const RttChannel *channel,
                        GByteArray *bytes)
{
    Taken *last = &reader->taken[index];
    Taken taken = { bytes, *channel, reader->target->counts.resets, last->is_named_binary };
    uint32_t repeated = repeats(last, &taken) ? last->bytes->len : 0;
    if (repeated >= bytes->len) {
        g_byte_array_unref(bytes);
        return repeated;
    }
    if (!last->bytes || last->channel.name != channel->name)
        taken.is_named_binary = rtt_is_named_binary(reader->target, reader->image, channel);
    RttChunk chunk = { .channel = index,
                       .blocks = rtt_blocks(channel),
                       .is_named_binary = taken.is_named_binary,
                       .fell_behind = last->bytes && rtt_is_behind(channel),
                       .bytes = bytes->data + repeated,
                       .size = bytes->len - repeated };
    reader->sink.take(reader->sink.data, &chunk);
    g_clear_pointer(&last->bytes, g_byte_array_unref);
    *last = taken;
    return bytes->len;
}

static bool set_read_offset(const RttReader *reader, unsigned index, uint32_t offset,
                            GError **error)
{
    uint32_t address = reader->view.symbol->range.address + offsetof(RttBlock, up) +
                       index * sizeof(RttChannel) + offsetof(RttChannel, read);
    return target_write_word(reader->target, address, offset, error);
}

/* Whether the ring is still the one of which `taken` are the bytes before its read offset. */
static bool is_same_ring(const RttReader *reader, const RttChannel *channel,
                         const GByteArray *taken)
{
    uint32_t size = MIN(taken->len, channel->read);
    g_autofree uint8_t *bytes = g_malloc(size);
    return channel->write >= channel->read &&
           data_read(reader->target, reader->image, channel->buffer + channel->read - size, bytes,
                     size) &&
           memcmp(bytes, taken->data + taken->len - size, size) == 0;
}

/* Firmware that was reset just before `offset` was written may have had a new ring by then. */
static bool undo_after_reset(RttReader *reader, unsigned index, uint32_t offset, uint64_t resets,
                             GError **error)
{
    RttBlock block;
    bool is_halted;
    if (!rtt_copy_block(&reader->view, &block, &is_halted, error))
        return false;
    const RttChannel *channel = rtt_channel(&block, index);
    bool is_misplaced = reader->target->counts.resets != resets && channel &&
                        channel->read == offset &&
                        !is_same_ring(reader, channel, reader->taken[index].bytes);
    return !is_misplaced || set_read_offset(reader, index, 0, error);
}

static bool drain_channel(RttReader *reader, unsigned index, const RttChannel *channel,
                          uint32_t limit, GError **error)
{
    uint64_t resets = reader->target->counts.resets;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    if (!rtt_copy_unread(&reader->view, index, channel, limit, bytes, error))
        return false;
    if (bytes->len == 0)
        return true;
    uint32_t size = deliver(reader, index, channel, g_steal_pointer(&bytes));
    uint32_t offset = (channel->read + size) % channel->size;
    return set_read_offset(reader, index, offset, error) &&
           (offset == 0 || !reader->target->caps.live_access ||
            undo_after_reset(reader, index, offset, resets, error));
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
    RttBlock block;
    bool is_halted;
    if (!rtt_copy_block(&reader->view, &block, &is_halted, error))
        return false;
    /* A core at a breakpoint waits for us, and comes first. */
    if (is_halted && !is_last)
        return true;
    reader->view.channels = rtt_channel(&block, 0) ? block.up_count : RTT_MAX_CHANNELS;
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
        g_clear_pointer(&reader->taken[i].bytes, g_byte_array_unref);
    g_free(reader);
}
