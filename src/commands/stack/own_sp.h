/* Finds, while the cores are halted, the stack pointer that belongs to a stack. */
#pragma once

#include "commands/stack/usage.h"
#include "session/cores.h"

typedef struct {
    const Cores *cores;
    Registers registers[CORES_MAX]; /* of each: sp, and MSP and PSP where it shows them */
    const Rtos *rtos;               /* may be NULL */
    bool includes_kernel;           /* the kernel has been seen to run on these cores */
} HaltedCores;

typedef struct {
    uint32_t value; /* 0 if it is not certain, and then the StackUsage says why */
    /* It is a PSP that is not in use. A switch may have saved registers below it. */
    bool is_inactive_psp;
    bool is_saved; /* by a task switch; otherwise it is in this register of this core: */
    CpuRegister source;
    size_t core;
    Registers context; /* what the switch saved; none is known if that could not be read */
} OwnSp;

bool own_sp_find(HaltedCores *halted, StackUsage *usage, OwnSp *sp, GError **error);
