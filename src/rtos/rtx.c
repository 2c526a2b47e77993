/* CMSIS-RTX5. The names are those of its rtx_os.h. */
#include "rtos/kernel.h"

/* Version 5.5 renumbered the kinds of object. */
enum { ID_THREAD = 0xF1, ID_MUTEX = 0xF5, OLD_ID_THREAD = 1, OLD_ID_MUTEX = 4 };
enum { PRIORITY_IDLE = 1, CONFIG_STACK_WATERMARK = 1 << 2 };

/* A thread's state is one of the first, with one of the second in its high nibble if blocked. */
enum { INACTIVE, READY, RUNNING, BLOCKED, TERMINATED, STATE_MASK = 0xF, WAIT_SHIFT = 4 };
enum {
    WAITING_RESUME,
    WAITING_DELAY,
    WAITING_JOIN,
    WAITING_THREAD_FLAGS,
    WAITING_EVENT_FLAGS,
    WAITING_MUTEX,
    WAITING_SEMAPHORE,
    WAITING_MEMORY_POOL,
    WAITING_MESSAGE_GET,
    WAITING_MESSAGE_PUT
};

static const WaitKind WAITS[] = {
    [WAITING_JOIN] = WAIT_TASK,           [WAITING_THREAD_FLAGS] = WAIT_NOTIFICATION,
    [WAITING_EVENT_FLAGS] = WAIT_EVENTS,  [WAITING_MUTEX] = WAIT_MUTEX,
    [WAITING_SEMAPHORE] = WAIT_SEMAPHORE, [WAITING_MEMORY_POOL] = WAIT_MEMORY,
    [WAITING_MESSAGE_GET] = WAIT_QUEUE,   [WAITING_MESSAGE_PUT] = WAIT_QUEUE,
};

static const uint32_t STACK_FILL = 0xCCCCCCCC;
static const uint32_t WAIT_FOREVER = 0xFFFFFFFF;

typedef struct {
    Field id, state, name, next, previous, delay_next, joiner, delay;
    Field priority, base_priority, exc_return, stack, stack_size, saved_sp, entry;
} ThreadLayout;

typedef struct {
    Field current, next, ready, delayed, waiting, terminated;
} InfoLayout;

/* For the library, which has no debug information. No option moves these members. */
static const ThreadLayout STOCK_THREAD = {
    .id = { 0, 1 },
    .state = { 1, 1 },
    .name = { 4, 4 },
    .next = { 8, 4 },
    .previous = { 12, 4 },
    .delay_next = { 16, 4 },
    .joiner = { 24, 4 },
    .delay = { 28, 4 },
    .priority = { 32, 1 },
    .base_priority = { 33, 1 },
    .exc_return = { 34, 1 },
    .stack = { 48, 4 },
    .stack_size = { 52, 4 },
    .saved_sp = { 56, 4 },
    .entry = { 60, 4 },
};

/* Every kind of object begins with an id and a name. Only a mutex has an owner. */
static const struct {
    Field id, name, owner;
} OBJECT = { { 0, 1 }, { 4, 4 }, { 12, 4 } };

typedef struct {
    Rtos base;
    ThreadLayout thread;
    InfoLayout info;
    uint32_t info_address;
    uint32_t idle_function;
} Rtx;

static ThreadLayout thread_layout(const Type *thread)
{
    if (!field_find(thread, "id").size)
        return STOCK_THREAD;
    return (ThreadLayout){
        .id = field_find(thread, "id"),
        .state = field_find(thread, "state"),
        .name = field_find(thread, "name"),
        .next = field_find(thread, "thread_next"),
        .previous = field_find(thread, "thread_prev"),
        .delay_next = field_find(thread, "delay_next"),
        .joiner = field_find(thread, "thread_join"),
        .delay = field_find(thread, "delay"),
        .priority = field_find(thread, "priority"),
        .base_priority = field_find(thread, "priority_base"),
        .exc_return = field_find(thread, "stack_frame"),
        .stack = field_find(thread, "stack_mem"),
        .stack_size = field_find(thread, "stack_size"),
        .saved_sp = field_find(thread, "sp"),
        .entry = field_find(thread, "thread_addr"),
    };
}

