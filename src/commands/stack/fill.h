/* The pattern in a stack's unused part: reading it, and choosing how much to paint. None of this
 * writes, or needs a halt. */
#pragma once

#include "commands/stack/usage.h"
#include "unwind/analysis/frame_size.h"

/* The lowest bytes of a stack are never painted: canaries and guards live there. */
enum { FILL_CANARY_BYTES = 32 };

/* Takes over a fill that is there already, and else finds where paint may begin. Either way it
 * sets `usage->fill`. Memory that cannot be read excludes `usage`. */
bool fill_find(Target *target, StackUsage *usage, uint32_t default_pattern, GError **error);

/* Takes over the window that an earlier run painted in a large stack, if there is one. */
bool fill_find_window(Target *target, StackUsage *usage, uint32_t pattern, GError **error);

/* Takes over the fill that firmware-stub's fpprof_paint.c made at boot, if it did. */
bool fill_find_stub(Target *target, const Image *image, StackUsage *usage, GError **error);

/* The first address in `fill` that does not hold its pattern, or its `high`. It is 0 if the memory
 * cannot be read. */
bool fill_scan(Target *target, Fill fill, uint32_t *end, GError **error);

/* Of a large stack, only a window at its top is painted, which grows if the firmware needs it. */
enum { WINDOW_MIN_BYTES = 16 * 1024 };

/* Moves the start of `usage->fill`, which is still empty, up to a window that is ample for `sp`.
 * Its size is WINDOW_MIN_BYTES times a power of two. A small stack is left to be painted whole. */
void window_place(StackUsage *usage, uint32_t sp, FrameSizes frames);

/* Every call writes its return address, so the firmware cannot pass through the window without
 * overwriting paint below this address. */
uint32_t window_edge(Fill fill, FrameSizes frames);
