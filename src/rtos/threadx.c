/* ThreadX. The names are those of its tx_api.h, tx_thread.h and tx_thread_schedule.S. */
#include "rtos/kernel.h"

enum { THREAD_ID = 0x54485244, MUTEX_ID = 0x4D555445 };

enum {
    TX_READY,
    TX_COMPLETED,
    TX_TERMINATED,
    TX_SUSPENDED,
    TX_SLEEP,
    TX_QUEUE_SUSP,
    TX_SEMAPHORE_SUSP,
    TX_EVENT_FLAG,
    TX_BLOCK_MEMORY,
    TX_BYTE_MEMORY,
    TX_IO_DRIVER,
    TX_FILE,
    TX_TCP_IP,
    TX_MUTEX_SUSP,
    TX_PRIORITY_CHANGE
};

static const struct {
    RunState state;
    WaitKind wait;
} STATES[] = {
    [TX_READY] = { RUN_READY, WAIT_NONE },
    [TX_COMPLETED] = { RUN_ENDED, WAIT_NONE },
    [TX_TERMINATED] = { RUN_ENDED, WAIT_NONE },
    [TX_SUSPENDED] = { RUN_SUSPENDED, WAIT_NONE },
    [TX_SLEEP] = { RUN_DELAYED, WAIT_NONE },
    [TX_QUEUE_SUSP] = { RUN_BLOCKED, WAIT_QUEUE },
    [TX_SEMAPHORE_SUSP] = { RUN_BLOCKED, WAIT_SEMAPHORE },
    [TX_EVENT_FLAG] = { RUN_BLOCKED, WAIT_EVENTS },
    [TX_BLOCK_MEMORY] = { RUN_BLOCKED, WAIT_MEMORY },
    [TX_BYTE_MEMORY] = { RUN_BLOCKED, WAIT_MEMORY },
    [TX_IO_DRIVER] = { RUN_BLOCKED, WAIT_OTHER },
    [TX_FILE] = { RUN_BLOCKED, WAIT_OTHER },
    [TX_TCP_IP] = { RUN_BLOCKED, WAIT_OTHER },
    [TX_MUTEX_SUSP] = { RUN_BLOCKED, WAIT_MUTEX },
    [TX_PRIORITY_CHANGE] = { RUN_READY, WAIT_NONE },
};

static const uint32_t STACK_FILL = 0xEFEFEFEF;

typedef struct {
    Field id, saved_sp, stack_start, stack_size, name, entry;
} TaskLayout;

typedef struct {
    Field id, run_count, saved_sp, priority, state, timer_list, object;
} StatusLayout;

typedef struct {
    Field id, next;
} LinkLayout;

typedef struct {
    TaskLayout task;
    StatusLayout status;
    LinkLayout link;
} ThreadLayout;

/* For firmware with no debug information. No Cortex-M port or option moves these members. */
static const ThreadLayout STOCK_LAYOUT = {
    .task = { .id = { 0, 4 },
              .saved_sp = { 8, 4 },
              .stack_start = { 12, 4 },
              .stack_size = { 20, 4 },
              .name = { 40, 4 },
              .entry = { 68, 4 } },
    .status = { .id = { 0, 4 },
                .run_count = { 4, 4 },
                .saved_sp = { 8, 4 },
                .priority = { 44, 4 },
                .state = { 48, 4 },
                .timer_list = { 100, 4 },
                .object = { 108, 4 } },
    .link = { .id = { 0, 4 }, .next = { 136, 4 } },
};

/* Every kind of object begins with an id and a name. Only a mutex has an owner. */
static const struct {
    Field id, name, owner;
} OBJECT = { { 0, 4 }, { 4, 4 }, { 12, 4 } };

typedef struct {
    Rtos base;
    ThreadLayout thread;
    bool is_layout_assumed;
    bool has_random_fill;
    uint32_t first_thread; /* the address of _tx_thread_created_ptr */
    bool saves_r8_first;
} ThreadX;

static ThreadLayout thread_layout(const Type *thread)
{
    Field id = field_find(thread, "tx_thread_id");
    Field saved_sp = field_find(thread, "tx_thread_stack_ptr");
    return (ThreadLayout){
        .task = {
            .id = id,
            .saved_sp = saved_sp,
            .stack_start = field_find(thread, "tx_thread_stack_start"),
            .stack_size = field_find(thread, "tx_thread_stack_size"),
            .name = field_find(thread, "tx_thread_name"),
            .entry = field_find(thread, "tx_thread_entry"),
        },
        .status = {
            .id = id,
            .run_count = field_find(thread, "tx_thread_run_count"),
            .saved_sp = saved_sp,
            .priority = field_find(thread, "tx_thread_priority"),
            .state = field_find(thread, "tx_thread_state"),
            .timer_list = field_find(thread, "tx_thread_timer.tx_timer_internal_list_head"),
            .object = field_find(thread, "tx_thread_suspend_control_block"),
        },
        .link = { id, field_find(thread, "tx_thread_created_next") },
    };
}

static bool is_thread(uint32_t id)
{
    return id == THREAD_ID;
}

static bool read_task(const Rtos *rtos, Target *target, uint32_t handle, Task *task, GError **error)
{
    const ThreadX *kernel = (const ThreadX *)rtos;
    const TaskLayout *layout = &kernel->thread.task;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    *task = (Task){ .handle = handle,
                    .entry = structure_get(&thread, layout->entry) & ~1u,
                    .saved_sp = structure_get(&thread, layout->saved_sp),
                    .fill = STACK_FILL };
    if (!is_thread(structure_get(&thread, layout->id)) ||
        (kernel->is_layout_assumed && !image_is_code(rtos->image, task->entry)) ||
        !task_take_stack(task, &thread, layout->stack_start, layout->stack_size))
        return true;
    /* A thread that has ended keeps its stack until it is deleted, which clears the id. */
    task->state = TASK_LISTED;
    /* Version 6.4 clears a thread's own record of its fill, but keeps a word of it above the stack.
     */
    if (kernel->has_random_fill && !rtos_read_word(target, task->stack_high, &task->fill, error))
        return false;
    return task_read_name(rtos, target, &thread, task, error);
}

