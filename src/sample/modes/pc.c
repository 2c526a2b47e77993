#include "arm/debug_registers.h"
#include "elf/code.h"
#include "elf/symbols.h"
#include "sample/collector.h"
#include "sample/modes/handler_code.h"
#include "sample/modes/pc_sleep.h"
#include "sample/tasks.h"

/* Six full-speed packets of replies, less the words that tell the core's state. */
enum { BURST = 84 };
/* With its task, each pc takes four reads at four addresses. */
enum { BURST_WITH_TASKS = 12 };

static const char TASK_UNSURE[] = "?";

typedef struct {
    Collector base;
    Stack stack;
    PcSleep sleep;
    bool doubted;             /* this core has withdrawn the run's CPU load */
    Tasks *tasks;             /* NULL without an RTOS */
    GHashTable *handler_code; /* goes with `tasks` */
} PcCollector;

/* What PCSR reads in sleep is up to the chip: the WFI, the instruction after it, or no pc. */
static bool shows_sleep(const Image *image, uint32_t pc, CoreState state)
{
    if (pc == DWT_PCSR_NO_PC)
        return true;
    if (!image || !image_is_code(image, pc & ~1u))
        return state == CORE_SLEEPING;
    return sleep_starts_at(image, pc & ~1u) || sleep_ends_at(image, pc & ~1u);
}

static StackId name_pc(PcCollector *collector, uint32_t pc, StackContext context)
{
    const CollectorSetup *setup = &collector->base.setup;
    Stack *stack = &collector->stack;
    stack->end = END_ROOT;
    stack->depth = pc != DWT_PCSR_NO_PC || !context.asleep;
    stack->frames[0] = (StackFrame){ .kind = FRAME_HALTED, .address = pc & ~1u };
    context.core = setup->core;
    return symbolizer_stack(setup->symbolizer, stack, context);
}

static bool find_root(PcCollector *collector, uint32_t pc, PcContext seen, StackContext *root,
                      GError **error)
{
    const Task *task = NULL;
    /* A short handler can come and go between the two looks at the core's mode. */
    const Symbol *function = image_function_at(collector->base.setup.image, pc);
    if ((seen.in_handler[0] && seen.in_handler[1]) ||
        g_hash_table_contains(collector->handler_code, function))
        root->in_handler = true;
    else if (seen.in_handler[0] || seen.in_handler[1] || seen.word[0] != seen.word[1])
        root->task = TASK_UNSURE;
    else if (!tasks_look_up(collector->tasks, seen.word[0], &task, error))
        return false;
    if (task)
        context_set_task(root, task);
    return true;
}

/* `names` keeps the tasks' names, which a refresh may free. */
static bool read_with_tasks(PcCollector *collector, uint32_t *pcs, StackContext *roots,
                            size_t count, CoreState *found, GStringChunk *names, GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    Target *target = setup->target;
    PcContext seen[BURST_WITH_TASKS];
    uint32_t started;
    bool changed;
    /* First, since a read of memory may wait for the core to wake. */
    CoreState before;
    if (!target->ops->state(target, &before, error) ||
        !tasks_refresh(collector->tasks, &changed, error) ||
        !rtos_read_word(target, setup->rtos->started, &started, error) ||
        !target->ops->sample_pcs_in_context(target,
                                            rtos_current_word(setup->rtos, setup->core_number), pcs,
                                            seen, count, found, error))
        return false;
    if (!collector->sleep.is_readable && !core_is_stopped(before) && !core_is_stopped(*found))
        *found = before;
    for (size_t i = 0; i < count && (started || !setup->rtos->started); i++) {
        if (!find_root(collector, pcs[i], seen[i], &roots[i], error))
            return false;
        roots[i].task = roots[i].task ? g_string_chunk_insert_const(names, roots[i].task) : NULL;
    }
    if (!tasks_refresh(collector->tasks, &changed, error))
        return false;
    /* The idle task is never deleted. Any other's control block may have changed hands. */
    for (size_t i = 0; i < count && changed && setup->rtos->changes; i++)
        if (roots[i].task && !roots[i].task_is_idle)
            roots[i].task = TASK_UNSURE;
    return true;
}

static void add_samples(PcCollector *collector, const uint32_t *pcs, StackContext *roots,
                        size_t count, CoreState state, double time)
{
    const CollectorSetup *setup = &collector->base.setup;
    bool asleep[BURST];
    for (size_t i = 0; i < count; i++)
        asleep[i] = roots[i].asleep = shows_sleep(setup->image, pcs[i], state);
    pc_sleep_add_burst(&collector->sleep, state == CORE_SLEEPING, asleep, count);
    PcSleepVerdict verdict = pc_sleep_verdict(&collector->sleep);
    bool was_doubted = collector->doubted;
    collector->doubted = verdict != PC_SLEEP_AGREES;
    if (collector->doubted || was_doubted)
        profile_edit_run(setup->profile)->sleep_visible = !collector->doubted;

    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        /* The few reads that get through would pass for the whole of the sleep. */
        if (asleep[i] && verdict == PC_SLEEP_HIDDEN)
            continue;
        roots[i].asleep &= verdict != PC_SLEEP_OVERSTATED;
        StackId stack = name_pc(collector, pcs[i], roots[i]);
        profile_add_sample(setup->profile, (ProfileSample){ stack, time, 1, added++ > 0 });
    }
}

static bool collect(Collector *base, double time, size_t count, CoreState *found, GError **error)
{
    PcCollector *collector = (PcCollector *)base;
    Target *target = base->setup.target;
    uint32_t pcs[BURST];
    StackContext roots[BURST] = { 0 };
    g_autoptr(GStringChunk) names = g_string_chunk_new(TASK_NAME_BYTES);
    if (!(collector->tasks ? read_with_tasks(collector, pcs, roots, count, found, names, error)
                           : target->ops->sample_pcs(target, pcs, count, found, error)))
        return false;
    if (!core_is_stopped(*found))
        add_samples(collector, pcs, roots, count, *found, time);
    return true;
}

static bool close_collector(Collector *collector, GError **error G_GNUC_UNUSED)
{
    tasks_free(((PcCollector *)collector)->tasks);
    g_clear_pointer(&((PcCollector *)collector)->handler_code, g_hash_table_unref);
    g_free(collector);
    return true;
}

Collector *pc_collector_new(const CollectorSetup *setup, GError **error)
{
    static const CollectorOps ops = { collect, close_collector };
    if (!setup->target->ops->sample_pcs) {
        error_set(error, FAILURE_INPUT,
                  "--mode pc needs a probe: %s cannot be read while it runs\n"
                  "hint: use --mode halt, a CMSIS-DAP probe or --openocd",
                  setup->target->description);
        return NULL;
    }
    PcCollector *collector = g_new0(PcCollector, 1);
    collector->base = (Collector){ &ops, *setup, setup->rtos ? BURST_WITH_TASKS : BURST };
    /* A pc alone cannot show that a kernel for one core is running on the second. */
    if (setup->rtos && setup->core_number < setup->rtos->core_count) {
        collector->tasks = tasks_new(setup->rtos, setup->image, setup->target, setup->core_number);
        collector->handler_code = handler_code_find(setup->image);
    }
    return &collector->base;
}
