#include "unwind/rule.h"

Rule rule_new(RuleKind kind)
{
    Rule rule = { .kind = kind };
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        rule.caller[number] = PLACE_LOST;
    return rule;
}

Rule rule_new_gap(GapCause cause)
{
    Rule rule = rule_new(cause == GAP_NEVER_SAVED ? RULE_NEVER_SAVED : RULE_UNKNOWN);
    rule.gap = cause;
    return rule;
}

Rule rule_merge(const Rule *a, const Rule *b)
{
    if (a->kind != b->kind && (a->kind == RULE_UNKNOWN || b->kind == RULE_UNKNOWN))
        return a->kind == RULE_UNKNOWN ? *a : *b;
    if (a->kind != b->kind || !place_equal(a->caller[CPU_SP], b->caller[CPU_SP]) ||
        !place_equal(a->caller[CPU_LR], b->caller[CPU_LR]))
        return rule_new_gap(GAP_PATHS_DISAGREE);
    Rule merged = *a;
    const uint32_t warnings = RULE_ON_OTHER_STACK | RULE_AFTER_CONTROL | RULE_AFTER_PSP;
    merged.flags = (a->flags & b->flags) | ((a->flags | b->flags) & warnings);
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        if (!place_equal(a->caller[number], b->caller[number]))
            merged.caller[number] = PLACE_LOST;
    return merged;
}

RegisterSet rule_registers(const Rule *rule)
{
    if (rule->kind == RULE_CONDITIONAL)
        return REGISTER_BIT(CPU_XPSR);
    return place_registers(rule->caller[CPU_SP]) | place_registers(rule->caller[CPU_LR]);
}

const char *gap_cause_describe(GapCause cause)
{
    static const char *const phrases[] = {
        [GAP_NONE] = "can be unwound",
        [GAP_UNKNOWN_INSTRUCTION] = "has an instruction that is not understood",
        [GAP_SWITCHES_STACK] = "may move to another stack",
        [GAP_NEVER_SAVED] = "does not keep its return address",
        [GAP_PATHS_DISAGREE] = "is run with frames of different shapes",
        [GAP_UNREACHED] = "has code to which no path is known",
    };
    return phrases[cause];
}
