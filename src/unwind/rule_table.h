/* The rule for each address of an image. Equal rules are stored once.
 *
 * The rule at an instruction's address is for a core that is about to execute it. The rule at a
 * call's last byte is for a frame that waits for that call to return. So a word is a return
 * address only if there is a rule just before it. */
#pragma once

#include "elf/image.h"
#include "unwind/rule.h"

typedef struct RuleTable RuleTable;

RuleTable *rule_table_new(const Image *image);
void rule_table_free(RuleTable *table);

/* Ids count up from 1. */
RuleId rule_table_intern(RuleTable *table, const Rule *rule);
RuleId rule_table_last_id(const RuleTable *table);
const Rule *rule_table_get(const RuleTable *table, RuleId id);

/* Does nothing outside the code. */
void rule_table_set(RuleTable *table, uint32_t address, RuleId id);

/* The same, but keeps only what agrees with a rule that is there already. */
void rule_table_merge(RuleTable *table, uint32_t address, const Rule *rule);

/* NULL if none was set. */
const Rule *rule_table_at(const RuleTable *table, uint32_t address);

/* For RULE_SKIPS_TABLE: `target` is a case of the switch whose table is at `return_address`. */
void rule_table_add_case(RuleTable *table, uint32_t target, uint32_t return_address);

/* That return address; 0 if `target` is a case of no switch, or of several. */
uint32_t rule_table_find_switch(const RuleTable *table, uint32_t target);

/* Whether the rule was ever set at an instruction, and whether at a call's last byte. */
bool rule_table_serves_halts(const RuleTable *table, RuleId id);
bool rule_table_serves_callers(const RuleTable *table, RuleId id);
