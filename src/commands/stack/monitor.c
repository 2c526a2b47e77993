#include "commands/stack/monitor.h"

#include <math.h>

#include "commands/stack/fill.h"
#include "commands/stack/painter.h"
#include "commands/stack/task_stacks.h"
#include "commands/stack/window.h"
#include "os/signals.h"
#include "sample/tasks.h"

/* How many halts may show no certain sp, before the run and at each later look. */
enum { FIRST_PATIENCE = 20, LATER_PATIENCE = 3 };

enum { SCAN_STEP_BYTES = 512 };

/* Most tasks are created at the start, so the looks begin close together. */
static const double FIRST_GAP = 0.01, LONGEST_GAP = 1;

struct Survey {
    SurveySetup setup;
    Target *target;
    GPtrArray *fixed; /* the regions, or the main stacks */
    Roster roster;
    Heap heap;
    FrameSizes frames;
    Pacer pacer;
    Painter *painter;
    double gap;
    double next_look;
    bool has_begun;
    char *stray_note; /* about an sp in no known stack, once one is seen */
};

Survey *survey_new(const SurveySetup *setup)
{
    Survey *survey = g_new(Survey, 1);
    Target *target = setup->cores->core[0].target;
    *survey = (Survey){
        .setup = *setup,
        .target = target,
        .fixed = setup->regions->len ? g_ptr_array_ref(setup->regions)
                                     : g_ptr_array_new_with_free_func((GDestroyNotify)mark_free),
        .roster = { .rtos = setup->rtos,
                    .target = target,
                    .marks = g_ptr_array_new_with_free_func((GDestroyNotify)mark_free) },
        .heap = heap_find(setup->image),
        .frames = unwinder_frame_sizes(setup->unwinder),
        .pacer = { .cores = setup->cores, .is_on = setup->is_paced },
        .gap = FIRST_GAP,
    };
    if (!setup->regions->len)
        layout_add_main_stacks(setup->image, survey->fixed);
    /* A frame of unbounded size can step over any window, and leave no mark in it. */
    bool paints_whole = setup->repaint || (setup->is_gate && survey->frames.some_vary);
    survey->painter =
        painter_new(&(PainterSetup){ &survey->pacer, setup->image, setup->unwinder, setup->rtos,
                                     &survey->heap, survey->frames, paints_whole });
    return survey;
}

void survey_free(Survey *survey)
{
    if (!survey)
        return;
    painter_free(survey->painter);
    g_ptr_array_unref(survey->roster.marks);
    g_ptr_array_unref(survey->fixed);
    g_free(survey->stray_note);
    g_free(survey);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const Mark *const *)a)->name, (*(const Mark *const *)b)->name);
}

GPtrArray *survey_marks(const Survey *survey)
{
    GPtrArray *marks = g_ptr_array_new();
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    if (!survey->setup.regions->len)
        g_ptr_array_extend(tasks, survey->roster.marks, NULL, NULL);
    g_ptr_array_sort(tasks, compare_names);
    g_ptr_array_extend(marks, survey->fixed, NULL, NULL);
    g_ptr_array_extend(marks, tasks, NULL, NULL);
    return marks;
}

const char *survey_caveat(const Survey *survey)
{
    if (survey->setup.regions->len)
        return NULL;
    if (survey->roster.marks->len == ROSTER_MAX_MARKS)
        return "There were too many different tasks to list them all.";
    if (survey->setup.rtos && !survey->roster.is_whole)
        return "The kernel's lists were damaged or changing, so tasks may be missing.";
    if (survey->setup.rtos && roster_missed_tasks(&survey->roster))
        return "Some tasks came and went between two looks, so their stacks are missing.";
    return survey->stray_note;
}

/* Through a GDB server, every read is a halt. */
static void make_up_for_reads(Survey *survey)
{
    double debt = pacer_take_debt(&survey->pacer);
    if (debt > 0)
        stop_sleep(debt);
}