/* The size of osRtxInfo tells its two layouts apart: up to version 5.1 the tick had 64 bits. */
static InfoLayout stock_info_layout(uint32_t size)
{
    if (size != 164 && size != 168)
        return (InfoLayout){ 0 };
    uint32_t at = size == 168 ? 28 : 20;
    return (InfoLayout){ .current = { at, 4 },
                         .next = { at + 4, 4 },
                         .ready = { at + 16, 4 },
                         .delayed = { at + 24, 4 },
                         .waiting = { at + 28, 4 },
                         .terminated = { at + 32, 4 } };
}

static InfoLayout info_layout(const Type *info, uint32_t size)
{
    InfoLayout layout = {
        .current = field_find(info, "thread.run.curr"),
        .next = field_find(info, "thread.run.next"),
        .ready = field_find(info, "thread.ready.thread_list"),
        .delayed = field_find(info, "thread.delay_list"),
        .waiting = field_find(info, "thread.wait_list"),
        .terminated = field_find(info, "thread.terminate_list"),
    };
    return layout.current.size ? layout : stock_info_layout(size);
}

static bool is_thread(uint32_t id)
{
    return id == ID_THREAD || id == OLD_ID_THREAD;
}

/* A new thread is ready before its other members are set, and joins the ready list after. */
static TaskState state_of(const ThreadLayout *layout, const Structure *thread)
{
    uint32_t state = structure_get(thread, layout->state);
    bool is_unlisted =
        state == INACTIVE || (state == READY && !structure_get(thread, layout->previous));
    return is_unlisted ? TASK_UNLISTED : TASK_LISTED;
}

static bool read_task(const Rtos *rtos, Target *target, uint32_t handle, Task *task, GError **error)
{
    const Rtx *kernel = (const Rtx *)rtos;
    const ThreadLayout *layout = &kernel->thread;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    *task = (Task){ .handle = handle,
                    .entry = structure_get(&thread, layout->entry) & ~1u,
                    .saved_sp = structure_get(&thread, layout->saved_sp),
                    .fill = STACK_FILL };
    if (!is_thread(structure_get(&thread, layout->id)) ||
        !task_take_stack(task, &thread, layout->stack, layout->stack_size))
        return true;
    task->state = state_of(layout, &thread);
    task->is_idle = task->is_permanent =
        task->entry == kernel->idle_function &&
        structure_get(&thread, layout->base_priority) == PRIORITY_IDLE;
    return task_read_name(rtos, target, &thread, task, error);
}

static bool list_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    const Rtx *kernel = (const Rtx *)rtos;
    const ThreadLayout *thread = &kernel->thread;
    /* The thread that is about to run is on no list. */
    const struct {
        Field head, link;
    } lists[] = {
        { kernel->info.next, { 0 } },
        { kernel->info.ready, thread->next },
        { kernel->info.delayed, thread->delay_next },
        { kernel->info.waiting, thread->delay_next },
        { kernel->info.terminated, thread->next },
    };
    g_auto(Structure) info = { 0 };
    if (!structure_read(target, kernel->info_address, FIELDS_EXTENT(kernel->info), &info, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (!kernel_walk_tasks(target, structure_get(&info, lists[i].head), lists[i].link,
                               thread->id, is_thread, handles, error))
            return false;
    return true;
}

/* The threads that wait for an object are on its list, where the first one links back to it. */
static bool find_object(const Rtx *kernel, Target *target, uint32_t address, TaskStatus *status,
                        GError **error)
{
    Field previous = kernel->thread.previous;
    uint32_t size = MAX(FIELDS_EXTENT(OBJECT), FIELDS_EXTENT(previous));
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    while (seen->len < RTOS_MAX_TASKS && handles_add(seen, address)) {
        g_auto(Structure) object = { 0 };
        if (!structure_read(target, address, size, &object, error))
            return false;
        uint32_t id = structure_get(&object, OBJECT.id);
        if (!id)
            break;
        if (!is_thread(id)) {
            status->object = address;
            if (id == ID_MUTEX || id == OLD_ID_MUTEX)
                status->owner = structure_get(&object, OBJECT.owner);
            return kernel_read_text(&kernel->base, target, structure_get(&object, OBJECT.name),
                                    status->object_name, error);
        }
        address = structure_get(&object, previous);
    }
    return true;
}

/* Only the thread that is to end knows who waits for that. */
static bool find_joined(const Rtx *kernel, Target *target, uint32_t waiter, TaskStatus *status,
                        GError **error)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    if (!list_tasks(&kernel->base, target, handles, error))
        return false;
    for (guint i = 0; i < handles->len && !status->object; i++) {
        uint32_t handle = g_array_index(handles, uint32_t, i), joiner;
        if (!rtos_read_word(target, handle + kernel->thread.joiner.offset, &joiner, error))
            return false;
        status->object = joiner == waiter ? handle : 0;
    }
    return true;
}

