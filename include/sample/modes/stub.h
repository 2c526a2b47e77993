/* The `stub` mode. */
#pragma once

#include "sample/collector.h"

/* Pends the handler of firmware-stub/fpprof_sampler.c: no halts, and whole stacks. */
Collector *stub_collector_new(const CollectorSetup *setup, GError **error);
