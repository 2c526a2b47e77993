#include "sample/waits/tracker.h"

#include "sample/waits/saved_stack.h"
#include "target/cache.h"

enum { MAX_KNOWN = 32, MAX_SPARES = 64, RECENT_LOOKS = 64, LEARNING_LOOKS = 24 };

/* A look scores 1 if the task changed state during it, and more if that leaves its state or stack
 * in doubt. Beyond this mean, two readings that agree no longer show that nothing happened. */
static const double MAX_MEAN_SCORE = 0.4;
static const double SCORE_IN_DOUBT = 4;

/* A ready task that is switched in or out around the read of its state counts as running. That is
 * in doubt only if it spends more than this share of its time ready and not running. */
static const double MAX_READY_SHARE = 0.1;

struct Tracker {
    const CollectorSetup *setup;
    Task task;
    bool is_gone;

    GArray *state_spans; /* the words that give its state and saved sp */
    GArray *stack_spans; /* all that its walks have needed, and what shows that it is this task */
    MemoryCache *block;  /* the rest of its control block, as it was once */

    Wait *seen;      /* by the last look; NULL if it was current or gone */
    bool is_current; /* on our core, at that look */
    bool is_exact;   /* that look was during the halt */
    GQueue known;    /* proven Waits, latest first */
    GQueue spares;   /* see tracker_settle() */
    double mean_score;
    double ready_share; /* of recent looks */
    bool has_waited;
    unsigned looks;
};

/* What the task's words gave. */
typedef struct {
    Task task;
    TaskStatus status;
} Reading;

Tracker *tracker_new(const CollectorSetup *setup, const Task *task)
{
    Tracker *tracker = g_new(Tracker, 1);
    *tracker = (Tracker){ .setup = setup,
                          .task = *task,
                          .state_spans = g_array_new(false, false, sizeof(Span)),
                          .stack_spans = g_array_new(false, false, sizeof(Span)),
                          .block = memory_cache_new(setup->target) };
    return tracker;
}

static void set_seen(Tracker *tracker, Wait *wait)
{
    g_clear_pointer(&tracker->seen, g_rc_box_release);
    tracker->seen = wait;
}

void tracker_free(Tracker *tracker)
{
    set_seen(tracker, NULL);
    g_queue_clear_full(&tracker->known, g_rc_box_release);
    g_queue_clear_full(&tracker->spares, g_rc_box_release);
    g_array_unref(tracker->state_spans);
    g_array_unref(tracker->stack_spans);
    memory_cache_free(tracker->block);
    g_free(tracker);
}

const Task *tracker_task(const Tracker *tracker)
{
    return &tracker->task;
}

bool tracker_is_gone(const Tracker *tracker)
{
    return tracker->is_gone;
}

bool tracker_needs_halt(const Tracker *tracker)
{
    return !tracker->is_gone &&
           (tracker->mean_score > MAX_MEAN_SCORE || tracker->state_spans->len == 0);
}

/* A task that is between two states is being woken, or is still running. */
static bool is_ready(const Reading *reading)
{
    RunState state = reading->status.state;
    return state == RUN_READY || state == RUN_RUNNING || state == RUN_UNKNOWN;
}

/* With no `stack`, it is truncated to nothing. */
static Wait *wait_new(const Reading *reading, const Stack *stack)
{
    size_t depth = stack ? stack->depth : 0;
    Wait *wait = g_rc_box_alloc(sizeof *wait + depth * sizeof *wait->frames);
    *wait = (Wait){ is_ready(reading) ? STATE_READY : STATE_WAITING, reading->task.saved_sp,
                    reading->status.object,
                    stack && stack_is_complete(stack) ? EXTENT_WHOLE : EXTENT_TRUNCATED, depth };
    for (size_t i = 0; i < depth; i++)
        wait->frames[i] = stack->frames[i];
    return wait;
}

static bool have_same_frames(const Wait *a, const Wait *b)
{
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
        if (a->frames[i].address != b->frames[i].address)
            return false;
    return a->depth == b->depth;
}

static int compare_waits(const void *left, const void *right)
{
    const Wait *a = left, *b = right;
    return !(a->state == b->state && a->object == b->object && a->saved_sp == b->saved_sp &&
             have_same_frames(a, b));
}

static void keep(GQueue *queue, Wait *wait, guint max_length)
{
    g_queue_push_head(queue, g_rc_box_acquire(wait));
    if (queue->length > max_length)
        g_rc_box_release(g_queue_pop_tail(queue));
}

static void remember(Tracker *tracker, Wait *wait)
{
    GList *same = g_queue_find_custom(&tracker->known, wait, compare_waits);
    if (same) {
        g_rc_box_release(same->data);
        g_queue_delete_link(&tracker->known, same);
    }
    keep(&tracker->known, wait, MAX_KNOWN);
    tracker->has_waited |= wait->state == STATE_WAITING;
}

/* The proven stack of the wait that `torn` caught: the one that it shows, or else the latest. A
 * task that has just been woken is where it waited. NULL if none is known. */
