#include "watermark/pacer.h"

#include <math.h>

/* Under 10%, with room for halts that are timed too short. */
static const double HALTED_SHARE = 0.08;

double pacer_take_debt(Pacer *pacer)
{
    double before = pacer->halted_seconds;
    pacer->halted_seconds = 0;
    for (size_t i = 0; i < pacer->cores->count; i++)
        pacer->halted_seconds =
            fmax(pacer->halted_seconds, pacer->cores->core[i].target->counts.halted_seconds);
    return pacer->is_on ? (pacer->halted_seconds - before) * (1 / HALTED_SHARE - 1) : 0;
}
