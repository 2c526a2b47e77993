/* Copies of RTT's memory that are true although the core runs on, is reset, or falls asleep on a
 * chip whose bus then reads as zeros. */
#pragma once

#include "session/rtt.h"

typedef struct {
    Target *target;
    const Symbol *symbol;
    size_t channels; /* that are worth reading */
} RttView;

/* A block that cannot be trusted just now has no channels. */
bool rtt_copy_block(const RttView *view, RttBlock *block, bool *is_halted, GError **error);

/* Appends the first unread bytes of `channel`, which is at `index`: up to `limit`, and none that
 * are in doubt. */
bool rtt_copy_unread(const RttView *view, unsigned index, const RttChannel *channel, uint32_t limit,
                     GByteArray *bytes, GError **error);