static Wait *recall(const Tracker *tracker, const Wait *torn, bool knows_sp)
{
    Wait *best = NULL;
    int best_rank = 0;
    for (const GList *link = tracker->known.head; link; link = link->next) {
        Wait *known = link->data;
        /* The words are read one by one, so the sp and the object may be of two waits. */
        bool has_sp = knows_sp && known->saved_sp == torn->saved_sp;
        bool has_object = known->state == torn->state && known->object == torn->object;
        bool fits = torn->state == STATE_READY ? has_sp
                    : knows_sp                 ? has_sp && known->state == torn->state
                                               : has_object;
        int rank = fits ? 1 + 2 * has_object + have_same_frames(known, torn) : 0;
        if (rank > best_rank) {
            best = known;
            best_rank = rank;
        }
    }
    Wait *wait =
        best ? g_rc_box_dup(sizeof *best + best->depth * sizeof *best->frames, best) : NULL;
    if (wait)
        wait->state = torn->state;
    return wait;
}

static void add_watch(GArray *spans, const Watch *watch, const Target *target)
{
    for (unsigned i = 0; i < watch->count; i++)
        g_array_append_vals(spans, &(Span){ watch->words[i].address, 1 }, 1);
    spans_merge(spans, target);
}

static bool read_state(Tracker *tracker, Target *memory, Reading *reading, GError **error)
{
    const Rtos *rtos = tracker->setup->rtos;
    if (!rtos->ops->read_task(rtos, memory, tracker->task.handle, &reading->task, error))
        return false;
    tracker->is_gone =
        reading->task.state == TASK_INVALID || !task_is_same(&reading->task, &tracker->task);
    if (tracker->is_gone)
        return true;
    if (!rtos_read_status(rtos, memory, &reading->task, &reading->status, error))
        return false;
    tracker->is_gone = reading->status.state == RUN_ENDED;
    add_watch(tracker->state_spans, &reading->status.unchanged, tracker->setup->target);
    add_watch(tracker->stack_spans, &reading->task.identity, tracker->setup->target);
    return true;
}

/* Sets `seen`. The next batch will hold all that `memory` does by then. */
static bool read_stack(Tracker *tracker, MemoryCache *memory, const Reading *reading,
                       GError **error)
{
    const CollectorSetup *setup = tracker->setup;
    Stack stack;
    if (!saved_stack_walk(setup->rtos, memory_cache_target(memory), setup->unwinder, &reading->task,
                          &stack, error))
        return false;
    set_seen(tracker, wait_new(reading, &stack));
    if (stack.depth == 0 || !memory_cache_misses(memory))
        return true;
    g_autoptr(GArray) needed = memory_cache_spans(memory);
    g_array_append_vals(tracker->stack_spans, needed->data, needed->len);
    spans_merge(tracker->stack_spans, setup->target);
    return true;
}

static Span current_span(const Rtos *rtos)
{
    return (Span){ rtos->current, (rtos->core_count - 1) * rtos->current_stride / 4 + 1 };
}

typedef enum { NOWHERE, ON_OUR_CORE, ON_ANOTHER_CORE } Place;

/* Takes the words of current_span(). */
static Place take_place(const Tracker *tracker, const uint32_t **words)
{
    const Rtos *rtos = tracker->setup->rtos;
    Place place = NOWHERE;
    for (unsigned core = 0; core < rtos->core_count; core++) {
        uint32_t address = rtos_current_word(rtos, core);
        if ((*words)[(address - rtos->current) / 4] == tracker->task.handle)
            place = address == rtos_current_word(rtos, tracker->setup->core) ? ON_OUR_CORE
                                                                             : ON_ANOTHER_CORE;
    }
    *words += current_span(rtos).count;
    return place;
}

static const uint32_t *take_spans(const GArray *spans, const uint32_t **words)
{
    const uint32_t *first = *words;
    *words += spans_word_count(spans);
    return first;
}

void tracker_add_spans(const Tracker *tracker, GArray *spans)
{
    Span current = current_span(tracker->setup->rtos);
    const GArray *state = tracker->state_spans, *stack = tracker->stack_spans;
    g_array_append_val(spans, current);
    g_array_append_vals(spans, state->data, state->len);
    g_array_append_val(spans, current);
    g_array_append_vals(spans, stack->data, stack->len);
    g_array_append_vals(spans, state->data, state->len);
    g_array_append_val(spans, current);
}

/* What was read around the task's state and stack. */
typedef struct {
    Place before, after; /* the first reading of its state */
    bool is_steady;      /* nothing changed during the batch */
} Look;

