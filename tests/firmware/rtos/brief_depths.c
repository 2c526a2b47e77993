/* A task that goes deep only as it starts: once, or with RECURS in each of many short lives. */
#include "rtos/kernel.h"

#ifndef RECURS
#define RECURS 0
#endif

NOINLINE static void go_deep(void)
{
    volatile uint8_t room[600];
    room[0] = 1;
}

static void job(void *argument)
{
    (void)argument;
    go_deep();
    for (;;)
        ;
}

static void parent(void *argument)
{
    (void)argument;
    for (;;) {
        TaskHandle_t task = task_create(job, "job", NULL, 256, NULL, 1);
        vTaskDelay(3);
        if (!RECURS)
            vTaskSuspend(NULL);
        vTaskDelete(task);
        vTaskDelay(3);
    }
}

int main(void)
{
    task_create(parent, "parent", NULL, 128, NULL, 2);
    vTaskStartScheduler();
}
