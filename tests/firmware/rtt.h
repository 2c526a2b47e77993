/* RTT's control block and a writer, as SEGGER's library, rtt-target and defmt-rtt lay them out. */
#pragma once

#include <stdint.h>

enum { RTT_SKIP, RTT_TRIM, RTT_BLOCK };

typedef struct {
    const char *name;
    volatile char *buffer;
    uint32_t size, write, read, flags;
} RttChannel;

volatile struct {
    char id[16];
    uint32_t up_count, down_count;
    RttChannel up[3], down[1];
} _SEGGER_RTT;

static inline void rtt_open(int index, const char *name, char *buffer, uint32_t size, uint32_t mode)
{
    _SEGGER_RTT.up[index] = (RttChannel){ name, buffer, size, 0, 0, mode };
    _SEGGER_RTT.up_count = 3;
    _SEGGER_RTT.down_count = 1;
    for (int i = 9; i >= 0; i--)
        _SEGGER_RTT.id[i] = "SEGGER RTT"[i];
}

__attribute__((noinline, unused)) static void rtt_put(int index, char byte)
{
    volatile RttChannel *channel = &_SEGGER_RTT.up[index];
    uint32_t next = (channel->write + 1) % channel->size;
    while (next == channel->read)
        if (channel->flags != RTT_BLOCK)
            return;
    channel->buffer[channel->write] = byte;
    channel->write = next;
}

static inline void rtt_print(int index, const char *text)
{
    while (*text)
        rtt_put(index, *text++);
}
