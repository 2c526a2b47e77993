/* A collector for each core. */
#pragma once

#include "sample/collector.h"
#include "session/cores.h"

typedef struct {
    size_t count;
    Collector *of_core[CORES_MAX];
} Collectors;

typedef Collector *CollectorMaker(const CollectorSetup *setup, GError **error);

/* Gives each a `setup` with its own target and core. Close them even if this fails. */
bool collectors_start(Collectors *collectors, const Cores *cores, CollectorSetup setup,
                      CollectorMaker *make, GError **error);

/* Adds to an `error` that is set already. */
bool collectors_close(Collectors *collectors, GError **error);
