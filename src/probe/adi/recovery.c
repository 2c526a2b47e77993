#include "probe/adi/recovery.h"

#include "base/clock.h"

/* A chip that resets may not answer for a while. */
static const double RECOVERY_TIMEOUT = 2;
enum { MIN_RETRIES = 8, RETRY_DELAY_US = 2000 };

bool recovery_retry(RecoveryAttempt try_once, void *context, GError **error)
{
    double deadline = clock_now() + RECOVERY_TIMEOUT;
    for (int attempt = 0; attempt < MIN_RETRIES || clock_now() < deadline; attempt++) {
        bool recovered;
        if (!try_once(context, attempt, &recovered, error))
            return false;
        if (recovered)
            return true;
        g_usleep(attempt > 0 ? RETRY_DELAY_US : 0);
    }
    return fail(error, FAILURE_TARGET,
                "the target has stopped answering on SWD\n"
                "hint: check its power and wiring; deep sleep, or firmware that takes over the SWD "
                "pins, does this too");
}
