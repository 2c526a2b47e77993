/* A profile with less detail, in which stacks that no longer differ are one. */
#pragma once

#include "profile/profile.h"

typedef struct {
    bool inlines;                      /* inlined functions stay frames */
    bool inline_marks;                 /* and are still marked as inlined */
    bool lines;                        /* frames keep their file and line */
    bool root_interrupts;              /* a handler loses the code that it interrupted */
    bool fold_helpers;                 /* inlined helpers and closures count as their caller */
    bool qualify;                      /* namesakes get names of their own, as `init (uart.c)` */
    bool definitions;                  /* frames keep theirs, for a later view to do that */
    char *(*rename)(const char *name); /* returns a new string; NULL keeps the names */
} Detail;

/* False if the frame's time goes to its caller wherever it is. One that makes a stack idle
 * always stays. */
bool view_keeps(const ProfileFrame *frame, Detail detail);

/* A new profile with the run and the weights of `source`. */
Profile *view_new(const Profile *source, Detail detail);

/* Interns the stacks of `source` in `view`, without their weights. Returns a new array of their
 * ids in `view`, indexed by their ids in `source`. */
StackId *view_map_stacks(Profile *view, const Profile *source, Detail detail);
