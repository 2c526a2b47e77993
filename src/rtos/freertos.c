/* FreeRTOS, for one core or several. The names are those of its tasks.c, queue.c, list.h and
 * heap_N.c. */
#include "arm/exception.h"
#include "rtos/kernel.h"

enum {
    STACK_ALIGNMENT = 8,
    ATTRIBUTE_IS_IDLE = 1 << 0,
    WAITING_NOTIFICATION = 1,
    FRAME_WORDS = BASIC_PART_SIZE / 4
};

static const uint32_t STACK_FILL = 0xA5A5A5A5;
static const uint32_t BLOCK_ALLOCATED = 1u << 31;

typedef struct {
    Field top_of_stack, stack, end_of_stack, name, priority, attributes;
    Field state_item, owner, container, wake_time;
} TaskLayout;

/* More of the control block. The last field may lie behind a large struct _reent. */
typedef struct {
    Field event_list, event_value, notify_states;
} WaitLayout;

typedef struct {
    uint32_t size;
    Field end, end_value, first; /* the end marker, its value and its link */
    Field next;                  /* of an item */
} ListLayout;

typedef struct {
    Field head, holder, senders, receivers, item_size;
} QueueLayout;

typedef struct {
    Field sp, lr;
} SystemCallLayout;

/* A task that an interrupt has readied is on xPendingReadyList and still on one of these. */
static const char *const LIST_NAMES[] = { "xTasksWaitingTermination", "pxReadyTasksLists",
                                          "xDelayedTaskList1", "xDelayedTaskList2",
                                          "xSuspendedTaskList" };
enum { TERMINATION_LIST, READY_LISTS, DELAYED_LIST_1, DELAYED_LIST_2, SUSPENDED_LIST, LIST_COUNT };

typedef struct {
    Rtos base;
    TaskLayout task;
    WaitLayout wait;
    ListLayout list;
    QueueLayout queue;
    Field event_group_waiters;
    SystemCallLayout system_call;
    Range pending_ready_list;
    Range lists[LIST_COUNT];
    uint32_t idle_handle;
    Range heap; /* ucHeap */
    bool is_heap_1;
    Field block_size; /* heap_2, heap_4 and heap_5 */
    uint32_t block_header_bytes;
} FreeRtos;

/* Before version 9 the state item was xGenericListItem. */
static Field state_item_field(const Type *tcb, const char *member)
{
    g_autofree char *path = g_strconcat("xStateListItem", member, NULL);
    g_autofree char *old_path = g_strconcat("xGenericListItem", member, NULL);
    return field_find_either(tcb, path, old_path);
}

static TaskLayout task_layout(const Type *tcb)
{
    /* By default pxContainer is pvContainer. */
    Field container = state_item_field(tcb, ".pxContainer");
    return (TaskLayout){
        .top_of_stack = field_find(tcb, "pxTopOfStack"),
        .stack = field_find(tcb, "pxStack"),
        .end_of_stack = field_find(tcb, "pxEndOfStack"),
        .name = field_find(tcb, "pcTaskName"),
        .priority = field_find(tcb, "uxPriority"),
        .attributes = field_find(tcb, "uxTaskAttributes"),
        .state_item = state_item_field(tcb, ""),
        .owner = state_item_field(tcb, ".pvOwner"),
        .container = container.size ? container : state_item_field(tcb, ".pvContainer"),
        .wake_time = state_item_field(tcb, ".xItemValue"),
    };
}

