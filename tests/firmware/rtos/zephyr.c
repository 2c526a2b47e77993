/*
 * The test kernel's interface, with the symbols, types and switch by which a debugger knows Zephyr.
 * As by default there, threads have no names, list or stack bounds, and are variables. main is a
 * thread too, and the idle thread sleeps.
 *
 * NAMED adds the names, the list, the bounds and a sentinel, whose loss ends the firmware. Threads
 * then come from the heap, as they do with ON_HEAP. USE_SWITCH has the newer switch, for Armv7-M,
 * here without preemption.
 */
#include <string.h>

#include "rtos/kernel.h"

#if defined NAMED
#define ON_HEAP
#endif

enum { DUMMY = 1, PENDING = 2, SLEEPING = 4, DEAD = 8, SUSPENDED = 16 };
enum { MAX_THREADS = 10, POOL_THREADS = 8, STACK_BYTES = 1024, IDLE_PRIORITY = 15 };

static const uint32_t SENTINEL = 0xF0F0F0F0;

/* Zephyr's options are absolute symbols. */
#define OPTION(name) __asm__(".global " #name "\n .set " #name ", 1")
#ifdef NAMED
OPTION(CONFIG_STACK_SENTINEL);
#endif
#if FILL_NEW_STACKS
OPTION(CONFIG_INIT_STACKS);
#endif

typedef struct _dnode {
    struct _dnode *next, *prev;
} _wait_q_t;

struct _timeout {
    struct _dnode node;
    void (*fn)(struct _timeout *);
    int32_t dticks;
};

struct k_thread {
    struct {
        _wait_q_t *pended_on;
        uint16_t user_options;
        int8_t prio;
        uint8_t thread_state;
        struct _timeout timeout;
    } base;
    struct {
        uint32_t v[8], psp;
    } callee_saved;
    _wait_q_t join_queue;
#ifdef NAMED
    struct {
        TaskFunction_t pEntry;
    } entry;
    struct k_thread *next_thread;
    char name[32];
    struct {
        uint32_t start, size, delta;
    } stack_info;
#endif
#ifdef USE_SWITCH
    void *switch_handle;
#endif
    void *init_data; /* here, a stack to free */
};

struct z_kernel {
    struct _cpu {
        uint32_t nested;
        char *irq_stack;
        struct k_thread *volatile current;
    } cpus[1];
#ifdef NAMED
    struct k_thread *threads;
#endif
} _kernel;

#define CURRENT _kernel.cpus[0].current

struct z_thread_stack_element {
    char data;
};

#define STACK __attribute__((section(".noinit"), aligned(8))) struct z_thread_stack_element
STACK z_main_stack[STACK_BYTES], z_idle_stacks[1][256];
struct k_thread z_main_thread, z_idle_threads[1];
static struct _dnode timeout_list = { &timeout_list, &timeout_list };

/* The scheduler's own table, which tells a debugger nothing. */
static struct k_thread *table[MAX_THREADS];
static volatile uint32_t curr_tick;

