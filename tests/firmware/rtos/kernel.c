#include "rtos/kernel.h"

#include <stdbool.h>
#include <string.h>

enum { PRIORITIES = 4, IDLE_STACK_WORDS = 96 };

typedef struct xLIST_ITEM {
    uint32_t xItemValue;
    struct xLIST_ITEM *pxNext, *pxPrevious;
    void *pvOwner;
    struct xLIST *pvContainer;
} ListItem_t;

typedef struct xLIST {
    volatile uint32_t uxNumberOfItems;
    ListItem_t *pxIndex;
    ListItem_t xListEnd;
} List_t;

typedef struct tskTaskControlBlock {
    volatile StackType_t *pxTopOfStack;
#if configNUMBER_OF_CORES > 1
    uint32_t uxCoreAffinityMask;
#endif
    ListItem_t xStateListItem, xEventListItem;
    uint32_t uxPriority;
    StackType_t *pxStack;
#if configNUMBER_OF_CORES > 1
    int32_t xTaskRunState;
    uint32_t uxTaskAttributes;
#endif
    char pcTaskName[configMAX_TASK_NAME_LEN];
#if configRECORD_STACK_HIGH_ADDRESS
    StackType_t *pxEndOfStack;
#endif
    uint8_t ucStaticallyAllocated;
#ifdef SYSTEM_CALL_BYTES
    uint64_t system_call_stack[SYSTEM_CALL_BYTES / 8]; /* as in the MPU ports */
#endif
} TCB_t;

/* A mutex is a queue with no storage, whose one item is there while nobody holds it. */
typedef struct QueueDefinition {
    int8_t *pcHead, *pcWriteTo;
    union {
        struct {
            int8_t *pcTail, *pcReadFrom;
        } xQueue;
        struct {
            TaskHandle_t xMutexHolder;
            uint32_t uxRecursiveCallCount;
        } xSemaphore;
    } u;
    List_t xTasksWaitingToSend, xTasksWaitingToReceive;
    volatile uint32_t uxMessagesWaiting;
    uint32_t uxLength, uxItemSize;
} Queue_t;

#if configNUMBER_OF_CORES > 1
TCB_t *volatile pxCurrentTCBs[configNUMBER_OF_CORES];
#define pxCurrentTCB pxCurrentTCBs[0]
#else
TCB_t *volatile pxCurrentTCB;
#endif

static List_t pxReadyTasksLists[PRIORITIES];
static List_t xDelayedTaskList1, xSuspendedTaskList, xTasksWaitingTermination;
static volatile uint32_t uxCurrentNumberOfTasks, uxTaskNumber, xSchedulerRunning, xTickCount;
static volatile TaskHandle_t xIdleTaskHandle;

