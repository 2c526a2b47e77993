/* The result of `stack`. */
#pragma once

#include "commands/stack/usage.h"
#include "output/table.h"
#include "unwind/bound/bound.h"

/* `profile` holds the paths of `usages`. `rtos` and `bounds` may be NULL. */
Table *stack_table_new(const GPtrArray *usages, const Profile *profile, const Rtos *rtos,
                       const Bounds *bounds);
