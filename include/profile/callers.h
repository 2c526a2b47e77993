/* Who calls a function, and what it calls. */
#pragma once

#include "profile/profile.h"

typedef struct {
    const ProfileFrame *frame; /* NULL for no caller, or for the function's own code */
    double weight;
    double calls; /* of a counted run */
} Neighbour;

/* Arrays of Neighbour, heaviest first. A stack counts once for each neighbour that it has, so with
 * recursion they can add up to more than the function's total. */
typedef struct {
    GArray *callers;
    GArray *callees;
    double weight; /* of the stacks that have the function */
} Neighbours;

/* Of the functions with these whole names, taken as one. It borrows from `profile`. */
Neighbours neighbours_find(const Profile *profile, GPtrArray *names);
void neighbours_clear(Neighbours *neighbours);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Neighbours, neighbours_clear)
