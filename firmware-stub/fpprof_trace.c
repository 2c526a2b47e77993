/*
 * For `fpprof trace`: hooks that record each entry and exit in a ring, which the host drains.
 *
 * When the ring is full, events are only counted. The first one after such a gap comes with a copy
 * of the stack, in which the host finds the calls that are open. So does the first of each task.
 *
 * The hooks are assembly, so that they cost the same on every call and at any optimisation level,
 * and the host can take that cost out.
 */

#include "fpprof.h"

/* 24 bytes each. */
#ifndef FPPROF_TRACE_EVENTS
#if __ARM_ARCH_ISA_THUMB == 1
#define FPPROF_TRACE_EVENTS 128
#else
#define FPPROF_TRACE_EVENTS 256
#endif
#endif

/* The most that is copied of a stack. Open calls beyond that are marked as truncated. */
#ifndef FPPROF_TRACE_STACK_BYTES
#define FPPROF_TRACE_STACK_BYTES (FPPROF_TRACE_EVENTS * 6)
#endif

enum {
    SLOT_WORDS = sizeof(FpprofSlot) / 4,
    SAVED_WORDS = sizeof(FpprofSavedRegisters) / 4,
    STACK_WORDS = FPPROF_TRACE_STACK_BYTES / 4,
    CALIBRATION_SLOTS = 2,
    CONTEXT_IPSR = 0xFFFF
};

#define EXC_RETURN_TO_PROCESS 0xFFFFFF0Cu

_Static_assert(FPPROF_TRACE_EVENTS >= (SAVED_WORDS + STACK_WORDS) / SLOT_WORDS + 16,
               "FPPROF_TRACE_EVENTS leaves no room beside FPPROF_TRACE_STACK_BYTES");

/* What assembly names is global and `used`, or link-time optimisation would lose it. */
#define FOR_ASSEMBLY __attribute__((used))
#define IN_REGISTER __attribute__((unused))

FOR_ASSEMBLY volatile FpprofTrace fpprof_trace;
FOR_ASSEMBLY volatile FpprofSlot fpprof_trace_slots[FPPROF_TRACE_EVENTS];

uint32_t fpprof_trace_default_clock(void);
void fpprof_trace_calibrate(void);
void fpprof_trace_detour(void);
uintptr_t fpprof_trace_introduce(const FpprofSavedRegisters *saved, uint32_t time);

FOR_ASSEMBLY const FpprofTraceInfo fpprof_trace_info = {
    FPPROF_TRACE_VERSION,
    (uintptr_t)&fpprof_trace,
    (uintptr_t)fpprof_trace_slots,
    FPPROF_TRACE_EVENTS,
    (uintptr_t)fpprof_trace_clock,
    (uintptr_t)fpprof_trace_default_clock,
    (uintptr_t)fpprof_trace_calibrate,
};

/* Reads the counter that the host chose. A hook leaves its address in r3. */
FOR_ASSEMBLY FPPROF_NAKED uint32_t fpprof_trace_default_clock(void)
{
    __asm__("   ldr r0, [r3]\n"
            "   bx lr\n");
}

uint32_t fpprof_trace_clock(void) __attribute__((weak, alias("fpprof_trace_default_clock")));

#define TEXT(value) #value
#define EXPANDED(value) TEXT(value)

#define GATE "0"
#define STOP "4"
#define EXPECTED "12"
#define COUNTER "16"
#define NEXT "20"
#define MISSED "24"
_Static_assert(offsetof(FpprofTrace, missed) == 24, "the offsets above are out of date");

/*
 * r6 is &fpprof_trace, r5 the caller's PRIMASK, and r4 points into the slot being filled, which
 * the host does not read until `next` has moved on.
 *
 * The gate keeps out what PRIMASK cannot: an NMI, and the hooks of a clock that is instrumented.
 * It also holds before the start-up code has cleared memory. Unprivileged code must not touch the
 * clock, and is told by a PRIMASK that reads 0, so that the sum never equals `expected`.
 */
