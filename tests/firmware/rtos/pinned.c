/* A task on each of two cores. The kernel schedules core 0; core 1 keeps the task that it takes. */
#include "rtos/kernel.h"

enum { STACK_WORDS = 128, FRAME_WORDS = 6 };

#define NOINIT __attribute__((section(".noinit"), aligned(8)))
NOINIT StackType_t first_stack[STACK_WORDS], second_stack[STACK_WORDS], core1_stack[32];

extern TaskHandle_t volatile pxCurrentTCBs[2];

NOINLINE static void descend(unsigned depth)
{
    volatile uint32_t frame[FRAME_WORDS];
    for (unsigned i = 0; i < FRAME_WORDS; i++)
        frame[i] = depth;
    if (depth > 0)
        descend(depth - 1);
    for (unsigned i = 0; i < FRAME_WORDS; i++)
        if (frame[i] != depth)
            semihosting_exit(1);
}

static void first(void *argument)
{
    (void)argument;
    /* Preemption at the deepest point would be too rare to be sure of. */
    __asm__ volatile("cpsid i");
    for (;;)
        descend(5);
}

static void second(void *argument)
{
    (void)argument;
    for (;;)
        descend(8);
}

static void core1_main(void)
{
    while (!pxCurrentTCBs[1])
        ;
    __asm__ volatile("msr psp, %0\n msr control, %1\n isb\n bx %2"
                     :
                     : "r"(&second_stack[STACK_WORDS - 2]), "r"(2), "r"(second));
}

const Vector core1_vectors[]
    __attribute__((aligned(128))) = { (Vector)&core1_stack[32], core1_main };

int main(void)
{
    __asm__ volatile("" : : "r"(core1_vectors));
    task_create(first, "first", first_stack, STACK_WORDS, NULL, 2);
    TaskHandle_t pinned = task_create(second, "second", second_stack, STACK_WORDS, NULL, 1);
    pxCurrentTCBs[1] = pinned;
    vTaskStartScheduler();
}
