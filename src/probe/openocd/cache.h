/* Unless told otherwise, OpenOCD reads past a core's data cache, and so gets a stale stack. */
#pragma once

#include "probe/openocd/server.h"

/* Makes reads through `target` cacheable, and adds the way back to the script `undo`. Fails if the
 * adapter cannot do that and the cache is on. `target` must be safe to put in a script. */
bool openocd_read_through_cache(OpenocdServer *server, const char *target, GString *undo,
                                GError **error);
