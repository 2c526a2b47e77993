#include "sample/pass_budget.h"

#include <math.h>

#include "sample/halt_budget.h"

/* So much of the run's budget is there from the start, for passes that come only at start-up. */
static const double ADVANCE_SECONDS = 1;
static const double REFILL_SECONDS = 0.5;

bool pass_budget_is_spent(const PassBudget *budget, double now, double halted)
{
    double elapsed = fmax(now - budget->start, fmin(budget->duration, ADVANCE_SECONDS));
    return budget->is_on && halt_budget_seconds(halted) > elapsed;
}

bool pass_budget_is_refilled(const PassBudget *budget, double now, double halted)
{
    return halt_budget_seconds(halted) + REFILL_SECONDS <= now - budget->start;
}
