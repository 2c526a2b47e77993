#include "sample/padding.h"

/* Visits that set no standard: a few that meet something for the first time, and one in so many. */
enum { FIRST_TIME_VISITS = 4, RARE_ONE_IN = 50 };

bool padding_end_visit(Padding *padding, Target *target, uint64_t trips, GError **error)
{
    padding->visits++;
    uint64_t until_next = trips + (padding->halts && target->counts.owes_trip);
    for (uint64_t i = 0; i < MIN(until_next, MAX_PADDED_TRIPS); i++)
        padding->took_more_than[i]++;
    uint64_t rare = FIRST_TIME_VISITS + padding->visits / RARE_ONE_IN;
    CoreState state;
    for (; trips < MAX_PADDED_TRIPS && padding->took_more_than[trips] > rare; trips++)
        if (!target->ops->state(target, &state, error))
            return false;
    return true;
}
