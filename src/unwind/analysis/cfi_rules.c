#include "unwind/analysis/cfi_rules.h"

#include "elf/cfi.h"
#include "elf/code.h"

static Place place_from_cfi(CfiRule cfi, unsigned number)
{
    switch (cfi.place) {
    case CFI_SAME:
        return place_new(number, 0, false);
    case CFI_AT_OFFSET:
        return place_new(BASE_CFA, cfi.value, true);
    case CFI_IN_REGISTER:
        return (unsigned)cfi.value < RULE_REGISTER_COUNT ? place_new(cfi.value, 0, false)
                                                         : PLACE_LOST;
    default:
        return PLACE_LOST;
    }
}

static Rule rule_from_row(const CfiRow *row)
{
    if (row->registers[CPU_LR].place == CFI_UNDEFINED)
        return rule_new(RULE_ROOT);
    if (row->cfa_register >= RULE_REGISTER_COUNT)
        return rule_new_gap(GAP_UNREACHED);
    Rule rule = rule_new(RULE_STEP);
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        rule.caller[number] = place_from_cfi(row->registers[number], number);
    rule.caller[CPU_SP] = place_new(row->cfa_register, row->cfa_offset, false);
    bool is_usable = place_is_known(rule.caller[CPU_SP]) && place_is_known(rule.caller[CPU_LR]);
    return is_usable ? rule : rule_new_gap(GAP_UNREACHED);
}

/* CFI says that lr is intact wherever it was not saved, but a call has overwritten it. */
static Rule caller_rule_from_row(const CfiRow *row)
{
    Rule rule = rule_from_row(row);
    return rule.caller[CPU_LR].base == CPU_LR ? rule_new_gap(GAP_NEVER_SAVED) : rule;
}

/* CFI knows no more than the instructions do of a switched stack or an overwritten lr. */
static bool may_replace(const Rule *rule)
{
    return !rule || rule->kind == RULE_EITHER || rule->gap == GAP_UNKNOWN_INSTRUCTION ||
           rule->gap == GAP_PATHS_DISAGREE;
}

void cfi_rules_add_calls(RuleTable *table, const Image *image)
{
    size_t count;
    const CfiRow *rows = image_cfi_rows(image, &count);
    for (const CfiRow *row = rows; row < rows + count; row++) {
        for (Sweep sweep = sweep_new(image, row->range); sweep_next(&sweep);) {
            uint32_t last_byte = sweep.address + sweep.instruction.length - 1;
            if (thumb_is_call(&sweep.instruction) && may_replace(rule_table_at(table, last_byte))) {
                Rule rule = caller_rule_from_row(row);
                rule_table_set(table, last_byte, rule_table_intern(table, &rule));
            }
        }
    }
}

void cfi_rules_add_instructions(RuleTable *table, const Image *image)
{
    size_t count;
    const CfiRow *rows = image_cfi_rows(image, &count);
    for (const CfiRow *row = rows; row < rows + count; row++) {
        Rule rule = rule_from_row(row);
        RuleId id = rule_table_intern(table, &rule);
        for (uint32_t at = row->range.address; range_contains(row->range, at); at += 2)
            rule_table_set(table, at & ~1u, id);
    }
}
