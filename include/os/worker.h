/* A forked process that answers requests with arrays.
 *
 * Damaged DWARF can crash libdwarf or keep it busy for ever. In a worker that costs one answer,
 * and not the profile or a core left halted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* Runs in the worker, which sees memory as it was at the fork. `arrays` start empty. */
    void (*serve)(void *data, uint32_t request, GArray **arrays);
    void *data;
    size_t array_count;
    unsigned cpu_seconds; /* for each request */
    /* Zero at first. */
    GPid process;
    int socket;
} Worker;

/* Fills the empty `arrays`, whose element sizes must be the same at every call. Starts the
 * process if it is not running. If it dies or runs out of time, the arrays stay empty. */
bool worker_ask(Worker *worker, uint32_t request, GArray **arrays);

void worker_stop(Worker *worker);
