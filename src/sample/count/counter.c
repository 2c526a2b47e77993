#include "sample/count/counter.h"

#include <math.h>

#include "elf/code.h"
#include "os/signals.h"
#include "sample/count/shadow.h"
#include "target/qemu/machine.h"

/* Outside passes, samples come about this often, but so that naming them takes little time. */
static const double FLUSH_SECONDS = 0.1;
enum { MIN_INSTRUCTIONS_PER_SAMPLE = 2000 };

static const double POLL_SECONDS = 1;

enum { LONGEST_PASSES_UNTIL_OVERDUE = 10 };

typedef struct {
    uint64_t whole;
    uint64_t unfinished; /* when the run ended */
    bool was_replaced;   /* by a tail call, so that its end is unknown */
} CostliestCall;

struct InstructionCounter {
    CounterSetup setup;
    const Core *core;
    Symbolizer *symbolizer;
    Blocks blocks;
    ContextSetup contexts;
    Shadow *shadow; /* NULL once the count is over */

    uint64_t executed;
    uint64_t limit;
    uint64_t calls;
    bool is_over;
    bool is_late;     /* the duration ended it */
    bool has_arrived; /* the stacks are up to date for the next block */
    bool is_call;     /* the next block begins one */

    bool is_counting;
    uint64_t since; /* the last flush, or the start of the pass */
    uint64_t next_flush;
    uint64_t passes_begun;
    uint64_t longest_pass;
    const Context *pass_context; /* of a pass that is a call */
    size_t pass_depth;
    uint64_t inner_calls;    /* of its function, which began during it and are still open */
    bool has_missed_call;    /* one of those outlasted it */
    const Symbol *functions; /* those of the image */
    GArray *lockup_stack;
    CostliestCall *costliest_call; /* of each */
};

static double seconds_of(uint64_t instructions)
{
    return (double)instructions / QEMU_INSTRUCTIONS_PER_SECOND;
}

static void emit(void *data, const RawSample *counted)
{
    const InstructionCounter *counter = data;
    RawSample sample = *counted;
    sample.time = seconds_of(counter->since);
    sample.core = counter->core->number;
    symbolizer_add_sample(counter->symbolizer, &sample);
}

static void flush(InstructionCounter *counter)
{
    size_t samples = call_tree_flush(counter->contexts.tree, (SampleSink){ emit, counter });
    counter->since = counter->executed;
    if (!counter->setup.passes)
        counter->next_flush =
            counter->executed + MAX((uint64_t)(FLUSH_SECONDS * QEMU_INSTRUCTIONS_PER_SECOND),
                                    samples * MIN_INSTRUCTIONS_PER_SAMPLE);
}

static void end_count(InstructionCounter *counter)
{
    counter->is_over = true;
    qemu_counting_yield(counter->core->target);
}

static void begin_pass(InstructionCounter *counter, const Context *context)
{
    counter->is_counting = true;
    counter->since = counter->executed;
    counter->passes_begun++;
    counter->pass_context = counter->setup.passes->are_calls ? context : NULL;
    counter->pass_depth = context->depth;
}

static void end_pass(InstructionCounter *counter)
{
    Profile *profile = counter->setup.profile;
    uint64_t cost = counter->executed - counter->since;
    ProfilePass pass = { PASS_EXACT, cost, .start = seconds_of(counter->since),
                         .end = seconds_of(counter->executed) };
    flush(counter);
    profile_add_pass(profile, pass);
    counter->has_missed_call |= counter->inner_calls > 0;
    counter->inner_calls = 0;
    counter->longest_pass = MAX(counter->longest_pass, cost);
    counter->is_counting = false;
    counter->pass_context = NULL;
    if (++profile_edit_run(profile)->passes == counter->setup.passes->limit)
        end_count(counter);
}

static CountedCall describe_call(const InstructionCounter *counter, const Context *context)
{
    const OpenCall *call = context_top(context);
    return (CountedCall){ .function = call->address,
                          .task = context->number ? call_path_task(call->path) : NULL,
                          .in_handler = !context->number,
                          .thread = context->number,
                          .time = counter->executed,
                          .cost = context->executed - call->start };
}

