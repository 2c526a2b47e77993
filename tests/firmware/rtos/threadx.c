/*
 * The test kernel's interface, with the symbols, types and switch by which a debugger knows
 * ThreadX. There is no idle thread: with nothing to run, the core waits inside PendSV.
 *
 * It spins, or with TX_LOW_POWER calls a function that sleeps. With
 * TX_ENABLE_STACK_CHECKING each thread has a fill of its own, and the firmware exits if the lowest
 * word of a stack differs from the one above it. EXTENSION_WORDS moves most members of a thread.
 */
#include <string.h>

#include "rtos/kernel.h"

enum { TX_READY, TX_COMPLETED, TX_TERMINATED, TX_SUSPENDED, TX_SLEEP, TX_QUEUE_SUSP };
enum { TX_MUTEX_SUSP = 13 };
enum { TX_THREAD_ID = 0x54485244, TX_MUTEX_ID = 0x4D555445, TX_QUEUE_ID = 0x51554555 };
enum { MAX_THREADS = 10 };

/* A saved context is EXC_RETURN and r4 to r11, under the frame that the core itself stacks. */
enum { CONTEXT_LR = 14, CONTEXT_PC, CONTEXT_XPSR, CONTEXT_WORDS };

typedef struct TX_THREAD_STRUCT {
    uint32_t tx_thread_id, tx_thread_run_count;
    void *tx_thread_stack_ptr, *tx_thread_stack_start, *tx_thread_stack_end;
    uint32_t tx_thread_stack_size;
    uint32_t scheduling[4];
#ifdef EXTENSION_WORDS
    uint32_t extension[EXTENSION_WORDS];
#endif
    const char *tx_thread_name;
    uint32_t tx_thread_priority, tx_thread_state;
    uint32_t tx_thread_delayed_suspend, tx_thread_suspending, preemption[2];
    TaskFunction_t tx_thread_entry;
    void *tx_thread_entry_parameter;
    struct {
        uint32_t remaining_ticks, unused[5];
        void *tx_timer_internal_list_head;
    } tx_thread_timer;
    void *tx_thread_suspend_cleanup;
    void *tx_thread_suspend_control_block;
    uint32_t suspension[6];
    struct TX_THREAD_STRUCT *tx_thread_created_next, *tx_thread_created_previous;
#ifdef TX_ENABLE_STACK_CHECKING
    uint32_t tx_thread_stack_fill_value; /* stays 0, as in version 6.4 */
#endif
} TX_THREAD;

/* A mutex, or a queue. */
struct QueueDefinition {
    uint32_t id;
    const char *name;
    uint32_t count;
    TX_THREAD *owner;
};

TX_THREAD *volatile _tx_thread_current_ptr, *volatile _tx_thread_execute_ptr;
TX_THREAD *_tx_thread_created_ptr;
uint32_t _tx_thread_created_count;
volatile uint32_t _tx_thread_system_state = 0xF0F0F0F0; /* 0 once threads run */

static volatile uint32_t _tx_timer_system_clock;
static TX_THREAD threads[MAX_THREADS];
static void *heap_stacks[MAX_THREADS];

static TX_THREAD *thread_of(TaskHandle_t task)
{
    return task ? (TX_THREAD *)task : _tx_thread_current_ptr;
}

