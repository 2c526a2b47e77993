/* One stack, and what is known of how far down it has been used. */
#pragma once

#include "profile/profile.h"
#include "rtos/rtos.h"

enum { STACK_USAGE_MAX_BYTES = 16 << 20 };

typedef enum { STACK_MAIN, STACK_TASK, STACK_REGION } StackKind;

typedef enum {
    FILL_NONE,
    FILL_PAINTED, /* in this run */
    FILL_FOUND    /* left by the kernel, the start-up code or an earlier run */
} FillKind;

typedef struct {
    FillKind kind;
    uint32_t pattern;
    uint32_t low, high;
    bool is_window;   /* it stops well short of the stack's low end */
    bool is_leftover; /* an earlier run painted it, perhaps under other firmware */
} Fill;

typedef struct {
    char *name;
    StackKind kind;
    uint32_t low;      /* 0 if not known */
    uint32_t high;     /* one past its last byte; 0 if not known */
    Task task;         /* that runs on it; TASK_INVALID if none does */
    uint32_t changes;  /* the kernel's word of that name, before the task was last seen alive */
    bool has_ended;    /* its task is gone, and the memory may be anyone's */
    bool is_reused;    /* its memory was an ended task's, and may still hold its data */
    bool is_recurring; /* a task just like it has ended before */
    bool is_read_after_end; /* what its ended task left has been read */

    Fill fill;
    uint32_t painted_sp;      /* the stack pointer that the paint stopped short of */
    uint32_t painted_changes; /* `changes`, when it was painted */
    char *unmeasured_reason;  /* NULL, or why it has no fill, or none to be trusted */
    bool is_excluded;         /* that reason will not go away */

    uint32_t high_water; /* the lowest word that the fill shows to be used; 0 until measured */
    bool is_full;        /* no fill is left at its low end, or an sp was seen beyond it */
    uint32_t lowest_sp;  /* in any sample; 0 if there was none */
    StackId path;        /* of that sample */

    uint32_t overrun_edge; /* the edge of a window that it passed, until it goes there again */
    uint32_t possible_low; /* it may have been used down to here while unwatched; or 0 */
    const char *possible_reason; /* static */
} StackUsage;

StackUsage *stack_usage_new(const char *name, StackKind kind, uint32_t low, uint32_t high);
void stack_usage_free(StackUsage *usage);

/* Both say why the stack cannot be measured: for now, or for good. */
void stack_usage_defer(StackUsage *usage, const char *format, ...) G_GNUC_PRINTF(2, 3);
void stack_usage_exclude(StackUsage *usage, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Notes that the stack may have been used down to `address`, though the fill does not show it. */
void stack_usage_note_possible(StackUsage *usage, uint32_t address, const char *reason);

/* Reads the task again. It `lives` if the stack is still its own. */
bool stack_usage_check_task(const StackUsage *usage, const Rtos *rtos, Target *target, Task *task,
                            bool *lives, GError **error);

/* Whether `sp` is that of an empty, a full or any stack in between. */
static inline bool stack_usage_holds(const StackUsage *usage, uint32_t sp)
{
    return sp > usage->low && sp <= usage->high;
}

/* In bytes; each is -1 if it is not known. */
int64_t stack_usage_size(const StackUsage *usage);
int64_t stack_usage_used(const StackUsage *usage);
int64_t stack_usage_unused(const StackUsage *usage);
int64_t stack_usage_sampled(const StackUsage *usage);

/* How much it may have used, if that is more than the high-water marks show; otherwise -1. */
int64_t stack_usage_possible(const StackUsage *usage);
