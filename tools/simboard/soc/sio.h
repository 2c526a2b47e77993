/* An RP chip's single-cycle I/O: the cores' numbers, FIFOs, spinlocks and dividers. */
#pragma once

#include "soc/family.h"

#define SIO_BASE 0xD0000000u

enum { SIO_SIZE = 0x1000, MAX_FIFO_DEPTH = 8 };

typedef struct {
    uint32_t words[MAX_FIFO_DEPTH];
    unsigned count;
} SioFifo;

typedef struct {
    uint32_t dividend, divisor, quotient, remainder;
    bool dirty;
} SioDivider;

typedef struct {
    SioFifo inbox;
    uint32_t fifo_errors;
    SioDivider divider;
} SioPort;

/* All zero but for `rp` after a reset. Its other registers read as zero. */
typedef struct {
    const RaspberryPi *rp;
    SioPort ports[2];
    uint32_t spinlocks;
} Sio;

uint32_t sio_read(Sio *sio, unsigned core, uint32_t offset);
void sio_write(Sio *sio, unsigned core, uint32_t offset, uint32_t value);
bool sio_interrupts(const Sio *sio, unsigned core);
