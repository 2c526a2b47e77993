/* One way of getting raw samples from one core: a mode. The loop says when. */
#pragma once

#include "elf/rom.h"
#include "profile/symbolizer.h"
#include "session/cores.h"
#include "session/entry_breakpoint.h"

/* All that it points to must outlive the collector. */
typedef struct {
    const Image *image; /* may be NULL */
    Rom *rom;           /* for a recording; may be NULL */
    const Unwinder *unwinder;
    UnwindOptions unwind;
    const Rtos *rtos;        /* may be NULL */
    const Entries *pass_end; /* a core at one of these has halted by itself, for its pass */
    bool has_passes;
    bool wall; /* halt mode: also the tasks that are not running; needs `rtos` or async tasks */

    /* Set by collectors_start(). */
    const Cores *cores;
    Target *target;
    unsigned core;
    Symbolizer *symbolizer;
} CollectorSetup;

typedef struct Collector Collector;

typedef struct {
    /* Emits up to `count` samples, with the timestamp `time`, or counts them as failed. Emits none
     * if `found` comes out as CORE_HALTED or CORE_LOCKED_UP. */
    bool (*collect)(Collector *collector, double time, size_t count, CoreState *found,
                    GError **error);
    /* Restores what it changed on the target, and frees `collector`. */
    bool (*close)(Collector *collector, GError **error);
} CollectorOps;

/* The first member of each mode's own structure. */
struct Collector {
    const CollectorOps *ops;
    CollectorSetup setup;
    size_t burst; /* the most samples that one call gives */

    uint64_t samples;
    uint64_t failed;
    bool misses_sleep;              /* its samples do not show how much the core sleeps */
    struct CodeReader *code_reader; /* NULL unless a run with no ELF is being recorded */
};

/* A sample of `stack`, which it borrows, as it was walked from `registers`. */
RawSample collector_sample_of(const Collector *collector, const Stack *stack,
                              const Registers *registers);

/* Fills in the core and a weight of 1, and gives the sample to the cores' sinks and then to the
 * symbolizer. A task that is not running is on no core, and counts as no sample. Call it only while
 * the core runs. */
bool collector_emit(Collector *collector, RawSample sample, double time, GError **error);

typedef Collector *CollectorFactory(const CollectorSetup *setup, GError **error);

/* Halts, reads and resumes: whole stacks. */
CollectorFactory halt_collector_new;

/* Reads DWT_PCSR: no halts, and leaf functions only. */
CollectorFactory pc_collector_new;

/* Pends the handler of firmware-stub/fpprof_sampler.c: no halts, and whole stacks. */
CollectorFactory stub_collector_new;

/* One for each core. */
typedef struct {
    size_t count;
    Collector *of_core[CORES_MAX];
    Symbolizer *symbolizer;
} Collectors;

/* Their samples end up in `profile`. Close them even if this fails. */
bool collectors_start(Collectors *collectors, const Cores *cores, CollectorSetup setup,
                      Profile *profile, CollectorFactory *make, GError **error);

/* Adds to an `error` that is set already. */
bool collectors_close(Collectors *collectors, GError **error);
