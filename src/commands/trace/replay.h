/* Tracing a run that QEMU replays. The hooks change the firmware's path once they are let in, so
 * that is recorded too. Nothing is written after it: the ring overwrites itself, and the replay
 * goes in time slices that are too short to fill it. So no event is lost. */
#pragma once

#include "commands/trace/clock.h"
#include "commands/trace/ring.h"
#include "session/cores.h"

typedef struct {
    TraceRing *ring;
    GArray *hooks; /* their addresses */
    unsigned idle_slices;
    uint32_t last_tail;
    uint32_t last_time;
} TraceReplay;

void trace_replay_init(TraceReplay *replay, TraceRing *ring, const Image *image);
void trace_replay_clear(TraceReplay *replay);

/* Runs from reset to `main`, or to the first hook after the start-up code has cleared memory, but
 * not past `end`. Adds the events before that to `lost`. */
bool trace_replay_boot(TraceReplay *replay, const Cores *cores, const Image *image, double end,
                       uint64_t *lost, GError **error);

/* The hooks time themselves only at the start, when the firmware's timer may not run yet. Once it
 * does, this times as many instructions. `ticks` comes out 0 until then. */
bool trace_replay_time_hook(TraceReplay *replay, const TraceClock *clock, uint64_t *ticks,
                            GError **error);

/* Runs as far as is safe with a ring that has just been drained, but not past `end`. */
bool trace_replay_advance(TraceReplay *replay, double end, GError **error);