static void lock(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

/* The most urgent ready thread, and of equals the first after the one that runs. */
static TX_THREAD *choose_thread(void)
{
    TX_THREAD *thread = _tx_thread_current_ptr, *best = NULL;
    if (!thread || !thread->tx_thread_id)
        thread = _tx_thread_created_ptr;
    for (uint32_t i = 0; i < _tx_thread_created_count; i++) {
        thread = thread->tx_thread_created_next;
        if (thread->tx_thread_state == TX_READY &&
            (!best || thread->tx_thread_priority < best->tx_thread_priority))
            best = thread;
    }
    return best;
}

NOINLINE static void schedule_and_unlock(void)
{
#ifdef TX_ENABLE_STACK_CHECKING
    const TX_THREAD *thread = _tx_thread_current_ptr;
    if (thread && *(uint32_t *)thread->tx_thread_stack_start !=
                      *(uint32_t *)((char *)thread->tx_thread_stack_end + 1))
        semihosting_exit(1);
#endif
    _tx_thread_execute_ptr = choose_thread();
    if (!_tx_thread_system_state && _tx_thread_execute_ptr != _tx_thread_current_ptr)
        SCB_ICSR = ICSR_PENDSVSET;
    __asm__ volatile("cpsie i\n isb" ::: "memory");
}

static void _tx_thread_shell_entry(void)
{
    TX_THREAD *thread = _tx_thread_current_ptr;
#ifdef __ARM_FP
    if (thread->tx_thread_priority % 2 == 0)
        __asm__ volatile("vmov s0, s0"); /* so that only some contexts have floating-point state */
#endif
    thread->tx_thread_entry(thread->tx_thread_entry_parameter);
    semihosting_exit(1);
}

static void link_thread(TX_THREAD *thread)
{
    TX_THREAD *first = _tx_thread_created_count++ ? _tx_thread_created_ptr : thread;
    TX_THREAD *last = first == thread ? thread : first->tx_thread_created_previous;
    thread->tx_thread_id = TX_THREAD_ID;
    thread->tx_thread_created_next = _tx_thread_created_ptr = first;
    thread->tx_thread_created_previous = last;
    last->tx_thread_created_next = first->tx_thread_created_previous = thread;
}

static void delete_thread(TX_THREAD *thread)
{
    TX_THREAD *next = thread->tx_thread_created_next;
    thread->tx_thread_id = 0;
    _tx_thread_created_count--;
    next->tx_thread_created_previous = thread->tx_thread_created_previous;
    thread->tx_thread_created_previous->tx_thread_created_next = next;
    if (_tx_thread_created_ptr == thread)
        _tx_thread_created_ptr = next;
    if (heap_stacks[thread - threads])
        vPortFree(heap_stacks[thread - threads]);
}

/* A thread cannot delete itself, so one that has ended stays until its block is wanted. */
static TX_THREAD *take_free_block(void)
{
    TX_THREAD *thread = threads;
    while (thread->tx_thread_id && thread->tx_thread_state != TX_COMPLETED)
        thread++;
    if (thread->tx_thread_id)
        delete_thread(thread);
    return thread;
}

static void fill_stack(TX_THREAD *thread)
{
#ifdef TX_ENABLE_STACK_CHECKING
    memset(thread->tx_thread_stack_start, 0x31 + thread - threads, thread->tx_thread_stack_size);
    thread->tx_thread_stack_size -= 4;
    thread->tx_thread_stack_end = (char *)thread->tx_thread_stack_end - 4;
#else
    if (FILL_NEW_STACKS)
        memset(thread->tx_thread_stack_start, 0xEF, thread->tx_thread_stack_size);
#endif
}

TaskHandle_t task_create(TaskFunction_t function, const char *name, StackType_t *stack,
                         size_t words, void *argument, unsigned priority)
{
    lock();
    TX_THREAD *thread = take_free_block();
    heap_stacks[thread - threads] = stack ? NULL : pvPortMalloc(4 * words);
    StackType_t *low = stack ? stack : heap_stacks[thread - threads];
    StackType_t *context = low + words - 2 - CONTEXT_WORDS;
    *thread = (TX_THREAD){ .tx_thread_stack_ptr = context,
                           .tx_thread_stack_start = low,
                           .tx_thread_stack_end = (char *)(low + words) - 1,
                           .tx_thread_stack_size = 4 * words,
                           .tx_thread_name = name,
                           .tx_thread_priority = 3 - priority,
                           .tx_thread_entry = function,
                           .tx_thread_entry_parameter = argument };
    fill_stack(thread);
    context[0] = 0xFFFFFFFD;
    context[CONTEXT_LR] = 0xFFFFFFFF;
    context[CONTEXT_PC] = (uintptr_t)_tx_thread_shell_entry;
    context[CONTEXT_XPSR] = 1u << 24;
    link_thread(thread);
    schedule_and_unlock();
    return (TaskHandle_t)thread;
}

static void set_state(TaskHandle_t task, uint32_t state)
{
    lock();
    thread_of(task)->tx_thread_state = state;
    schedule_and_unlock();
}

void vTaskDelete(TaskHandle_t task)
{
    set_state(task, task ? TX_TERMINATED : TX_COMPLETED);
    lock();
    delete_thread(thread_of(task));
    schedule_and_unlock();
}

void vTaskSuspend(TaskHandle_t task)
{
    set_state(task, TX_SUSPENDED);
}

void vTaskResume(TaskHandle_t task)
{
    set_state(task, TX_READY);
}

void vTaskDelay(uint32_t ticks)
{
    _tx_thread_current_ptr->tx_thread_timer.remaining_ticks = ticks;
    set_state(NULL, TX_SLEEP);
}

static QueueHandle_t object_create(uint32_t id, uint32_t count)
{
    QueueHandle_t object = pvPortMalloc(sizeof *object);
    *object = (struct QueueDefinition){ id, NULL, count, NULL };
    return object;
}

static void take(QueueHandle_t object, uint32_t state)
{
    lock();
    if (object->count) {
        object->count--;
        object->owner = _tx_thread_current_ptr;
    } else {
        _tx_thread_current_ptr->tx_thread_suspend_control_block = object;
        _tx_thread_current_ptr->tx_thread_state = state;
    }
    schedule_and_unlock();
}

static void give(QueueHandle_t object, uint32_t state)
{
    lock();
    object->owner = NULL;
    for (TX_THREAD *thread = threads; thread < threads + MAX_THREADS; thread++)
        if (thread->tx_thread_state == state && thread->tx_thread_suspend_control_block == object)
            object->owner = thread;
    if (object->owner)
        object->owner->tx_thread_state = TX_READY;
    else
        object->count++;
    schedule_and_unlock();
}

QueueHandle_t queue_create(void)
{
    return object_create(TX_QUEUE_ID, 0);
}

void queue_send(QueueHandle_t queue)
{
    give(queue, TX_QUEUE_SUSP);
}

void queue_receive(QueueHandle_t queue)
{
    take(queue, TX_QUEUE_SUSP);
}

QueueHandle_t mutex_create(void)
{
    return object_create(TX_MUTEX_ID, 1);
}

void mutex_take(QueueHandle_t mutex)
{
    take(mutex, TX_MUTEX_SUSP);
}

void mutex_give(QueueHandle_t mutex)
{
    give(mutex, TX_MUTEX_SUSP);
}

uint32_t xTaskGetTickCount(void)
{
    return _tx_timer_system_clock;
}

void SysTick_Handler(void)
{
    lock();
    _tx_timer_system_clock++;
    for (TX_THREAD *thread = threads; thread < threads + MAX_THREADS; thread++)
        if (thread->tx_thread_state == TX_SLEEP && --thread->tx_thread_timer.remaining_ticks == 0)
            thread->tx_thread_state = TX_READY;
    schedule_and_unlock();
}

void vTaskStartScheduler(void)
{
    SCB_SHPR3 = 0x40FF0000;
    systick_start(TICK_CYCLES);
    _tx_thread_system_state = 0;
    SCB_ICSR = ICSR_PENDSVSET;
    for (;;) {
    }
}

__attribute__((used)) NOINLINE void tx_low_power_enter(void)
{
    wait_for_interrupt();
}
