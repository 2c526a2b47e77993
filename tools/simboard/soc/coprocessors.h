/*
 * The coprocessors of an RP2350's core: GPIO, which does nothing; redundancy, which finds no fault;
 * and double precision, which gives the results of the SDK's instruction sequences but not their
 * intermediate values. What is not modelled, such as the SDK's fma, raises a UsageFault.
 */
#pragma once

#include "cpu/cpu.h"

/* The double-precision coprocessor. All zero after a reset. */
typedef struct {
    double x, y;
    bool engaged; /* From the first operand to the result: a handler must save it. */
    bool rounds;  /* A conversion to an integer goes to the nearest. */
} Dcp;

/* False if no coprocessor accepts it. */
bool coprocessors_execute(Dcp *dcp, CoprocessorAccess *access);
