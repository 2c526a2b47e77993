/* Follows every path of every function, and so fills in a Binary. */
#pragma once

#include "unwind/bound/binary.h"

/* `image` must outlive the result. */
Binary *binary_new(const Image *image);
void binary_free(Binary *binary);

/* Follows the code at `entry` if that has not been done. */
const Routine *binary_routine(Binary *binary, uint32_t entry);
