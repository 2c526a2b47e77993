/* A growing profile as a table that fills the terminal and answers to keys. */
#pragma once

#include "output/profile_table.h"

typedef struct LiveTable LiveTable;

/* As screen_new(). `profile` must outlive it. */
LiveTable *live_table_new(const Profile *profile, TableStyle style);

/* Gives the terminal back, and leaves the last table on it. */
void live_table_free(LiveTable *live);

/* The tick of a Loop, with a LiveTable for `data`. Most calls return at once. */
void live_table_tick(void *data);
