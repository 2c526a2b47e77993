#include "sample/padding.h"

/* Visits that set no standard: a few that meet something for the first time, and one in so many. */
enum { FIRST_TIME_VISITS = 4, RARE_ONE_IN = 50 };

/* Where visits differ, even the longest gets an idle trip, so that all end at DHCSR: from any other
 * address, a probe may need one more trip before it halts. */
static uint64_t standard_trips(const Padding *padding)
{
    uint64_t rare = FIRST_TIME_VISITS + padding->visits / RARE_ONE_IN, most = 0;
    while (most < MAX_PADDED_TRIPS && padding->took_more_than[most] > rare)
        most++;
    bool differ = most > 0 && padding->visits - padding->took_more_than[most - 1] > rare;
    return most + differ;
}

bool padding_end_visit(Padding *padding, Target *target, uint64_t trips, GError **error)
{
    padding->visits++;
    for (uint64_t i = 0; i < MIN(trips, MAX_PADDED_TRIPS); i++)
        padding->took_more_than[i]++;
    CoreState state;
    for (uint64_t standard = standard_trips(padding); trips < standard; trips++)
        if (!target->ops->state(target, &state, error))
            return false;
    return true;
}
