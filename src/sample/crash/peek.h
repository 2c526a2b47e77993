/* The cheapest reads of a running core. On a probe they do not halt it. */
#pragma once

#include "target/target.h"

enum { PEEK_MAX_PCS = 8 };

typedef struct {
    unsigned exception; /* the active one, or 0 */
    size_t count;       /* 0 if the core sleeps or has stopped, or if no pc was asked for */
    uint32_t pcs[PEEK_MAX_PCS];
} Peek;

/* Clears `reads_pcs` if the core turns out to have no DWT_PCSR. */
bool peek_core(Target *target, bool *reads_pcs, Peek *peek, GError **error);

/* Whether SysTick or any IRQ is enabled; true if that cannot be read. */
bool peek_interrupts_enabled(Target *target, bool *any_enabled, GError **error);