static bool list_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    const ThreadX *kernel = (const ThreadX *)rtos;
    const LinkLayout *link = &kernel->thread.link;
    uint32_t first;
    return rtos_read_word(target, kernel->first_thread, &first, error) &&
           kernel_walk_tasks(target, first, link->next, link->id, is_thread, handles, error);
}

static bool read_object(const Rtos *rtos, Target *target, TaskStatus *status, GError **error)
{
    g_auto(Structure) object = { 0 };
    if (!structure_read(target, status->object, FIELDS_EXTENT(OBJECT), &object, error))
        return false;
    if (status->wait == WAIT_MUTEX && structure_get(&object, OBJECT.id) == MUTEX_ID)
        status->owner = structure_get(&object, OBJECT.owner);
    return kernel_read_text(rtos, target, structure_get(&object, OBJECT.name), status->object_name,
                            error);
}

static bool read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                        GError **error)
{
    const StatusLayout *layout = &((const ThreadX *)rtos)->thread.status;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    const Field watched[] = { layout->id, layout->run_count, layout->saved_sp, layout->state };
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        watch_add(&status->unchanged, &thread, watched[i]);
    status->counts_runs = true;
    status->priority = (int)structure_get(&thread, layout->priority);

    uint32_t state = structure_get(&thread, layout->state);
    if (!is_thread(structure_get(&thread, layout->id)) || state >= G_N_ELEMENTS(STATES))
        return true;
    bool is_new = state == TX_SUSPENDED && structure_get(&thread, layout->run_count) == 0;
    status->state = is_new ? RUN_NOT_STARTED : STATES[state].state;
    status->wait = STATES[state].wait;
    if (status->state != RUN_BLOCKED)
        return true;
    status->has_timeout = structure_get(&thread, layout->timer_list);
    status->object = structure_get(&thread, layout->object);
    return status->wait == WAIT_OTHER || read_object(rtos, target, status, error);
}

/* EXC_RETURN, s16 to s31 if they are in use, r4 to r11, and the exception frame. */
static bool read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                         GError **error)
{
    uint32_t exc_return;
    if (!context_read_words(target, task->saved_sp, &exc_return, 1, error))
        return false;
    bool saves_r8_first = ((const ThreadX *)rtos)->saves_r8_first;
    return context_read_pushed(rtos, target, task->saved_sp + 4, exc_return, saves_r8_first,
                               context, error);
}

/* The ports for Cortex-M0 and M23 do. The others save the context early in PendSV with an
 * `stmdb rN!, {r4-r11}`, which those cores lack. */
static bool port_saves_r8_first(const Image *image)
{
    enum { STMDB_R4_R11 = 0x0FF0E920, BASE_REGISTER = 0xF, SEARCH_BYTES = 96 };
    const Symbol *handler = image_find_symbol(image, "__tx_PendSVHandler");
    if (!handler)
        handler = image_find_symbol(image, "PendSV_Handler");
    for (uint32_t at = 0, code; handler && at < SEARCH_BYTES; at += 2)
        if (image_read(image, handler->range.address + at, &code, sizeof code) &&
            (code & ~(uint32_t)BASE_REGISTER) == STMDB_R4_R11)
            return false;
    return true;
}

/* Arm's older assembler keeps no local labels. */
static Range find_idle_loop(const Image *image)
{
    const Symbol *start = image_find_symbol(image, "__tx_ts_wait");
    const Symbol *end = image_find_symbol(image, "__tx_ts_ready");
    if (!start || !end || end->range.address < start->range.address)
        return (Range){ 0 };
    return (Range){ start->range.address, end->range.address - start->range.address };
}

Rtos *threadx_detect(const Image *image, char **warning)
{
    static const RtosOps ops = { read_task, list_tasks, read_status, read_context };
    (void)warning;
    uint32_t current = kernel_word(image, "_tx_thread_current_ptr");
    if (!current)
        return NULL;
    /* If the kernel is a library, the application's own units still describe a thread. */
    const Type *thread = image_find_type(image, "TX_THREAD_STRUCT");
    ThreadLayout layout = thread_layout(thread);
    bool is_layout_assumed = !layout.task.id.size;
    if (is_layout_assumed)
        layout = STOCK_LAYOUT;

    ThreadX *kernel = g_new(ThreadX, 1);
    *kernel = (ThreadX){
        .base = {
            .ops = &ops,
            .name = "ThreadX",
            .image = image,
            .core_count = 1,
            .current = current,
            .task_count = kernel_word(image, "_tx_thread_created_count"),
            .task_bytes = type_size(thread),
            .task_name = { layout.task.name.offset, layout.task.name.size },
            .name_is_pointer = true,
            .task_entry = { layout.task.entry.offset, layout.task.entry.size },
            .task_wrapper = kernel_function(image, "_tx_thread_shell_entry"),
            .idles_in_pendsv = true,
            .idle_loop = find_idle_loop(image),
        },
        .thread = layout,
        .is_layout_assumed = is_layout_assumed,
        .has_random_fill = field_find(thread, "tx_thread_stack_fill_value").size,
        .first_thread = kernel_word(image, "_tx_thread_created_ptr"),
        .saves_r8_first = port_saves_r8_first(image),
    };
    return &kernel->base;
}
