/* The options that choose a target, and the back end that they lead to. */
#pragma once

#include "cli/options.h"
#include "session/cores.h"

typedef struct Connection Connection;

/* Adds the options. */
Connection *connection_new(Options *options);
void connection_free(Connection *connection);

/* After parsing: checks the options. Touches nothing. */
bool connection_check(Connection *connection, GError **error);

/* Once checked: the option that chose the target, or NULL. */
const char *connection_option(const Connection *connection);

/* Whether the target is a simulator of our own, which loads the ELF and keeps its own time. */
bool connection_is_simulated(const Connection *connection);

/* Whether connecting halts the core, so that --resume goes without saying. */
bool connection_implies_resume(const Connection *connection);

/* What a simulator must know beforehand. */
typedef struct {
    const char *const *elves; /* ends with NULL, or is NULL */
    double duration;          /* or INFINITY */
    uint64_t samples;         /* 0 for any number */
} Intent;

/* Fills in the numbers and targets of `cores`, some of them even on failure. */
bool connection_open(Connection *connection, Intent intent, Cores *cores, GError **error);

/* While open: what a bug report should say of the probe, or NULL. */
const char *connection_details(const Connection *connection);

/* Closes the targets and what lies behind them. Adds to an `error` that is set already. */
bool connection_close(Connection *connection, Cores *cores, GError **error);