static RunState run_state_of(uint32_t state)
{
    uint32_t wait = state >> WAIT_SHIFT;
    if (state == READY || state == RUNNING)
        return RUN_READY;
    if (state == TERMINATED)
        return RUN_ENDED;
    if ((state & STATE_MASK) != BLOCKED || wait >= G_N_ELEMENTS(WAITS))
        return RUN_UNKNOWN;
    return wait == WAITING_RESUME  ? RUN_SUSPENDED
           : wait == WAITING_DELAY ? RUN_DELAYED
                                   : RUN_BLOCKED;
}

static bool read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                        GError **error)
{
    const Rtx *kernel = (const Rtx *)rtos;
    const ThreadLayout *layout = &kernel->thread;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    const Field watched[] = { layout->state, layout->previous, layout->exc_return,
                              layout->saved_sp };
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        watch_add(&status->unchanged, &thread, watched[i]);
    uint32_t state = structure_get(&thread, layout->state);
    status->priority = (int)structure_get(&thread, layout->priority);
    if (is_thread(structure_get(&thread, layout->id)))
        status->state = run_state_of(state);
    if (status->state != RUN_BLOCKED)
        return true;

    status->wait = WAITS[state >> WAIT_SHIFT];
    status->has_timeout = structure_get(&thread, layout->delay) != WAIT_FOREVER;
    if (status->wait == WAIT_TASK)
        return find_joined(kernel, target, task->handle, status, error);
    return status->wait == WAIT_NOTIFICATION ||
           find_object(kernel, target, structure_get(&thread, layout->previous), status, error);
}

/* s16 to s31 if they are in use, r4 to r11, and the exception frame. The low byte of EXC_RETURN is
 * in the control block. Nothing is saved for a thread that has ended itself. */
static bool read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                         GError **error)
{
    const ThreadLayout *layout = &((const Rtx *)rtos)->thread;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    uint32_t exc_return = 0xFFFFFF00 | structure_get(&thread, layout->exc_return);
    if (structure_get(&thread, layout->state) == TERMINATED)
        return true;
    return context_read_pushed(rtos, target, task->saved_sp, exc_return, false, context, error);
}

static bool has_watermark(const Image *image)
{
    uint32_t flags;
    uint32_t config = kernel_word(image, "osRtxConfig");
    return config && image_read(image, config, &flags, sizeof flags) &&
           flags & CONFIG_STACK_WATERMARK;
}

Rtos *rtx_detect(const Image *image, char **warning)
{
    static const RtosOps ops = { read_task, list_tasks, read_status, read_context };
    uint32_t info_address = kernel_word(image, "osRtxInfo");
    if (!info_address)
        return NULL;
    InfoLayout info = info_layout(image_variable_type(image, "osRtxInfo"),
                                  kernel_variable(image, "osRtxInfo").size);
    if (!info.current.size || info.current.offset % 4) {
        *warning = kernel_lacks_types("RTX5", "rtx_kernel.c");
        return NULL;
    }
    ThreadLayout thread = thread_layout(image_find_type(image, "osRtxThread_s"));

    Rtx *kernel = g_new(Rtx, 1);
    *kernel = (Rtx){
        .base = {
            .ops = &ops,
            .name = "RTX5",
            .image = image,
            .core_count = 1,
            .current = info_address + info.current.offset,
            .task_name = { thread.name.offset, thread.name.size },
            .name_is_pointer = true,
            .task_entry = { thread.entry.offset, thread.entry.size },
            .task_wrapper = kernel_function(image, "osThreadEntry"),
            .sentinel_bytes = 4,
            .always_fills = has_watermark(image),
        },
        .thread = thread,
        .info = info,
        .info_address = info_address,
        .idle_function = kernel_function(image, "osRtxIdleThread"),
    };
    return &kernel->base;
}
