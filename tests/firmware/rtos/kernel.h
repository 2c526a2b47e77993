/*
 * A small preemptive kernel with the symbols and types by which a debugger knows FreeRTOS.
 * Tasks of the highest ready priority take turns at each tick.
 */
#pragma once

#include <stddef.h>

#include "cortex_m.h"

/* Each of these changes the layout of a task's control block, or what can be learnt from it. */
#ifndef configNUMBER_OF_CORES
#define configNUMBER_OF_CORES 1 /* The types are those for several; only core 0 runs tasks. */
#endif
#ifndef configMAX_TASK_NAME_LEN
#define configMAX_TASK_NAME_LEN 16
#endif
#ifndef configRECORD_STACK_HIGH_ADDRESS
#define configRECORD_STACK_HIGH_ADDRESS 0
#endif
#ifndef configIDLE_TASK_NAME
#define configIDLE_TASK_NAME "IDLE"
#endif
#ifndef FILL_NEW_STACKS
#define FILL_NEW_STACKS 0
#endif
#ifndef HEAP
#define HEAP 4 /* 1 has no block headers and frees nothing; 3 is the C library's. */
#endif
#ifndef TICK_CYCLES
#define TICK_CYCLES 5003
#endif

typedef uint32_t StackType_t;
typedef void (*TaskFunction_t)(void *);
typedef struct tskTaskControlBlock *TaskHandle_t;

/* `stack` is NULL for one from the heap. Priorities go from 0, the idle task's, to 3. */
TaskHandle_t task_create(TaskFunction_t function, const char *name, StackType_t *stack,
                         size_t words, void *argument, unsigned priority);
/* NULL stands for the calling task. */
void vTaskDelete(TaskHandle_t task);
void vTaskSuspend(TaskHandle_t task);
void vTaskResume(TaskHandle_t task);
void vTaskDelay(uint32_t ticks);
void vTaskStartScheduler(void);
void task_yield(void);
/* Links the item of a suspended task to `item`, or to itself if that is NULL. */
void task_corrupt_link(TaskHandle_t task, void *item);

/* A queue holds no data, and has room for one item. A mutex is not recursive. */
typedef struct QueueDefinition *QueueHandle_t;
QueueHandle_t queue_create(void);
void queue_send(QueueHandle_t queue);
void queue_receive(QueueHandle_t queue);
QueueHandle_t mutex_create(void);
void mutex_take(QueueHandle_t mutex);
void mutex_give(QueueHandle_t mutex);
uint32_t xTaskGetTickCount(void);

void *pvPortMalloc(size_t size);
void vPortFree(void *memory);

/* Between the kernel and its port. */
StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument);
void xPortStartScheduler(void);
void vTaskSwitchContext(void);
void xTaskIncrementTick(void);
