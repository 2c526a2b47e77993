/* --limit FUNCTION=COST: a budget for the costliest pass or call. */
#pragma once

#include "cli/options.h"
#include "elf/image.h"
#include "profile/profile.h"

/* Begin with all zeroes. */
typedef struct {
    char **texts;
    GArray *limits; /* once parsed; NULL if there are none */
} LimitOption;

void limit_option_add(LimitOption *option, Options *options, OptionSection section);
void limit_option_clear(LimitOption *option);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LimitOption, limit_option_clear)

bool limit_option_parse(LimitOption *option, GError **error);

/* Borrows the function of the first limit; NULL if there is none. */
char *limit_option_first(const LimitOption *option);

/* Before a run whose passes begin at `start`, which may be NULL: fails unless it can judge every
 * limit. Only one that `counts` knows the calls of other functions. */
bool limit_option_resolve(LimitOption *option, const Image *image, const char *start, bool counts,
                          GError **error);

/* Says on stderr which limits hold. Fails with FAILURE_GATE if one surely does not, and else with
 * FAILURE_NO_DATA if that cannot be ruled out. */
bool limit_option_judge(const LimitOption *option, const Profile *profile, GError **error);