static void find_waits(FreeRtos *kernel, const Type *tcb)
{
    const Image *image = kernel->base.image;
    const Type *queue = image_find_type(image, "Queue_t");
    kernel->wait = (WaitLayout){
        field_find_either(tcb, "xEventListItem.pxContainer", "xEventListItem.pvContainer"),
        field_find(tcb, "xEventListItem.xItemValue"),
        field_find_either(tcb, "ucNotifyState", "eNotifyState"),
    };
    kernel->queue = (QueueLayout){
        .head = field_find(queue, "pcHead"),
        .holder = field_find_either(queue, "u.xSemaphore.xMutexHolder", "pcTail"),
        .senders = field_find(queue, "xTasksWaitingToSend"),
        .receivers = field_find(queue, "xTasksWaitingToReceive"),
        .item_size = field_find(queue, "uxItemSize"),
    };
    kernel->pending_ready_list = kernel_variable(image, "xPendingReadyList");
    if (image_find_symbol(image, "vTaskPlaceOnUnorderedEventList"))
        kernel->event_group_waiters =
            field_find(image_find_type(image, "EventGroup_t"), "xTasksWaitingForBits");
}

static void find_lists(FreeRtos *kernel)
{
    const Type *list = type_element(image_variable_type(kernel->base.image, "pxReadyTasksLists"));
    if (!list)
        list = image_find_type(kernel->base.image, "List_t");
    uint32_t offset;
    ListLayout layout = {
        .size = type_size(list),
        .end = field_find(list, "xListEnd"),
        .first = field_find(list, "xListEnd.pxNext"),
        .end_value = field_find(list, "xListEnd.xItemValue"),
        .next = field_find(type_element(type_member(list, "pxIndex", &offset)), "pxNext"),
    };
    if (!layout.first.size || !layout.next.size ||
        layout.first.offset + layout.first.size > layout.size)
        return;
    kernel->list = layout;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        Range range = kernel_variable(kernel->base.image, LIST_NAMES[i]);
        if (range.size >= layout.size && range.size <= MAX_STRUCTURE_BYTES)
            kernel->lists[i] = range;
    }
}

