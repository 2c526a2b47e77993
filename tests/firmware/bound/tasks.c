/* Tasks that are made by FreeRTOS's call: directly, through a helper, and from a table. */

#include "rtos/kernel.h"

static volatile char level = 1;

NOINLINE void xTaskCreate(TaskFunction_t function, const char *name, size_t words, void *argument)
{
    task_create(function, name, NULL, words, argument, 1);
}

#define TASK(name, size)                   \
    static void name(void *argument)       \
    {                                      \
        volatile char bytes[size];         \
        for (;;)                           \
            bytes[0] = level *= !argument; \
    }

TASK(blink, 40)
TASK(listen, 240)
TASK(first_listed, 80)
TASK(second_listed, 120)

NOINLINE static void start(TaskFunction_t function)
{
    xTaskCreate(function, "helped", 200, NULL);
}

static const TaskFunction_t listed[] = { first_listed, second_listed };
static volatile unsigned listed_count = 2;

#ifdef HIDDEN
static const TaskFunction_t *volatile hidden = listed;
#endif

int main(void)
{
    xTaskCreate(blink, "led", 100, NULL);
    start(listen);
    for (unsigned i = 0; i < listed_count; i++)
        xTaskCreate(listed[i], "listed", 150, NULL);
#ifdef HIDDEN
    xTaskCreate(*hidden, "hidden", 150, NULL);
#endif
    vTaskStartScheduler();
}
