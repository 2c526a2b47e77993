/* A profile as tables: its functions, then its interrupts, tasks, cores and source lines. */
#pragma once

#include "output/table.h"
#include "profile/profile.h"

typedef struct {
    bool inlines;
    bool lines;
    bool by_total;   /* sort by the total share, not by the self share */
    size_t max_rows; /* of functions and of lines; 0 for all */
} TableStyle;

Table *profile_table_new(const Profile *profile, TableStyle style);
