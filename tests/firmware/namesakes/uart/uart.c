#include "../turns.h"

static APART void init(void)
{
    TURN(1000);
}

void uart_port(void);

void uart_start(void)
{
    init();
    uart_port();
    copied(100);
    inlined();
}
