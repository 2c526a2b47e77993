/* The warning that goes with --unwind fp. */
#pragma once

#include "elf/image.h"

/* Warns on stderr if the firmware was not built for the r7 walk. */
void frame_records_warn(const Image *image);
