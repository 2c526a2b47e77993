/* Zephyr, from 2.3 on. The names are those of its kernel_structs.h, thread.h and kernel.h.
 *
 * By default it keeps no names, list or stack bounds. The variables of the firmware then stand in
 * for them. */
#include "arm/exception.h"
#include "elf/instances.h"
#include "rtos/kernel.h"

enum {
    THREAD_DUMMY = 1 << 0,
    THREAD_PENDING = 1 << 1,
    THREAD_SLEEPING = 1 << 2, /* before 4.1: not started */
    THREAD_DEAD = 1 << 3,
    THREAD_SUSPENDED = 1 << 4,
    MODE_FPCA = 1 << 2
};

static const uint32_t STACK_FILL = 0xAAAAAAAA;
static const char STATIC_THREAD_PREFIX[] = "_k_thread_obj_";

typedef struct {
    Field state, saved_sp, name, entry, stack_start, stack_size, join_queue;
} TaskLayout;

typedef struct {
    Field state, saved_sp, priority, pended_on, timeout_link;
} StatusLayout;

typedef struct {
    Field callee_saved, exc_return, mode, interrupted_pc;
} ContextLayout;

/* What a thread can wait for. */
static const struct {
    const char *type;
    WaitKind kind;
} OBJECT_TYPES[] = {
    { "k_mutex", WAIT_MUTEX },     { "k_sem", WAIT_SEMAPHORE }, { "k_msgq", WAIT_QUEUE },
    { "k_queue", WAIT_QUEUE },     { "k_stack", WAIT_QUEUE },   { "k_pipe", WAIT_QUEUE },
    { "k_mbox", WAIT_QUEUE },      { "k_event", WAIT_EVENTS },  { "k_heap", WAIT_MEMORY },
    { "k_mem_slab", WAIT_MEMORY },
};

/* The firmware's variables of some types, which are searched for when first needed. */
typedef struct {
    GArray *threads, *stacks; /* of Instance */
    GArray *objects[G_N_ELEMENTS(OBJECT_TYPES)];
} Variables;

typedef struct {
    Rtos base;
    TaskLayout task;
    StatusLayout status;
    ContextLayout context;
    Field next_thread, timeout_node, timeout_function, mutex_owner;
    uint32_t first_thread; /* the address of _kernel.threads, or 0 */
    uint32_t timeouts;     /* of the list's head */
    uint32_t thread_timeout;
    Range idle_threads;
    uint32_t main_thread;
    bool saves_floats, saves_stack_limit; /* in the frame of CONFIG_USE_SWITCH */
    uint32_t resume_stub;
    Variables *variables;
} Zephyr;

static const GArray *instances(const Zephyr *kernel, GArray **cache, const char *type)
{
    if (!*cache)
        *cache =
            image_find_instances(kernel->base.image, type, cache == &kernel->variables->stacks);
    return *cache;
}

static const GArray *static_threads(const Zephyr *kernel)
{
    return instances(kernel, &kernel->variables->threads, "k_thread");
}

static const GArray *static_stacks(const Zephyr *kernel)
{
    return instances(kernel, &kernel->variables->stacks, "z_thread_stack_element");
}

static const Instance *instance_at(const GArray *all, uint32_t address)
{
    for (guint i = 0; i < all->len; i++)
        if (range_contains(g_array_index(all, Instance, i).range, address))
            return &g_array_index(all, Instance, i);
    return NULL;
}

/* Zephyr's own threads get the names that CONFIG_THREAD_NAME would give them. */
static const char *variable_name(const Zephyr *kernel, const Task *task)
{
    if (task->is_idle || task->handle == kernel->main_thread)
        return task->is_idle ? "idle" : "main";
    const Instance *variable = instance_at(static_threads(kernel), task->handle);
    if (!variable || variable->range.address != task->handle)
        return "";
    if (g_str_has_prefix(variable->name, STATIC_THREAD_PREFIX))
        return variable->name + strlen(STATIC_THREAD_PREFIX);
    return g_str_equal(variable->name, "k_sys_work_q.thread") ? "sysworkq" : variable->name;
}

