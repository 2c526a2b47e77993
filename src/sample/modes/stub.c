#include "elf/code.h"
#include "os/signals.h"
#include "sample/collector.h"
#include "sample/handlers.h"
#include "sample/modes/stub_copy.h"
#include "sample/modes/stub_vector.h"
#include "sample/outside_reader.h"
#include "sample/tasks.h"
#include "target/memory.h"

/* How long the firmware may keep the handler out before a sample counts as failed. */
static const double ANSWER_TIMEOUT = 0.5;
static const double POLL_INTERVAL = 0.001;

enum { MAX_UNANSWERED_IN_A_ROW = 6, MAX_BYTES_TO_UNMASK = 20 };

static const StubPart SAMPLER = { "fpprof_sampler_info", FPPROF_SAMPLER_VERSION, "fpprof_sampler.c",
                                  "give it a vector with FPPROF_SAMPLER_VECTOR(NAME)" };

typedef struct {
    Collector base;
    Handlers *handlers;
    FpprofSamplerInfo info;
    StubVector vector;
    bool is_set_up; /* as far as we know: a reset undoes it */
    unsigned unanswered;
    Tasks *tasks; /* NULL without an RTOS */
    bool tasks_have_changed;
    StubSample sample;
} StubCollector;

/* The end of an FpprofSampler, which one read brings. */
typedef struct {
    uint32_t request;
    FpprofSample sample;
} Reply;

static uint32_t request_address(const StubCollector *stub)
{
    return stub->info.state + offsetof(FpprofSampler, request);
}

static bool set_up(StubCollector *stub, GError **error)
{
    const CollectorSetup *setup = &stub->base.setup;
    FpprofSamplerSettings settings = { .key = stub->info.state,
                                       .both_stacks = setup->unwind.through_interrupts };
    stub_fill_ranges(setup->image, settings.ranges);
    if (setup->rtos) {
        settings.task_variable = rtos_current_word(setup->rtos, setup->core);
        settings.name_offset = setup->rtos->task_name.address & ~3u;
    }
    if (setup->rtos && !stub->tasks_have_changed &&
        !stub_add_task_ranges(setup->rtos, setup->target, settings.ranges, error))
        return false;
    /* Several cores share the settings, and each has its own. */
    stub->is_set_up = setup->cores->count == 1;
    return stub_write(setup->target, stub->info.state, &settings, sizeof settings, error) &&
           stub_vector_enable(&stub->vector, error);
}

/* Pends the handler and waits for its answer. */
static bool request_sample(StubCollector *stub, bool *answered, CoreState *found, GError **error)
{
    Target *target = stub->base.setup.target;
    /* Random, so that no answer to another core or to an earlier run is taken for this one's. */
    uint32_t request = g_random_int() | 1;
    if (!target_write_word(target, request_address(stub), request, error) ||
        !stub_vector_pend(&stub->vector, error))
        return false;
    for (double deadline = target_now(target) + ANSWER_TIMEOUT;;) {
        /* The answer is written last and read first. */
        Reply reply;
        if (!stub_read(target, request_address(stub), &reply, sizeof reply, error))
            return false;
        stub->sample.header = reply.sample;
        *answered = reply.sample.answer == request;
        if (*answered || reply.request != request)
            return true;
        if (!target->ops->state(target, found, error))
            return false;
        if (core_is_stopped(*found) || stop_requested() || target_now(target) > deadline)
            return true;
        stop_sleep(POLL_INTERVAL);
    }
}

/* Whether only barriers and the unmasking of interrupts lie between the two addresses. */
static bool only_unmasks(const Image *image, uint32_t from, uint32_t to)
{
    ThumbInstruction instruction;
    for (; from < to; from += instruction.length)
        if (!thumb_fetch(image, from, &instruction) || instruction.writes ||
            (instruction.operation != THUMB_OTHER && instruction.operation != THUMB_NOP))
            return false;
    return from == to;
}

/* Our exception wakes the core. It is taken after the WFI or, if that was masked, a little later.
 */
static bool was_asleep(const Image *image, uint32_t pc)
{
    for (uint32_t back = 0; back <= MAX_BYTES_TO_UNMASK; back += 2)
        if (sleep_ends_at(image, pc - back))
            return only_unmasks(image, pc - back, pc);
    return false;
}

/* Names the task as the handler saw it: by now its control block may be another's. */
static bool use_copied_name(const StubCollector *stub, Task *task, GError **error)
{
    const CollectorSetup *setup = &stub->base.setup;
    const FpprofSample *header = &stub->sample.header;
    Task copied = { .handle = header->task };
    if (!registers_in_handler(&stub->sample.snapshot.registers) && header->process_words > 0 &&
        !rtos_name_in_copy(setup->rtos, setup->target, header->name, FPPROF_NAME_WORDS, copied.name,
                           error))
        return false;
    bool may_be_cut = strlen(copied.name) >= sizeof header->name - 3;
    if (!*copied.name)
        *task = TASK_UNKNOWN;
    else if (!(may_be_cut ? g_str_has_prefix(task->name, copied.name)
                          : g_str_equal(task->name, copied.name)))
        *task = copied;
    return true;
}

