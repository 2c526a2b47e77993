/* What a table of every task's time needs said. */
#pragma once

#include "output/table.h"
#include "profile/profile.h"

/* Says what 100% is, and names the tasks of `profile` that were never seen to leave one wait. */
void wall_notes_add(Table *table, const Profile *profile);
