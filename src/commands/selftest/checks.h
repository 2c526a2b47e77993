/* Tries on a real core each thing that fpprof relies on. It writes only to debug registers. */
#pragma once

#include "session/cores.h"
#include "unwind/unwind.h"

typedef enum {
    SELFTEST_PASS,
    SELFTEST_NOTE, /* a feature is missing or could not be tried, and the rest works without it */
    SELFTEST_FAIL
} SelftestResult;

typedef struct {
    const Core *core;
    const Image *image; /* NULL unless the core is known to run it */
    const Unwinder *unwinder;
    UnwindOptions unwind;
    void (*report)(void *data, const char *check, SelftestResult result, const char *finding);
    void *data;
} Selftest;

/* Reports each check as it ends. Fails, and tries no more, once the target has. */
bool selftest_run(const Selftest *test, GError **error);
