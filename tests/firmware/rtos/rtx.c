/*
 * The test kernel's interface, with the symbols, types and switch by which a debugger knows
 * CMSIS-RTX5. Every call is an SVC, and the idle thread spins. The firmware exits if the lowest
 * word of a stack changes.
 *
 * NAMELESS leaves threads without names. VERSION_5_1 has that version's ids and osRtxInfo.
 */
#include <string.h>

#include "rtos/kernel.h"

#ifdef VERSION_5_1
enum { ID_THREAD = 1, ID_MUTEX = 4, ID_QUEUE = 8 };
#else
enum { ID_THREAD = 0xF1, ID_MUTEX = 0xF5, ID_QUEUE = 0xFA };
#endif
enum { INACTIVE, READY, RUNNING, BLOCKED };
enum { WAITING_DELAY = 0x13, WAITING_MUTEX = 0x53, WAITING_MESSAGE = 0x83 };
enum { IDLE_STACK_WORDS = 64, WATERMARK = 1 << 2 };

static const uint32_t STACK_MAGIC = 0xE25A2EA5, FOREVER = 0xFFFFFFFF;

/* A saved context is r4 to r11, under the frame that the core itself stacks. */
enum { CONTEXT_R0 = 8, CONTEXT_R1, CONTEXT_LR = 13, CONTEXT_PC, CONTEXT_XPSR, CONTEXT_WORDS };

typedef struct osRtxThread_s {
    uint8_t id, state, flags, attr;
    const char *name;
    struct osRtxThread_s *thread_next, *thread_prev; /* the first's `prev` is the list's object */
    struct osRtxThread_s *delay_next, *delay_prev, *thread_join;
    uint32_t delay;
    int8_t priority, priority_base;
    uint8_t stack_frame, flags_options;
    uint32_t wait_flags, thread_flags;
    struct osRtxMutex_s *mutex_list;
    void *stack_mem;
    uint32_t stack_size, sp, thread_addr;
} osRtxThread_t;

typedef struct {
    uint8_t id, state, flags, attr;
    const char *name;
    osRtxThread_t *thread_list;
} osRtxObject_t;

/* A mutex, or a queue. */
struct QueueDefinition {
    osRtxObject_t object;
    osRtxThread_t *owner;
    uint32_t count;
};

typedef struct {
    const char *os_id;
    uint32_t version;
    struct {
        uint8_t state, blocked, pendSV, protect;
#ifdef VERSION_5_1
        uint64_t tick;
#else
        uint32_t tick;
#endif
    } kernel;
    int32_t tick_irqn;
    struct {
        struct {
            osRtxThread_t *volatile curr, *volatile next;
        } run;
        osRtxObject_t ready;
        osRtxThread_t *idle, *delay_list, *wait_list, *terminate_list;
    } thread;
#ifdef VERSION_5_1
    uint32_t rest[26];
#else
    uint32_t rest[27];
#endif
} osRtxInfo_t;

osRtxInfo_t osRtxInfo = { "RTX V5", 50090001 };

const struct {
    uint32_t flags;
} osRtxConfig = { FILL_NEW_STACKS ? WATERMARK : 0 };

/* For the switch. */
osRtxThread_t *volatile *const run_pointers = &osRtxInfo.thread.run.curr;

#define CURRENT osRtxInfo.thread.run.curr

