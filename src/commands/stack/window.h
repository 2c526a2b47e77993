/* How much of a large stack to paint: a window at its top, which grows if the firmware needs it. */
#pragma once

#include "commands/stack/usage.h"
#include "unwind/analysis/frame_size.h"

enum { WINDOW_MIN_BYTES = 16 * 1024 };

/* Moves the start of `usage->fill`, which is still empty, up to a window that is ample for `sp`.
 * Its size is WINDOW_MIN_BYTES times a power of two. A small stack is left to be painted whole. */
void window_place(StackUsage *usage, uint32_t sp, FrameSizes frames);

/* Every call writes its return address, so the firmware cannot pass through the window without
 * overwriting paint below this address. */
uint32_t window_edge(Fill fill, FrameSizes frames);
