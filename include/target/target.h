/* One core, however it is reached. Its unit of work is a plan: as much of a sample as can be
 * asked for at once, which each back end carries out in its own fastest way. */
#pragma once

#include "arm/snapshot.h"
#include "base/error.h"

enum { PLAN_MAX_SPANS = 48, PLAN_MAX_GUARDS = 32, PLAN_MAX_GUESSES = 4 };

/* Holds if the word at `address` equals `value`. */
typedef struct {
    uint32_t address;
    uint32_t value;
} WordGuard;

/* Holds if sp & mask equals `value`; so always, if both are 0. */
typedef struct {
    uint32_t mask;
    uint32_t value;
} SpGuard;

static inline bool sp_guard_is_exact(SpGuard guard)
{
    return guard.mask >= ~3u;
}

/* If every guard holds: read `window` and `name`, and resume. */
typedef struct {
    SpGuard sp_guard; /* needs CPU_SP and CPU_PC in the plan's `registers` */
    size_t guard_count;
    WordGuard guards[PLAN_MAX_GUARDS]; /* the words of those that held join the snapshot */
    Span window;                       /* of the stack; may be empty */
    Span name;                         /* of the task; likewise */
} Guess;

/* Halt, unless we already have; read; and resume, if `resume` is set or a guess holds. */
typedef struct {
    RegisterSet registers;
    size_t span_count;
    Span spans[PLAN_MAX_SPANS];
    bool resume;

    /* Instead of `resume`, and only if `costs.max_guards` is not 0. They are tried in turn. */
    size_t guess_count;
    Guess guesses[PLAN_MAX_GUESSES];
    size_t fallback_count;
    Span fallback[PLAN_MAX_SPANS]; /* join the snapshot if none holds */
} Plan;

/* Makes `spans` cover the word at `address`, if there is room. */
void plan_add_word(Plan *plan, uint32_t address);

/* What the core was doing before we touched it. */
typedef enum {
    CORE_RUNNING,
    CORE_SLEEPING,
    CORE_HALTED, /* by a breakpoint or by another debugger */
    CORE_LOCKED_UP
} CoreState;

static inline bool core_is_stopped(CoreState state)
{
    return state == CORE_HALTED || state == CORE_LOCKED_UP;
}

typedef enum {
    PLAN_DONE,       /* the snapshot holds all that was asked for */
    PLAN_UNREADABLE, /* a span or a guard's word cannot be read; the snapshot holds the rest */
    PLAN_FAILED      /* a link error or a reset, now recovered from; discard the snapshot */
} PlanResult;

typedef struct {
    PlanResult result;
    CoreState found; /* set by the plan that halts, and left alone by later ones */
    bool halted;     /* we hold the core halted: go on with another plan, or resume it */
} Outcome;

/* Microseconds of halt, roughly, from which the planner picks the cheapest plan. */
typedef struct {
    double wait; /* one more plan */
    double cpu_register;
    double span;
    double word;
    double guard;
    double guess;         /* beside its guards and its window */
    double skipped_share; /* of their cost, which is paid even if its first guard fails */
    size_t max_guards;    /* WordGuards in one guess; 0 if the link cannot compare */
} Costs;

/* What a back end has seen and recovered from so far. */
typedef struct {
    uint64_t link_errors;
    uint64_t resets;
    uint64_t live_trips; /* round trips while the core ran */
    bool owes_trip;      /* the next halt begins with one more, unless `state` is read first */
    double halted_seconds;
    bool halts_timed; /* by the probe's clock; otherwise `halted_seconds` is an estimate */
} TargetCounts;

/* What was read just before and just after a pc, in the same batch. */
typedef struct {
    uint32_t word[2];
    unsigned exception[2]; /* 0 in Thread mode */
} PcContext;

/* What a back end can do. Callers ask this, and never whether an operation is NULL. */
typedef struct {
    bool live_access;  /* reads and writes memory, and samples the pc, without halting the core */
    bool may_have_rom; /* a boot ROM may be at address 0, which is safe to read */
    bool sees_sleep;   /* a sleeping core is found as CORE_SLEEPING */
    bool halts_on_connect; /* so a core that is found halted need not have been halted before */
    /* Loads the ELF, starts at the reset vector, serves semihosting, and has a clock of its own,
     * which counts instructions and stands still during a halt. */
    bool is_simulator;
    bool replays; /* runs a recording, whose path no write may change */
} Capabilities;