static void find_heap(FreeRtos *kernel)
{
    const Type *block = image_find_type(kernel->base.image, "BlockLink_t");
    kernel->heap = kernel_variable(kernel->base.image, "ucHeap");
    kernel->is_heap_1 = kernel_word(kernel->base.image, "xNextFreeByte");
    kernel->block_size = field_find(block, "xBlockSize");
    kernel->block_header_bytes = (type_size(block) + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
}

/* The size of the heap block that starts at the task's stack, or 0. */
static bool read_block_size(const FreeRtos *kernel, Target *target, Task *task, uint32_t *size,
                            GError **error)
{
    uint32_t header = kernel->block_header_bytes;
    WordGuard word = { task->stack_low - header + kernel->block_size.offset, 0 };
    if (kernel->block_size.size && !rtos_read_word(target, word.address, &word.value, error))
        return false;
    bool is_block = word.value > BLOCK_ALLOCATED + header && word.value % STACK_ALIGNMENT == 0;
    *size = is_block ? word.value - BLOCK_ALLOCATED - header : 0;
    if (is_block)
        task->identity.words[task->identity.count++] = word;
    return true;
}

/* By default the kernel does not record where a stack ends, but its array or heap block may show
 * it. */
static bool find_stack_size(const FreeRtos *kernel, Target *target, uint32_t last_word, Task *task,
                            GError **error)
{
    uint32_t low = task->stack_low;
    const Symbol *variable = kernel_variable_at(kernel->base.image, low);
    Range variable_range = variable ? variable->range : (Range){ 0 };
    uint32_t max_size =
        variable_range.size ? variable_range.address + variable_range.size - low : UINT32_MAX - low;
    max_size = MIN(max_size, MAX_STACK_BYTES);
    bool tcb_follows = task->handle > low && task->handle - low <= max_size;
    if (tcb_follows)
        max_size = task->handle - low;

    uint32_t size = 0;
    bool in_heap = range_contains(kernel->heap, low);
    if (last_word > low && last_word - low < max_size) /* The kernel rounded it down. */
        size = MIN((last_word + 4 - low + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT, max_size);
    else if (in_heap ? kernel->is_heap_1 && tcb_follows : variable_range.address == low)
        size = max_size;
    else if (!read_block_size(kernel, target, task, &size, error))
        return false;
    task->has_stack_size = size > 0 && size <= max_size;
    task->stack_high = low + (task->has_stack_size ? size : max_size);
    return true;
}

static TaskState state_of(const FreeRtos *kernel, const Structure *tcb)
{
    uint32_t container = structure_get(tcb, kernel->task.container);
    if (!container || structure_get(tcb, kernel->task.owner) != tcb->address)
        return TASK_UNLISTED;
    return range_contains(kernel->lists[TERMINATION_LIST], container) ? TASK_DELETED : TASK_LISTED;
}

static bool detect_idle(const FreeRtos *kernel, Target *target, const Structure *tcb, Task *task,
                        GError **error)
{
    if (kernel->task.attributes.size) {
        task->is_idle = structure_get(tcb, kernel->task.attributes) & ATTRIBUTE_IS_IDLE;
        return true;
    }
    if (structure_get(tcb, kernel->task.priority) != 0)
        return true;
    /* A compiler drops the handle if nothing reads it. */
    uint32_t idle;
    if (!rtos_read_word(target, kernel->idle_handle, &idle, error))
        return false;
    task->is_idle = idle ? idle == task->handle : g_str_has_prefix(task->name, "IDLE");
    return true;
}

static bool read_task(const Rtos *rtos, Target *target, uint32_t handle, Task *task, GError **error)
{
    const FreeRtos *kernel = (const FreeRtos *)rtos;
    const TaskLayout *layout = &kernel->task;
    g_auto(Structure) tcb = { 0 };
    if (!structure_read(target, handle, FIELDS_EXTENT(*layout), &tcb, error))
        return false;
    *task = (Task){ .handle = handle,
                    .saved_sp = structure_get(&tcb, layout->top_of_stack),
                    .stack_low = structure_get(&tcb, layout->stack),
                    .fill = STACK_FILL };
    if (!is_valid_pointer(task->stack_low))
        return true;
    task->state = state_of(kernel, &tcb);
    watch_add(&task->identity, &tcb, layout->stack);
    watch_add(&task->identity, &tcb, layout->end_of_stack);
    if (!find_stack_size(kernel, target, structure_get(&tcb, layout->end_of_stack), task, error) ||
        !task_read_name(rtos, target, &tcb, task, error) ||
        !detect_idle(kernel, target, &tcb, task, error))
        return false;
    task->is_permanent = task->is_idle;
    return true;
}

/* Follows the links from `item` to the marker at `end`, and stops at any that leads to no task. */
static bool walk_list(const FreeRtos *kernel, Target *target, uint32_t item, uint32_t end,
                      GArray *handles, GError **error)
{
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    while (item != end && is_valid_pointer(item) && handles->len < RTOS_MAX_TASKS &&
           handles_add(seen, item)) {
        uint32_t handle = item - kernel->task.state_item.offset;
        uint32_t owner;
        if (!rtos_read_word(target, handle + kernel->task.owner.offset, &owner, error) ||
            !rtos_read_word(target, item + kernel->list.next.offset, &item, error))
            return false;
        if (owner != handle)
            break;
        handles_add(handles, handle);
    }
    return true;
}

static bool walk_lists(const FreeRtos *kernel, Target *target, Range lists, GArray *handles,
                       GError **error)
{
    const ListLayout *layout = &kernel->list;
    g_auto(Structure) memory = { 0 };
    if (!structure_read(target, lists.address, lists.size, &memory, error))
        return false;
    for (uint32_t at = 0; memory.size - at >= layout->size; at += layout->size) {
        Field first = { at + layout->first.offset, layout->first.size };
        if (!walk_list(kernel, target, structure_get(&memory, first),
                       lists.address + at + layout->end.offset, handles, error))
            return false;
    }
    return true;
}

static bool list_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    const FreeRtos *kernel = (const FreeRtos *)rtos;
    for (size_t i = 0; i < LIST_COUNT; i++)
        if (kernel->lists[i].size && !walk_lists(kernel, target, kernel->lists[i], handles, error))
            return false;
    return true;
}

/* An end marker holds portMAX_DELAY. */
static bool is_list(const FreeRtos *kernel, const Structure *queue, Field list)
{
    Field value = kernel->list.end_value;
    value.offset += list.offset;
    return list.size && structure_get(queue, value) == (value.size == 2 ? UINT16_MAX : UINT32_MAX);
}

/* Semaphores and mutexes are queues too. A task shows only the list that it is on, which is either
 * of a queue's two. */
static bool find_queue(const FreeRtos *kernel, Target *target, uint32_t list, TaskStatus *status,
                       GError **error)
{
    const QueueLayout *layout = &kernel->queue;
    const Field places[] = { layout->receivers, layout->senders };
    for (size_t i = 0; i < G_N_ELEMENTS(places) && status->wait == WAIT_OTHER; i++) {
        g_auto(Structure) queue = { 0 };
        if (!structure_read(target, list - places[i].offset, FIELDS_EXTENT(*layout), &queue, error))
            return false;
        if (!is_list(kernel, &queue, layout->senders) ||
            !is_list(kernel, &queue, layout->receivers))
            continue;
        status->object = queue.address;
        status->wait = structure_get(&queue, layout->item_size) ? WAIT_QUEUE
                       : structure_get(&queue, layout->head)    ? WAIT_SEMAPHORE
                                                                : WAIT_MUTEX;
        if (status->wait == WAIT_MUTEX)
            status->owner = structure_get(&queue, layout->holder);
    }
    return true;
}

static bool awaits_notification(const FreeRtos *kernel, const Structure *tcb)
{
    Field states = kernel->wait.notify_states;
    return states.size && memchr(tcb->bytes + states.offset, WAITING_NOTIFICATION, states.size);
}

/* The top bit of the event item's value marks it as holding an event group's bits. */
static bool awaits_event_group(const FreeRtos *kernel, const Structure *tcb)
{
    Field value = kernel->wait.event_value;
    Field top_byte = { value.offset + value.size - 1, MIN(value.size, 1) };
    return structure_get(tcb, top_byte) & 0x80;
}

static RunState run_state_of(const FreeRtos *kernel, const Structure *tcb)
{
    uint32_t list = structure_get(tcb, kernel->task.container);
    uint32_t event_list = structure_get(tcb, kernel->wait.event_list);
    if (range_contains(kernel->lists[TERMINATION_LIST], list))
        return RUN_ENDED;
    if (range_contains(kernel->lists[READY_LISTS], list) ||
        range_contains(kernel->pending_ready_list, event_list))
        return RUN_READY;
    bool is_delayed = range_contains(kernel->lists[DELAYED_LIST_1], list) ||
                      range_contains(kernel->lists[DELAYED_LIST_2], list);
    if (!is_delayed && !range_contains(kernel->lists[SUSPENDED_LIST], list))
        return RUN_UNKNOWN;
    if (event_list || awaits_notification(kernel, tcb))
        return RUN_BLOCKED;
    return is_delayed ? RUN_DELAYED : RUN_SUSPENDED;
}

static bool read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                        GError **error)
{
    const FreeRtos *kernel = (const FreeRtos *)rtos;
    const TaskLayout *layout = &kernel->task;
    g_auto(Structure) tcb = { 0 };
    if (!structure_read(target, task->handle,
                        MAX(FIELDS_EXTENT(*layout), FIELDS_EXTENT(kernel->wait)), &tcb, error))
        return false;
    const Field watched[] = { layout->top_of_stack, layout->wake_time, layout->container,
                              kernel->wait.event_list };
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        watch_add(&status->unchanged, &tcb, watched[i]);
    status->priority = (int)structure_get(&tcb, layout->priority);
    status->state = run_state_of(kernel, &tcb);
    if (status->state != RUN_BLOCKED)
        return true;

    status->has_timeout =
        !range_contains(kernel->lists[SUSPENDED_LIST], structure_get(&tcb, layout->container));
    status->object = structure_get(&tcb, kernel->wait.event_list);
    status->wait = !status->object                    ? WAIT_NOTIFICATION
                   : awaits_event_group(kernel, &tcb) ? WAIT_EVENTS
                                                      : WAIT_OTHER;
    if (status->wait == WAIT_EVENTS)
        status->object -= kernel->event_group_waiters.offset;
    return find_queue(kernel, target, status->object, status, error);
}