static void on_call_begin(void *data, const Context *context)
{
    InstructionCounter *counter = data;
    const CounterSetup *setup = &counter->setup;
    const PassOptions *passes = setup->passes;
    uint32_t address = context_top(context)->address;
    counter->is_call = true;
    counter->calls++;
    if (passes && counter->is_counting && entries_contain(&passes->until, address))
        end_pass(counter);
    bool begins = passes && !counter->is_over && entries_contain(&passes->from, address);
    if (begins && !counter->is_counting)
        begin_pass(counter, context);
    else if (begins && passes->are_calls && context != counter->pass_context)
        counter->inner_calls++;
    if (setup->calls.begin) {
        CountedCall call = describe_call(counter, context);
        setup->calls.begin(setup->calls.data, &call);
    }
}

static void note_call(InstructionCounter *counter, const Context *context)
{
    const OpenCall *ended = context_top(context);
    if (!ended->function)
        return;
    CostliestCall *costliest = &counter->costliest_call[ended->function - counter->functions];
    uint64_t *max = counter->is_over ? &costliest->unfinished : &costliest->whole;
    *max = MAX(*max, context->executed - ended->start);
    costliest->was_replaced |= context->replaced_depth > 0;
}

static void end_call_in_pass(InstructionCounter *counter, const Context *context)
{
    if (context != counter->pass_context)
        counter->inner_calls -=
            counter->inner_calls &&
            entries_contain(&counter->setup.passes->from, context_top(context)->address);
    else if (context->replaced_depth)
        counter->pass_depth = MIN(counter->pass_depth, context->replaced_depth);
    else if (context->depth <= counter->pass_depth && !counter->is_over)
        end_pass(counter);
}

static void on_call_end(void *data, const Context *context, bool has_returned)
{
    InstructionCounter *counter = data;
    note_call(counter, context);
    if (counter->pass_context)
        end_call_in_pass(counter, context);
    if (counter->setup.calls.end) {
        CountedCall call = describe_call(counter, context);
        call.has_returned = has_returned;
        counter->setup.calls.end(counter->setup.calls.data, &call);
    }
}

/* QEMU 7.2 may start an access to a device twice, although it makes it once. */
static bool is_restart(const Context *context, const Block *block)
{
    return context && block->start == context->last->last && context->last->exit == EXIT_NEXT;
}

/* Only after a branch, since other ends of blocks differ between runs. */
static bool is_flush_due(const InstructionCounter *counter, const Context *context)
{
    return counter->executed >= counter->next_flush && context->last->exit == EXIT_BRANCH;
}

/* Nearly every block only goes on within a function, which changes no stack. */
static bool goes_on(const Block *last, const Block *block)
{
    return last->exit < EXIT_CALL && !block->is_entry && block->function == last->function &&
           (block->start == last->target || block->start == last->next) &&
           block->in_handler == last->in_handler;
}

static void run_block(InstructionCounter *counter, Block *block)
{
    Context *context = shadow_running(counter->shadow);
    if (!counter->has_arrived && is_restart(context, block)) {
        if (block->length == 1)
            return;
        block = blocks_skip_first(&counter->blocks, block);
    }
    if (!counter->has_arrived && !(context && goes_on(context->last, block)))
        context = shadow_enter(counter->shadow, block);
    if (counter->is_over)
        return;
    if (block->length > counter->limit - counter->executed)
        block -= block->length - (counter->limit - counter->executed);
    if (counter->is_counting)
        call_tree_count(counter->contexts.tree, context_top(context)->path, block, 1,
                        counter->is_call);
    context->last = block;
    context->is_switching |= block->switches_stack;
    context->executed += block->length;
    counter->executed += block->length;
    counter->has_arrived = counter->is_call = false;
    if (is_flush_due(counter, context))
        flush(counter);
    if (counter->executed == counter->limit)
        counter->core->target->ended = QEMU_TIME_IS_UP;
    if (counter->executed == counter->limit || counter->calls >= counter->setup.max_calls)
        end_count(counter);
}

/* After a block has run: takes the tokens that only go on from it, for as long as no flush or end
 * is due. Returns how many. Most instructions are counted here. */