/* Puts the words of the first reading into both caches. */
static Look take_look(Tracker *tracker, const uint32_t **words, MemoryCache *fresh)
{
    const GArray *state = tracker->state_spans, *stack = tracker->stack_spans;
    Look look = { .before = take_place(tracker, words) };
    const uint32_t *first = take_spans(state, words);
    look.after = take_place(tracker, words);
    const uint32_t *stack_words = take_spans(stack, words);
    const uint32_t *second = take_spans(state, words);
    Place last = take_place(tracker, words);
    look.is_steady = look.before == look.after && last == look.after &&
                     (last != NOWHERE || !memcmp(first, second, 4 * spans_word_count(state)));

    memory_cache_put(fresh, (Span *)stack->data, stack->len, stack_words);
    memory_cache_put(tracker->block, (Span *)stack->data, stack->len, stack_words);
    memory_cache_put(tracker->block, (Span *)state->data, state->len, first);
    return look;
}

static void add_score(Tracker *tracker, double score)
{
    tracker->looks = MIN(tracker->looks + 1, RECENT_LOOKS);
    tracker->mean_score += (score - tracker->mean_score) / tracker->looks;
    bool was_ready = tracker->seen && tracker->seen->state == STATE_READY;
    tracker->ready_share += (was_ready - tracker->ready_share) / tracker->looks;
}

/* A stack that took another read is proven if the task's state has held for that long. */
static bool check_late_stack(const Tracker *tracker, const Reading *reading, bool *is_proven,
                             GError **error)
{
    const CollectorSetup *setup = tracker->setup;
    *is_proven = false;
    /* Running does not change a ready task's words. */
    return tracker->seen->state == STATE_READY ||
           watch_check(&reading->status.unchanged, setup->target, is_proven, error);
}

static bool look_at_wait(Tracker *tracker, Look look, MemoryCache *fresh, const Reading *reading,
                         GError **error)
{
    bool is_proven = look.is_steady;
    if (!read_stack(tracker, fresh, reading, error) ||
        (is_proven && memory_cache_misses(fresh) &&
         !check_late_stack(tracker, reading, &is_proven, error)))
        return false;
    if (is_proven) {
        remember(tracker, tracker->seen);
        add_score(tracker, 0);
        return true;
    }
    /* The sp is saved last of all, when the task is switched out. */
    Wait *known = recall(tracker, tracker->seen, look.before == NOWHERE);
    add_score(tracker, known || tracker->looks < LEARNING_LOOKS ? 1 : SCORE_IN_DOUBT);
    set_seen(tracker, known ? known : wait_new(reading, NULL));
    return true;
}

bool tracker_take_words(Tracker *tracker, const uint32_t **words, bool has_started, GError **error)
{
    g_autoptr(MemoryCache) fresh = memory_cache_new(tracker->setup->target);
    Look look = take_look(tracker, words, fresh);
    if (!has_started)
        look.before = look.after = NOWHERE;
    Reading reading;
    set_seen(tracker, NULL);
    tracker->is_current = tracker->is_exact = false;
    if (!read_state(tracker, memory_cache_target(tracker->block), &reading, error))
        return false;
    if (tracker->is_gone)
        return true;
    bool was_switched = look.before != look.after;
    if (was_switched ? !is_ready(&reading) : look.before == NOWHERE)
        return look_at_wait(tracker, look, fresh, &reading, error);
    tracker->is_current = look.before == ON_OUR_CORE || look.after == ON_OUR_CORE;
    bool is_in_doubt =
        was_switched && tracker->ready_share > MAX_READY_SHARE && tracker->has_waited;
    add_score(tracker, is_in_doubt ? SCORE_IN_DOUBT : !look.is_steady);
    return true;
}

bool tracker_look_halted(Tracker *tracker, Target *memory, bool is_running, GError **error)
{
    const Rtos *rtos = tracker->setup->rtos;
    g_autoptr(MemoryCache) used = memory_cache_new(memory);
    Reading reading;
    uint32_t current;
    set_seen(tracker, NULL);
    tracker->is_exact = true;
    if (!read_state(tracker, memory, &reading, error) ||
        !rtos_read_word(memory, rtos_current_word(rtos, tracker->setup->core), &current, error))
        return false;
    bool is_ours = current == tracker->task.handle;
    if (tracker->is_gone || is_running || (reading.status.state == RUN_RUNNING && !is_ours))
        return true;
    return read_stack(tracker, used, &reading, error);
}

/* The look and the halt are a round trip apart, so only one of them may find the task running. Both
 * kinds of mismatch are equally likely, but they border on different waits. So the wait that the
 * first kind leaves over is kept to fill the gap that the second makes, and each keeps its share.
 */
const Wait *tracker_settle(Tracker *tracker, bool is_running)
{
    if (tracker->is_exact) {
        if (tracker->seen)
            remember(tracker, tracker->seen);
    } else if (is_running && tracker->seen) {
        keep(&tracker->spares, tracker->seen, MAX_SPARES);
    } else if (!is_running && tracker->is_current && tracker->spares.length) {
        set_seen(tracker, g_queue_pop_head(&tracker->spares));
    } else if (!is_running && tracker->is_current) {
        static const Reading unknown;
        Wait *latest = g_queue_peek_head(&tracker->known);
        set_seen(tracker, latest ? g_rc_box_acquire(latest) : wait_new(&unknown, NULL));
    }
    return is_running ? NULL : tracker->seen;
}