/* What a port pushes under the exception frame, in words from the saved sp. The ELF does not say
 * which port it has, but only one layout leads to a thread's frame. */
typedef struct {
    unsigned words, callee;
    int exc_return; /* -1 if it is not saved */
} PushedLayout;

static const PushedLayout PUSHED_LAYOUTS[] = {
    { 9, 0, 8 },  /* Armv7-M with an FPU */
    { 9, 1, 0 },  /* Armv6-M from version 11.1 */
    { 10, 2, 1 }, /* Armv8-M: PSPLIM first */
    { 11, 3, 2 }, /* with a Secure context, or with CONTROL for the MPU before version 10.6 */
    { 12, 4, 3 }, /* with both */
    { 14, 6, 5 }, /* with a key for pointer authentication */
    { 15, 7, 6 }, /* with that and a Secure context */
    { 10, 1, 9 }, /* Armv7-M with an FPU and an MPU before version 10.6 */
    { 8, 0, -1 }, /* Armv7-M, and the older Armv6-M */
    { 9, 1, -1 }, /* with an MPU before version 10.6 */
};

enum { MAX_PUSHED_WORDS = 15 + CALLEE_FLOAT_WORDS + FRAME_WORDS };

static bool read_pushed_context(const Rtos *rtos, Target *target, const Task *task,
                                TaskContext *context, GError **error)
{
    uint32_t words[MAX_PUSHED_WORDS] = { 0 };
    uint32_t count = MIN(MAX_PUSHED_WORDS, (task->stack_high - task->saved_sp) / 4);
    if (!context_read_words(target, task->saved_sp, words, count, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(PUSHED_LAYOUTS) && !context->registers.known; i++) {
        PushedLayout layout = PUSHED_LAYOUTS[i];
        uint32_t exc_return = layout.exc_return < 0 ? EXC_RETURN_TO_TASK : words[layout.exc_return];
        unsigned below = layout.words + (exc_return & EXC_RETURN_FTYPE ? 0 : CALLEE_FLOAT_WORDS);
        if (is_exc_return(exc_return) && exc_return_uses_psp(exc_return))
            context_set_registers(rtos, words + layout.callee, words + below,
                                  task->saved_sp + 4 * below, exc_return, context);
    }
    return true;
}

/* The MPU ports keep the registers in the control block, and the saved sp points past them. This
 * is where the parts are, in words before that. */
typedef struct {
    unsigned callee, frame, psp, exc_return;
} MpuLayout;

static const MpuLayout MPU_LAYOUTS[] = {
    { 18, 8, 9, 10 }, /* Armv7-M */
    { 19, 11, 3, 1 }, /* Armv6-M */
    { 20, 12, 4, 1 }, /* Armv8-M */
    { 21, 13, 4, 1 }, /* with a Secure context */
    { 24, 16, 8, 5 }, /* those two with a key for pointer authentication */
    { 25, 17, 8, 5 },
};

enum { MAX_MPU_WORDS = 25 };

/* The wrapper that began a system call has no frame, so the kernel's copies of sp and lr are its
 * caller's sp and pc. */
static bool read_system_call(const FreeRtos *kernel, Target *target, const Task *task,
                             TaskContext *context, GError **error)
{
    const SystemCallLayout *layout = &kernel->system_call;
    g_auto(Structure) tcb = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(*layout), &tcb, error))
        return false;
    uint32_t sp = structure_get(&tcb, layout->sp);
    if (task_stack_contains(task, sp)) {
        context->stack_in_use = sp;
        registers_set(&context->at_system_call, CPU_SP, sp);
        registers_set(&context->at_system_call, CPU_PC, structure_get(&tcb, layout->lr) & ~1u);
        registers_set(&context->at_system_call, CPU_XPSR, XPSR_THUMB_STATE);
    }
    return true;
}

