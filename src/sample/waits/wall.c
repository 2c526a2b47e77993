#include "sample/waits/wall.h"

#include "arm/debug_registers.h"
#include "sample/waits/sleepless.h"
#include "sample/waits/tracker.h"
#include "target/cache.h"
#include "target/memory.h"

enum {
    WARM_UP_LOOKS = 24, /* before the first sample, to learn the waits and their pace */
    /* For how many samples the tasks are listed during the halt after one has come or gone, and
     * after that has happened twice within the longer of these. */
    SETTLING_SAMPLES = 4,
    CHURNING_SAMPLES = 50,
    LISTING_INTERVAL = 16, /* samples, for a kernel that counts neither tasks nor changes */
    SLEEPS_TO_JUDGE = 8
};

/* A batch begins with these words. */
enum { STATUS_BEFORE, CURRENT, STATUS_AFTER, STARTED, CHANGES, TASK_COUNT, HEAD_WORDS };

struct Wall {
    Collector *collector;
    const Rtos *rtos;
    GPtrArray *trackers;
    MemoryCache *cache; /* all that listing the tasks and reading them during a halt has needed */
    bool always_halts;
    uint64_t samples;
    uint64_t changed_at;      /* the last sample at which a task came or went, or 0 */
    uint64_t unsettled_until; /* a sample's number */

    uint32_t changes, task_count;
    unsigned sleeps, sleeps_read_through;
};

static void note_change(Wall *wall)
{
    if (wall->changed_at == wall->samples)
        return;
    bool is_churn = wall->changed_at && wall->samples - wall->changed_at < CHURNING_SAMPLES;
    wall->changed_at = wall->samples;
    wall->unsettled_until = wall->samples + (is_churn ? CHURNING_SAMPLES : SETTLING_SAMPLES);
}

static Tracker *find_tracker(const Wall *wall, uint32_t handle)
{
    for (guint i = 0; i < wall->trackers->len; i++)
        if (tracker_task(wall->trackers->pdata[i])->handle == handle)
            return wall->trackers->pdata[i];
    return NULL;
}

static bool track_task(Wall *wall, Target *memory, uint32_t handle, GError **error)
{
    Task task;
    if (!wall->rtos->ops->read_task(wall->rtos, memory, handle, &task, error))
        return false;
    Tracker *old = find_tracker(wall, handle);
    bool is_alive = task.state == TASK_LISTED || task.state == TASK_UNLISTED;
    if (old ? is_alive && task_is_same(tracker_task(old), &task) : !is_alive)
        return true;
    g_ptr_array_remove(wall->trackers, old);
    if (is_alive)
        g_ptr_array_add(wall->trackers, tracker_new(&wall->collector->setup, &task));
    note_change(wall);
    return true;
}

/* Makes the trackers those of the kernel's tasks. Where it has no list of them, a task is known
 * from its first run until its control block shows that it has ended. */
static bool list_tasks(Wall *wall, Target *memory, GError **error)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    bool is_complete;
    if (!rtos_list_tasks(wall->rtos, memory, handles, &is_complete, error))
        return false;
    for (guint i = wall->trackers->len; i-- > 0;) {
        uint32_t handle = tracker_task(wall->trackers->pdata[i])->handle;
        if (!is_complete || wall->rtos->list_hint) {
            handles_add(handles, handle);
        } else if (!handles_contain(handles, handle)) {
            g_ptr_array_remove_index(wall->trackers, i);
            note_change(wall);
        }
    }
    for (guint i = 0; i < handles->len; i++)
        if (!track_task(wall, memory, g_array_index(handles, uint32_t, i), error))
            return false;
    return true;
}

/* On some chips a read waits for a sleeping core to wake, or gives 0. */
static bool fails_in_sleep(Wall *wall, const uint32_t *head)
{
    if (head[STATUS_BEFORE] && !(head[STATUS_BEFORE] & DHCSR_S_SLEEP))
        return false;
    wall->sleeps++;
    wall->sleeps_read_through += (head[STATUS_AFTER] & DHCSR_S_SLEEP) != 0;
    bool is_blank = !head[CURRENT] && !head[TASK_COUNT];
    return is_blank || (wall->sleeps >= SLEEPS_TO_JUDGE && !wall->sleeps_read_through);
}

/* `*batch` becomes a new array, or stays NULL if some memory cannot be read. */
static bool read_batch(const Wall *wall, uint32_t **batch, GError **error)
{
    const Rtos *rtos = wall->rtos;
    const uint32_t addresses[HEAD_WORDS] = { DHCSR,         rtos->current, DHCSR,
                                             rtos->started, rtos->changes, rtos->task_count };
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    for (size_t i = 0; i < HEAD_WORDS; i++)
        if (addresses[i])
            g_array_append_vals(spans, &(Span){ addresses[i], 1 }, 1);
    size_t absent = HEAD_WORDS - spans->len;
    for (guint i = 0; i < wall->trackers->len; i++)
        tracker_add_spans(wall->trackers->pdata[i], spans);

    g_autofree uint32_t *words = g_new(uint32_t, absent + spans_word_count(spans));
    bool readable;
    if (!target_read_spans(wall->collector->setup.target, (Span *)spans->data, spans->len,
                           words + absent, &readable, error))
        return false;
    for (size_t i = 0, next = absent; readable && i < HEAD_WORDS; i++)
        words[i] = addresses[i] ? words[next++] : 0;
    if (readable)
        *batch = g_steal_pointer(&words);
    return true;
}

