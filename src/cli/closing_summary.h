/* The counts and warnings that end a sampling run, on stderr. */
#pragma once

#include "profile/profile.h"

/* What was seen of the target that a profile does not keep. */
typedef struct {
    size_t cores;
    const char *ended; /* NULL, or why the firmware ran no further */
    uint64_t semihosting_calls;
    bool rtt_blocked;
    bool rate_is_default;
} Observations;

void closing_summary_print(const Profile *profile, const Observations *observations);
