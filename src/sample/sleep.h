/* The instructions in which a core sleeps: WFI and WFE. With a NULL `image` none is known. */
#pragma once

#include "elf/image.h"

bool sleep_starts_at(const Image *image, uint32_t address);

/* Whether `address` comes right after one, which is where a halt finds a core that it woke. */
bool sleep_ends_at(const Image *image, uint32_t address);

/* The same, given the two halfwords before that address. */
bool sleep_ends_with(const uint16_t code[2]);
