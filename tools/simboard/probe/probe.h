/* A CMSIS-DAP probe's firmware: request packets in, replies out, in order. */
#pragma once

#include "board.h"
#include "probe/model.h"

typedef struct {
    size_t size;
    uint64_t waits; /* That the host has made, once it has read this. */
    uint8_t bytes[MAX_PACKET_SIZE];
} Reply;

typedef struct {
    const ProbeModel *model;
    char *serial;
    Board *board;
    bool wired; /* To the chip. Further probes only lie on the desk. */

    bool connected, hung;
    unsigned khz;
    uint16_t wait_retries, match_retries;
    uint32_t match_mask;

    GQueue replies;     /* Reply: not yet fetched. */
    unsigned in_flight; /* Also counts those that are fetched and not yet read. */
    uint64_t waits;
} Probe;

/* Lives as long as the process. */
Probe *probe_new(const ProbeModel *model, unsigned index, Board *board);

/* Queues replies that a client never read, as if it had been killed. */
void probe_leave_stale_replies(Probe *probe);

void probe_receive(Probe *probe, const uint8_t *request, size_t size);
/* The next reply, or NULL. It stays in flight until `probe_retire` takes it back. */
Reply *probe_fetch(Probe *probe);
void probe_retire(Probe *probe, Reply *reply);