#define HOOK(first_instruction)                                                                    \
    __asm__(".syntax unified\n"                                                                    \
            "   " first_instruction "\n"                                                           \
            "   mov r2, sp\n"                                                                      \
            "   push {r4-r6, lr}\n"                                                                \
            "   mrs r5, primask\n"                                                                 \
            "   cpsid i\n"                                                                         \
            "   ldr r6, =fpprof_trace\n"                                                           \
            "   ldr r4, [r6, #" GATE "]\n"                                                         \
            "   cmp r4, r6\n"                                                                      \
            "   bne 5f\n"                                                                          \
            "   mov r3, lr\n"                                                                      \
            "   strb r3, [r6, #" GATE "]\n"                                                        \
            "   ldr r4, [r6, #" NEXT "]\n"                                                         \
            "   stm r4!, {r0-r3}\n"                                                                \
            "   mrs r0, ipsr\n"                                                                    \
            "   strh r0, [r4]\n"                                                                   \
            "   mrs r0, control\n"                                                                 \
            "   strh r0, [r4, #2]\n"                                                               \
            "   adds r3, r6, #" STOP "\n"                                                          \
            "   ldm r3, {r0-r3}\n" /* stop, task_variable, expected, counter */                    \
            "   cmp r4, r0\n"                                                                      \
            "   beq 7f\n"                                                                          \
            "   ldr r1, [r1]\n"                                                                    \
            "   mrs r0, primask\n"                                                                 \
            "   adds r1, r0\n"                                                                     \
            "   cmp r1, r2\n"                                                                      \
            "   bne 6f\n"                                                                          \
            "1: bl fpprof_trace_clock\n"                                                           \
            "   str r0, [r4, #4]\n"                                                                \
            "   adds r4, #8\n"                                                                     \
            "   ldr r0, =fpprof_trace_slots + 24 * (" EXPANDED(                                    \
                FPPROF_TRACE_EVENTS) ")\n"                                                         \
                                     "   cmp r4, r0\n"                                             \
                                     "   beq 2f\n"                                                 \
                                     "   b 3f\n" /* so that both ways are equally long */          \
                                     "2: ldr r4, =fpprof_trace_slots\n"                            \
                                     "3: str r4, [r6, #" NEXT "]\n"                                \
                                     "4: strb r6, [r6, #" GATE "]\n"                               \
                                     "5: msr primask, r5\n"                                        \
                                     "   pop {r4-r6, pc}\n" /* The first event of a stretch, or of \
                                                               another task. */                    \
                                     "6: cmp r0, #0\n"                                             \
                                     "   beq 7f\n"                                                 \
                                     "   bl fpprof_trace_clock\n"                                  \
                                     "   bl fpprof_trace_detour\n"                                 \
                                     "   ldr r3, [r6, #" COUNTER "]\n"                             \
                                     "   movs r4, r0\n"                                            \
                                     "   bne 1b\n" /* A gap. No task is an odd address inside      \
                                                      fpprof_trace. */                             \
                                     "7: ldr r0, [r6, #" MISSED "]\n"                              \
                                     "   adds r0, #1\n"                                            \
                                     "   str r0, [r6, #" MISSED "]\n"                              \
                                     "   adds r0, r6, #2\n"                                        \
                                     "   str r0, [r6, #" EXPECTED "]\n"                            \
                                     "   b 4b\n"                                                   \
                                     "   .ltorg\n")

/* NOLINTBEGIN(*-reserved-identifier) */
FOR_ASSEMBLY FPPROF_NAKED void __cyg_profile_func_enter(IN_REGISTER void *function,
                                                        IN_REGISTER void *call_site)
{
    HOOK("nop");
}

