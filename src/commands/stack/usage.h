/* One stack, and what is known of how far down it has been used. */
#pragma once

#include "profile/profile.h"
#include "rtos/rtos.h"

enum { MARK_MAX_BYTES = 16 << 20 };

typedef enum { MARK_MAIN, MARK_TASK, MARK_REGION } MarkKind;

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
    MarkKind kind;
    uint32_t low;        /* 0 if not known */
    uint32_t high;       /* one past its last byte; 0 if not known */
    Task task;           /* that runs on it; TASK_INVALID if none does */
    uint32_t changes;    /* the kernel's word of that name, before the task was last seen alive */
    bool has_ended;      /* its task is gone, and the memory may be anyone's */
    bool is_second_hand; /* its memory was an ended task's, and may hold that one's marks */
    bool is_recurring;   /* a task just like it has ended before */
    bool is_settled;     /* what its ended task left has been looked at */

    Fill fill;
    uint32_t painted_sp;      /* the stack pointer that the paint stopped short of */
    uint32_t painted_changes; /* `changes`, when it was painted */
    char *obstacle;           /* NULL, or why it has no fill, or none to be trusted */
    bool is_barred;           /* the obstacle will not go away */

    uint32_t reach;     /* the lowest word that the fill shows to be used; 0 until measured */
    bool is_full;       /* no fill is left at its low end, or an sp was seen beyond it */
    uint32_t lowest_sp; /* in any sample; 0 if there was none */
    StackId path;       /* of that sample */

    uint32_t outgrown;        /* the edge of a window that it passed, until it goes there again */
    uint32_t doubt;           /* it may have been used down to here while unwatched; or 0 */
    const char *doubt_reason; /* static */
} Mark;

Mark *mark_new(const char *name, MarkKind kind, uint32_t low, uint32_t high);
void mark_free(Mark *mark);

/* Both say why the stack cannot be measured: for now, or for good. */
void mark_defer(Mark *mark, const char *format, ...) G_GNUC_PRINTF(2, 3);
void mark_bar(Mark *mark, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Notes that the stack may have been used down to `address`, though no mark shows it. */
void mark_doubt(Mark *mark, uint32_t address, const char *reason);

/* Reads the task afresh. It `lives` if the stack is still its own. */
bool mark_check_task(const Mark *mark, const Rtos *rtos, Target *target, Task *task, bool *lives,
                     GError **error);

/* Whether `sp` is that of an empty, a full or any stack in between. */
static inline bool mark_holds(const Mark *mark, uint32_t sp)
{
    return sp > mark->low && sp <= mark->high;
}

/* In bytes; each is -1 if it is not known. */
int64_t mark_size(const Mark *mark);
int64_t mark_used(const Mark *mark);
int64_t mark_unused(const Mark *mark);
int64_t mark_sampled(const Mark *mark);

/* How much it may have used, if that is more than the marks show; otherwise -1. */
int64_t mark_possible(const Mark *mark);
