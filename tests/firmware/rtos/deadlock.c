/* left and right each hold the mutex that the other wants, and bystander waits behind them. The
 * other tasks show the other states. */
#include "rtos/kernel.h"

enum { STACK_WORDS = 96, FOREVER = 1 << 30 };

#define NO_TAIL_CALL __asm__ volatile("")

QueueHandle_t lock_a, lock_b;
struct {
    unsigned count;
    QueueHandle_t mailboxes[3];
} radio;

NOINLINE static void take_both(QueueHandle_t first, QueueHandle_t second)
{
    mutex_take(first);
    vTaskDelay(2);
    mutex_take(second);
    NO_TAIL_CALL;
}

NOINLINE static void spin(void)
{
    for (volatile int i = 0; i < 1000; i++)
        continue;
}

#define TASK(name, body)                    \
    static void name##_task(void *argument) \
    {                                       \
        (void)argument;                     \
        for (;;)                            \
            (body);                         \
    }

TASK(left, take_both(lock_a, lock_b))
TASK(right, take_both(lock_b, lock_a))
TASK(bystander, mutex_take(lock_a))
TASK(reader, queue_receive(radio.mailboxes[2]))
TASK(sleeper, vTaskDelay(FOREVER))
TASK(paused, vTaskSuspend(NULL))
TASK(busy, spin())

#define START(name, priority) task_create(name##_task, #name, NULL, STACK_WORDS, NULL, priority)

int main(void)
{
    lock_a = mutex_create();
    lock_b = mutex_create();
    radio.mailboxes[2] = queue_create();
    START(left, 3);
    START(right, 3);
    START(bystander, 2);
    START(reader, 2);
    START(sleeper, 2);
    START(paused, 2);
    START(busy, 1);
    vTaskStartScheduler();
}
