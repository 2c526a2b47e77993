#include "unwind/rule_table.h"

#include <string.h>

#include "unwind/code_map.h"

typedef struct {
    Rule rule; /* first, so that a Rule can be looked up among entries */
    RuleId id;
    bool serves_halts;
    bool serves_callers;
} Entry;

struct RuleTable {
    CodeMap *ids;
    GPtrArray *entries; /* by id */
    GHashTable *distinct;
    GHashTable *switches; /* return addresses, by case */
};

static guint hash_rule(const void *rule)
{
    uint32_t words[sizeof(Rule) / sizeof(uint32_t)];
    memcpy(words, rule, sizeof words);
    guint hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = hash * 1000003 + words[i];
    return hash;
}

static gboolean same_rule(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Rule)) == 0;
}

RuleTable *rule_table_new(const Image *image)
{
    RuleTable *table = g_new(RuleTable, 1);
    table->ids = code_map_new(image);
    table->entries = g_ptr_array_new_with_free_func(g_free);
    table->distinct = g_hash_table_new(hash_rule, same_rule);
    table->switches = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(table->entries, NULL);
    return table;
}

void rule_table_free(RuleTable *table)
{
    code_map_free(table->ids);
    g_hash_table_unref(table->switches);
    g_hash_table_unref(table->distinct);
    g_ptr_array_unref(table->entries);
    g_free(table);
}

static Entry *entry_of(const RuleTable *table, RuleId id)
{
    return table->entries->pdata[id];
}

RuleId rule_table_intern(RuleTable *table, const Rule *rule)
{
    Entry *entry = g_hash_table_lookup(table->distinct, rule);
    if (!entry) {
        entry = g_new(Entry, 1);
        *entry = (Entry){ .rule = *rule, .id = table->entries->len };
        g_ptr_array_add(table->entries, entry);
        g_hash_table_add(table->distinct, entry);
    }
    return entry->id;
}

RuleId rule_table_last_id(const RuleTable *table)
{
    return table->entries->len - 1;
}

const Rule *rule_table_get(const RuleTable *table, RuleId id)
{
    return &entry_of(table, id)->rule;
}

static void note_use(const RuleTable *table, RuleId id, uint32_t address)
{
    Entry *entry = entry_of(table, id);
    if (address % 2)
        entry->serves_callers = true;
    else
        entry->serves_halts = true;
    if (rule_is_choice(&entry->rule)) {
        note_use(table, entry->rule.if_true, address);
        note_use(table, entry->rule.if_false, address);
    }
}

void rule_table_set(RuleTable *table, uint32_t address, RuleId id)
{
    RuleId *slot = code_map_at(table->ids, address);
    if (!slot)
        return;
    *slot = id;
    note_use(table, id, address);
}

const Rule *rule_table_at(const RuleTable *table, uint32_t address)
{
    const RuleId *slot = code_map_at(table->ids, address);
    return slot && *slot ? rule_table_get(table, *slot) : NULL;
}

static Rule for_outcome(const RuleTable *table, const Rule *rule, bool outcome)
{
    if (rule->kind != RULE_CONDITIONAL)
        return *rule;
    return *rule_table_get(table, outcome ? rule->if_true : rule->if_false);
}

static Rule either(RuleTable *table, const Rule *a, const Rule *b)
{
    Rule rule = rule_new(RULE_EITHER);
    rule.if_true = rule_table_intern(table, a);
    rule.if_false = rule_table_intern(table, b);
    return rule;
}

/* Keeps two frames apart. A third makes a gap. Neither rule may be conditional. */
static Rule merge_frames(RuleTable *table, const Rule *a, const Rule *b)
{
    if (b->kind == RULE_EITHER) {
        Rule partly = merge_frames(table, a, rule_table_get(table, b->if_true));
        return merge_frames(table, &partly, rule_table_get(table, b->if_false));
    }
    if (a->kind != RULE_EITHER) {
        Rule merged = rule_merge(a, b);
        bool differ = a->kind == RULE_STEP && b->kind == RULE_STEP && merged.kind != RULE_STEP;
        return differ ? either(table, a, b) : merged;
    }
    const Rule *first = rule_table_get(table, a->if_true);
    const Rule *second = rule_table_get(table, a->if_false);
    Rule merged = rule_merge(first, b);
    if (merged.kind == RULE_STEP)
        return either(table, &merged, second);
    merged = rule_merge(second, b);
    return merged.kind == RULE_STEP ? either(table, first, &merged) : merged;
}

static Rule merge_for_outcome(RuleTable *table, const Rule *a, const Rule *b, bool outcome)
{
    Rule first = for_outcome(table, a, outcome), second = for_outcome(table, b, outcome);
    return merge_frames(table, &first, &second);
}

static Rule merge(RuleTable *table, const Rule *a, const Rule *b)
{
    if (a->kind != RULE_CONDITIONAL && b->kind != RULE_CONDITIONAL)
        return merge_frames(table, a, b);
    Rule if_true = merge_for_outcome(table, a, b, true);
    Rule if_false = merge_for_outcome(table, a, b, false);
    Rule merged = a->kind == RULE_CONDITIONAL ? *a : *b;
    merged.if_true = rule_table_intern(table, &if_true);
    merged.if_false = rule_table_intern(table, &if_false);
    return merged;
}

void rule_table_merge(RuleTable *table, uint32_t address, const Rule *rule)
{
    const Rule *present = rule_table_at(table, address);
    Rule merged = present ? merge(table, present, rule) : *rule;
    rule_table_set(table, address, rule_table_intern(table, &merged));
}

void rule_table_add_case(RuleTable *table, uint32_t target, uint32_t return_address)
{
    void *key = GUINT_TO_POINTER(target), *value = GUINT_TO_POINTER(return_address), *present;
    bool is_shared =
        g_hash_table_lookup_extended(table->switches, key, NULL, &present) && present != value;
    g_hash_table_insert(table->switches, key, is_shared ? NULL : value);
}

uint32_t rule_table_find_switch(const RuleTable *table, uint32_t target)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->switches, GUINT_TO_POINTER(target)));
}

bool rule_table_serves_halts(const RuleTable *table, RuleId id)
{
    return entry_of(table, id)->serves_halts;
}

bool rule_table_serves_callers(const RuleTable *table, RuleId id)
{
    return entry_of(table, id)->serves_callers;
}
