#include "session/rtt.h"

#include <string.h>

#include "session/data.h"
#include "target/memory.h"

enum { MODE_MASK = 3, MODE_BLOCK_IF_FULL = 2, MAX_RING_BYTES = 1 << 24 };

static const uint32_t FLAGS_ALWAYS_ZERO = 0xFF000000;

const Symbol *rtt_find(const Image *image)
{
    const Symbol *symbol = image ? image_find_symbol(image, "_SEGGER_RTT") : NULL;
    bool is_usable = symbol && symbol->range.address % 4 == 0 &&
                     !is_device_address(symbol->range.address) &&
                     symbol->range.size >= offsetof(RttBlock, up) + sizeof(RttChannel);
    return is_usable ? symbol : NULL;
}

Span rtt_block_span(const Symbol *symbol, size_t channels)
{
    size_t size = offsetof(RttBlock, up) + MIN(channels, RTT_MAX_CHANNELS) * sizeof(RttChannel);
    return (Span){ symbol->range.address, MIN(size, symbol->range.size) / 4 };
}

const RttChannel *rtt_channel(const RttBlock *block, size_t index)
{
    /* The libraries write it last. */
    static const char id[] = "SEGGER RTT";
    if (memcmp(block->id, id, sizeof id) != 0 || index >= MIN(block->up_count, RTT_MAX_CHANNELS))
        return NULL;
    const RttChannel *channel = &block->up[index];
    bool is_valid = channel->buffer && channel->size <= MAX_RING_BYTES &&
                    channel->write < channel->size && channel->read < channel->size &&
                    !(channel->flags & FLAGS_ALWAYS_ZERO) && !is_device_address(channel->buffer) &&
                    !is_device_address(channel->buffer + channel->size - 1);
    return is_valid ? channel : NULL;
}

bool rtt_blocks(const RttChannel *channel)
{
    return (channel->flags & MODE_MASK) == MODE_BLOCK_IF_FULL;
}

/* A ring that does not block refuses a long message well before it is full. */
bool rtt_is_behind(const RttChannel *channel)
{
    uint32_t unread = rtt_unread(channel);
    return rtt_blocks(channel) ? unread == channel->size - 1 : unread > channel->size / 4 * 3;
}

bool rtt_is_named_binary(Target *target, const Image *image, const RttChannel *channel)
{
    enum { PREFIX_BYTES = 5 };
    static const char *const names[] = { "defmt", "SysView", "JScope" };
    char name[PREFIX_BYTES];
    if (!channel->name || !data_read(target, image, channel->name, name, sizeof name))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (memcmp(name, names[i], sizeof name) == 0)
            return true;
    return false;
}

bool rtt_read_block(Target *target, const Image *image, RttBlock *block)
{
    const Symbol *symbol = rtt_find(image);
    *block = (RttBlock){ 0 };
    if (!symbol)
        return false;
    Span span = rtt_block_span(symbol, RTT_MAX_CHANNELS);
    bool readable;
    return target_read_bytes(target, span.address, block, 4 * span.count, &readable, NULL) &&
           readable;
}

bool rtt_is_blocked(Target *target, const Image *image)
{
    RttBlock block;
    if (!rtt_read_block(target, image, &block))
        return false;
    for (size_t i = 0; i < RTT_MAX_CHANNELS; i++) {
        const RttChannel *channel = rtt_channel(&block, i);
        if (channel && rtt_blocks(channel) && rtt_is_behind(channel))
            return true;
    }
    return false;
}
