/* Code addresses, typed as arguments or found in the text of a log. */
#pragma once

#include "base/error.h"

/* Returns a new array of uint32_t, never empty. Each of the NULL-terminated `arguments` is a list
 * of hex numbers, a line of a log, the path of a log, or "-" for a log on stdin. */
GArray *address_list_read(char **arguments, GError **error);
