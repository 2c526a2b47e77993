/* The steps of a walk that a kernel hides: out of a system call, and out of a context switch.
 *
 * On entry `walk->sp` and `walk->registers` are as the last frame's function found them. */
#pragma once

#include "unwind/walk.h"

/* Adds the caller of a system call that runs on a stack of the kernel's. */
bool kernel_leave_system_call(Walk *walk);

/* Adds the thread at the PSP, for a handler that has put its EXC_RETURN away. */
bool kernel_leave_context_switch(Walk *walk);
