/* --idle: the functions in which the firmware waits without sleeping. */
#pragma once

#include "cli/options.h"
#include "elf/image.h"
#include "profile/profile.h"

typedef struct {
    char **functions;
    bool are_checked; /* against an ELF */
} IdleOption;

void idle_option_add(IdleOption *idle, Options *options, OptionSection section);

/* Before `profile` has samples. Fails if `image`, which may be NULL, lacks one of the functions. */
bool idle_option_apply(IdleOption *idle, const Image *image, Profile *profile, GError **error);

/* Once it has them all. Warns of a name that nothing has shown to be a function's. */
void idle_option_finish(const IdleOption *idle, Profile *profile);
