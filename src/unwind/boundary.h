/* The steps of a walk that the hardware defines: exceptions and changes of security state.
 *
 * On entry `walk->sp` and `walk->registers` are as the last frame's function found them. */
#pragma once

#include "arm/exception.h"
#include "unwind/walk.h"

static inline bool is_fnc_return(uint32_t value)
{
    return (value | 1) == 0xFEFFFFFF;
}

/* Adds the frame that the last one, a handler, interrupted. `is_secure_callee` says that a
 * Non-secure handler has tail-called Secure code, so that the walk is not on the handler's stack.
 */
bool boundary_leave_handler(Walk *walk, uint32_t exc_return, bool is_secure_callee);

/* Moves from a Non-secure function to the stack of its Secure caller. */
bool boundary_return_to_secure(Walk *walk, uint32_t fnc_return, uint32_t *return_address);

/* Moves from a Secure entry function to the stack of its Non-secure caller. */
bool boundary_return_to_non_secure(Walk *walk);
