#include "rtos/rtos.h"

#include "arm/exception.h"
#include "elf/symbols.h"
#include "rtos/status.h"
#include "target/memory.h"

enum { MAX_WALKS = 8 };

void rtos_free(Rtos *rtos)
{
    if (rtos && rtos->clear)
        rtos->clear(rtos);
    g_free(rtos);
}

bool rtos_read_word(Target *target, uint32_t address, uint32_t *word, GError **error)
{
    bool readable;
    *word = 0;
    return !address || target_read_word(target, address, word, &readable, error);
}

uint32_t rtos_current_word(const Rtos *rtos, unsigned core)
{
    return rtos->current + (core < rtos->core_count ? rtos->current_stride * core : 0);
}

static bool add_current_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    for (unsigned core = 0; core < rtos->core_count; core++) {
        uint32_t handle;
        if (!rtos_read_word(target, rtos_current_word(rtos, core), &handle, error))
            return false;
        if (handle)
            handles_add(handles, handle);
    }
    return true;
}

/* A task that moves to another list while they are walked is missed, but not every time. */
bool rtos_list_tasks(const Rtos *rtos, Target *target, GArray *handles, bool *is_complete,
                     GError **error)
{
    *is_complete = false;
    for (int walk = 0; walk < MAX_WALKS && !*is_complete; walk++) {
        uint32_t task_count, known = handles->len;
        if (!rtos->ops->list_tasks(rtos, target, handles, error) ||
            !add_current_tasks(rtos, target, handles, error) ||
            !rtos_read_word(target, rtos->task_count, &task_count, error))
            return false;
        *is_complete =
            rtos->task_count ? handles->len >= task_count : walk > 0 && handles->len == known;
    }
    return true;
}

bool rtos_is_in_pendsv(const Rtos *rtos, uint32_t pc)
{
    const VectorTable *vectors = image_file(rtos->image, 0)->vectors;
    const Symbol *handler =
        vectors && vectors->count > EXCEPTION_PENDSV
            ? image_function_at(rtos->image, vectors->handlers[EXCEPTION_PENDSV])
            : NULL;
    return handler && range_contains(handler->range, pc);
}

const Task *rtos_idle_task_at(const Rtos *rtos, uint32_t pc, uint32_t current)
{
    static const Task idle = { .name = "idle", .is_idle = true, .is_permanent = true };
    if (!rtos->idles_in_pendsv)
        return NULL;
    if (rtos->idle_loop.size)
        return range_contains(rtos->idle_loop, pc) ? &idle : NULL;
    return !current && rtos_is_in_pendsv(rtos, pc) ? &idle : NULL;
}

bool rtos_read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                      GError **error)
{
    g_autoptr(GArray) running = g_array_new(false, false, sizeof(uint32_t));
    uint32_t started;
    *status = (TaskStatus){ 0 };
    if (!rtos->ops->read_status(rtos, target, task, status, error))
        return false;
    if (status->state != RUN_READY)
        return true;
    if (!rtos_read_word(target, rtos->started, &started, error) ||
        !add_current_tasks(rtos, target, running, error))
        return false;
    if ((started || !rtos->started) && !handles_add(running, task->handle))
        status->state = RUN_RUNNING;
    return true;
}

bool rtos_read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                       GError **error)
{
    *context = (TaskContext){ .stack_in_use = task->saved_sp };
    return rtos->ops->read_context(rtos, target, task, context, error);
}
