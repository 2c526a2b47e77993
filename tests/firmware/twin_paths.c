/* Two call paths that end at the same pc with the same sp, through frames too large to read whole.
 * Only the guards on their return addresses tell them apart. */

#include "cortex_m.h"

volatile uint32_t sink;

#define LEVEL(name, words, call)        \
    NOINLINE void name(void)            \
    {                                   \
        volatile uint32_t local[words]; \
        local[0] = __LINE__;            \
        call;                           \
        sink += local[0];               \
    }

NOINLINE void spin(void)
{
    for (unsigned i = 0; i < 400; i++)
        sink++;
}

LEVEL(transform, 250, spin())
LEVEL(pack, 100, transform())
LEVEL(send, 200, pack())
LEVEL(unpack, 200, transform())
LEVEL(receive, 100, unpack())

int main(void)
{
    for (;;) {
        send();
        receive();
    }
}
