/* Signals, turned into requests that are honoured only while the core runs. */
#pragma once

#include "base/error.h"

/* From now on a signal that would end the program requests a stop, one that would suspend it waits
 * for stop_suspend_if_asked(), and a closed pipe or a file size limit is an error of the write.
 * A signal that was ignored, as by nohup, stays so. */
void stop_catch_signals(void);

void stop_request(void);
bool stop_requested(void);

/* Sleeps, but not past a request to stop. */
void stop_sleep(double seconds);

/* For what must not stay as it is while the program is suspended. Either function may be NULL. */
typedef struct {
    bool (*before)(void *data, GError **error);
    bool (*after)(void *data, GError **error);
} SuspendHook;

/* `hook` is borrowed. Removing goes by `data`, and does nothing if no hook has it. */
void stop_add_hook(const SuspendHook *hook, void *data);
void stop_remove_hook(const void *data);

/* Ctrl-Z takes effect here, so call it only while the core runs. Fails if a hook does. */
bool stop_suspend_if_asked(GError **error);

/* How long the program has been suspended there, in all. */
double stop_suspended_seconds(void);

/* Once the target is closed: Ctrl-Z takes effect at once again, even in a write that blocks. */
void stop_allow_suspend(void);
