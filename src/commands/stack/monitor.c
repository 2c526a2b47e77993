#include "commands/stack/monitor.h"

#include <math.h>

#include "commands/stack/fill.h"
#include "commands/stack/painter.h"
#include "commands/stack/task_stacks.h"
#include "os/signals.h"
#include "sample/tasks.h"

/* How many halts may show no certain sp, before the run and at each later poll. */
enum { FIRST_MAX_RETRIES = 20, LATER_MAX_RETRIES = 3 };

enum { SCAN_STEP_BYTES = 512 };

/* Most tasks are created at the start, so the polls begin close together. */
static const double MIN_POLL_INTERVAL = 0.01, MAX_POLL_INTERVAL = 1;

struct StackMonitor {
    StackMonitorSetup setup;
    Target *target;
    GPtrArray *fixed; /* the regions, or the main stacks */
    TaskStacks task_stacks;
    Heap heap;
    FrameSizes frames;
    Pacer pacer;
    Painter *painter;
    double poll_interval;
    double next_poll;
    bool has_begun;
    char *unknown_stack_note; /* about an sp in no known stack, once one is seen */
};

StackMonitor *stack_monitor_new(const StackMonitorSetup *setup)
{
    StackMonitor *monitor = g_new(StackMonitor, 1);
    Target *target = setup->cores->core[0].target;
    *monitor = (StackMonitor){
        .setup = *setup,
        .target = target,
        .fixed = setup->regions->len
                     ? g_ptr_array_ref(setup->regions)
                     : g_ptr_array_new_with_free_func((GDestroyNotify)stack_usage_free),
        .task_stacks = { .rtos = setup->rtos,
                         .target = target,
                         .usages =
                             g_ptr_array_new_with_free_func((GDestroyNotify)stack_usage_free) },
        .heap = heap_find(setup->image),
        .frames = unwinder_frame_sizes(setup->unwinder),
        .pacer = { .cores = setup->cores, .is_on = setup->is_paced },
        .poll_interval = MIN_POLL_INTERVAL,
    };
    if (!setup->regions->len)
        layout_add_main_stacks(setup->image, monitor->fixed);
    if (!setup->regions->len && setup->rtos && setup->rtos->main_is_task)
        monitor->task_stacks.main = monitor->fixed->pdata[0];
    /* A frame of unbounded size can step over any window, and write nothing in it. */
    bool paints_whole = setup->repaint || (setup->is_gate && monitor->frames.some_vary);
    monitor->painter =
        painter_new(&(PainterSetup){ &monitor->pacer, setup->image, setup->unwinder, setup->rtos,
                                     &monitor->heap, monitor->frames, paints_whole });
    return monitor;
}

void stack_monitor_free(StackMonitor *monitor)
{
    if (!monitor)
        return;
    painter_free(monitor->painter);
    g_ptr_array_unref(monitor->task_stacks.usages);
    g_ptr_array_unref(monitor->fixed);
    g_free(monitor->unknown_stack_note);
    g_free(monitor);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const StackUsage *const *)a)->name, (*(const StackUsage *const *)b)->name);
}

GPtrArray *stack_monitor_usages(const StackMonitor *monitor)
{
    GPtrArray *usages = g_ptr_array_new();
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    if (!monitor->setup.regions->len)
        g_ptr_array_extend(tasks, monitor->task_stacks.usages, NULL, NULL);
    g_ptr_array_sort(tasks, compare_names);
    g_ptr_array_extend(usages, monitor->fixed, NULL, NULL);
    g_ptr_array_extend(usages, tasks, NULL, NULL);
    return usages;
}

const char *stack_monitor_caveat(const StackMonitor *monitor)
{
    if (monitor->setup.regions->len)
        return NULL;
    if (monitor->task_stacks.usages->len == MAX_TASK_STACKS)
        return "There were too many different tasks to list them all.";
    if (monitor->setup.rtos && !monitor->task_stacks.is_complete)
        return "The kernel's lists were damaged or changing, so tasks may be missing.";
    if (monitor->setup.rtos && task_stacks_missed_tasks(&monitor->task_stacks))
        return monitor->setup.rtos->changes
                   ? "Some tasks came and went between two looks, so their stacks are missing."
                   : "Tasks have ended, and others may have come and gone between two looks.";
    return monitor->unknown_stack_note;
}

/* Through a GDB server, every read is a halt. */
static void pace_reads(StackMonitor *monitor)
{
    double delay = pacer_take_delay(&monitor->pacer);
    if (delay > 0)
        stop_sleep(delay);
}

