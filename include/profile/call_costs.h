/* How often each function was called in a counted run, and what that cost. Code that is inlined has
 * no calls, and is part of the function that holds it. */
#pragma once

#include "profile/profile.h"

typedef struct {
    double calls;
    double total; /* with its callees, but without handlers; once however deep the recursion */
} CallCost;

/* Maps a name, which it borrows from a profile, to its CallCost. */
typedef GHashTable CallCosts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallCosts, g_hash_table_unref)

CallCosts *call_costs_new(void);

void call_costs_add(CallCosts *costs, const Profile *profile);

/* Zeroes for a name that it lacks. */
CallCost call_costs_of(CallCosts *costs, const char *name);
