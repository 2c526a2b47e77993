/* What a trace knows beyond the weights of its stacks: each function's calls, and their order. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef struct {
    uint64_t calls; /* whose entry was seen */
    /* Those that were timed from entry to exit, and their cycles with callees. */
    uint64_t timed;
    uint64_t sum, min, max;
} CallCounts;

void call_counts_add_return(CallCounts *counts, uint64_t cycles);

typedef enum { CALL_BEGIN, CALL_END, CALL_GAP } CallEventKind;

typedef struct {
    CallEventKind kind;
    uint32_t track;
    FrameId frame;
    bool is_partial; /* the call began before this, or did not return here */
    uint64_t time;   /* in cycles since the first event */
    uint64_t length; /* of a gap */
} CallEvent;

typedef struct Calls Calls;

Calls *calls_new(void);
void calls_free(Calls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calls, calls_free)

/* Keeps the events from now on, in a temporary file. */
bool calls_keep_events(Calls *calls, GError **error);

/* For the caller to add to. They start as zeroes. */
CallCounts *calls_of(Calls *calls, FrameId function);

/* Adds those of `function` to `sum`. False if calls_of() was never asked for them. */
bool calls_add_up(const Calls *calls, FrameId function, CallCounts *sum);

/* The number of the track of this name: a stack, on which calls nest. */
uint32_t calls_track(Calls *calls, const char *name);
const GPtrArray *calls_track_names(const Calls *calls);

void calls_add_event(Calls *calls, CallEvent event);

/* Goes through the events, in order. */
void calls_rewind(Calls *calls);
bool calls_next_event(Calls *calls, CallEvent *event);

/* Fails if any event was lost. */
bool calls_check(const Calls *calls, GError **error);
