/* In every ten ticks, worker works for two, waits five for a mutex, and three for a delay. holder
 * waits seven in hold() and three in rest(), which leave it the same sp and state. */
#include "rtos/kernel.h"

enum { STACK_WORDS = 128, PERIOD = 10 };

#define NO_TAIL_CALL __asm__ volatile("")

QueueHandle_t bus_lock;

NOINLINE static void work_until(uint32_t tick)
{
    while (xTaskGetTickCount() < tick)
        continue;
}

NOINLINE static void wait_until(uint32_t tick)
{
    uint32_t now = xTaskGetTickCount();
    if (now < tick)
        vTaskDelay(tick - now);
    NO_TAIL_CALL;
}

NOINLINE static void use_bus(void)
{
    mutex_take(bus_lock);
    mutex_give(bus_lock);
    NO_TAIL_CALL;
}

static void worker_task(void *argument)
{
    (void)argument;
    for (uint32_t start = 0;; start += PERIOD) {
        work_until(start + 2);
        use_bus();
        wait_until(start + PERIOD);
    }
}

NOINLINE static void hold(uint32_t start)
{
    wait_until(start + 7);
    NO_TAIL_CALL;
}

NOINLINE static void rest(uint32_t start)
{
    wait_until(start + PERIOD);
    NO_TAIL_CALL;
}

static void holder_task(void *argument)
{
    (void)argument;
    for (uint32_t start = 0;; start += PERIOD) {
        mutex_take(bus_lock);
        hold(start);
        mutex_give(bus_lock);
        rest(start);
    }
}

int main(void)
{
    bus_lock = mutex_create();
    task_create(holder_task, "holder", NULL, STACK_WORDS, NULL, 3);
    task_create(worker_task, "worker", NULL, STACK_WORDS, NULL, 2);
    vTaskStartScheduler();
}
