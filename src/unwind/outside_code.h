/* The rules for the code that outside.h has read. */
#pragma once

#include "unwind/rule.h"

typedef struct OutsideCode OutsideCode;

OutsideCode *outside_code_new(void);
void outside_code_free(OutsideCode *code);

/* As rule_table_at(). RULE_ROOT is only at a call through a register, in code that never returns.
 */
const Rule *outside_code_rule_at(const OutsideCode *code, uint32_t position);