/* As fill_scan(), at the pacer's pace. */
static bool scan(Survey *survey, Fill fill, uint32_t *end, GError **error)
{
    Fill part = fill;
    do {
        part.high = part.low + MIN(SCAN_STEP_BYTES, fill.high - part.low);
        if (!fill_scan(survey->target, part, end, error))
            return false;
        make_up_for_reads(survey);
        part.low = part.high;
    } while (*end == part.high && *end < fill.high);
    return true;
}

static bool take_over_fill(Survey *survey, Mark *mark, GError **error)
{
    const SurveySetup *setup = &survey->setup;
    if (setup->rtos && mark->kind == MARK_TASK && survey->roster.kernel_fills) {
        mark->fill =
            (Fill){ FILL_FOUND, setup->rtos->fill, mark->low, .high = mark->task.stack_high };
        return true;
    }
    /* Paint that an earlier look left unfinished would pass for a fill. */
    if (mark->fill.high > mark->fill.low)
        return true;
    if (!fill_find(survey->target, mark, setup->pattern, error))
        return false;
    Fill *fill = &mark->fill;
    bool wants_leftover = setup->is_instant && !setup->repaint;
    if (fill->is_leftover && !wants_leftover) {
        uint32_t start = mark->low + FILL_SPARED_BYTES;
        *fill = (Fill){ FILL_NONE, fill->pattern, start, .high = start };
    }
    return !wants_leftover || fill->kind != FILL_NONE || mark->is_barred ||
           fill_find_window(survey->target, mark, setup->pattern, error);
}

static void check_memory(Survey *survey, Mark *mark)
{
    if (survey->setup.rtos)
        roster_check_overlap(&survey->roster, mark);
    if (mark->high && !mark->is_barred)
        layout_check_neighbours(survey->setup.image, mark);
}

static bool holds_foreign_marks(const Survey *survey, const Mark *mark)
{
    return mark->is_second_hand && !survey->roster.kernel_fills;
}

/* Keeps the fill's own pattern, which the firmware may be checking. */
static bool repaint(Survey *survey, Mark *mark, unsigned patience, GError **error)
{
    Fill found = mark->fill;
    if (!scan(survey, found, &mark->fill.high, error))
        return false;
    bool has_canary = mark->fill.high >= mark->low + FILL_SPARED_BYTES;
    if (has_canary && !painter_paint(survey->painter, mark, patience, error))
        return false;
    if (mark->fill.kind != FILL_PAINTED)
        mark->fill = holds_foreign_marks(survey, mark) ? (Fill){ 0 } : found;
    return true;
}

/* Paint that comes late hides what the stack has done in this run so far. Memory that is still zero
 * has not been used, which bounds that. */
static bool note_earlier_use(Survey *survey, Mark *mark, GError **error)
{
    if (!survey->has_begun || mark->outgrown)
        return true;
    uint32_t end;
    if (!scan(survey, (Fill){ .low = mark->fill.low, .high = mark->high }, &end, error))
        return false;
    mark_doubt(mark, end > mark->fill.low ? end : mark->low,
               "it ran before it could be painted; have the firmware fill it");
    return true;
}

static bool fill(Survey *survey, Mark *mark, unsigned patience, GError **error)
{
    if (mark->kind != MARK_TASK &&
        !fill_find_stub(survey->target, survey->setup.image, mark, error))
        return false;
    if (!mark->is_barred)
        check_memory(survey, mark);
    if (!mark->is_barred && mark->fill.kind == FILL_NONE && !take_over_fill(survey, mark, error))
        return false;
    if (mark->is_barred)
        return true;
    mark->painted_changes = mark->changes;
    bool is_spoilt = survey->setup.repaint || holds_foreign_marks(survey, mark);
    if (mark->fill.kind == FILL_FOUND)
        return !is_spoilt || !mark->high || repaint(survey, mark, patience, error);
    if (mark->high)
        return patience == 0 || (note_earlier_use(survey, mark, error) &&
                                 painter_paint(survey->painter, mark, patience, error));
    mark_bar(mark, "its size is not known");
    return true;
}

/* A window that was outgrown gives way to a larger one. How far the firmware went is not known
 * unless it goes there again. */
