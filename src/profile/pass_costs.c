#include "profile/pass_costs.h"

typedef struct {
    uint64_t cost;
    uint64_t passes;
} Bin;

struct PassCosts {
    GTree *bins; /* each is its own key */
    uint64_t count;
    uint64_t sure_max;
};

static gint compare_bins(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    const Bin *a = left, *b = right;
    return (a->cost > b->cost) - (a->cost < b->cost);
}

PassCosts *pass_costs_new(void)
{
    PassCosts *costs = g_rc_box_new0(PassCosts);
    costs->bins = g_tree_new_full(compare_bins, NULL, g_free, NULL);
    return costs;
}

PassCosts *pass_costs_ref(PassCosts *costs)
{
    return g_rc_box_acquire(costs);
}

static void clear(void *costs)
{
    g_tree_unref(((PassCosts *)costs)->bins);
}

void pass_costs_unref(PassCosts *costs)
{
    g_rc_box_release_full(costs, clear);
}

static void add_bin(PassCosts *costs, Bin added)
{
    Bin *bin = g_tree_lookup(costs->bins, &added);
    if (bin) {
        bin->passes += added.passes;
    } else {
        bin = g_memdup2(&added, sizeof added);
        g_tree_insert(costs->bins, bin, bin);
    }
    costs->count += added.passes;
}

void pass_costs_add(PassCosts *costs, uint64_t cost, uint64_t doubt)
{
    add_bin(costs, (Bin){ cost, 1 });
    costs->sure_max = MAX(costs->sure_max, cost - MIN(doubt, cost));
}

static const Bin *bin_of(GTreeNode *node)
{
    return g_tree_node_key(node);
}

void pass_costs_merge(PassCosts *costs, const PassCosts *part)
{
    for (GTreeNode *node = g_tree_node_first(part->bins); node; node = g_tree_node_next(node))
        add_bin(costs, *bin_of(node));
    costs->sure_max = MAX(costs->sure_max, part->sure_max);
}

uint64_t pass_costs_count(const PassCosts *costs)
{
    return costs->count;
}

uint64_t pass_costs_sure_max(const PassCosts *costs)
{
    return costs->sure_max;
}

uint64_t pass_costs_count_above(const PassCosts *costs, uint64_t cost)
{
    uint64_t count = 0;
    for (GTreeNode *node = g_tree_upper_bound(costs->bins, &(Bin){ .cost = cost }); node;
         node = g_tree_node_next(node))
        count += bin_of(node)->passes;
    return count;
}

uint64_t pass_costs_at_rank(const PassCosts *costs, uint64_t rank)
{
    uint64_t count = 0;
    for (GTreeNode *node = g_tree_node_first(costs->bins); node; node = g_tree_node_next(node)) {
        count += bin_of(node)->passes;
        if (count >= rank)
            return bin_of(node)->cost;
    }
    return 0;
}

uint64_t pass_costs_percentile(const PassCosts *costs, unsigned percent)
{
    return pass_costs_at_rank(costs, (costs->count * percent + 99) / 100);
}
