/* SEGGER's RTT, through which much firmware logs: a control block in RAM, which describes rings of
 * bytes. defmt-rtt and rtt-target use the same layout. Nothing here writes to the target. */
#pragma once

#include "elf/symbols.h"
#include "target/target.h"

enum { RTT_MAX_CHANNELS = 16 };

/* A ring from the firmware to the host, as it lies in the target's memory. */
typedef struct {
    uint32_t name;
    uint32_t buffer;
    uint32_t size;
    uint32_t write; /* an offset that the firmware moves */
    uint32_t read;  /* one that the reader moves; the ring is empty if they are equal */
    uint32_t flags;
} RttChannel;

typedef struct {
    char id[16];
    uint32_t up_count;
    uint32_t down_count;
    RttChannel up[RTT_MAX_CHANNELS];
} RttBlock;

/* The control block's symbol. NULL if there is none, or no `image`. */
const Symbol *rtt_find(const Image *image);

/* The words from the block's start to the end of its first `channels`, or of as many as it has
 * room for. */
Span rtt_block_span(const Symbol *symbol, size_t channels);

/* False if the firmware has none, or the target cannot be read. */
bool rtt_read_block(Target *target, const Image *image, RttBlock *block);

/* NULL unless the firmware has set up the block and this channel. */
const RttChannel *rtt_channel(const RttBlock *block, size_t index);

static inline uint32_t rtt_unread(const RttChannel *channel)
{
    return (channel->write + channel->size - channel->read) % channel->size;
}

/* Whether the firmware waits while the ring is full. Otherwise it loses bytes. */
bool rtt_blocks(const RttChannel *channel);

/* Whether the firmware waits for a reader, or may have lost bytes for want of one. */
bool rtt_is_behind(const RttChannel *channel);

/* Whether its name promises binary data, as defmt's and SystemView's do. */
bool rtt_is_named_binary(Target *target, const Image *image, const RttChannel *channel);

/* Whether a channel is full and blocks, so that the firmware waits in its log calls until a reader
 * comes. False also if the firmware has no RTT or the target cannot be read. */
bool rtt_is_blocked(Target *target, const Image *image);
