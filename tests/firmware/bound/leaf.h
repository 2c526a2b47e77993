#pragma once

#include "cortex_m.h"

static volatile unsigned zero;

/* A function that calls nothing, and has `size` bytes of variables. */
#define LEAF(name, size)           \
    NOINLINE void name(void)       \
    {                              \
        volatile char bytes[size]; \
        bytes[zero] = 1;           \
        zero = bytes[zero] - 1;    \
    }