static bool read_mpu_context(const Rtos *rtos, Target *target, const Task *task,
                             TaskContext *context, GError **error)
{
    uint32_t words[MAX_MPU_WORDS];
    if (!context_read_words(target, task->saved_sp - sizeof words, words, MAX_MPU_WORDS, error))
        return false;
    const uint32_t *end = words + MAX_MPU_WORDS;
    for (size_t i = 0; i < G_N_ELEMENTS(MPU_LAYOUTS) && !context->registers.known; i++) {
        MpuLayout layout = MPU_LAYOUTS[i];
        uint32_t exc_return = *(end - layout.exc_return), psp = *(end - layout.psp);
        /* System calls run on a stack in the control block. */
        bool is_own = task_stack_contains(task, psp) || psp - task->handle < rtos->task_bytes;
        if (!is_exc_return(exc_return) || psp % 4 || !is_own ||
            !context_set_registers(rtos, end - layout.callee, end - layout.frame, psp, exc_return,
                                   context))
            continue;
        context->stack_in_use = psp;
        if (!task_stack_contains(task, psp))
            return read_system_call((const FreeRtos *)rtos, target, task, context, error);
    }
    return true;
}

static bool read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                         GError **error)
{
    if (!task_stack_contains(task, task->saved_sp) &&
        !read_mpu_context(rtos, target, task, context, error))
        return false;
    return context->registers.known || read_pushed_context(rtos, target, task, context, error);
}

