/* How long any driver tries to get a chip back after an SWD error. */
#pragma once

#include "base/error.h"

/* Is false only if the probe fails. `attempt` counts from 0. */
typedef bool (*RecoveryAttempt)(void *context, int attempt, bool *recovered, GError **error);

/* Repeats `try_once` until the chip is back, or fails after a timeout. */
bool recovery_retry(RecoveryAttempt try_once, void *context, GError **error);
