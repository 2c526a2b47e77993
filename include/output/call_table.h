/* A trace as a table: each function's calls and cycles. */
#pragma once

#include "output/profile_table.h"
#include "profile/calls.h"

/* No row is trimmed, since a count of calls matters however little they cost. */
Table *call_table_new(const Profile *profile, Calls *calls, TableStyle style);
