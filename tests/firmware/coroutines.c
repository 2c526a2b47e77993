/* A coroutine on a local array of its parent, whose callee's frame therefore lies below its sp. */
#ifdef IN_TASK
#include "rtos/kernel.h"
#else
#include "cortex_m.h"
#endif

enum { STATE_WORDS = 16 };

static void fell_off(void)
{
    semihosting_exit(1);
}

/* With FRESH_CONTEXT the coroutine looks like a thread: its lr is a function's entry. */
__attribute__((naked, noinline)) static void run_on(void (*body)(void), void *top, void (*lr)(void))
{
#ifdef FRESH_CONTEXT
    __asm__("push {r4, lr}\n mov sp, r1\n mov lr, r2\n bx r0");
#else
    __asm__("push {r4, lr}\n mov r4, sp\n mov sp, r1\n blx r0\n mov sp, r4\n pop {r4, pc}");
#endif
}

volatile uint32_t *parent_state;

NOINLINE static void check_parent(void)
{
    for (unsigned i = 0; i < STATE_WORDS; i++)
        if (parent_state[i] != i)
            semihosting_exit(1);
}

static void body(void)
{
    for (;;) {
        check_parent();
#ifdef IN_TASK
        vTaskDelay(IN_TASK);
#endif
    }
}

NOINLINE static void schedule(void *top)
{
    volatile uint32_t state[STATE_WORDS];
    for (unsigned i = 0; i < STATE_WORDS; i++)
        state[i] = i;
    parent_state = state;
    run_on(body, top, fell_off);
    parent_state = 0;
}

static void parent(void *argument)
{
    (void)argument;
#ifdef STATIC_STACK
    static
#endif
        uint64_t stack[64];
    schedule(stack + 64);
}

int main(void)
{
#ifdef IN_TASK
    task_create(parent, "parent", NULL, 256, NULL, 1);
    vTaskStartScheduler();
#else
    parent(0);
#endif
}
