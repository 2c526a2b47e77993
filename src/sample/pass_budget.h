/* Keeps the halts at the breakpoints of passes, with those of the samples, within
 * MAX_HALTED_SHARE. Passes are left out while the budget is spent. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool is_on;
    double start;
    double duration; /* of the run, or INFINITY */
} PassBudget;

/* `halted` is the time that the core has stood still since the start. */
bool pass_budget_is_spent(const PassBudget *budget, double now, double halted);

/* Whether there is room for many passes in a row. Were they taken singly, the one that follows a
 * pause in the firmware would be taken most often. */
bool pass_budget_is_refilled(const PassBudget *budget, double now, double halted);