/* Runs `function(argument)` in the SVC handler. */
__attribute__((always_inline)) static inline void *service(void *function, void *argument)
{
    register void *r0 __asm__("r0") = argument, *r1 __asm__("r1") = function;
    __asm__ volatile("cpsie i\n svc 0" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void join_list(osRtxObject_t *object, osRtxThread_t *thread)
{
    osRtxThread_t *before = (osRtxThread_t *)object;
    while (before->thread_next && before->thread_next->priority >= thread->priority)
        before = before->thread_next;
    thread->thread_prev = before;
    thread->thread_next = before->thread_next;
    before->thread_next = thread;
    if (thread->thread_next)
        thread->thread_next->thread_prev = thread;
}

static void unlink_delayed(osRtxThread_t **link, const osRtxThread_t *thread)
{
    while (*link && *link != thread)
        link = &(*link)->delay_next;
    if (*link)
        *link = thread->delay_next;
}

static void leave_lists(osRtxThread_t *thread)
{
    if (thread->thread_prev) {
        thread->thread_prev->thread_next = thread->thread_next;
        if (thread->thread_next)
            thread->thread_next->thread_prev = thread->thread_prev;
    }
    thread->thread_prev = NULL;
    unlink_delayed(&osRtxInfo.thread.delay_list, thread);
    unlink_delayed(&osRtxInfo.thread.wait_list, thread);
}

static void make_ready(osRtxThread_t *thread)
{
    leave_lists(thread);
    thread->state = READY;
    join_list(&osRtxInfo.thread.ready, thread);
}

static void block(osRtxThread_t *thread, uint8_t state, uint32_t ticks)
{
    osRtxThread_t **list =
        ticks == FOREVER ? &osRtxInfo.thread.wait_list : &osRtxInfo.thread.delay_list;
    leave_lists(thread);
    thread->state = state;
    thread->delay = ticks;
    thread->delay_next = *list;
    *list = thread;
}

/* Called before each return from a handler. Threads of one priority take turns. */
__attribute__((used)) NOINLINE void osRtxThreadDispatch(void)
{
    if (osRtxInfo.kernel.state != RUNNING)
        return;
    if (CURRENT && CURRENT->state == RUNNING)
        make_ready(CURRENT);
    osRtxThread_t *next = osRtxInfo.thread.ready.thread_list;
    leave_lists(next);
    next->state = RUNNING;
    osRtxInfo.thread.run.next = next;
}

__attribute__((used)) NOINLINE void osRtxThreadStackCheck(const osRtxThread_t *thread)
{
    if (*(uint32_t *)thread->stack_mem != STACK_MAGIC)
        semihosting_exit(1);
}

__attribute__((used)) NOINLINE void osRtxTick_Handler(void)
{
    osRtxInfo.kernel.tick++;
    for (osRtxThread_t *thread = osRtxInfo.thread.delay_list; thread; thread = thread->delay_next)
        if (--thread->delay == 0)
            make_ready(thread);
}

static void osThreadEntry(void *argument, TaskFunction_t function)
{
#ifdef __ARM_FP
    if (CURRENT->priority % 2 == 0)
        __asm__ volatile("vmov s0, s0"); /* so that only some contexts have floating-point state */
#endif
    function(argument);
    semihosting_exit(1);
}

typedef struct {
    osRtxThread_t thread;
    void *argument;
} Request;

static osRtxThread_t *svcRtxThreadNew(const Request *request)
{
    osRtxThread_t *thread = pvPortMalloc(sizeof *thread);
    *thread = request->thread;
    thread->flags = !thread->stack_mem;
    if (thread->flags)
        thread->stack_mem = pvPortMalloc(thread->stack_size);
    uint32_t *low = thread->stack_mem, *context = low + thread->stack_size / 4 - CONTEXT_WORDS;
    if (*(const volatile uint32_t *)&osRtxConfig.flags & WATERMARK)
        memset(low, 0xCC, thread->stack_size);
    *low = STACK_MAGIC;
    context[CONTEXT_R0] = (uintptr_t)request->argument;
    context[CONTEXT_R1] = thread->thread_addr;
    context[CONTEXT_LR] = 0;
    context[CONTEXT_PC] = (uintptr_t)osThreadEntry;
    context[CONTEXT_XPSR] = 1u << 24;
    thread->sp = (uintptr_t)context;
    make_ready(thread);
    return thread;
}

TaskHandle_t task_create(TaskFunction_t function, const char *name, StackType_t *stack,
                         size_t words, void *argument, unsigned priority)
{
#ifdef NAMELESS
    name = NULL;
#endif
    Request request = { { .id = ID_THREAD,
                          .name = name,
                          .priority = priority + 1,
                          .priority_base = priority + 1,
                          .stack_frame = 0xFD,
                          .stack_mem = stack,
                          .stack_size = 4 * words,
                          .thread_addr = (uintptr_t)function },
                        argument };
    return service(svcRtxThreadNew, &request);
}

static void svcRtxThreadTerminate(osRtxThread_t *thread)
{
    if (!thread) {
        thread = CURRENT;
        CURRENT = NULL;
    }
    leave_lists(thread);
    thread->state = INACTIVE;
    thread->id = 0;
    if (thread->flags)
        vPortFree(thread->stack_mem);
    vPortFree(thread);
}

void vTaskDelete(TaskHandle_t task)
{
    service(svcRtxThreadTerminate, task);
}

static void svcRtxThreadSuspend(osRtxThread_t *thread)
{
    block(thread ? thread : CURRENT, BLOCKED, FOREVER);
}

void vTaskSuspend(TaskHandle_t task)
{
    service(svcRtxThreadSuspend, task);
}

void vTaskResume(TaskHandle_t task)
{
    service(make_ready, task);
}

static void svcRtxDelay(uint32_t ticks)
{
    block(CURRENT, WAITING_DELAY, ticks);
}

void vTaskDelay(uint32_t ticks)
{
    service(svcRtxDelay, (void *)ticks);
}

static QueueHandle_t object_create(uint8_t id, uint32_t count)
{
    QueueHandle_t queue = pvPortMalloc(sizeof *queue);
    *queue = (struct QueueDefinition){ { .id = id }, NULL, count };
    return queue;
}

static void svcRtxTake(QueueHandle_t queue)
{
    if (queue->count) {
        queue->count--;
        queue->owner = CURRENT;
    } else {
        block(CURRENT, queue->object.id == ID_MUTEX ? WAITING_MUTEX : WAITING_MESSAGE, FOREVER);
        join_list(&queue->object, CURRENT);
    }
}

static void svcRtxGive(QueueHandle_t queue)
{
    queue->owner = queue->object.thread_list;
    if (queue->owner)
        make_ready(queue->owner);
    else
        queue->count++;
}

QueueHandle_t queue_create(void)
{
    return object_create(ID_QUEUE, 0);
}

void queue_send(QueueHandle_t queue)
{
    service(svcRtxGive, queue);
}

void queue_receive(QueueHandle_t queue)
{
    service(svcRtxTake, queue);
}

QueueHandle_t mutex_create(void)
{
    return object_create(ID_MUTEX, 1);
}

void mutex_take(QueueHandle_t mutex)
{
    service(svcRtxTake, mutex);
}

void mutex_give(QueueHandle_t mutex)
{
    service(svcRtxGive, mutex);
}

uint32_t xTaskGetTickCount(void)
{
    return *(volatile uint32_t *)&osRtxInfo.kernel.tick;
}

NOINLINE void osRtxIdleThread(void *argument)
{
    (void)argument;
    for (;;) {
    }
}

static void svcRtxKernelStart(void)
{
    SCB_SHPR2 = SCB_SHPR3 = 0xFF000000;
    systick_start(TICK_CYCLES);
    osRtxInfo.kernel.state = RUNNING;
}

void vTaskStartScheduler(void)
{
    osRtxInfo.thread.idle =
        (osRtxThread_t *)task_create(osRtxIdleThread, "osRtxIdle", NULL, IDLE_STACK_WORDS, NULL, 0);
    service(svcRtxKernelStart, NULL);
}
