/* What to tell someone whose gate on the costliest pass is undecided. */
#pragma once

#include "profile/run.h"

/* In sentences, why run_worst_pass() is a range, and what to do about it; NULL if it is exact. */
const char *worst_pass_advice(const Run *run);
