/* Keeps callbacks under the names that the pico-sdk does, where no pointer can be followed. */

#include "bound/leaf.h"

typedef struct {
    Vector out_chars, out_flush, in_chars, set_callback;
} Driver;

LEAF(__unhandled_user_irq, 8)
LEAF(fadd_shim, 100)
LEAF(write_lcd, 200)
LEAF(on_alarm, 300)
LEAF(on_uart, 16)
LEAF(unrelated, 900)

Vector ram_vector_table[48] __attribute__((aligned(256)));
Vector sf_table[4];
static Vector alarms[2];
static Vector *volatile pool = alarms;
static Driver lcd = { .out_flush = write_lcd, .set_callback = unrelated };
static Driver *volatile drivers;

NOINLINE void irq_set_exclusive_handler(unsigned irq, Vector handler)
{
    ((Vector *)SCB_VTOR)[16 + irq] = handler;
}

NOINLINE void irq_add_shared_handler(unsigned irq, Vector handler)
{
    pool[irq] = handler;
}

NOINLINE void alarm_pool_add_alarm_at(Vector *place, uint64_t time, Vector callback)
{
    place[time] = callback;
}

NOINLINE void alarm_pool_irq_handler(void)
{
    pool[zero]();
    zero = 0;
}

NOINLINE void stdio_set_driver_enabled(Driver *driver)
{
    drivers = driver;
}

NOINLINE void stdio_flush(void)
{
    drivers->out_flush();
    zero = 0;
}

NOINLINE void add_floats(void)
{
    sf_table[1]();
}

int main(void)
{
    SCB_VTOR = (uintptr_t)ram_vector_table;
    ram_vector_table[16] = __unhandled_user_irq;
    pool = ram_vector_table;
    pool = sf_table;
    irq_set_exclusive_handler(0, on_uart);
    irq_add_shared_handler(1, alarm_pool_irq_handler);
    alarm_pool_add_alarm_at(pool, 0, on_alarm);
#ifdef HIDDEN
    alarm_pool_add_alarm_at(pool, 1, pool[zero]);
#endif
    stdio_set_driver_enabled(&lcd);
    stdio_flush();
    add_floats();
}