/* As fill_scan(), at the pacer's pace. */
static bool scan(StackMonitor *monitor, Fill fill, uint32_t *end, GError **error)
{
    Fill part = fill;
    do {
        part.high = part.low + MIN(SCAN_STEP_BYTES, fill.high - part.low);
        if (!fill_scan(monitor->target, part, end, error))
            return false;
        pace_reads(monitor);
        part.low = part.high;
    } while (*end == part.high && *end < fill.high);
    return true;
}

static bool take_over_fill(StackMonitor *monitor, StackUsage *usage, GError **error)
{
    const StackMonitorSetup *setup = &monitor->setup;
    if (setup->rtos && usage->task.state != TASK_INVALID && usage->kind != STACK_REGION &&
        monitor->task_stacks.kernel_fills) {
        usage->fill =
            (Fill){ FILL_FOUND, usage->task.fill, usage->low + setup->rtos->sentinel_bytes,
                    .high = usage->task.stack_high };
        return true;
    }
    /* Paint that an earlier poll left unfinished would pass for a fill. */
    if (usage->fill.high > usage->fill.low)
        return true;
    if (!fill_find(monitor->target, usage, setup->pattern, error))
        return false;
    Fill *fill = &usage->fill;
    bool wants_leftover = setup->reads_once && !setup->repaint;
    if (fill->is_leftover && !wants_leftover) {
        uint32_t start = usage->low + FILL_CANARY_BYTES;
        *fill = (Fill){ FILL_NONE, fill->pattern, start, .high = start };
    }
    return !wants_leftover || fill->kind != FILL_NONE || usage->is_excluded ||
           fill_find_window(monitor->target, usage, setup->pattern, error);
}

static void check_memory(StackMonitor *monitor, StackUsage *usage)
{
    if (monitor->setup.rtos)
        task_stacks_check_overlap(&monitor->task_stacks, usage);
    if (usage->high && !usage->is_excluded)
        layout_check_neighbours(monitor->setup.image, usage);
}

static bool holds_old_task_data(const StackMonitor *monitor, const StackUsage *usage)
{
    return usage->is_reused && !monitor->task_stacks.kernel_fills;
}

/* Keeps the fill's own pattern, which the firmware may be checking. */
static bool repaint(StackMonitor *monitor, StackUsage *usage, unsigned max_retries, GError **error)
{
    Fill found = usage->fill;
    if (!scan(monitor, found, &usage->fill.high, error))
        return false;
    bool has_canary = usage->fill.high >= usage->low + FILL_CANARY_BYTES;
    if (has_canary && !painter_paint(monitor->painter, usage, max_retries, error))
        return false;
    if (usage->fill.kind != FILL_PAINTED)
        usage->fill = holds_old_task_data(monitor, usage) ? (Fill){ 0 } : found;
    return true;
}

/* Paint that comes late hides what the stack has done in this run so far. Memory that is still zero
 * has not been used, which bounds that. */
static bool note_earlier_use(StackMonitor *monitor, StackUsage *usage, GError **error)
{
    if (!monitor->has_begun || usage->overrun_edge)
        return true;
    uint32_t end;
    if (!scan(monitor, (Fill){ .low = usage->fill.low, .high = usage->high }, &end, error))
        return false;
    stack_usage_note_possible(usage, end > usage->fill.low ? end : usage->low,
                              "it ran before it could be painted; have the firmware fill it");
    return true;
}

static bool fill(StackMonitor *monitor, StackUsage *usage, unsigned max_retries, GError **error)
{
    if (usage->kind != STACK_TASK &&
        !fill_find_stub(monitor->target, monitor->setup.image, usage, error))
        return false;
    if (!usage->is_excluded)
        check_memory(monitor, usage);
    if (!usage->is_excluded && usage->fill.kind == FILL_NONE &&
        !take_over_fill(monitor, usage, error))
        return false;
    if (usage->is_excluded)
        return true;
    usage->painted_changes = usage->changes;
    bool is_stale = monitor->setup.repaint || holds_old_task_data(monitor, usage);
    if (usage->fill.kind == FILL_FOUND)
        return !is_stale || !usage->high || repaint(monitor, usage, max_retries, error);
    if (usage->high)
        return max_retries == 0 || (note_earlier_use(monitor, usage, error) &&
                                    painter_paint(monitor->painter, usage, max_retries, error));
    stack_usage_exclude(usage, "its size is not known");
    return true;
}

/* A window that the stack has overrun is replaced by a larger one. How far the firmware went is not
 * known unless it goes there again. */
static void check_window(StackMonitor *monitor, StackUsage *usage, uint32_t end)
{
    if (end < usage->overrun_edge)
        usage->overrun_edge = 0;
    if (!usage->fill.is_window || end >= window_edge(usage->fill, monitor->frames))
        return;
    usage->overrun_edge = window_edge(usage->fill, monitor->frames);
    if (usage->fill.kind == FILL_PAINTED)
        usage->fill = (Fill){ 0 };
}

