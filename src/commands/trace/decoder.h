/* Turns the slots of a trace's ring into stacks weighted by cycles, and into counts of calls.
 * It does no I/O. Nothing that it knows of open calls is carried across a gap. */
#pragma once

#include "commands/trace/clock.h"
#include "commands/trace/threads.h"
#include "profile/calls.h"

/* All that it points to must outlive the decoder. */
typedef struct {
    const Image *image;
    const Unwinder *unwinder; /* must go through interrupts */
    const FpprofTraceInfo *info;
    const TraceClock *clock;
    Profile *profile;
    Calls *calls;
    unsigned core;
    /* NULL if there is no task variable, and stacks are then told apart only by where they lie. */
    FindTask find_task;
    void *data;
} DecoderSetup;

typedef struct {
    uint64_t events;
    uint64_t windows;      /* of events with no gap between them */
    uint64_t covered;      /* the ticks in those, the hooks' own included */
    uint64_t unattributed; /* of these, the ticks that belong to no known call */
    uint64_t hook_cost;    /* in ticks */
    uint64_t backward_steps;
    bool saw_psp;
    bool saw_systick;
} TraceTotals;

typedef struct TraceDecoder TraceDecoder;

TraceDecoder *trace_decoder_new(const DecoderSetup *setup);
void trace_decoder_free(TraceDecoder *decoder);

/* Uses and removes the whole records at the front of `slots`, an array of FpprofSlot, which were
 * read `seconds` into the run. False if they make no sense; all of them are then dropped. */
bool trace_decoder_feed(TraceDecoder *decoder, GArray *slots, double seconds);

/* For a clock that stood still while the hooks timed themselves. */
void trace_decoder_set_hook_cost(TraceDecoder *decoder, uint64_t ticks);

/* Ends the capture window, and with it all open calls. */
void trace_decoder_end_window(TraceDecoder *decoder);

const TraceTotals *trace_decoder_totals(const TraceDecoder *decoder);