static void check_window(Survey *survey, Mark *mark, uint32_t end)
{
    if (end < mark->outgrown)
        mark->outgrown = 0;
    if (!mark->fill.is_window || end >= window_edge(mark->fill, survey->frames))
        return;
    mark->outgrown = window_edge(mark->fill, survey->frames);
    if (mark->fill.kind == FILL_PAINTED)
        mark->fill = (Fill){ 0 };
}

static bool measure(Survey *survey, Mark *mark, GError **error)
{
    Fill rest = mark->fill;
    if (mark->reach)
        rest.high = MAX(MIN(rest.high, MAX(mark->reach, mark->outgrown)), rest.low);
    uint32_t end;
    Task task;
    bool lives = true;
    if (!scan(survey, rest, &end, error) ||
        (mark->task.state != TASK_INVALID &&
         !mark_check_task(mark, survey->setup.rtos, survey->target, &task, &lives, error)) ||
        !heap_check(&survey->heap, survey->target, mark, error))
        return false;
    if (!end)
        mark_doubt(mark, mark->low, "its memory was gone before the last reading");
    if (mark->is_barred) {
        mark->reach = 0;
    } else if (end && lives) {
        bool is_untouched = end == mark->fill.high && mark->fill.kind == FILL_PAINTED;
        uint32_t reach = is_untouched ? mark->painted_sp : end;
        mark->reach = mark->reach ? MIN(mark->reach, reach) : reach;
        mark->is_full |= end == mark->fill.low && !mark->fill.is_window;
        check_window(survey, mark, end);
    }
    return true;
}

/* What an ended task did last is in its memory, but so is whatever has used that memory since. */
static bool settle_ended(Survey *survey, Mark *mark, GError **error)
{
    if (mark->is_settled || mark->fill.kind == FILL_NONE)
        return true;
    mark->is_settled = true;
    uint32_t end = 0;
    bool may_be_refilled =
        roster_missed_tasks(&survey->roster) || roster_shares_memory(&survey->roster, mark);
    if (!may_be_refilled && !scan(survey, mark->fill, &end, error))
        return false;
    if (end < mark->fill.high)
        mark_doubt(mark, end > mark->fill.low ? end : mark->low,
                   "its task ended between two readings, and its memory was freed");
    return true;
}

/* A patience of 0 paints nothing. */
static bool look_at(Survey *survey, Mark *mark, unsigned patience, GError **error)
{
    if (mark->has_ended)
        return settle_ended(survey, mark, error);
    /* It may have ended and come back since, with another task in its memory meanwhile. */
    if (mark->is_recurring && !survey->roster.kernel_fills &&
        mark->painted_changes != survey->roster.changes)
        mark->fill = (Fill){ 0 };
    if (mark->fill.kind == FILL_NONE && !fill(survey, mark, patience, error))
        return false;
    /* A server takes the memory with it when the firmware exits. */
    bool may_vanish = !survey->target->ops->sample_pcs && !survey->target->ops->now;
    bool is_due =
        patience == 0 || may_vanish || mark->task.state != TASK_INVALID || mark->fill.is_window;
    return !is_due || mark->fill.kind == FILL_NONE || mark->is_barred ||
           measure(survey, mark, error);
}

static bool look(Survey *survey, unsigned patience, GError **error)
{
    /* The sampling loop makes up for its own halts. */
    pacer_take_debt(&survey->pacer);
    if (survey->setup.rtos && !roster_update(&survey->roster, error))
        return false;
    g_autoptr(GPtrArray) marks = survey_marks(survey);
    for (guint i = 0; i < marks->len; i++) {
        if (!look_at(survey, marks->pdata[i], patience, error))
            return false;
        make_up_for_reads(survey);
    }
    survey->next_look = cores_now(survey->setup.cores) + survey->gap;
    survey->gap = fmin(2 * survey->gap, LONGEST_GAP);
    return true;
}

bool survey_begin(Survey *survey, GError **error)
{
    if (!look(survey, FIRST_PATIENCE, error))
        return false;
    survey->has_begun = !stop_requested() && !survey->setup.is_instant;
    return true;
}