/* Leaves `task` alone if there is none. */
static bool find_task(StubCollector *stub, Task *task, GError **error)
{
    StubSample *sample = &stub->sample;
    const Rtos *rtos = stub->base.setup.rtos;
    const Task *found;
    Span name = { sample->header.task + (rtos->task_name.address & ~3u), FPPROF_NAME_WORDS };
    uint32_t *words = sample->header.name[0] ? snapshot_add(&sample->snapshot, name) : NULL;
    if (words)
        memcpy(words, sample->header.name, sizeof sample->header.name);
    if (!tasks_recall_root(stub->tasks, &sample->stack, &sample->snapshot, false,
                           sample->header.task, &found, error))
        return false;
    if (found)
        *task = *found;
    /* The ends of the tasks' stacks are no longer known. */
    if (!stub->tasks_have_changed && tasks_have_changed(stub->tasks)) {
        stub->is_set_up = false;
        stub->tasks_have_changed = true;
    }
    return tasks_root_was_known(stub->tasks) || use_copied_name(stub, task, error);
}

static bool add_sample(StubCollector *stub, double time, GError **error)
{
    const CollectorSetup *setup = &stub->base.setup;
    StubSample *sample = &stub->sample;
    /* The start-up code after a reset clears the copy while it is read, and the request with it. */
    uint32_t request = sample->header.answer;
    if (!stub_sample_unwind(sample, setup->target, &stub->info, setup->unwinder, error) ||
        (!stack_is_complete(&sample->stack) &&
         !stub_read(setup->target, request_address(stub), &request, sizeof request, error)))
        return false;
    if (request != sample->header.answer) {
        stub->is_set_up = false;
        stub->base.failed++;
        return true;
    }
    /* The next sample takes its place, and can get further. */
    if (outside_reader_learn(setup->target, setup->unwinder, &sample->stack))
        return true;
    const Registers *registers = &sample->snapshot.registers;
    bool has_frames = sample->stack.depth > 0;
    Task task = { 0 };
    if (has_frames && stub->tasks && !find_task(stub, &task, error))
        return false;
    const Stack *whole = handlers_restore(stub->handlers, &sample->stack, registers, error);
    if (!whole)
        return false;
    RawSample raw = collector_sample_of(&stub->base, whole, registers);
    raw.is_handler_root &= has_frames;
    sample_set_task(&raw, *task.name ? &task : NULL);
    if (has_frames && was_asleep(setup->image, registers->value[CPU_PC]))
        raw.state = STATE_ASLEEP;
    return collector_emit(&stub->base, raw, time, error);
}

static bool count_timeout(StubCollector *stub, GError **error)
{
    stub->base.failed++;
    if (++stub->unanswered < MAX_UNANSWERED_IN_A_ROW)
        return true;
    return fail(error, FAILURE_TARGET,
                "fpprof_sample_handler (exception %u) did not run for %d samples in a row\n"
                "hint: interrupts stay masked, or a handler at or above its priority does not "
                "return; `fpprof backtrace` shows where, and --mode halt sees everywhere",
                stub->vector.exception, MAX_UNANSWERED_IN_A_ROW);
}

static bool collect(Collector *collector, double time, size_t count G_GNUC_UNUSED, CoreState *found,
                    GError **error)
{
    StubCollector *stub = (StubCollector *)collector;
    bool answered;
    *found = CORE_RUNNING;
    if ((!stub->is_set_up && !set_up(stub, error)) ||
        !request_sample(stub, &answered, found, error))
        return false;
    if (answered) {
        stub->unanswered = 0;
        return add_sample(stub, time, error);
    }
    stub->is_set_up = false;
    return stub_vector_release(&stub->vector, error) &&
           (core_is_stopped(*found) || stop_requested() || count_timeout(stub, error));
}

static bool close_collector(Collector *collector, GError **error)
{
    g_autofree StubCollector *stub = (StubCollector *)collector;
    uint32_t key = stub->info.state + offsetof(FpprofSampler, settings.key);
    handlers_free(stub->handlers);
    tasks_free(stub->tasks);
    return stub_vector_release(&stub->vector, error) &&
           target_write_word(collector->setup.target, key, 0, error);
}

Collector *stub_collector_new(const CollectorSetup *setup, GError **error)
{
    static const CollectorOps ops = { collect, close_collector };
    if (!setup->target->caps.live_access) {
        error_set(error, FAILURE_INPUT,
                  "--mode stub needs a probe: %s cannot be reached while it runs\n"
                  "hint: use --mode halt, or reach a board by its USB probe or with --openocd",
                  setup->target->description);
        return NULL;
    }
    g_autofree StubCollector *stub = g_new0(StubCollector, 1);
    FpprofSamplerInfo *info = &stub->info;
    stub->base = (Collector){ &ops, *setup, .burst = 1 };
    if (!stub_find(setup->image, &SAMPLER, info, sizeof *info, error) ||
        !stub_check_ram(setup->image, &SAMPLER, info->state, sizeof(FpprofSampler), error) ||
        !stub_check_ram(setup->image, &SAMPLER, info->copy, 4 * (uint64_t)info->capacity, error) ||
        !stub_vector_find(&stub->vector, setup->target, setup->image, info->handler, error))
        return NULL;
    if (setup->rtos) {
        stub->tasks = tasks_new(setup->rtos, setup->image, setup->target, setup->core);
        if (!tasks_learn_all(stub->tasks, error)) {
            tasks_free(stub->tasks);
            return NULL;
        }
    }
    stub->handlers = handlers_new(setup->image, setup->unwinder, setup->target);
    return &((StubCollector *)g_steal_pointer(&stub))->base;
}
