#include <stdlib.h>

#include "turns.h"

extern "C" void uart_start(), spi_start();

APART void filter(int)
{
    TURN(5000);
}

APART void filter(float)
{
    TURN(6000);
}

/* GCC gives an inlined static no linkage name, and so no parameters. */
static WITHIN void scale(int)
{
    TURN(7000);
}

static WITHIN void scale(float)
{
    TURN(8000);
}

int main()
{
    uart_start();
    spi_start();
    filter(1);
    filter(1);
    filter(1.0f);
    scale(1);
    scale(1.0f);
    _Exit(0);
}
