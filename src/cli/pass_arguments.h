/* The options --from, --until, --call and --passes, and what a run says about its passes. */
#pragma once

#include "cli/options.h"
#include "sample/passes.h"

typedef struct {
    char *from;
    char *until;
    char *call;
    char *passes;
} PassArguments;

void pass_arguments_add(PassArguments *arguments, Options *options);

/* The function at which a pass begins; NULL if there are to be no passes. */
const char *pass_arguments_start(const PassArguments *arguments);

/* Fills in `options`, which borrows from `arguments`, if there are to be passes. `image` may be
 * NULL, which is then an error. */
bool pass_arguments_resolve(const PassArguments *arguments, const Image *image,
                            PassOptions *options, GError **error);

/* Fails, with FAILURE_NO_DATA, if no pass has completed. */
bool pass_summary_check(const Run *run, bool has_kernel, PassFindings findings, GError **error);

/* On stderr, with its warnings. */
void pass_summary_print(const Run *run, const PassOptions *options, PassFindings findings);
