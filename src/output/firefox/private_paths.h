/* People upload these files, and a path can name its user, their employer or their product. */
#pragma once

#include <glib.h>

/* A new copy of `text`, in which paths begin behind any home folder. */
char *without_home(const char *text);

/* A new array with, for each of `paths`, as little of its end as tells it from the others. */
GPtrArray *shortest_path_ends(const GPtrArray *paths);
