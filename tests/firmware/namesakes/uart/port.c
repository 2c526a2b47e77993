#include "../turns.h"

static WITHIN void poll(void)
{
    TURN(3000);
}

void uart_port(void)
{
    poll();
}