static bool read_name(const Zephyr *kernel, Target *target, const Structure *thread, Task *task,
                      GError **error)
{
    const TaskLayout *layout = &kernel->task;
    if (structure_get(thread, (Field){ layout->name.offset, MIN(layout->name.size, 1) }))
        return task_read_name(&kernel->base, target, thread, task, error);
    const char *name = variable_name(kernel, task);
    task_set_name(task, name, strlen(name));
    if (task->is_unnamed && task->entry) {
        watch_add(&task->identity, thread, layout->entry);
        task_name_after_entry(task, kernel->base.image, task->entry);
        task->is_unnamed = false;
    }
    watch_add(&task->identity, thread, (Field){ layout->name.offset, MIN(layout->name.size, 1) });
    return true;
}

static void find_stack(const Zephyr *kernel, const Structure *thread, Task *task)
{
    Range stack = { structure_get(thread, kernel->task.stack_start),
                    structure_get(thread, kernel->task.stack_size) };
    if (!kernel->task.stack_start.size) {
        const Instance *variable = instance_at(static_stacks(kernel), task->saved_sp);
        stack = variable ? variable->range : (Range){ 0 };
    }
    watch_add(&task->identity, thread, kernel->task.stack_start);
    watch_add(&task->identity, thread, kernel->task.stack_size);
    task->has_stack_size = is_valid_pointer(stack.address) && stack.size > 0 &&
                           stack.size <= MAX_STACK_BYTES && range_end(stack) <= UINT32_MAX;
    if (task->has_stack_size) {
        task->stack_low = stack.address;
        task->stack_high = stack.address + stack.size;
    }
}

/* No member marks a thread. Creating one makes its queue of joiners, which then points to itself or
 * to a thread, or is a tree. */
static bool is_thread(const Zephyr *kernel, const Structure *thread)
{
    Field queue = kernel->task.join_queue;
    bool is_list = queue.size == 8;
    bool has_queue = is_valid_pointer(structure_get(thread, queue)) &&
                     is_valid_pointer(structure_get(thread, (Field){ queue.offset + 4, 4 }));
    uint32_t saved_sp = structure_get(thread, kernel->task.saved_sp);
    /* CONFIG_USE_SWITCH may clear the handle of a thread that runs. */
    return thread->size && !(structure_get(thread, kernel->task.state) & THREAD_DUMMY) &&
           (has_queue || !is_list) &&
           (is_valid_pointer(saved_sp) || (is_list && kernel->base.switches_in_thread_mode));
}

static bool read_task(const Rtos *rtos, Target *target, uint32_t handle, Task *task, GError **error)
{
    const Zephyr *kernel = (const Zephyr *)rtos;
    const TaskLayout *layout = &kernel->task;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    *task = (Task){ .handle = handle,
                    .is_idle = range_contains(kernel->idle_threads, handle),
                    .entry = structure_get(&thread, layout->entry) & ~1u,
                    .saved_sp = structure_get(&thread, layout->saved_sp),
                    .fill = STACK_FILL };
    if (!is_thread(kernel, &thread))
        return true;
    /* When main returns, its stack stays its own. */
    bool is_gone =
        structure_get(&thread, layout->state) & THREAD_DEAD && handle != kernel->main_thread;
    task->state = is_gone ? TASK_DELETED : TASK_LISTED;
    /* It is named just after it is made. */
    task->is_permanent = task->is_idle && (!layout->name.size || thread.bytes[layout->name.offset]);
    find_stack(kernel, &thread, task);
    return read_name(kernel, target, &thread, task, error);
}

static bool walk_thread_list(const Zephyr *kernel, Target *target, GArray *handles, GError **error)
{
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t link = kernel->first_thread, thread; handles->len < RTOS_MAX_TASKS;
         link = thread + kernel->next_thread.offset) {
        if (!rtos_read_word(target, link, &thread, error))
            return false;
        if (!is_valid_pointer(thread) || !handles_add(seen, thread))
            break;
        handles_add(handles, thread);
    }
    return true;
}

