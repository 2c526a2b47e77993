/* The cores that a command works on, which are all of one chip and share one clock. */
#pragma once

#include "profile/raw_sample.h"
#include "session/halt_handler.h"
#include "session/rtt_reader.h"

enum { CORES_MAX = 8, POLLERS_MAX = 2 * CORES_MAX, SINKS_MAX = 2 * CORES_MAX };

/* What a command has seen of a core. Whoever samples or traces it fills this in, which spares the
 * crash monitor most reads of its own. */
typedef struct {
    uint64_t signs_of_life; /* rises with every sample, pass and event */
    uint64_t progress;      /* rises with everything that brings the end of the run nearer */
    bool in_pass;           /* one is open, and earlier ones have come to an end */
} Activity;

typedef struct {
    unsigned number;
    Target *target;
    HaltHandler *halt_handler;
    Activity *activity;
} Core;

/* Work to do now and then while the cores run. It keeps its own pace. Its failure ends the run. */
typedef struct {
    bool (*poll)(void *data, GError **error);
    void *data;
} Poller;

typedef struct {
    size_t count;
    Core core[CORES_MAX];
    RttReader *rtt; /* may be NULL */
    size_t poller_count;
    Poller pollers[POLLERS_MAX];
    size_t sink_count;
    SampleSink sinks[SINKS_MAX];
} Cores;

/* False, with nothing added, if `target` is NULL. */
bool cores_add(Cores *cores, unsigned number, Target *target);

void cores_add_poller(Cores *cores, Poller poller);

/* `sink` gets the raw samples of all the cores. */
void cores_add_sink(Cores *cores, SampleSink sink);

/* Gives each poller and the RTT reader a turn. cores_run_towards() does so too. */
bool cores_poll(const Cores *cores, GError **error);

/* A new string of their numbers, as in "0,1". */
char *cores_numbers(const Cores *cores);

double cores_now(const Cores *cores);

/* NULL, or why the firmware will run no further. */
const char *cores_ended(const Cores *cores);

/* Lets the firmware run towards `time`, serving its calls. Returns after a tenth of a second at
 * the latest, so that the caller can show progress; `arrived` says whether the time has come. */
bool cores_run_towards(const Cores *cores, double time, bool *arrived, GError **error);