static bool look_at_tasks(Wall *wall, GError **error)
{
    g_autofree uint32_t *batch = NULL;
    if (!read_batch(wall, &batch, error))
        return false;
    wall->always_halts = !batch || fails_in_sleep(wall, batch);
    if (wall->always_halts)
        return true;
    bool has_changed = wall->changes != batch[CHANGES] || wall->task_count != batch[TASK_COUNT];
    bool has_started = batch[STARTED] || !wall->rtos->started;
    wall->changes = batch[CHANGES];
    wall->task_count = batch[TASK_COUNT];
    const uint32_t *words = batch + HEAD_WORDS;
    for (guint i = 0; i < wall->trackers->len; i++) {
        Tracker *tracker = wall->trackers->pdata[i];
        bool was_gone = tracker_is_gone(tracker);
        if (!tracker_take_words(tracker, &words, has_started, error))
            return false;
        has_changed |= tracker_is_gone(tracker) != was_gone;
    }
    if (has_changed)
        note_change(wall);
    return true;
}

static bool warm_up(Wall *wall, GError **error)
{
    Target *target = wall->collector->setup.target;
    if (!rtos_read_word(target, wall->rtos->changes, &wall->changes, error) ||
        !rtos_read_word(target, wall->rtos->task_count, &wall->task_count, error) ||
        !list_tasks(wall, target, error))
        return false;
    /* From here on, a task that comes or goes is a change. */
    wall->samples = 1;
    /* Only to learn which words to read. */
    for (guint i = 0; i < wall->trackers->len; i++)
        if (!tracker_look_halted(wall->trackers->pdata[i], target, false, error))
            return false;
    for (unsigned look = 0; look < WARM_UP_LOOKS && !wall->always_halts; look++)
        if (!look_at_tasks(wall, error))
            return false;
    return true;
}

static void free_tracker(void *tracker)
{
    tracker_free(tracker);
}

Wall *wall_new(Collector *collector, GError **error)
{
    const CollectorSetup *setup = &collector->setup;
    Wall *wall = g_new(Wall, 1);
    /* Before the halt, a pass may not have begun. */
    *wall = (Wall){ collector, setup->rtos, g_ptr_array_new_with_free_func(free_tracker),
                    memory_cache_new(setup->target),
                    .always_halts = !setup->target->caps.live_access || setup->has_passes };
    if (setup->target->caps.replays ? sleepless_patch(setup->target, setup->image, error)
                                    : wall->always_halts || warm_up(wall, error))
        return wall;
    wall_free(wall);
    return NULL;
}

void wall_free(Wall *wall)
{
    if (!wall)
        return;
    g_ptr_array_unref(wall->trackers);
    memory_cache_free(wall->cache);
    g_free(wall);
}

static bool reads_all_halted(const Wall *wall)
{
    return wall->always_halts || wall->samples < wall->unsettled_until;
}

bool wall_read_before_halt(Wall *wall, bool *needs_halt, GError **error)
{
    wall->samples++;
    bool must_list = !wall->rtos->changes && !wall->rtos->task_count && !reads_all_halted(wall) &&
                     wall->samples % LISTING_INTERVAL == 0;
    if ((must_list && !(memory_cache_refresh(wall->cache, error) &&
                        list_tasks(wall, memory_cache_target(wall->cache), error))) ||
        (!wall->always_halts && !look_at_tasks(wall, error)))
        return false;
    *needs_halt = reads_all_halted(wall);
    for (guint i = 0; i < wall->trackers->len; i++)
        *needs_halt |= tracker_needs_halt(wall->trackers->pdata[i]);
    return true;
}

/* The handle of the task whose saved context is out of date, or 0. */
static uint32_t running_handle(Running running)
{
    return running.task && running.task->handle ? running.task->handle : running.current;
}

bool wall_read_during_halt(Wall *wall, Running running, GError **error)
{
    Target *memory = memory_cache_target(wall->cache);
    if (!memory_cache_refresh(wall->cache, error) ||
        (reads_all_halted(wall) && !list_tasks(wall, memory, error)))
        return false;
    for (guint i = 0; i < wall->trackers->len; i++) {
        Tracker *tracker = wall->trackers->pdata[i];
        bool is_running = tracker_task(tracker)->handle == running_handle(running);
        if ((reads_all_halted(wall) || tracker_needs_halt(tracker)) &&
            !tracker_look_halted(tracker, memory, is_running, error))
            return false;
    }
    return true;
}

bool wall_emit(Wall *wall, Running running, double time, GError **error)
{
    uint32_t handle = running_handle(running);
    for (guint i = 0; i < wall->trackers->len; i++) {
        Tracker *tracker = wall->trackers->pdata[i];
        RawSample sample = { .task = tracker_task(tracker),
                             .state = STATE_READY,
                             .extent = EXTENT_TRUNCATED };
        bool is_running = sample.task->handle == handle;
        const Wait *wait = tracker_settle(tracker, is_running);
        if (wait) {
            sample.state = wait->state;
            sample.extent = wait->extent;
            sample.depth = wait->depth;
            sample.frames = wait->frames;
        }
        /* A walk that ends at a handler does not show the stack under it. */
        bool is_interrupted = is_running && !running.task && running.in_handler &&
                              wall->collector->setup.cores->count == 1;
        if ((wait || is_interrupted) && !collector_emit(wall->collector, sample, time, error))
            return false;
    }
    bool is_new = running.task && running.task->handle && !find_tracker(wall, handle);
    return !is_new || wall->always_halts ||
           track_task(wall, wall->collector->setup.target, handle, error);
}
