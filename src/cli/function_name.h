/* A function that an option names. */
#pragma once

#include "session/entry_breakpoint.h"

/* Replaces a short `*name`, as tables show them, by the whole one, which `image` owns. Any other
 * stays as it is. Fails if it fits several functions. */
bool function_name_expand(const Image *image, const char *option, const char **name,
                          GError **error);

/* `entries` borrows `name`, or its expansion. If there are none, the error says what was meant, or
 * where the function was inlined. */
bool function_name_entries(const Image *image, const char *option, const char *name,
                           Entries *entries, GError **error);

/* The name that a profile has for it. */
const char *function_name_shown(const Image *image, const Entries *entries);
