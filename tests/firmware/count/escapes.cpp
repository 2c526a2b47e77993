// Leaves five nested calls for the second by longjmp, and for the third by a throw.

#include <setjmp.h>

#include "cortex_m.h"

enum { DEPTH = 5 };

static jmp_buf escape;
static volatile unsigned sink;

extern "C" NOINLINE void landed()
{
    sink = 0;
}

extern "C" NOINLINE void jumping(unsigned level)
{
    if (level == DEPTH)
        longjmp(escape, 1);
    if (level == 2 && setjmp(escape))
        landed();
    else if (level < DEPTH)
        jumping(level + 1);
    sink = level;
}

extern "C" NOINLINE void throwing(unsigned level)
{
    if (level == DEPTH)
        throw level;
    try {
        throwing(level + 1);
    } catch (unsigned) {
        if (level > 3)
            throw;
        landed();
    }
    sink = level;
}

int main()
{
    jumping(1);
    throwing(1);
    landed();
    semihosting_exit(0);
}