static bool add_if_alive(const Zephyr *kernel, Target *target, uint32_t handle, GArray *handles,
                         GError **error)
{
    Task task;
    if (handles->len >= RTOS_MAX_TASKS || handles_contain(handles, handle))
        return true;
    if (!read_task(&kernel->base, target, handle, &task, error))
        return false;
    if (task.state == TASK_LISTED)
        handles_add(handles, handle);
    return true;
}

/* A thread that is no variable shows while it waits for a timeout. */
static bool walk_timeouts(const Zephyr *kernel, Target *target, GArray *handles, GError **error)
{
    uint32_t node;
    if (!rtos_read_word(target, kernel->timeouts, &node, error))
        return false;
    for (unsigned i = 0; i < RTOS_MAX_TASKS && node && node != kernel->timeouts; i++) {
        Field function = kernel->timeout_function;
        g_auto(Structure) timeout = { 0 };
        if (!structure_read(target, node, function.offset + function.size, &timeout, error))
            return false;
        if ((structure_get(&timeout, function) & ~1u) == kernel->thread_timeout &&
            !add_if_alive(kernel, target, node - kernel->timeout_node.offset, handles, error))
            return false;
        node = structure_get(&timeout, (Field){ 0, 4 });
    }
    return true;
}

static bool list_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    const Zephyr *kernel = (const Zephyr *)rtos;
    if (kernel->first_thread)
        return walk_thread_list(kernel, target, handles, error) &&
               add_if_alive(kernel, target, kernel->main_thread, handles, error);
    const GArray *threads = static_threads(kernel);
    for (guint i = 0; i < threads->len; i++)
        if (!add_if_alive(kernel, target, g_array_index(threads, Instance, i).range.address,
                          handles, error))
            return false;
    return !kernel->thread_timeout || walk_timeouts(kernel, target, handles, error);
}

/* A thread shows only the wait queue that it is on, and nothing says what that is part of. */
static bool find_object(const Zephyr *kernel, Target *target, TaskStatus *status, GError **error)
{
    status->wait = WAIT_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(OBJECT_TYPES) && status->wait == WAIT_OTHER; i++) {
        const Instance *object =
            instance_at(instances(kernel, &kernel->variables->objects[i], OBJECT_TYPES[i].type),
                        status->object);
        if (object) {
            status->wait = OBJECT_TYPES[i].kind;
            status->object = object->range.address;
            g_strlcpy(status->object_name, object->name, sizeof status->object_name);
        }
    }
    const Instance *thread = instance_at(static_threads(kernel), status->object);
    if (thread) {
        status->wait = WAIT_TASK;
        status->object = thread->range.address;
    }
    return status->wait != WAIT_MUTEX ||
           rtos_read_word(target, status->object + kernel->mutex_owner.offset, &status->owner,
                          error);
}

static RunState run_state_of(uint32_t state, bool has_timeout)
{
    if (state & THREAD_DEAD)
        return RUN_ENDED;
    if (state & THREAD_PENDING)
        return RUN_BLOCKED;
    /* Before 4.1 a sleeping thread was suspended with a timeout. */
    uint32_t stopped = state & (THREAD_SLEEPING | THREAD_SUSPENDED);
    if (!stopped)
        return RUN_READY;
    return has_timeout && stopped != (THREAD_SLEEPING | THREAD_SUSPENDED) ? RUN_DELAYED
                                                                          : RUN_SUSPENDED;
}

static bool read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                        GError **error)
{
    const Zephyr *kernel = (const Zephyr *)rtos;
    const StatusLayout *layout = &kernel->status;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(*layout), &thread, error))
        return false;
    if (!thread.size)
        return true;
    const Field watched[] = { layout->pended_on, layout->state, layout->saved_sp };
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        watch_add(&status->unchanged, &thread, watched[i]);
    bool has_timeout = structure_get(&thread, layout->timeout_link);
    /* NOLINTNEXTLINE(bugprone-signed-char-misuse): cooperative priorities are negative. */
    status->priority = (int8_t)structure_get(&thread, layout->priority);
    status->state = run_state_of(structure_get(&thread, layout->state), has_timeout);
    if (status->state != RUN_BLOCKED)
        return true;
    status->has_timeout = has_timeout;
    status->object = structure_get(&thread, layout->pended_on);
    return find_object(kernel, target, status, error);
}

