#include "session/cores.h"

#include <math.h>

#include "os/signals.h"

bool cores_add(Cores *cores, unsigned number, Target *target)
{
    if (target)
        cores->core[cores->count++] = (Core){ .number = number, .target = target };
    return target;
}

void cores_add_poller(Cores *cores, Poller poller)
{
    g_assert(cores->poller_count < POLLERS_MAX);
    cores->pollers[cores->poller_count++] = poller;
}

void cores_add_sink(Cores *cores, SampleSink sink)
{
    g_assert(cores->sink_count < SINKS_MAX);
    cores->sinks[cores->sink_count++] = sink;
}

bool cores_poll(const Cores *cores, GError **error)
{
    for (size_t i = 0; i < cores->poller_count; i++)
        if (!cores->pollers[i].poll(cores->pollers[i].data, error))
            return false;
    return !cores->rtt || rtt_reader_poll(cores->rtt, error);
}

char *cores_numbers(const Cores *cores)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < cores->count; i++)
        g_string_append_printf(text, "%s%u", i ? "," : "", cores->core[i].number);
    return g_string_free(text, false);
}

double cores_now(const Cores *cores)
{
    return target_now(cores->core[0].target);
}

const char *cores_ended(const Cores *cores)
{
    for (size_t i = 0; i < cores->count; i++)
        if (cores->core[i].target->ended)
            return cores->core[i].target->ended;
    return NULL;
}

bool cores_run_towards(const Cores *cores, double time, bool *arrived, GError **error)
{
    Target *first = cores->core[0].target;
    if (!cores_poll(cores, error))
        return false;
    /* A simulator with a clock of its own serves the firmware's calls itself. */
    double stage = cores->rtt ? fmin(time, rtt_reader_due(cores->rtt)) : time;
    for (size_t i = 0; i < cores->count && !first->caps.is_simulator; i++)
        stage =
            fmin(stage, cores_now(cores) + halt_handler_poll_interval(cores->core[i].halt_handler));
    if (!target_run_until(first, stage, error))
        return false;
    *arrived = stage >= time && !stop_requested();
    for (size_t i = 0; i < cores->count && stage < time; i++)
        if (!halt_handler_check(cores->core[i].halt_handler, error))
            return false;
    return true;
}