static bool measure(StackMonitor *monitor, StackUsage *usage, GError **error)
{
    Fill rest = usage->fill;
    if (usage->high_water)
        rest.high = MAX(MIN(rest.high, MAX(usage->high_water, usage->overrun_edge)), rest.low);
    uint32_t end;
    Task task;
    bool lives = true;
    if (!scan(monitor, rest, &end, error) ||
        (usage->task.state != TASK_INVALID &&
         !stack_usage_check_task(usage, monitor->setup.rtos, monitor->target, &task, &lives,
                                 error)) ||
        !heap_check(&monitor->heap, monitor->target, usage, error))
        return false;
    if (!end)
        stack_usage_note_possible(usage, usage->low, "its memory was gone before the last reading");
    if (usage->is_excluded) {
        usage->high_water = 0;
    } else if (end && lives) {
        bool is_untouched = end == usage->fill.high && usage->fill.kind == FILL_PAINTED;
        uint32_t high_water = is_untouched ? usage->painted_sp : end;
        usage->high_water = usage->high_water ? MIN(usage->high_water, high_water) : high_water;
        if (is_untouched)
            stack_usage_note_possible(usage, end, "the paint stops short of its sp");
        usage->is_full |= end == usage->fill.low && !usage->fill.is_window;
        check_window(monitor, usage, end);
    }
    return true;
}

/* What an ended task did last is in its memory, but so is whatever has used that memory since. */
static bool measure_ended(StackMonitor *monitor, StackUsage *usage, GError **error)
{
    if (usage->is_read_after_end || usage->fill.kind == FILL_NONE)
        return true;
    usage->is_read_after_end = true;
    uint32_t end = 0;
    bool may_be_refilled = task_stacks_missed_tasks(&monitor->task_stacks) ||
                           task_stacks_shares_memory(&monitor->task_stacks, usage);
    if (!may_be_refilled && !scan(monitor, usage->fill, &end, error))
        return false;
    if (end < usage->fill.high)
        stack_usage_note_possible(usage, end > usage->fill.low ? end : usage->low,
                                  "its task ended between two readings, and its memory was freed");
    return true;
}

/* With `max_retries` 0, nothing is painted. */
static bool poll_stack(StackMonitor *monitor, StackUsage *usage, unsigned max_retries,
                       GError **error)
{
    if (usage->has_ended)
        return measure_ended(monitor, usage, error);
    /* It may have ended and come back since, with another task in its memory meanwhile. */
    if (usage->is_recurring && !monitor->task_stacks.kernel_fills &&
        usage->painted_changes != monitor->task_stacks.changes)
        usage->fill = (Fill){ 0 };
    if (usage->fill.kind == FILL_NONE && !fill(monitor, usage, max_retries, error))
        return false;
    /* A server takes the memory with it when the firmware exits. */
    bool may_vanish = !monitor->target->caps.live_access && !monitor->target->caps.is_simulator;
    bool is_due = max_retries == 0 || may_vanish || usage->task.state != TASK_INVALID ||
                  usage->fill.is_window;
    return !is_due || usage->fill.kind == FILL_NONE || usage->is_excluded ||
           measure(monitor, usage, error);
}

static bool poll_stacks(StackMonitor *monitor, unsigned max_retries, GError **error)
{
    /* The sampling loop makes up for its own halts. */
    pacer_take_delay(&monitor->pacer);
    if (monitor->setup.rtos && !task_stacks_update(&monitor->task_stacks, error))
        return false;
    g_autoptr(GPtrArray) usages = stack_monitor_usages(monitor);
    for (guint i = 0; i < usages->len; i++) {
        if (!poll_stack(monitor, usages->pdata[i], max_retries, error))
            return false;
        pace_reads(monitor);
    }
    monitor->next_poll = cores_now(monitor->setup.cores) + monitor->poll_interval;
    monitor->poll_interval = fmin(2 * monitor->poll_interval, MAX_POLL_INTERVAL);
    return true;
}

bool stack_monitor_begin(StackMonitor *monitor, GError **error)
{
    if (!poll_stacks(monitor, FIRST_MAX_RETRIES, error))
        return false;
    monitor->has_begun = !stop_requested() && !monitor->setup.reads_once;
    return true;
}

bool stack_monitor_poll(StackMonitor *monitor, GError **error)
{
    return cores_now(monitor->setup.cores) < monitor->next_poll ||
           poll_stacks(monitor, LATER_MAX_RETRIES, error);
}

