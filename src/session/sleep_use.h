/* How deeply a firmware can sleep, as its code shows. Where in doubt, it is the deeper answer. */
#pragma once

#include "elf/image.h"
#include "target/cortex_m/chips.h"

/* `image` may be NULL. */
SleepDepth deepest_sleep(const Image *image);
