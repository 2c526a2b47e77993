/* The result of `stack`. */
#pragma once

#include "commands/stack/usage.h"
#include "output/table.h"

/* `profile` holds the paths of `usages`. `rtos` may be NULL. */
Table *stack_table_new(const GPtrArray *usages, const Profile *profile, const Rtos *rtos);
