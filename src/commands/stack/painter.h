/* Fills the unused part of a stack: a short chunk in each halt of all the cores, and only what is
 * proven dead in that halt. */
#pragma once

#include "commands/stack/layout.h"
#include "session/cores.h"
#include "unwind/analysis/frame_size.h"

/* Keeps the halts of painting and reading to a small share of the time. */
typedef struct {
    const Cores *cores;
    bool is_on;
    double halted_seconds; /* that have been made up for */
} Pacer;

/* For how long the firmware must run to make up for its halts since the last call. */
double pacer_take_delay(Pacer *pacer);

/* All that it points to must outlive the painter. */
typedef struct {
    Pacer *pacer;       /* with the cores */
    const Image *image; /* may be NULL */
    const Unwinder *unwinder;
    const Rtos *rtos; /* may be NULL */
    const Heap *heap;
    FrameSizes frames;
    bool paints_whole; /* even a large stack */
} PainterSetup;

typedef struct Painter Painter;

Painter *painter_new(const PainterSetup *setup);
void painter_free(Painter *painter);

/* Extends `usage->fill` upwards to just below the stack's sp, or leaves the reason why not in
 * `usage`. It gives up after `max_retries` halts in a row that prove nothing. */
bool painter_paint(Painter *painter, StackUsage *usage, unsigned max_retries, GError **error);
