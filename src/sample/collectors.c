#include "sample/collectors.h"

bool collectors_start(Collectors *collectors, const Cores *cores, CollectorSetup setup,
                      CollectorMaker *make, GError **error)
{
    for (size_t i = 0; i < cores->count; i++) {
        setup.target = cores->core[i].target;
        setup.activity = cores->core[i].activity;
        setup.core_number = cores->core[i].number;
        setup.core = cores->count > 1 ? (int)setup.core_number : -1;
        Collector *collector = make(&setup, error);
        if (!collector)
            return false;
        collectors->of_core[collectors->count++] = collector;
    }
    return true;
}

bool collectors_close(Collectors *collectors, GError **error)
{
    bool closed = true;
    while (collectors->count > 0) {
        g_autoptr(GError) failure = NULL;
        Collector *collector = collectors->of_core[--collectors->count];
        closed &= collector->ops->close(collector, &failure);
        error_add(error, failure);
    }
    return closed;
}