FOR_ASSEMBLY FPPROF_NAKED void __cyg_profile_func_exit(IN_REGISTER void *function,
                                                       IN_REGISTER void *call_site)
{
    HOOK("subs r0, #1");
}

FPPROF_NAKED void __entry_hook(IN_REGISTER void (*function)(void))
{
    HOOK("movs r1, #0");
}

FPPROF_NAKED void __exit_hook(IN_REGISTER void (*function)(void))
{
    HOOK("subs r0, #1");
}
/* NOLINTEND(*-reserved-identifier) */

/* An empty function, as a compiler instruments it. */
FOR_ASSEMBLY FPPROF_NAKED void fpprof_trace_calibrate(void)
{
    __asm__(".syntax unified\n"
            "   push {r4, lr}\n"
            "   mov r4, lr\n"
            "   mov r1, r4\n"
            "   ldr r0, =fpprof_trace_calibrate\n"
            "   bl __cyg_profile_func_enter\n"
            "   mov r1, r4\n"
            "   ldr r0, =fpprof_trace_calibrate\n"
            "   bl __cyg_profile_func_exit\n"
            "   pop {r4, pc}\n"
            "   .ltorg\n"
            /* Keeps what the host looks for from being collected as garbage. */
            "   .balign 4\n"
            "   .word fpprof_trace_info\n");
}

/* Completes what the hook pushed to an FpprofSavedRegisters. r0 holds the time. */
FOR_ASSEMBLY FPPROF_NAKED void fpprof_trace_detour(void)
{
    __asm__(".syntax unified\n"
            "   mov r1, r9\n"
            "   mov r2, r10\n"
            "   mov r3, r11\n"
            "   push {r1-r3, lr}\n"
            "   mov r1, r7\n"
            "   mov r2, r8\n"
            "   push {r1, r2}\n"
            "   mov r1, r0\n"
            "   mov r0, sp\n"
            "   bl fpprof_trace_introduce\n"
            "   add sp, #20\n"
            "   pop {pc}\n");
}

FPPROF_UNTRACED static volatile FpprofSlot *after(volatile FpprofSlot *slot)
{
    return slot + 1 == fpprof_trace_slots + FPPROF_TRACE_EVENTS ? fpprof_trace_slots : slot + 1;
}

/* Returns the slot after the last one that it filled. */
FPPROF_UNTRACED static volatile FpprofSlot *
put_words(volatile FpprofSlot *slot, const volatile uint32_t *words, uint32_t count)
{
    for (; count >= SLOT_WORDS; count -= SLOT_WORDS, words += SLOT_WORDS, slot = after(slot)) {
        slot->words[0] = words[0];
        slot->words[1] = words[1];
        slot->words[2] = words[2];
        slot->words[3] = words[3];
        slot->words[4] = words[4];
        slot->words[5] = words[5];
    }
    for (uint32_t i = 0; i < count; i++)
        slot->words[i] = words[i];
    return count ? after(slot) : slot;
}

/* If the ring cannot take `bytes`, pads it, so that later hooks find it full at once. */
FPPROF_UNTRACED static int make_sure_of(uint32_t bytes)
{
    volatile FpprofSlot *slot = (FpprofSlot *)fpprof_trace.next;
    uintptr_t stop = fpprof_trace.stop - offsetof(FpprofEvent, context);
    uint32_t room =
        stop - (uintptr_t)slot + (stop < (uintptr_t)slot ? sizeof fpprof_trace_slots : 0);
    if (room >= bytes)
        return 1;
    for (; room >= sizeof *slot; room -= sizeof *slot, slot = after(slot))
        slot->context.tag = FPPROF_TAG_PADDING;
    fpprof_trace.next = (uintptr_t)slot;
    return 0;
}

FPPROF_UNTRACED static int is_known(uint32_t task)
{
    for (uint32_t i = 0; i < fpprof_trace.known_count && i < FPPROF_KNOWN_TASK_COUNT; i++) {
        if (fpprof_trace.known[i] == task)
            return 1;
    }
    return 0;
}

