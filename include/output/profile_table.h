/* A profile as tables: its functions, then its interrupts, tasks, cores and source lines. */
#pragma once

#include "output/table.h"
#include "profile/view.h"

typedef struct {
    bool inlines;
    bool fold_helpers; /* as in Detail */
    bool qualify;      /* likewise */
    bool lines;
    bool by_total;   /* sort by the total share, not by the self share */
    bool trim;       /* a long table of functions or lines leaves out those that hardly matter */
    size_t max_rows; /* 0 for no limit */
} TableStyle;

static inline Detail table_style_detail(TableStyle style)
{
    return (Detail){ .inlines = style.inlines,
                     .fold_helpers = style.fold_helpers,
                     .qualify = style.qualify };
}

Table *profile_table_new(const Profile *profile, TableStyle style);
