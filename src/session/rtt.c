#include "session/rtt.h"

#include <string.h>

#include "elf/symbols.h"
#include "target/memory.h"

enum { MAX_CHANNELS = 16, MODE_MASK = 3, MODE_BLOCK_IF_FULL = 2 };

typedef struct {
    char id[16];
    uint32_t up_count;
    uint32_t down_count;
} ControlBlock;

typedef struct {
    uint32_t name;
    uint32_t buffer;
    uint32_t size;
    uint32_t write;
    uint32_t read;
    uint32_t flags;
} Channel;

static bool fetch(Target *target, uint32_t address, void *object, uint32_t size)
{
    bool readable;
    return target_read_bytes(target, address, object, size, &readable, NULL) && readable;
}

static bool is_blocked(const Channel *channel)
{
    return (channel->flags & MODE_MASK) == MODE_BLOCK_IF_FULL && channel->size > 0 &&
           (channel->write + 1) % channel->size == channel->read;
}

bool rtt_is_blocked(Target *target, const Image *image)
{
    static const char id[] = "SEGGER RTT";
    const Symbol *symbol = image_find_symbol(image, "_SEGGER_RTT");
    ControlBlock block;
    if (!symbol || !fetch(target, symbol->range.address, &block, sizeof block) ||
        memcmp(block.id, id, sizeof id) != 0)
        return false;
    for (uint32_t i = 0; i < MIN(block.up_count, MAX_CHANNELS); i++) {
        Channel channel;
        uint32_t address = symbol->range.address + sizeof block + i * sizeof channel;
        if (fetch(target, address, &channel, sizeof channel) && is_blocked(&channel))
            return true;
    }
    return false;
}