/* PendSV keeps r4 to r11 in the control block, and leaves only the core's frame on the stack. */
static bool read_pendsv_context(const Zephyr *kernel, Target *target, const Structure *thread,
                                uint32_t sp, TaskContext *context, GError **error)
{
    const ContextLayout *layout = &kernel->context;
    uint32_t callee[CALLEE_WORDS];
    for (uint32_t i = 0; i < CALLEE_WORDS; i++)
        callee[i] = structure_get(thread, (Field){ layout->callee_saved.offset + 4 * i, 4 });
    /* Before 2.6 it kept CONTROL.FPCA in place of EXC_RETURN. */
    uint32_t exc_return = layout->exc_return.size ? structure_get(thread, layout->exc_return)
                          : structure_get(thread, layout->mode) & MODE_FPCA ? 0
                                                                            : EXC_RETURN_TO_TASK;
    return context_read_frame(&kernel->base, target, callee, sp, exc_return, context, error);
}

/* The frame of CONFIG_USE_SWITCH, in words. With an FPU it follows a flag and, if that is set, the
 * floating-point registers. */
enum { SWITCH_R0 = 1, SWITCH_R4 = 5, SWITCH_R12 = 13, SWITCH_LR, SWITCH_PC, SWITCH_WORDS };
enum { SWITCH_FLOAT_WORDS = 33 };

static bool read_switch_context(const Zephyr *kernel, Target *target, const Structure *thread,
                                uint32_t sp, TaskContext *context, GError **error)
{
    uint32_t has_floats = 0, saved[SWITCH_WORDS];
    if (kernel->saves_floats && !context_read_words(target, sp, &has_floats, 1, error))
        return false;
    sp += 4 * (kernel->saves_floats + (has_floats ? SWITCH_FLOAT_WORDS : 0) +
               kernel->saves_stack_limit);
    if (!context_read_words(target, sp, saved, SWITCH_WORDS, error))
        return false;
    uint32_t pc = saved[SWITCH_PC] & ~1u;
    if (pc == kernel->resume_stub)
        pc = structure_get(thread, kernel->context.interrupted_pc);
    /* It ends where the core's own frame did, padding included. */
    const uint32_t *r = saved + SWITCH_R0;
    const uint32_t frame[] = {
        r[0], r[1], r[2], r[3], saved[SWITCH_R12], saved[SWITCH_LR], pc, XPSR_THUMB_STATE
    };
    context_set_registers(&kernel->base, saved + SWITCH_R4, frame, sp + sizeof saved - sizeof frame,
                          EXC_RETURN_TO_TASK, context);
    return true;
}

static bool read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                         GError **error)
{
    const Zephyr *kernel = (const Zephyr *)rtos;
    g_auto(Structure) thread = { 0 };
    if (!structure_read(target, task->handle, FIELDS_EXTENT(kernel->context), &thread, error))
        return false;
    return (rtos->switches_in_thread_mode ? read_switch_context : read_pendsv_context)(
        kernel, target, &thread, task->saved_sp, context, error);
}

static void clear(Rtos *rtos)
{
    Variables *variables = ((Zephyr *)rtos)->variables;
    g_clear_pointer(&variables->threads, g_array_unref);
    g_clear_pointer(&variables->stacks, g_array_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(variables->objects); i++)
        g_clear_pointer(&variables->objects[i], g_array_unref);
    g_free(variables);
}