/* Whether `event` is the entry of a handler that has interrupted a thread on the process stack. */
FPPROF_UNTRACED static int interrupts_process(const FpprofEvent *event)
{
    return event->function & 1 && event->context & CONTEXT_IPSR &&
           (event->call_site & EXC_RETURN_TO_PROCESS) == EXC_RETURN_TO_PROCESS;
}

/* Fills in `stack` and `words`, and returns the words: those of a stack that the host lacks. */
FPPROF_UNTRACED static const uint32_t *
choose_stack(const FpprofEvent *event, const FpprofSavedRegisters *saved, FpprofContext *context)
{
    int is_above_process = interrupts_process(event);
    int shows_thread = is_above_process || !(event->context & CONTEXT_IPSR);
    int is_new = shows_thread ? !is_known(context->task) : !fpprof_trace.handlers_known;
    fpprof_trace.handlers_known = 1;
    context->stack = event->sp;
    context->words = 0;
    if (!is_new)
        return NULL;
    if (shows_thread)
        fpprof_trace.known[fpprof_trace.known_count++ % FPPROF_KNOWN_TASK_COUNT] = context->task;
    if (is_above_process)
        __asm__ volatile("mrs %0, psp" : "=r"(context->stack));
    context->words = fpprof_words_above(fpprof_trace.ranges, context->stack, STACK_WORDS);
    context->words += is_above_process ? 0 : SAVED_WORDS;
    return is_above_process ? (const uint32_t *)context->stack : (const uint32_t *)saved;
}

FPPROF_UNTRACED static void calibrate(void)
{
    volatile uint8_t *gate = (volatile uint8_t *)&fpprof_trace.gate;
    uint8_t closed = *gate;
    *gate = (uint8_t)(uintptr_t)&fpprof_trace;
    fpprof_trace_calibrate();
    *gate = closed;
}

/* Puts an FpprofContext before the event that a hook has begun. Returns where the hook goes on
 * filling that event, or 0 if there is no room. */
FPPROF_UNTRACED FOR_ASSEMBLY uintptr_t fpprof_trace_introduce(const FpprofSavedRegisters *saved,
                                                              uint32_t time)
{
    volatile FpprofSlot *slot = (FpprofSlot *)fpprof_trace.next;
    FpprofSlot begun;
    put_words(&begun, slot->words, SLOT_WORDS);
    int after_gap = fpprof_trace.reported != fpprof_trace.missed;
    if (after_gap) {
        fpprof_trace.handlers_known = 0;
        fpprof_trace.known_count = 0;
    }

    FpprofSlot first;
    FpprofContext *context = &first.context;
    context->tag = after_gap ? FPPROF_TAG_START : FPPROF_TAG_SWITCH;
    context->missed = fpprof_trace.missed;
    context->task = *(const volatile uint32_t *)fpprof_trace.task_variable;
    context->time = time;
    const uint32_t *words = choose_stack(&begun.event, saved, context);
    /* The context, a slot that the words fill in part, and the event. */
    if (!make_sure_of(4 * context->words + (3 + CALIBRATION_SLOTS) * sizeof *slot))
        return 0;
    slot = put_words(slot, first.words, SLOT_WORDS);
    fpprof_trace.next = (uintptr_t)put_words(slot, words, context->words);
    fpprof_trace.reported = context->missed;

    fpprof_trace.expected = context->task + 1;
    if (after_gap)
        calibrate();
    /* The thread under this handler has yet to show its stack. */
    if (fpprof_trace.threads_use_psp && !is_known(context->task))
        fpprof_trace.expected = (uintptr_t)&fpprof_trace + 2;

    slot = (FpprofSlot *)fpprof_trace.next;
    put_words(slot, begun.words, SLOT_WORDS);
    return (uintptr_t)&slot->event.context;
}
