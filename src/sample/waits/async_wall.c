#include "sample/waits/async_wall.h"

#include "sample/waits/async_list.h"
#include "sample/waits/sleepless.h"
#include "target/cache.h"

enum {
    HELD_SAMPLES = 32, /* after one that needed a word beyond its batch, as of a boxed future */
    MAX_BATCH_WORDS = 1024
};

struct AsyncWall {
    Collector *collector;
    AsyncTasks *tasks;
    GArray *deciding;      /* the Spans that the tasks' types show to matter */
    MemoryCache *needed;   /* every word that a halt has needed so far */
    unsigned held_samples; /* how many more keep the core halted until the tasks are known */
    TaskList *list;
};

/* Memory as it was in a sample's halt, word by word. */
typedef struct {
    Target base;
    const Sample *sample;
    MemoryCache *needed;
    GArray *missed; /* the Spans that the snapshot lacked */
} HaltedMemory;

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
    *wall = (AsyncWall){ collector, async_tasks_new(setup->image),
                         g_array_new(false, false, sizeof(Span)), memory_cache_new(setup->target),
                         .held_samples = 1 };
    async_list_add_deciding_words(wall->tasks, wall->deciding);
    spans_merge(wall->deciding, setup->target);
    return wall;
}

void async_wall_free(AsyncWall *wall)
{
    if (!wall)
        return;
    task_list_free(wall->list);
    memory_cache_free(wall->needed);
    g_array_unref(wall->deciding);
    async_tasks_free(wall->tasks);
    g_free(wall);
}

static double cost_of(const GArray *spans, const Costs *costs)
{
    return spans->len * costs->span + (double)spans_word_count(spans) * costs->word;
}

/* Sets what the halt's first batch reads. Returns whether that is enough wherever the tasks wait:
 * otherwise it is only what has been needed so far, or nothing, and the core must be held. */
static bool choose_words(const AsyncWall *wall, Sampler *sampler)
{
    const Target *target = wall->collector->setup.target;
    g_autoptr(GArray) needed = memory_cache_spans(wall->needed);
    g_autoptr(GArray) all = g_array_copy(wall->deciding);
    g_array_append_vals(all, needed->data, needed->len);
    spans_merge(needed, target);
    spans_merge(all, target);
    bool takes_all =
        all->len <= SAMPLER_MAX_EXTRAS && spans_word_count(all) <= MAX_BATCH_WORDS &&
        cost_of(all, &target->costs) <= cost_of(needed, &target->costs) + target->costs.wait;
    const GArray *spans = takes_all ? all : needed;
    bool fits = spans->len <= SAMPLER_MAX_EXTRAS && spans_word_count(spans) <= MAX_BATCH_WORDS;
    sampler_also_read(sampler, (const Span *)spans->data, fits ? spans->len : 0);
    return takes_all;
}

static bool read_halted_word(Target *base, Span span, uint32_t *word, bool *readable,
                             GError **error)
{
    HaltedMemory *memory = (HaltedMemory *)base;
    g_assert(span.count == 1);
    *readable = snapshot_word(&memory->sample->snapshot, span.address, word);
    if (*readable) {
        memory_cache_put(memory->needed, &span, 1, word);
        return true;
    }
    g_array_append_val(memory->missed, span);
    if (!memory->sample->is_held)
        return true;
    Target *cached = memory_cache_target(memory->needed);
    return (memory->missed->len > 1 || memory_cache_refresh(memory->needed, error)) &&
           cached->ops->read(cached, span, word, readable, error);
}

static bool is_waiting(const ListedTask *listed)
{
    RunState state = listed->status.state;
    return state == RUN_READY || state == RUN_BLOCKED || state == RUN_DELAYED;
}

static bool lacks_chain(const ListedTask *listed)
{
    return listed->awaits && listed->awaits->len == 0 && is_waiting(listed);
}

/* What the words hold now is of no use, but later halts can read those that prove readable. */
static bool learn_missed(AsyncWall *wall, const GArray *missed, GError **error)
{
    Target *cached = memory_cache_target(wall->needed);
    uint32_t word;
    bool readable;
    for (guint i = 0; i < missed->len; i++)
        if (!cached->ops->read(cached, g_array_index(missed, Span, i), &word, &readable, error))
            return false;
    return true;
}

static bool read_tasks(AsyncWall *wall, const Sample *sample, GError **error)
{
    static const TargetOps ops = { .read = read_halted_word };
    g_autoptr(GArray) missed = g_array_new(false, false, sizeof(Span));
    HaltedMemory memory = { { .ops = &ops }, sample, wall->needed, missed };
    task_list_free(wall->list);
    wall->list =
        async_list_read(wall->tasks, AWAITS_CHAIN_ONLY, &memory.base, &sample->stack, error);
    if (!wall->list)
        return false;
    /* The future that is being polled is half written, so what only it misses does not count. */
    bool has_lost = false;
    for (guint i = 0; i < wall->list->tasks->len; i++)
        has_lost |= lacks_chain(wall->list->tasks->pdata[i]);
    bool has_missed = missed->len > 0 && (sample->is_held || has_lost);
    wall->held_samples = has_missed ? HELD_SAMPLES : MAX(wall->held_samples, 1) - 1;
    return !has_missed || sample->is_held || learn_missed(wall, missed, error);
}

const Sample *async_wall_take(AsyncWall *wall, Sampler *sampler, GError **error)
{
    bool holds = !choose_words(wall, sampler) || wall->held_samples > 0 ||
                 !wall->collector->setup.target->caps.live_access;
    const Sample *sample = (holds ? sampler_hold : sampler_take)(sampler, error);
    if (!sample || (sample_is_usable(sample) && !read_tasks(wall, sample, error)))
        return NULL;
    return !sample->is_held || sampler_release(sampler, error) ? sample : NULL;
}

/* One that a more urgent task has preempted has frames, and any other has awaits. */
static RawSample sample_of(const ListedTask *listed)
{
    RawSample sample = { .task = &listed->task,
                         .argument = listed->task.handle,
                         .state = listed->status.state == RUN_READY ? STATE_READY : STATE_WAITING,
                         .extent = lacks_chain(listed) ? EXTENT_TRUNCATED : EXTENT_WHOLE,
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
        if (is_waiting(listed) && !collector_emit(wall->collector, sample_of(listed), time, error))
            return false;
    }
    return true;
}
