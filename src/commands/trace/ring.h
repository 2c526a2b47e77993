/* The host's end of the ring that the firmware's trace hooks fill. It never halts the core. */
#pragma once

#include "sample/firmware_stub.h"

typedef struct {
    Target *target;
    FpprofTraceInfo info;
    FpprofTrace settings; /* the members that the host chooses; `stop` is kept up to date */
    uint32_t tail;        /* the index of the first slot that has not been read */
    uint32_t missed;      /* the firmware's count, at the latest drain */
    /* The hooks never find it full, so what they do does not depend on when it is drained. The
     * caller must then drain it before they come round. */
    bool overwrites;
} TraceRing;

bool trace_ring_is_linked(const Image *image);

/* Fails unless `image` has the hooks. */
bool trace_ring_find(const Image *image, FpprofTraceInfo *info, GError **error);

/* Empties the ring and lets the hooks in, with `counter`, `task_variable`, `threads_use_psp` and
 * `ranges` from `ring->settings`. With no task variable, all threads are one task. */
bool trace_ring_open(TraceRing *ring, GError **error);

/* Appends what is new to `slots`, an array of FpprofSlot, and frees its room in the ring.
 * `is_open` comes out false, with nothing appended, if a reset has undone that. */
bool trace_ring_drain(TraceRing *ring, GArray *slots, bool *is_open, GError **error);

/* Whether a hook is amid copying a stack, into slots that a drain does not see yet. */
bool trace_ring_is_copying(const TraceRing *ring, bool *is_copying, GError **error);

/* Hands `threads_use_psp` and `ranges` to hooks that are running. */
bool trace_ring_update(const TraceRing *ring, GError **error);

/* From now on the hooks return at once. */
bool trace_ring_close(const TraceRing *ring, GError **error);