static size_t run_on(InstructionCounter *counter, const uint32_t *tokens, size_t count)
{
    Context *context = shadow_running(counter->shadow);
    CallPath *path = context_top(context)->path;
    const Block *last = context->last;
    uint64_t executed = counter->executed, end = MIN(counter->limit, counter->next_flush);
    size_t taken = 0;
    while (taken < count && tokens[taken] != TOKEN_RESUMPTION) {
        Block *block = blocks_find(&counter->blocks, tokens[taken]);
        if (!goes_on(last, block) || block->switches_stack || executed + block->length >= end)
            break;
        size_t turns = 1;
        if (block == last)
            while (taken + turns < count && tokens[taken + turns] == tokens[taken] &&
                   executed + (turns + 1) * block->length < end)
                turns++;
        if (counter->is_counting)
            call_tree_count(counter->contexts.tree, path, block, turns, false);
        executed += turns * block->length;
        taken += turns;
        last = block;
    }
    context->last = last;
    context->executed += executed - counter->executed;
    counter->executed = executed;
    return taken;
}

static uint64_t execute(void *data, const uint32_t *tokens, size_t count)
{
    InstructionCounter *counter = data;
    uint64_t instructions = 0;
    for (size_t i = 0; i < count;) {
        unsigned thread = 0;
        if (tokens[i] == TOKEN_RESUMPTION) {
            thread = tokens[i + 1];
            i += 2;
        }
        Block *block = blocks_find(&counter->blocks, tokens[i++]);
        instructions += block->length;
        if (thread && !counter->is_over) {
            shadow_resume(counter->shadow, block, thread);
            counter->has_arrived = true;
        }
        if (!counter->is_over)
            run_block(counter, block);
        uint64_t before = counter->executed;
        if (!counter->is_over)
            i += run_on(counter, &tokens[i], count - i);
        instructions += counter->executed - before;
    }
    return instructions;
}

static bool translate(void *data, uint32_t *block, size_t length, GError **error)
{
    InstructionCounter *counter = data;
    bool in_handler = false;
    return (counter->is_over || shadow_find_mode(counter->shadow, block[0], &in_handler, error)) &&
           blocks_translate(&counter->blocks, block, length, in_handler, error);
}

static bool arrive(void *data, uint32_t token, StackSwitch *change, GError **error)
{
    InstructionCounter *counter = data;
    counter->has_arrived = true;
    change->is_over = counter->is_over;
    return counter->is_over ||
           shadow_arrive(counter->shadow, blocks_find(&counter->blocks, token), change, error);
}

static uint32_t address_of(void *data, uint32_t token)
{
    return blocks_find(&((InstructionCounter *)data)->blocks, token)->start;
}

bool counter_may_see_exit(const Image *image)
{
    size_t count;
    image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        for (Sweep sweep = sweep_new(image, sweep_own_range(image, i)); sweep_next(&sweep);)
            if (code_halfword(image, sweep.address) == THUMB_SEMIHOSTING_BKPT)
                return true;
    return false;
}

InstructionCounter *counter_new(const CounterSetup *setup)
{
    static const QemuObserverOps observer = { translate, execute, arrive, address_of };
    const Core *core = setup->cores->core;
    double limit = fmax(round(setup->duration * QEMU_INSTRUCTIONS_PER_SECOND), 1);
    size_t function_count;
    const Symbol *functions = image_functions(setup->image, &function_count);
    InstructionCounter *counter = g_new(InstructionCounter, 1);
    *counter = (InstructionCounter){
        .setup = *setup,
        .core = core,
        .symbolizer = symbolizer_new(setup->image, setup->profile),
        .blocks = blocks_new(setup->image, core->target),
        .contexts = { setup->image, call_tree_new(), on_call_begin, on_call_end, counter },
        .limit = limit < (double)INT64_MAX ? (uint64_t)limit : UINT64_MAX,
        .is_counting = !setup->passes,
        .next_flush = UINT64_MAX,
        .functions = functions,
        .costliest_call = g_new0(CostliestCall, function_count),
    };
    counter->shadow = shadow_new(&counter->setup, &counter->contexts);
    qemu_counting_observe(core->target, &observer, counter);
    flush(counter);
    return counter;
}

static void stop_following(InstructionCounter *counter)
{
    counter->is_over = true;
    g_clear_pointer(&counter->shadow, shadow_free);
}

void counter_free(InstructionCounter *counter)
{
    if (!counter)
        return;
    stop_following(counter);
    call_tree_free(counter->contexts.tree);
    symbolizer_free(counter->symbolizer);
    blocks_clear(&counter->blocks);
    g_free(counter->costliest_call);
    g_clear_pointer(&counter->lockup_stack, g_array_unref);
    g_free(counter);
}

