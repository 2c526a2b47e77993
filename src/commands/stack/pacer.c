#include "commands/stack/pacer.h"

#include <math.h>

#include "sample/halt_budget.h"

double pacer_take_delay(Pacer *pacer)
{
    double before = pacer->halted_seconds;
    pacer->halted_seconds = 0;
    for (size_t i = 0; i < pacer->cores->count; i++)
        pacer->halted_seconds =
            fmax(pacer->halted_seconds, pacer->cores->core[i].target->counts.halted_seconds);
    double halted = pacer->halted_seconds - before;
    return pacer->is_on ? halt_budget_seconds(halted) - halted : 0;
}
