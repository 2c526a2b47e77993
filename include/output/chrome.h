/* The Trace Event Format, which Perfetto and Chrome's tools read: every call, on a timeline. */
#pragma once

#include <stdio.h>

#include "profile/calls.h"

/* `calls` must have kept its events. `hz` turns their cycles into time. */
void chrome_write(const Profile *profile, Calls *calls, double hz, bool inlines, FILE *stream);