static void lock(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

static void unlock(void)
{
    __asm__ volatile("cpsie i\n isb" ::: "memory");
}

/* Threads of one priority take turns. */
static struct k_thread *next_up(void)
{
    static unsigned turn;
    struct k_thread *best = NULL;
    for (unsigned i = 1, start = turn; i <= MAX_THREADS; i++) {
        unsigned slot = start + i < MAX_THREADS ? start + i : start + i - MAX_THREADS;
        struct k_thread *thread = table[slot];
        if (thread && !thread->base.thread_state &&
            (!best || thread->base.prio < best->base.prio)) {
            best = thread;
            turn = slot;
        }
    }
#ifdef NAMED
    if (*(uint32_t *)best->stack_info.start != SENTINEL)
        semihosting_exit(1);
#endif
    return best;
}

#ifdef USE_SWITCH

/* The frame is APSR, r0 to r12, lr and pc. */
enum { FRAME_R0 = 1, FRAME_LR = 14, FRAME_PC, FRAME_WORDS };

__attribute__((naked)) static void arch_switch(__attribute__((unused)) void *to,
                                               __attribute__((unused)) void **from)
{
    __asm__("push {lr}\n push {r0-r12, lr}\n push {r0}\n"
            "str sp, [r1]\n mov sp, r0\n"
            "pop {r0}\n pop {r0-r12, lr}\n pop {pc}");
}

NOINLINE static void z_swap(void)
{
    struct k_thread *old = CURRENT, *new = next_up();
    CURRENT = new;
    if (new != old)
        arch_switch(new->switch_handle, &old->switch_handle);
    unlock();
}

#else

enum { FRAME_R0, FRAME_LR = 5, FRAME_PC, FRAME_XPSR, FRAME_WORDS };

__attribute__((used)) static void *saved_registers(void)
{
    return &CURRENT->callee_saved;
}

__attribute__((used)) static void *choose_thread(void)
{
    CURRENT = next_up();
    return &CURRENT->callee_saved;
}

/* The current thread changes before the PSP does. */
__attribute__((naked, no_instrument_function)) void PendSV_Handler(void)
{
    __asm__(".syntax unified\n"
            "   push {r0, lr}\n"
            "   bl saved_registers\n"
            "   stm r0!, {r4-r7}\n"
            "   mov r3, r8\n   mov r4, r9\n   mov r5, r10\n   mov r6, r11\n"
            "   mrs r7, psp\n"
            "   stm r0!, {r3-r7}\n"
            "   bl choose_thread\n"
            "   adds r0, #16\n"
            "   ldm r0!, {r3-r7}\n"
            "   mov r8, r3\n   mov r9, r4\n   mov r10, r5\n   mov r11, r6\n"
            "   msr psp, r7\n"
            "   subs r0, #36\n"
            "   ldm r0!, {r4-r7}\n"
            "   pop {r0, pc}\n");
}

NOINLINE static void z_swap(void)
{
    SCB_ICSR = ICSR_PENDSVSET;
    unlock();
}

#endif

static void cancel_timeout(struct k_thread *thread)
{
    struct _dnode *node = &thread->base.timeout.node;
    if (!node->next)
        return;
    node->prev->next = node->next;
    node->next->prev = node->prev;
    node->next = NULL;
}

static void z_thread_timeout(struct _timeout *timeout)
{
    struct k_thread *thread = (void *)((char *)timeout - offsetof(struct k_thread, base.timeout));
    cancel_timeout(thread);
    thread->base.thread_state &= ~SLEEPING;
}

void SysTick_Handler(void)
{
    curr_tick++;
    for (struct _dnode *node = timeout_list.next, *next; node != &timeout_list; node = next) {
        struct _timeout *timeout = (struct _timeout *)node;
        next = node->next;
        if (--timeout->dticks == 0)
            timeout->fn(timeout);
    }
#ifndef USE_SWITCH
    SCB_ICSR = ICSR_PENDSVSET;
#endif
}

NOINLINE static void z_thread_entry(TaskFunction_t function, void *argument)
{
    unlock();
    function(argument);
    for (;;)
        vTaskDelete(NULL);
}

static void z_setup_new_thread(struct k_thread *thread, void *stack, size_t size,
                               TaskFunction_t function, void *argument, int priority)
{
    if (FILL_NEW_STACKS)
        memset(stack, 0xAA, size);
    uint32_t *frame = (uint32_t *)((char *)stack + size) - FRAME_WORDS;
    frame[FRAME_R0] = (uintptr_t)function;
    frame[FRAME_R0 + 1] = (uintptr_t)argument;
    frame[FRAME_LR] = 0;
    frame[FRAME_PC] = (uintptr_t)z_thread_entry;
    *thread = (struct k_thread){ .base.prio = priority };
    thread->join_queue.next = thread->join_queue.prev = &thread->join_queue;
#ifdef USE_SWITCH
    thread->switch_handle = frame;
#else
    frame[FRAME_XPSR] = 1u << 24;
    thread->callee_saved.psp = (uintptr_t)frame;
#endif
#ifdef NAMED
    *(uint32_t *)stack = SENTINEL;
    thread->entry.pEntry = function;
    thread->stack_info.start = (uintptr_t)stack;
    thread->stack_info.size = size;
    thread->next_thread = _kernel.threads;
    _kernel.threads = thread;
#endif
    struct k_thread **slot = table;
    while (*slot)
        slot++;
    *slot = thread;
}

static void set_name(__attribute__((unused)) struct k_thread *thread,
                     __attribute__((unused)) const char *name)
{
#ifdef NAMED
    strncpy(thread->name, name, sizeof thread->name - 1);
#endif
}

#ifndef ON_HEAP
STACK worker_stacks[POOL_THREADS][STACK_BYTES];
#endif

TaskHandle_t task_create(TaskFunction_t function, const char *name, StackType_t *stack,
                         size_t words, void *argument, unsigned priority)
{
    lock();
#ifdef ON_HEAP
    void *own_stack = stack ? NULL : pvPortMalloc(4 * words);
    struct k_thread *thread = pvPortMalloc(sizeof *thread);
    stack = stack ? stack : own_stack;
#else
    /* As in a driver's data: static in a function, and a member of a structure. */
    static struct {
        int is_taken;
        struct k_thread thread;
    } workers[POOL_THREADS];
    unsigned i = 0;
    while (workers[i].is_taken && !(workers[i].thread.base.thread_state & DEAD))
        i++;
    workers[i].is_taken = 1;
    struct k_thread *thread = &workers[i].thread;
    void *own_stack = NULL;
    stack = (StackType_t *)worker_stacks[i];
    words = STACK_BYTES / 4;
#endif
    z_setup_new_thread(thread, stack, 4 * words, function, argument, 4 - (int)priority);
    thread->init_data = own_stack;
    set_name(thread, name);
    unlock();
    return (TaskHandle_t)thread;
}

static struct k_thread *stop(TaskHandle_t task, uint8_t state)
{
    struct k_thread *thread = task ? (struct k_thread *)task : CURRENT;
    lock();
    thread->base.thread_state |= state;
    return thread;
}

void vTaskDelete(TaskHandle_t task)
{
    struct k_thread *thread = stop(task, DEAD);
    cancel_timeout(thread);
    for (unsigned i = 0; i < MAX_THREADS; i++)
        table[i] = table[i] == thread ? NULL : table[i];
#ifdef NAMED
    struct k_thread **link = &_kernel.threads;
    while (*link != thread)
        link = &(*link)->next_thread;
    *link = thread->next_thread;
#endif
#ifdef ON_HEAP
    if (thread->init_data)
        vPortFree(thread->init_data);
    if (thread != &z_main_thread)
        vPortFree(thread);
#endif
    z_swap();
}

void vTaskSuspend(TaskHandle_t task)
{
    stop(task, SUSPENDED);
    z_swap();
}

void vTaskResume(TaskHandle_t task)
{
    lock();
    ((struct k_thread *)task)->base.thread_state &= ~SUSPENDED;
    z_swap();
}

void vTaskDelay(uint32_t ticks)
{
    struct _timeout *timeout = &stop(NULL, SLEEPING)->base.timeout;
    *timeout = (struct _timeout){ { &timeout_list, timeout_list.prev }, z_thread_timeout, ticks };
    timeout_list.prev = timeout_list.prev->next = &timeout->node;
    z_swap();
}

struct k_mutex {
    _wait_q_t wait_q;
    struct k_thread *owner;
};

struct k_msgq {
    _wait_q_t wait_q;
};

static void pend_on(_wait_q_t *queue)
{
    stop(NULL, PENDING)->base.pended_on = queue;
    z_swap();
}

QueueHandle_t mutex_create(void)
{
    static struct k_mutex mutexes[2];
    static unsigned count;
    return (QueueHandle_t)&mutexes[count++];
}

void mutex_take(QueueHandle_t mutex)
{
    struct k_mutex *self = (struct k_mutex *)mutex;
    if (self->owner)
        pend_on(&self->wait_q);
    self->owner = CURRENT;
}

void mutex_give(QueueHandle_t mutex)
{
    struct k_mutex *self = (struct k_mutex *)mutex;
    lock();
    self->owner = NULL;
    for (unsigned i = 0; i < MAX_THREADS && !self->owner; i++)
        if (table[i] && table[i]->base.pended_on == &self->wait_q)
            self->owner = table[i];
    if (self->owner) {
        self->owner->base.pended_on = NULL;
        self->owner->base.thread_state &= ~PENDING;
    }
    z_swap();
}

uint32_t xTaskGetTickCount(void)
{
    return curr_tick;
}

QueueHandle_t queue_create(void)
{
    static struct k_msgq messages;
    return (QueueHandle_t)&messages;
}

void queue_receive(QueueHandle_t queue)
{
    pend_on(&((struct k_msgq *)queue)->wait_q);
}

static void idle(__attribute__((unused)) void *argument)
{
    for (;;) {
        __asm__ volatile("wfi");
#ifdef USE_SWITCH
        lock();
        z_swap();
#endif
    }
}

/* It returns at once, as many a Zephyr application's main does. */
static void bg_thread_main(__attribute__((unused)) void *argument)
{
    SCB_SHPR3 = 0xFFFF0000;
    systick_start(TICK_CYCLES);
}

__attribute__((naked, no_instrument_function)) static void
arch_switch_to_main_thread(__attribute__((unused)) TaskFunction_t function,
                           __attribute__((unused)) void *top, __attribute__((unused)) void *entry)
{
    __asm__(".syntax unified\n msr psp, r1\n movs r1, #2\n msr control, r1\n isb\n"
            "movs r1, #0\n mov lr, r1\n bx r2");
}

void vTaskStartScheduler(void)
{
    lock();
    z_setup_new_thread(z_idle_threads, z_idle_stacks, sizeof z_idle_stacks, idle, NULL,
                       IDLE_PRIORITY);
    set_name(z_idle_threads, "idle");
    z_setup_new_thread(&z_main_thread, z_main_stack, sizeof z_main_stack, bg_thread_main, NULL, 0);
    set_name(&z_main_thread, "main");
    CURRENT = &z_main_thread;
    arch_switch_to_main_thread(bg_thread_main, z_main_stack + sizeof z_main_stack, z_thread_entry);
}
