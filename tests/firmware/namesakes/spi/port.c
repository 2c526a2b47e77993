#include "../turns.h"

static WITHIN void poll(void)
{
    TURN(4000);
}

void spi_port(void)
{
    poll();
}
