/* How often each cost of a pass came up. Its memory grows with the distinct costs. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PassCosts PassCosts;

PassCosts *pass_costs_new(void);
PassCosts *pass_costs_ref(PassCosts *costs);
void pass_costs_unref(PassCosts *costs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PassCosts, pass_costs_unref)

/* `doubt` is as in ProfilePass. */
void pass_costs_add(PassCosts *costs, uint64_t cost, uint64_t doubt);
void pass_costs_merge(PassCosts *costs, const PassCosts *part);

uint64_t pass_costs_count(const PassCosts *costs);

/* What some pass cost beyond doubt. */
uint64_t pass_costs_sure_max(const PassCosts *costs);

uint64_t pass_costs_count_above(const PassCosts *costs, uint64_t cost);

/* The cost of the `rank`th cheapest pass, from 1. */
uint64_t pass_costs_at_rank(const PassCosts *costs, uint64_t rank);

/* By nearest rank, so some pass had this cost: 0 gives the minimum, and 100 the maximum. */
uint64_t pass_costs_percentile(const PassCosts *costs, unsigned percent);
