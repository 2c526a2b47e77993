/* What heads a table or a picture of a profile. Each returns something new. */
#pragma once

#include "profile/profile.h"

/* A constant: "Samples", "Cycles" or "Instructions". */
const char *summary_weight_heading(const Run *run);

/* The firmware's file name, or "Profile". */
char *summary_title(const Run *run);

/* Such as "1,000 samples in 10.0 s, CPU load 42.0%", and then what a filter kept. */
char *summary_line(const Profile *shown);

/* A new string such as "min 5, median 6, p99 9, max 12"; NULL if no pass was timed. */
char *summary_pass_spread(const Run *run);

/* The run, with its CPU load and the cost of a pass, or null for each. */
json_t *summary_to_json(const Profile *profile);
