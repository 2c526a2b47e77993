/* Two unprivileged tasks under an Armv8-M MPU that closes the kernel's data to them, with a port
 * that keeps their registers apart from their stacks, as FreeRTOS's MPU ports do. With
 * SYSTEM_CALLS they work in the kernel, on a second stack each, as those ports have them do. */
#include <stdbool.h>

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

#ifdef SYSTEM_CALLS
__attribute__((naked)) void SVC_Handler(void)
{
    __asm__("tst lr, #4\n itt ne\n mrsne r0, psp\n bne pass_gate\n" RESTORE_CURRENT_TASK);
}
#else
__attribute__((naked)) void SVC_Handler(void)
{
    __asm__(RESTORE_CURRENT_TASK);
}
#endif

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

#ifdef SYSTEM_CALLS
enum { FRAME_WORDS = 8, FRAME_LR = 5, FRAME_PC = 6 };

__attribute__((naked, noinline)) static void system_call(int depth __attribute__((unused)))
{
    __asm__("svc 1");
}

__attribute__((naked)) static void leave_kernel(void)
{
    __asm__("svc 2");
}

/* Moves the exception's frame to the task's other stack, and has it return elsewhere. */
__attribute__((used)) void pass_gate(volatile uint32_t *frame)
{
    static StackType_t kernel_stacks[2][STACK_WORDS] __attribute__((aligned(8)));
    static volatile uint32_t *parked[2];
    bool enters = (uintptr_t)frame - (uintptr_t)stacks < sizeof stacks;
    unsigned task =
        ((uintptr_t)frame - (uintptr_t)(enters ? stacks : kernel_stacks)) / sizeof *stacks;
    volatile uint32_t *next =
        enters ? &kernel_stacks[task][STACK_WORDS - FRAME_WORDS] : parked[task];
    if (enters) {
        for (unsigned i = 0; i < FRAME_WORDS; i++)
            next[i] = frame[i];
        next[FRAME_LR] = (uintptr_t)leave_kernel;
        parked[task] = frame;
    }
    next[FRAME_PC] = (enters ? (uintptr_t)descend : next[FRAME_LR]) & ~1u;
    __asm__ volatile("msr psp, %0\n msr control, %1" ::"r"(next),
                     "r"(enters ? 2 : UNPRIVILEGED_ON_PSP));
}
#endif

static void worker(void *depth)
{
    for (;;)
#ifdef SYSTEM_CALLS
        system_call((intptr_t)depth);
#else
        descend((intptr_t)depth);
#endif
}

int main(void)
{
    task_create(worker, "shallow", stacks[0], STACK_WORDS, (void *)2, 1);
    task_create(worker, "deep", stacks[1], STACK_WORDS, (void *)12, 1);
    vTaskStartScheduler();
}