bool stack_monitor_end(StackMonitor *monitor, GError **error)
{
    bool polled = poll_stacks(monitor, 0, error);
    g_autoptr(GPtrArray) usages = stack_monitor_usages(monitor);
    for (guint i = 0; i < usages->len; i++) {
        StackUsage *usage = usages->pdata[i];
        if (usage->overrun_edge)
            stack_usage_note_possible(usage, usage->low,
                                      "it went beyond the part that was painted; add --repaint");
        if (!monitor->has_begun && usage->fill.kind == FILL_PAINTED)
            stack_usage_note_possible(usage, usage->low, "it was painted, but not watched");
    }
    return polled;
}

static void note_sp(StackUsage *usage, uint32_t sp, StackId path)
{
    if (usage->lowest_sp && usage->lowest_sp <= sp)
        return;
    usage->lowest_sp = sp;
    usage->path = path;
    usage->is_full |= sp < usage->low;
}

/* An sp that has left its stack is known by the outermost frame, which has not. */
static StackUsage *fixed_holder(const StackMonitor *monitor, const RawSample *sample, size_t depth)
{
    const uint32_t near_top = 64;
    const uint32_t sps[] = { sample->frames[depth - 1].sp, sample->frames[0].sp };
    for (size_t i = 0; i < G_N_ELEMENTS(sps); i++) {
        for (guint j = 0; j < monitor->fixed->len && sps[i]; j++) {
            StackUsage *usage = monitor->fixed->pdata[j];
            if (usage->low ? stack_usage_holds(usage, sps[i]) : usage->high - sps[i] < near_top)
                return usage;
        }
    }
    return NULL;
}

static void note_if_unknown_stack(StackMonitor *monitor, uint32_t sp)
{
    if (!sp || monitor->unknown_stack_note)
        return;
    for (guint i = 0; i < monitor->fixed->len; i++)
        if (stack_usage_holds(monitor->fixed->pdata[i], sp))
            return;
    for (guint i = 0; i < monitor->task_stacks.usages->len; i++)
        if (task_stack_contains(&((const StackUsage *)monitor->task_stacks.usages->pdata[i])->task,
                                sp))
            return;
    monitor->unknown_stack_note =
        g_strdup_printf("The firmware also runs on a stack that is not listed, at "
                        "0x%08x; name each stack with --region.",
                        sp);
}

/* Whether sp got below the stack in one step of no fixed size: a switch to another stack, or else
 * an alloca that overflowed. */
static bool jumps_out(const StackMonitor *monitor, const StackUsage *usage, const RawSample *sample,
                      size_t depth)
{
    uint32_t size;
    for (size_t i = 1; i < depth; i++) {
        const StackFrame *inner = &sample->frames[i - 1], *outer = &sample->frames[i];
        if (inner->sp && inner->sp < usage->low && outer->sp >= usage->low)
            return outer->kind == FRAME_CALLER &&
                   !unwinder_frame_size(monitor->setup.unwinder, inner, &size);
    }
    return false;
}

/* A name that only samples show is the row's, and no part of what tells its task from others. */
static StackUsage *usage_of_task(StackMonitor *monitor, const Task *sampled)
{
    Task task = *sampled;
    if (task.is_unnamed)
        task_set_name(&task, "", 0);
    guint known = monitor->task_stacks.usages->len;
    StackUsage *usage = task_stacks_add(&monitor->task_stacks, &task);
    if (monitor->task_stacks.usages->len > known)
        monitor->next_poll = 0;
    if (usage && task.is_unnamed && g_str_equal(usage->name, task.name)) {
        g_free(usage->name);
        usage->name = g_strdup(sampled->name);
    }
    return usage;
}

void stack_monitor_add_sample(void *data, const ProfileSample *named)
{
    StackMonitor *monitor = data;
    const RawSample *sample = named->raw;
    const Task *task = sample->task && sample->task->state != TASK_INVALID ? sample->task : NULL;
    /* A system call may run on a stack inside the control block. */
    if (sample->depth == 0 ||
        (task && !task_stack_contains(task, sample->frames[0].sp) &&
         sample->frames[0].sp - task->handle < monitor->setup.rtos->task_bytes))
        return;
    const StackFrame *process = stack_interrupted_process(sample->frames, sample->depth);
    size_t depth = process ? (size_t)(process - sample->frames) : sample->depth;
    StackUsage *usage = NULL;
    if (process || !task || monitor->setup.regions->len)
        usage = fixed_holder(monitor, sample, depth);
    else if (task->state != TASK_DELETED)
        usage = usage_of_task(monitor, task);
    if (usage && jumps_out(monitor, usage, sample, depth))
        stack_usage_note_possible(usage, usage->low,
                                  "its sp leapt out of it, to another stack or by an overflow");
    else if (usage)
        note_sp(usage, sample->frames[0].sp, named->stack);
    else if (process || !task)
        note_if_unknown_stack(monitor, sample->frames[0].sp);
    if (process && !task)
        note_if_unknown_stack(monitor, process->sp);
}