/* Keeps the run's summary and the crash monitor up to date. */
static void report_progress(InstructionCounter *counter)
{
    const Cores *cores = counter->setup.cores;
    const Core *core = counter->core;
    Run *run = profile_edit_run(counter->setup.profile);
    counter->is_late = g_strcmp0(core->target->ended, QEMU_TIME_IS_UP) == 0;
    run->seconds = counter->is_late ? counter->setup.duration : seconds_of(counter->executed);
    run->never_slept = counter->executed == counter->limit;
    run->resets = core->target->counts.resets;
    run->start_to_exit = core->target->ended && !counter->is_late;
    core->activity->signs_of_life = counter->setup.passes ? run->passes : counter->executed;
    core->activity->progress = counter->setup.passes ? run->passes : counter->calls;
    core->activity->in_pass = counter->is_counting && run->passes > 0;
    const Context *context = shadow_running(counter->shadow);
    if (!context)
        return;
    RawSample sample =
        call_tree_sample(counter->contexts.tree, context_top(context)->path, context->last->last);
    sample.core = core->number;
    for (size_t i = 0; i < cores->sink_count; i++)
        cores->sinks[i].add(cores->sinks[i].data, &sample);
}

static void report_worst_cases(const InstructionCounter *counter)
{
    const CounterSetup *setup = &counter->setup;
    Run *run = profile_edit_run(setup->profile);
    size_t count;
    image_functions(setup->image, &count);
    for (size_t i = 0; i < count; i++) {
        CostliestCall call = counter->costliest_call[i];
        bool is_cut = call.unfinished > call.whole && !run->start_to_exit;
        if (call.whole || call.unfinished)
            profile_note_call(setup->profile, symbol_name(setup->image, &counter->functions[i]),
                              MAX(call.whole, call.unfinished), is_cut || call.was_replaced);
    }
    run->all_calls_timed = true;
    if (!setup->passes)
        return;
    /* What follows a loop's last turn, up to the firmware's exit, is no pass. */
    bool is_open = counter->is_counting && (setup->passes->are_calls || !run->start_to_exit);
    run->all_passes_timed =
        !counter->has_missed_call && !setup->passes->is_partly_inlined &&
        !(is_open && counter->executed - counter->since > counter->longest_pass);
}

bool counter_run(InstructionCounter *counter, Poller poller, GError **error)
{
    const Cores *cores = counter->setup.cores;
    bool works = true;
    while (works && !counter->is_over && !stop_requested() && !cores_ended(cores)) {
        bool arrived;
        works = poller.poll(poller.data, error) &&
                cores_run_towards(cores, cores_now(cores) + POLL_SECONDS, &arrived, error) &&
                halt_handler_check(counter->core->halt_handler, error);
        report_progress(counter);
    }
    if (!counter->setup.passes)
        flush(counter);
    CoreState state;
    Target *target = counter->core->target;
    if (target->ops->state(target, &state, NULL) && state == CORE_LOCKED_UP)
        counter->lockup_stack = shadow_backtrace(counter->shadow);
    stop_following(counter);
    report_worst_cases(counter);
    return works;
}

const GArray *counter_lockup_stack(const InstructionCounter *counter)
{
    return counter->lockup_stack;
}

PassFindings counter_pass_findings(const InstructionCounter *counter)
{
    return (PassFindings){ .begun = counter->passes_begun, .has_counter = true };
}

bool counter_check_last_pass(const InstructionCounter *counter, GError **error)
{
    uint64_t open = counter->is_counting ? counter->executed - counter->since : 0;
    bool is_overdue = counter->is_late && counter->longest_pass && open > counter->executed / 2 &&
                      open > LONGEST_PASSES_UNTIL_OVERDUE * counter->longest_pass;
    return !is_overdue ||
           fail(
               error, FAILURE_NO_DATA,
               "the last pass had not ended after %" G_GUINT64_FORMAT " instructions\n"
               "hint: if it is only slow, give a longer --duration%s",
               open,
               counter->setup.rtos
                   ? "\nhint: `fpprof backtrace --tasks --after TIME` shows whether a task is stuck"
                   : "");
}
