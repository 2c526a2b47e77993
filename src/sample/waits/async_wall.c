#include "sample/waits/async_wall.h"

#include "sample/waits/async_list.h"
#include "sample/waits/sleepless.h"
#include "target/cache.h"

struct AsyncWall {
    Collector *collector;
    AsyncTasks *tasks;
    MemoryCache *cache; /* every word that a halt has needed so far, so one batch brings them */
    TaskList *list;
};

bool async_wall_is_possible(const Image *image)
{
    g_autoptr(AsyncTasks) tasks = async_tasks_new(image);
    const AsyncTask *task;
    for (size_t i = 0; tasks && (task = async_task_at(tasks, i)); i++)
        if (task->pool.size)
            return true;
    return false;
}

AsyncWall *async_wall_new(Collector *collector, GError **error)
{
    const CollectorSetup *setup = &collector->setup;
    if (setup->target->caps.replays && !sleepless_patch(setup->target, setup->image, error))
        return NULL;
    AsyncWall *wall = g_new(AsyncWall, 1);
    *wall = (AsyncWall){ collector, async_tasks_new(setup->image), memory_cache_new(setup->target),
                         NULL };
    return wall;
}

void async_wall_free(AsyncWall *wall)
{
    if (!wall)
        return;
    task_list_free(wall->list);
    memory_cache_free(wall->cache);
    async_tasks_free(wall->tasks);
    g_free(wall);
}

bool async_wall_read(AsyncWall *wall, const Stack *stack, GError **error)
{
    g_clear_pointer(&wall->list, task_list_free);
    if (memory_cache_refresh(wall->cache, error))
        wall->list = async_list_read(wall->tasks, memory_cache_target(wall->cache), stack, error);
    return wall->list;
}

/* One that a more urgent task has preempted has frames, and any other has awaits. */
static RawSample sample_of(const ListedTask *listed)
{
    RawSample sample = { .task = &listed->task,
                         .argument = listed->task.handle,
                         .state = listed->status.state == RUN_READY ? STATE_READY : STATE_WAITING,
                         .depth = listed->stack.depth,
                         .frames = listed->stack.frames };
    if (listed->awaits) {
        sample.await_count = MIN(listed->awaits->len, STACK_MAX_FRAMES);
        sample.awaits = (const SourceFrame *)listed->awaits->data;
    }
    return sample;
}

bool async_wall_emit(AsyncWall *wall, double time, GError **error)
{
    for (guint i = 0; i < wall->list->tasks->len; i++) {
        const ListedTask *listed = wall->list->tasks->pdata[i];
        RunState state = listed->status.state;
        if ((state == RUN_READY || state == RUN_BLOCKED || state == RUN_DELAYED) &&
            !collector_emit(wall->collector, sample_of(listed), time, error))
            return false;
    }
    return true;
}
