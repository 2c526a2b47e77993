/* A trace with no hooks: on QEMU, the counter sees every call. */
#pragma once

#include "output/table.h"
#include "profile/calls.h"
#include "sample/count/counter.h"

typedef struct CountedTrace CountedTrace;

/* Fills `calls` and the profile of `setup`, whose listener it sets. */
CountedTrace *counted_trace_new(CounterSetup setup, Calls *calls);

/* Only once the target is closed. */
void counted_trace_free(CountedTrace *trace);

bool counted_trace_run(CountedTrace *trace, Poller poller, GError **error);

/* Entries and exits so far. */
uint64_t counted_trace_events(const CountedTrace *trace);

/* As the functions of summary.h. */
void counted_trace_summary_add(const CountedTrace *trace, Table *table);
void counted_trace_summary_print(const CountedTrace *trace);