typedef struct Target Target;

/* An operation fails, with FAILURE_TARGET, only when the back end cannot recover. */
typedef struct {
    /* Adds what it reads to `snapshot`. */
    bool (*snapshot)(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                     GError **error);
    /* Starts the core, whoever halted it. */
    bool (*resume)(Target *target, GError **error);
    /* Looks without halting. */
    bool (*state)(Target *target, CoreState *state, GError **error);
    /* Memory, halted or not. `readable` is false after a bus error, which is no failure. */
    bool (*read)(Target *target, Span span, uint32_t *words, bool *readable, GError **error);
    bool (*write)(Target *target, Span span, const uint32_t *words, GError **error);
    /* Only while halted. */
    bool (*write_register)(Target *target, CpuRegister number, uint32_t value, GError **error);
    /* Resets the chip and leaves the core running. */
    bool (*reset)(Target *target, GError **error);
    /* Puts back what attaching changed, resumes a core that we halted, and frees `target`. */
    bool (*close)(Target *target, GError **error);

    /* A core that reaches a breakpoint is CORE_HALTED, and cuts `run_until` short. A step needs a
     * halted core, and may enter a handler instead. A dump has neither. */
    bool (*breakpoint)(Target *target, uint32_t address, bool set, GError **error);
    bool (*step)(Target *target, GError **error);
    /* Behind target_run_until(), which sleeps if this is NULL. */
    bool (*run_until)(Target *target, double seconds, GError **error);

    /* With `live_access`: reads DWT_PCSR `count` times. 0xFFFFFFFF stands for "no pc". */
    bool (*sample_pcs)(Target *target, uint32_t *pcs, size_t count, CoreState *state,
                       GError **error);
    /* The same, more slowly, with the word at `address` in each context. */
    bool (*sample_pcs_in_context)(Target *target, uint32_t address, uint32_t *pcs,
                                  PcContext *contexts, size_t count, CoreState *state,
                                  GError **error);

    /* Behind target_read_spans(), which reads them one by one if this is NULL. */
    bool (*read_spans)(Target *target, const Span *spans, size_t count, uint32_t *words,
                       bool *readable, GError **error);

    /* With `is_simulator`: the seconds on its clock, and the instructions since reset. */
    double (*now)(Target *target);
    uint64_t (*instructions)(Target *target);

    /* With `replays`: records the run again, with the writes that were made at this instruction.
     * Slow if the pc has often been here before. */
    bool (*record_again)(Target *target, GError **error);
} TargetOps;

/* The first member of each back end's own structure. */
struct Target {
    const TargetOps *ops;
    char *description; /* for people, such as "STM32F4 (Cortex-M4) on Debug Probe" */
    Capabilities caps;
    Costs costs;
    TargetCounts counts;
    double max_rate;   /* of a simulator: the samples a second that `--rate max` means */
    bool fitted;       /* that rate spreads the samples over the whole run, so run on to its end */
    bool never_sleeps; /* of a simulator: the firmware has not, as far as it has been run */
    /* NULL, or why the firmware will run no further, such as a successful exit that its server
     * saw. A plan that cannot be served after that is PLAN_FAILED. A failing exit is an error. */
    const char *ended;
    bool has_set_sleep_bits; /* in the chip, to keep it reachable in sleep */
    bool exited;             /* it has been running since its reset, and now has made its exit */
};

/* Takes what the firmware prints through a server that serves its semihosting calls. */
typedef void (*TargetConsole)(const char *text, size_t size);

/* Seconds since some fixed moment, on the target's clock or else the host's. */
double target_now(Target *target);

/* Lets the firmware run until target_now() reaches `seconds`, or a stop is requested. */
bool target_run_until(Target *target, double seconds, GError **error);

/* For a back end that gains nothing from batches: reads the spans of `plan` through
 * `read`, once the registers are in `snapshot`. Sets the outcome's result and `halted`; where that
 * is false, the caller resumes the core. */
bool target_read_plan(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                      GError **error);

/* For a back end whose server saw the firmware exit: fails, or sets `ended`. */
bool target_note_exit(Target *target, int status, GError **error);
