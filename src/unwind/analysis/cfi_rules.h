/* Rules from the compiler's call frame information. */
#pragma once

#include "unwind/rule_table.h"

/* Gives a rule to each call that CFI covers and for which `table` knows no way on. Compilers keep
 * CFI right at calls, which they do not in epilogues. */
void cfi_rules_add_calls(RuleTable *table, const Image *image);

/* Gives a rule to every instruction that CFI covers. */
void cfi_rules_add_instructions(RuleTable *table, const Image *image);
