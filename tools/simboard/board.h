/*
 * The board as a probe meets it: a chip on a wire, the passing of time, and injected faults.
 *
 * Time follows the traffic and a seeded generator, never the host's clock, so that a run repeats.
 */
#pragma once

#include "chip/wire.h"

typedef struct Board Board;

typedef struct {
    void (*inject)(Board *board, unsigned argument);
    unsigned argument;
    uint64_t resume, offset; /* It strikes `offset` transfers after that many resumes. */
    uint64_t due;            /* The transfer, once it is known. */
    bool injected;
} Fault;

struct Board {
    Record *record;
    Chip *chip;
    Wire wire;
    GRand *random;
    unsigned gap; /* The mean of the cycles that pass while the host waits. */
    unsigned max_khz;
    unsigned bus_clocks; /* Of SWCLK, for which an access keeps its port busy. */
    bool disconnected;   /* No probe reaches the chip. */

    GArray *faults;
    bool unplugged, cut_next_reply;
    uint64_t slow_until; /* The transfer at which an injected delay of S_REGRDY ends. */
    const char *pid_file;
    GPid command;
};

void board_begin_packet(Board *board, uint64_t waits);
void board_end_packet(Board *board);
Ack board_transfer(Board *board, unsigned khz, unsigned request, uint32_t *data);
