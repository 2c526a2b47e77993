#include "probe/adi/clock_search.h"

enum { DEFAULT_KHZ = 10000, MIN_KHZ = 100, TRIES_PER_CLOCK = 2 };

static bool fail_unanswered(const ClockSearch *search, GError **error)
{
    if (search->target_lacks_power)
        return fail(error, FAILURE_TARGET,
                    "no target answers the probe on SWD, and it measures no supply voltage\n"
                    "hint: switch the board on, and wire its supply to the probe's VTref or T_VCC");
    return fail(
        error, FAILURE_TARGET,
        "no target answers the probe on SWD\n"
        "hint: check that the board has power and that SWDIO, SWCLK and GND are wired%s%s%s",
        search->wanted_khz ? "; or try a lower --speed" : "", search->other_cause ? ". " : "",
        search->other_cause ? search->other_cause : "");
}

bool clock_search_run(const ClockSearch *search, unsigned *khz, GError **error)
{
    unsigned limit = search->wanted_khz ? search->wanted_khz : DEFAULT_KHZ;
    do {
        for (int i = 0; i < TRIES_PER_CLOCK; i++) {
            bool answers;
            *khz = limit;
            if (!search->connect(search->context, khz, &answers, error))
                return false;
            if (answers)
                return true;
        }
        limit = MIN(limit, *khz) / 2;
    } while (!search->wanted_khz && limit >= MIN_KHZ);
    return fail_unanswered(search, error);
}
