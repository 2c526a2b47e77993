#include "../turns.h"

static APART void init(void)
{
    TURN(2000);
}

void spi_port(void);

void spi_start(void)
{
    init();
    spi_port();
    copied(100);
    inlined();
}
