/* A task whose argument is a local of a function that the kernel's start abandons. */
#include "rtos/kernel.h"

enum { WORDS = 100 };

static void check(void *argument)
{
    const volatile uint32_t *settings = argument;
    for (;;)
        for (unsigned i = 0; i < WORDS; i++)
            if (settings[i] != i)
                semihosting_exit(1);
}

NOINLINE static void start(void)
{
    struct {
        uint32_t settings[WORDS];
        uint32_t for_handlers[32];
    } locals;
    for (unsigned i = 0; i < WORDS; i++)
        locals.settings[i] = i;
    task_create(check, "check", NULL, 128, locals.settings, 1);
    vTaskStartScheduler();
}

int main(void)
{
#ifdef BY_POINTER
    void (*volatile pointer)(void) = start;
    pointer();
#else
    start();
#endif
}
