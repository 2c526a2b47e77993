/* Two unprivileged tasks under an Armv8-M MPU that closes the kernel's data to them, with a port
 * that keeps their registers apart from their stacks, as FreeRTOS's MPU ports do. */
#include "rtos/kernel.h"

enum { STACK_WORDS = 256, TASK_COUNT = 3, UNPRIVILEGED_ON_PSP = 3 };

typedef struct {
    uint32_t callee[8];
    uint32_t r0, others[4], lr, pc, xpsr;
    uint32_t psp, psplim, control, exc_return;
} Context;

static Context contexts[TASK_COUNT];
static StackType_t stacks[2][STACK_WORDS] __attribute__((aligned(1024)));

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument)
{
    static unsigned count;
    contexts[count] = (Context){ .r0 = (uintptr_t)argument,
                                 .pc = (uintptr_t)function & ~1u,
                                 .xpsr = 1u << 24,
                                 .psp = (uintptr_t)(top - 8),
                                 .control = UNPRIVILEGED_ON_PSP,
                                 .exc_return = 0xFFFFFFFD };
    return (StackType_t *)&contexts[++count];
}

#define RESTORE_CURRENT_TASK                                   \
    "ldr r0, =pxCurrentTCB\n ldr r0, [r0]\n ldr r1, [r0]\n"    \
    "ldmdb r1!, {r2-r4, lr}\n msr psp, r2\n msr control, r4\n" \
    "ldmdb r1!, {r4-r11}\n stm r2, {r4-r11}\n"                 \
    "ldmdb r1!, {r4-r11}\n str r1, [r0]\n bx lr\n .ltorg\n"

__attribute__((naked)) void SVC_Handler(void)
{
    __asm__(RESTORE_CURRENT_TASK);
}

__attribute__((naked)) void PendSV_Handler(void)
{
    __asm__("ldr r0, =pxCurrentTCB\n ldr r0, [r0]\n ldr r1, [r0]\n mrs r2, psp\n"
            "stm r1!, {r4-r11}\n ldm r2, {r4-r11}\n stm r1!, {r4-r11}\n"
            "mrs r3, psplim\n mrs r4, control\n stm r1!, {r2-r4, lr}\n str r1, [r0]\n"
            "bl vTaskSwitchContext\n" RESTORE_CURRENT_TASK);
}

void SysTick_Handler(void)
{
    xTaskIncrementTick();
    SCB_ICSR = ICSR_PENDSVSET;
}

static void open_region(unsigned number, uintptr_t start, uint32_t size)
{
    enum { READ_WRITE_FOR_ALL = 1 << 1, ENABLE = 1 };
    REGISTER(0xE000ED98) = number;                       /* MPU_RNR */
    REGISTER(0xE000ED9C) = start | READ_WRITE_FOR_ALL;   /* MPU_RBAR */
    REGISTER(0xE000EDA0) = (start + size - 32) | ENABLE; /* MPU_RLAR */
}

void xPortStartScheduler(void)
{
    open_region(0, 0x10000000, 0x10000);
    open_region(1, (uintptr_t)stacks, sizeof stacks);
    REGISTER(0xE000ED94) = 5; /* MPU_CTRL: on, with the default map for privileged code */
    SCB_SHPR3 = 0xFFFF0000;
    systick_start(TICK_CYCLES);
    __asm__ volatile("svc 0");
}

NOINLINE static int descend(int depth)
{
    volatile int pad[6] = { depth };
    return depth ? descend(depth - 1) + pad[0] : pad[1];
}

static void worker(void *depth)
{
    for (;;)
        descend((intptr_t)depth);
}

int main(void)
{
    task_create(worker, "shallow", stacks[0], STACK_WORDS, (void *)2, 1);
    task_create(worker, "deep", stacks[1], STACK_WORDS, (void *)12, 1);
    vTaskStartScheduler();
}