bool survey_keep_up(Survey *survey, GError **error)
{
    return cores_now(survey->setup.cores) < survey->next_look ||
           look(survey, LATER_PATIENCE, error);
}

bool survey_end(Survey *survey, GError **error)
{
    bool looked = look(survey, 0, error);
    g_autoptr(GPtrArray) marks = survey_marks(survey);
    for (guint i = 0; i < marks->len; i++) {
        Mark *mark = marks->pdata[i];
        if (mark->outgrown)
            mark_doubt(mark, mark->low, "it went beyond the part that was painted; add --repaint");
        if (!survey->has_begun && mark->fill.kind == FILL_PAINTED)
            mark_doubt(mark, mark->low, "it was painted, but not watched");
    }
    return looked;
}

static void note_sp(Mark *mark, uint32_t sp, StackId path)
{
    if (mark->lowest_sp && mark->lowest_sp <= sp)
        return;
    mark->lowest_sp = sp;
    mark->path = path;
    mark->is_full |= sp < mark->low;
}

/* An sp that has left its stack is known by the outermost frame, which has not. */
static Mark *fixed_holder(const Survey *survey, const Stack *stack, size_t depth)
{
    const uint32_t near_top = 64;
    const uint32_t sps[] = { stack->frames[depth - 1].sp, stack->frames[0].sp };
    for (size_t i = 0; i < G_N_ELEMENTS(sps); i++) {
        for (guint j = 0; j < survey->fixed->len && sps[i]; j++) {
            Mark *mark = survey->fixed->pdata[j];
            if (mark->low ? mark_holds(mark, sps[i]) : mark->high - sps[i] < near_top)
                return mark;
        }
    }
    return NULL;
}

static void note_if_stray(Survey *survey, uint32_t sp)
{
    if (!sp || survey->stray_note)
        return;
    for (guint i = 0; i < survey->fixed->len; i++)
        if (mark_holds(survey->fixed->pdata[i], sp))
            return;
    for (guint i = 0; i < survey->roster.marks->len; i++)
        if (task_holds(&((const Mark *)survey->roster.marks->pdata[i])->task, sp))
            return;
    survey->stray_note = g_strdup_printf("The firmware also runs on a stack that is not listed, at "
                                         "0x%08x; name each stack with --region.",
                                         sp);
}

/* Whether sp got below the stack in one step of no fixed size: a switch to another stack, or else
 * an alloca that overflowed. */
static bool leaps_out(const Survey *survey, const Mark *mark, const Stack *stack, size_t depth)
{
    uint32_t size;
    for (size_t i = 1; i < depth; i++) {
        const StackFrame *inner = &stack->frames[i - 1], *outer = &stack->frames[i];
        if (inner->sp && inner->sp < mark->low && outer->sp >= mark->low)
            return outer->kind == FRAME_CALLER &&
                   !unwinder_frame_size(survey->setup.unwinder, inner, &size);
    }
    return false;
}

void survey_observe(void *data, const Stack *stack, StackId named, const Task *task)
{
    Survey *survey = data;
    const StackFrame *process = stack_interrupted_process(stack);
    size_t depth = process ? (size_t)(process - stack->frames) : stack->depth;
    Mark *mark = NULL;
    if (process || !task || survey->setup.regions->len) {
        mark = fixed_holder(survey, stack, depth);
    } else if (task->state != TASK_DELETED) {
        guint known = survey->roster.marks->len;
        mark = roster_enter(&survey->roster, task);
        if (survey->roster.marks->len > known)
            survey->next_look = 0;
    }
    if (mark && leaps_out(survey, mark, stack, depth))
        mark_doubt(mark, mark->low, "its sp leapt out of it, to another stack or by an overflow");
    else if (mark)
        note_sp(mark, stack->frames[0].sp, named);
    else if (process || !task)
        note_if_stray(survey, stack->frames[0].sp);
    if (process && !task)
        note_if_stray(survey, process->sp);
}