static void enter_critical(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

static void exit_critical(void)
{
    __asm__ volatile("cpsie i\n isb" ::: "memory");
}

static void take_off_list(ListItem_t *item)
{
    if (!item->pvContainer)
        return;
    item->pxNext->pxPrevious = item->pxPrevious;
    item->pxPrevious->pxNext = item->pxNext;
    item->pvContainer->uxNumberOfItems--;
    item->pvContainer = NULL;
}

static void initialise_list(List_t *list)
{
    ListItem_t *end = &list->xListEnd;
    end->xItemValue = UINT32_MAX;
    list->pxIndex = end->pxNext = end->pxPrevious = end;
}

static void append_item(List_t *list, ListItem_t *item)
{
    ListItem_t *end = &list->xListEnd;
    take_off_list(item);
    if (!list->pxIndex)
        initialise_list(list);
    item->pxNext = end;
    item->pxPrevious = end->pxPrevious;
    end->pxPrevious->pxNext = item;
    end->pxPrevious = item;
    item->pvContainer = list;
    list->uxNumberOfItems++;
}

static void move_to(List_t *list, TCB_t *task)
{
    append_item(list, &task->xStateListItem);
}

static TCB_t *first_of(const List_t *list)
{
    return list->uxNumberOfItems ? list->xListEnd.pxNext->pvOwner : NULL;
}

TaskHandle_t task_create(TaskFunction_t function, const char *name, StackType_t *stack,
                         size_t words, void *argument, unsigned priority)
{
    enter_critical();
    StackType_t *low = stack ? stack : pvPortMalloc(words * sizeof *low);
    TCB_t *task = pvPortMalloc(sizeof *task);
    *task = (TCB_t){ .xStateListItem.pvOwner = task,
                     .xEventListItem.pvOwner = task,
                     .uxPriority = priority,
                     .pxStack = low,
                     .ucStaticallyAllocated = stack != NULL };
    if (FILL_NEW_STACKS)
        memset(low, 0xA5, words * sizeof *low);
    strncpy(task->pcTaskName, name, sizeof task->pcTaskName);
    StackType_t *top = (StackType_t *)((uintptr_t)&low[words - 1] & ~7u);
#if configRECORD_STACK_HIGH_ADDRESS
    task->pxEndOfStack = top;
#endif
    task->pxTopOfStack = pxPortInitialiseStack(top, function, argument);
    uxCurrentNumberOfTasks++;
    uxTaskNumber++;
    if (!xSchedulerRunning && (!pxCurrentTCB || pxCurrentTCB->uxPriority <= priority))
        pxCurrentTCB = task;
    move_to(&pxReadyTasksLists[priority], task);
    exit_critical();
    return task;
}

static void release(TCB_t *task)
{
    take_off_list(&task->xStateListItem);
    take_off_list(&task->xEventListItem);
    uxCurrentNumberOfTasks--;
    if (!task->ucStaticallyAllocated)
        vPortFree(task->pxStack);
    vPortFree(task);
}

void task_yield(void)
{
    if (xSchedulerRunning)
        SCB_ICSR = ICSR_PENDSVSET;
    __asm__ volatile("dsb\n isb" ::: "memory");
}

void vTaskDelete(TaskHandle_t task)
{
    enter_critical();
    uxTaskNumber++;
    if (task)
        release(task);
    else
        move_to(&xTasksWaitingTermination, pxCurrentTCB);
    exit_critical();
    if (!task)
        task_yield();
}

void vTaskSuspend(TaskHandle_t task)
{
    enter_critical();
    move_to(&xSuspendedTaskList, task ? task : pxCurrentTCB);
    exit_critical();
    task_yield();
}

void vTaskResume(TaskHandle_t task)
{
    enter_critical();
    move_to(&pxReadyTasksLists[task->uxPriority], task);
    exit_critical();
}

void vTaskDelay(uint32_t ticks)
{
    enter_critical();
    pxCurrentTCB->xStateListItem.xItemValue = xTickCount + ticks;
    move_to(&xDelayedTaskList1, pxCurrentTCB);
    exit_critical();
    task_yield();
}

uint32_t xTaskGetTickCount(void)
{
    return xTickCount;
}

QueueHandle_t queue_create(void)
{
    Queue_t *queue = pvPortMalloc(sizeof *queue);
    *queue = (Queue_t){ .pcHead = (int8_t *)(queue + 1), .uxLength = 1, .uxItemSize = 4 };
    queue->pcWriteTo = queue->u.xQueue.pcReadFrom = queue->pcHead;
    queue->u.xQueue.pcTail = queue->pcHead + queue->uxItemSize;
    initialise_list(&queue->xTasksWaitingToSend);
    initialise_list(&queue->xTasksWaitingToReceive);
    return queue;
}

QueueHandle_t mutex_create(void)
{
    Queue_t *mutex = queue_create();
    mutex->pcHead = NULL;
    mutex->u.xSemaphore.xMutexHolder = NULL;
    mutex->uxItemSize = mutex->u.xSemaphore.uxRecursiveCallCount = 0;
    mutex->uxMessagesWaiting = 1;
    return mutex;
}

/* Waits until `queue` holds `before` items, and leaves it with the other number. */
static inline __attribute__((always_inline)) void change_queue(Queue_t *queue, uint32_t before)
{
    List_t *ours = before ? &queue->xTasksWaitingToReceive : &queue->xTasksWaitingToSend;
    List_t *theirs = before ? &queue->xTasksWaitingToSend : &queue->xTasksWaitingToReceive;
    for (enter_critical(); queue->uxMessagesWaiting != before; enter_critical()) {
        append_item(ours, &pxCurrentTCB->xEventListItem);
        move_to(&xSuspendedTaskList, pxCurrentTCB);
        exit_critical();
        task_yield();
    }
    queue->uxMessagesWaiting = !before;
    if (!queue->pcHead)
        queue->u.xSemaphore.xMutexHolder = before ? pxCurrentTCB : NULL;
    TCB_t *woken = first_of(theirs);
    if (woken) {
        take_off_list(&woken->xEventListItem);
        move_to(&pxReadyTasksLists[woken->uxPriority], woken);
    }
    exit_critical();
    if (woken && woken->uxPriority > pxCurrentTCB->uxPriority)
        task_yield();
}

NOINLINE void queue_send(QueueHandle_t queue)
{
    change_queue(queue, 0);
}

NOINLINE void queue_receive(QueueHandle_t queue)
{
    change_queue(queue, 1);
}

NOINLINE void mutex_take(QueueHandle_t mutex)
{
    change_queue(mutex, 1);
}

NOINLINE void mutex_give(QueueHandle_t mutex)
{
    change_queue(mutex, 0);
}

void task_corrupt_link(TaskHandle_t task, void *item)
{
    task->xStateListItem.pxNext = item ? item : &task->xStateListItem;
}

NOINLINE void xTaskIncrementTick(void)
{
    xTickCount++;
    ListItem_t *item = xDelayedTaskList1.xListEnd.pxNext;
    for (uint32_t left = xDelayedTaskList1.uxNumberOfItems; left > 0; left--) {
        TCB_t *task = item->pvOwner;
        item = item->pxNext;
        if (task->xStateListItem.xItemValue <= xTickCount)
            move_to(&pxReadyTasksLists[task->uxPriority], task);
    }
}

NOINLINE __attribute__((used)) void vTaskSwitchContext(void)
{
    List_t *ready = &pxReadyTasksLists[PRIORITIES - 1];
    while (!ready->uxNumberOfItems)
        ready--;
    pxCurrentTCB = first_of(ready);
    move_to(ready, pxCurrentTCB);
}

static void prvIdleTask(void *argument)
{
    (void)argument;
    for (;;) {
        enter_critical();
        TCB_t *deleted = first_of(&xTasksWaitingTermination);
        if (deleted)
            release(deleted);
        exit_critical();
    }
}

void vTaskStartScheduler(void)
{
    xIdleTaskHandle =
        task_create(prvIdleTask, configIDLE_TASK_NAME, NULL, IDLE_STACK_WORDS, NULL, 0);
#if configNUMBER_OF_CORES > 1
    xIdleTaskHandle->uxTaskAttributes = 1;
#endif
    xSchedulerRunning = true;
    xPortStartScheduler();
}