Rtos *freertos_detect(const Image *image, char **warning)
{
    static const RtosOps ops = { read_task, list_tasks, read_status, read_context };
    bool is_smp = kernel_word(image, "pxCurrentTCBs");
    const char *current = is_smp ? "pxCurrentTCBs" : "pxCurrentTCB";
    if (!kernel_word(image, current))
        return NULL;
    const Type *pointer = image_variable_type(image, current);
    const Type *tcb = type_element(is_smp ? type_element(pointer) : pointer);
    TaskLayout layout = task_layout(tcb);
    if (!layout.name.size || !layout.stack.size || !layout.top_of_stack.size) {
        *warning = kernel_lacks_types("FreeRTOS", "tasks.c");
        return NULL;
    }

    FreeRtos *kernel = g_new(FreeRtos, 1);
    uint32_t idle_handles = kernel_word(image, "xIdleTaskHandles");
    *kernel = (FreeRtos){
        .base = {
            .ops = &ops,
            .name = "FreeRTOS",
            .image = image,
            .task_bytes = type_size(tcb),
            .task_name = { layout.name.offset, layout.name.size },
            .core_count = MIN(kernel_variable(image, current).size / 4, MAX_KERNEL_CORES),
            .current = kernel_word(image, current),
            .current_stride = 4,
            .started = kernel_word(image, "xSchedulerRunning"),
            .task_count = kernel_word(image, "uxCurrentNumberOfTasks"),
            .changes = kernel_word(image, "uxTaskNumber"),
            .always_fills = image_find_symbol(image, "uxTaskGetStackHighWaterMark") ||
                            image_find_symbol(image, "uxTaskGetStackHighWaterMark2"),
            .size_hint = "set configRECORD_STACK_HIGH_ADDRESS to 1",
        },
        .task = layout,
        .idle_handle = idle_handles ? idle_handles : kernel_word(image, "xIdleTaskHandle"),
    };
    find_lists(kernel);
    find_heap(kernel);
    find_waits(kernel, tcb);
    kernel->system_call = (SystemCallLayout){
        field_find(tcb, "xMPUSettings.xSystemCallStackInfo.pulTaskStack"),
        field_find(tcb, "xMPUSettings.xSystemCallStackInfo.ulLinkRegisterAtSystemCallEntry"),
    };
    return &kernel->base;
}
