/* C++ exceptions. libgcc enters its unwinder through wrappers that push every register, and then
 * turns those copies, one frame after another, into the registers of the code that catches. */
#pragma once

#include "unwind/walk.h"

bool throw_is_wrapper(const Symbol *function);

/* Tells libgcc's wrappers from libunwind's functions of the same names, by the rule at a call. */
bool throw_has_registers_at_top(const Rule *rule);

/* Whether the image has that unwinder, or another with the same interface. */
bool throw_is_linked(const Image *image);

/* Of the last frame, a wrapper's. Gives 0 if it has been overwritten. */
bool throw_find_return_address(Walk *walk, uint32_t cfa, uint32_t *return_address);

/* Goes on from such a frame, of which nothing but its size still holds. */
bool throw_step_from_rewritten(Walk *walk, const Rule *rule);