static void find_layouts(Zephyr *kernel, const Type *thread)
{
    Field state = field_find(thread, "base.thread_state");
    Field saved_sp = field_find_either(thread, "switch_handle", "callee_saved.psp");
    kernel->task = (TaskLayout){
        .state = state,
        .saved_sp = saved_sp,
        .name = field_find(thread, "name"),
        .entry = field_find(thread, "entry.pEntry"),
        .stack_start = field_find(thread, "stack_info.start"),
        .stack_size = field_find(thread, "stack_info.size"),
        .join_queue = field_find_either(thread, "join_queue", "base.join_waiters"),
    };
    kernel->status = (StatusLayout){
        .state = state,
        .saved_sp = saved_sp,
        .priority = field_find(thread, "base.prio"),
        .pended_on = field_find(thread, "base.pended_on"),
        .timeout_link = field_find(thread, "base.timeout.node.next"),
    };
    kernel->context = (ContextLayout){
        .callee_saved = field_find(thread, "callee_saved"),
        .exc_return = field_find(thread, "arch.mode_exc_return"),
        .mode = field_find(thread, "arch.mode"),
        .interrupted_pc = field_find(thread, "arch.iciit_pc"),
    };
    uint32_t offset;
    const Type *timeout = type_member(type_member(thread, "base", &offset), "timeout", &offset);
    kernel->next_thread = field_find(thread, "next_thread");
    kernel->timeout_node = field_find(thread, "base.timeout");
    kernel->timeout_function = field_find(timeout, "fn");
    kernel->mutex_owner = field_find(image_find_type(kernel->base.image, "k_mutex"), "owner");
}

/* The options that are set are absolute symbols. */
static bool has_option(const Image *image, const char *option)
{
    return image_find_symbol(image, option);
}

Rtos *zephyr_detect(const Image *image, char **warning)
{
    static const RtosOps ops = { read_task, list_tasks, read_status, read_context };
    uint32_t root = kernel_word(image, "_kernel");
    if (!root || !kernel_word(image, "z_idle_threads"))
        return NULL;
    uint32_t cpus_offset = 0, offset;
    const Type *root_type = image_variable_type(image, "_kernel");
    const Type *cpus = type_member(root_type, "cpus", &cpus_offset);
    const Type *thread = type_element(type_member(type_element(cpus), "current", &offset));
    if (!field_find(thread, "base.thread_state").size || (cpus_offset | offset) % 4) {
        *warning = kernel_lacks_types("Zephyr", "its kernel");
        return NULL;
    }

    Zephyr *kernel = g_new(Zephyr, 1);
    Field name = field_find(thread, "name"), threads = field_find(root_type, "threads");
    *kernel = (Zephyr){
        .base = {
            .ops = &ops,
            .clear = clear,
            .name = "Zephyr",
            .image = image,
            .core_count = CLAMP(type_length(cpus), 1, MAX_KERNEL_CORES),
            .current = root + cpus_offset + offset,
            .current_stride = type_size(type_element(cpus)) & ~3u,
            .task_bytes = type_size(thread),
            .task_name = { name.offset, name.size },
            .task_wrapper = kernel_function(image, "z_thread_entry"),
            .switches_in_thread_mode = field_find(thread, "switch_handle").size,
            .main_is_task = kernel_word(image, "z_main_stack"),
            .sentinel_bytes = has_option(image, "CONFIG_STACK_SENTINEL") ? 4 : 0,
            .always_fills = has_option(image, "CONFIG_INIT_STACKS"),
            .size_hint = "set CONFIG_THREAD_STACK_INFO",
            .list_hint = threads.size ? NULL : "set CONFIG_THREAD_MONITOR",
        },
        .first_thread = threads.size ? root + threads.offset : 0,
        .timeouts = kernel_word(image, "timeout_list"),
        .thread_timeout = kernel_function(image, "z_thread_timeout"),
        .idle_threads = kernel_variable(image, "z_idle_threads"),
        .main_thread = kernel_word(image, "z_main_thread"),
        .saves_floats = has_option(image, "CONFIG_FPU"),
        .saves_stack_limit = has_option(image, "CONFIG_BUILTIN_STACK_GUARD"),
        .resume_stub = kernel_function(image, "arm_m_iciit_stub"),
        .variables = g_new0(Variables, 1),
    };
    find_layouts(kernel, thread);
    /* Names and stacks may be needed during a halt, which must not wait for the search. */
    if (!name.size || !threads.size)
        static_threads(kernel);
    if (!kernel->task.stack_start.size)
        static_stacks(kernel);
    return &kernel->base;
}
