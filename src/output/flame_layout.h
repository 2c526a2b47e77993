/* Where the boxes of a flame graph go. Positions and widths are in the units of the weights. */
#pragma once

#include "profile/profile.h"

/* A frame with all that it calls. Without a change, `before` and `after` are equal. */
typedef struct {
    const ProfileFrame *frame;
    size_t level;
    double start;
    double before;
    double after;
    const StackId *stacks; /* those that go through it */
    size_t stack_count;
    bool in_handler;
    bool idle;
    bool in_fold; /* the box that holds the idle time, or one above it */
} Box;

static inline double box_width(const Box *box)
{
    return (box->before + box->after) / 2;
}

typedef struct {
    GArray *boxes;  /* widest first, and so the root */
    GArray *stacks; /* what their lists of stacks point into */
    size_t rows;
} FlameLayout;

/* The weights are by StackId. With `idle_last`, the idle stacks all begin with one frame of their
 * own, which goes to the right. */
FlameLayout flame_layout_new(const Profile *stacks, const double *before, const double *after,
                             bool idle_last);
void flame_layout_clear(FlameLayout *layout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlameLayout, flame_layout_clear)
