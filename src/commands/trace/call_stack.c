#include "commands/trace/call_stack.h"

enum { EXCEPTION_UNKNOWN = XPSR_EXCEPTION_MASK + 1 };

/* An inlined call has the `sp` and the `frame_end` of the function that holds it. */
typedef struct {
    const TracedFunction *function;
    const TracedFunction *holder;
    const Site *hook; /* of its entry; NULL if that was not seen */
    uint32_t sp;
    uint32_t frame_end;
    unsigned exception;
    bool is_inlined;
    bool is_root;     /* what lies under it is not its caller */
    bool is_timed;    /* so far */
    bool will_return; /* its exit is among the events to come */
    bool may_jump;
    bool lost_callee;  /* to a jump, which may have left this call too */
    size_t first;      /* the index of the call with which its samples' stacks begin */
    bool is_truncated; /* that call has callers that are not known */
    uint64_t cycles;   /* its own, and those of its callees that have ended */
} OpenCall;

static OpenCall *call_at(const CallStack *stack, size_t index)
{
    return &g_array_index(stack->open, OpenCall, index);
}

static OpenCall *innermost(const CallStack *stack)
{
    return stack->open->len ? call_at(stack, stack->open->len - 1) : NULL;
}

void call_stack_init(CallStack *stack, TraceLog *log, uint32_t track, const Task *task)
{
    *stack = (CallStack){ .log = log,
                          .track = track,
                          .has_task = task,
                          .task = task ? *task : (Task){ 0 },
                          .open = g_array_new(false, false, sizeof(OpenCall)) };
}

static void log_event(const CallStack *stack, CallEventKind kind, const OpenCall *call,
                      bool is_partial)
{
    calls_add_event(stack->log->calls,
                    (CallEvent){ kind, stack->track, call->function->frames[call->is_inlined],
                                 is_partial, stack->log->now, 0 });
}

typedef struct {
    RawSample sample;
    StackFrame frames[STACK_MAX_FRAMES];
    TracedCall calls[STACK_MAX_FRAMES];
} SampleBuffer;

/* A sample, with no weight, that has the call at `index` as its leaf. */
static RawSample *sample_at(const CallStack *stack, size_t index, SampleBuffer *buffer)
{
    const OpenCall *leaf = call_at(stack, index);
    buffer->sample = (RawSample){
        .time = stack->log->seconds,
        .core = stack->log->core,
        .task = stack->has_task ? &stack->task : NULL,
        .exception = leaf->exception == EXCEPTION_UNKNOWN ? 0 : leaf->exception,
        .is_handler_root = stack->is_handlers,
        .extent = leaf->is_truncated ? EXTENT_TRUNCATED : EXTENT_WHOLE,
        .depth = index - leaf->first + 1,
        .frames = buffer->frames,
        .calls = buffer->calls,
    };
    for (size_t i = 0; i < buffer->sample.depth; i++) {
        const OpenCall *call = call_at(stack, index - i);
        buffer->frames[i] = (StackFrame){ .address = call->function->address, .sp = call->sp };
        buffer->calls[i] =
            (TracedCall){ call->function->level, call->is_inlined && !call->is_root };
    }
    return &buffer->sample;
}

/* The profile has the stack of every call, even of one that takes no time. */
static void begin(const CallStack *stack, size_t index, bool is_partial)
{
    SampleBuffer buffer;
    symbolizer_stack(stack->log->symbolizer, sample_at(stack, index, &buffer));
    log_event(stack, CALL_BEGIN, call_at(stack, index), is_partial);
}

/* `is_truncated`: a root has callers that are not known. */
static void push(CallStack *stack, OpenCall call, bool is_truncated)
{
    const OpenCall *outer = call.is_root ? NULL : innermost(stack);
    size_t index = stack->open->len;
    size_t roots = stack->is_handlers || stack->has_task;
    bool fits = outer && roots + outer->is_truncated + index - outer->first < STACK_MAX_FRAMES;
    call.is_root = !outer;
    call.first = fits ? outer->first : index;
    call.is_truncated = fits ? outer->is_truncated : is_truncated || outer;
    g_array_append_val(stack->open, call);
    begin(stack, index, !call.hook && !call.is_timed);
}

static void pop(CallStack *stack, bool returned)
{
    OpenCall call = *innermost(stack);
    g_array_set_size(stack->open, stack->open->len - 1);
    log_event(stack, CALL_END, &call, !returned);
    if (returned && call.is_timed)
        call_counts_add_return(calls_of(stack->log->calls, call.function->frames[false]),
                               call.cycles);
    OpenCall *outer = innermost(stack);
    if (outer && outer->exception == call.exception)
        outer->cycles += call.cycles;
    if (outer && !returned && (call.may_jump || call.lost_callee))
        outer->lost_callee = true;
}

static void abandon_down_to(CallStack *stack, size_t depth)
{
    while (stack->open->len > depth)
        pop(stack, false);
}

static void abandon_below(CallStack *stack, uint32_t address)
{
    while (stack->open->len && innermost(stack)->sp < address)
        pop(stack, false);
}

void call_stack_clear(CallStack *stack)
{
    abandon_down_to(stack, 0);
}

void call_stack_move(CallStack *stack, uint32_t track, const Task *task)
{
    for (size_t i = stack->open->len; i-- > 0;)
        log_event(stack, CALL_END, call_at(stack, i), true);
    stack->track = track;
    stack->task = *task;
    for (size_t i = 0; i < stack->open->len; i++)
        begin(stack, i, true);
}

void call_stack_inherit(CallStack *stack, FoundFrame frame)
{
    const Site *site = frame.site;
    bool is_truncated = !stack->is_complete;
    for (size_t i = site->depth; i-- > 0;) {
        bool is_holder = i == site->depth - 1;
        bool is_shown = site->has_hooks[i] || (is_holder && frame.is_shown_unhooked);
        if (!is_shown || (i == 0 && frame.skips_innermost))
            continue;
        push(stack,
             (OpenCall){ .function = site->functions[i],
                         .holder = site_holder(site),
                         .sp = frame.sp,
                         .frame_end = frame.sp + site->frame_size,
                         .exception = EXCEPTION_UNKNOWN,
                         .is_inlined = !is_holder,
                         .may_jump = site->may_jump,
                         .is_root = frame.is_root },
             is_truncated);
        frame.is_root = false;
    }
}

void call_stack_inherit_exiting(CallStack *stack, const TraceEvent *event)
{
    OpenCall call = { .function = event->function,
                      .holder = event->function,
                      .sp = event->sp - 4,
                      .frame_end = event->sp,
                      .exception = EXCEPTION_UNKNOWN };
    push(stack, call, !stack->is_complete);
}

/* Whether the next thing that happens to `call` itself, from `event` on, is its exit. */
static bool will_return(OpenCall *call, const TraceEvent *event)
{
    for (int nested = 0; !call->will_return; event++) {
        if (event->function == call->function && event->sp >= call->sp &&
            event->sp <= call->frame_end) {
            if (event->is_entry && call->hook && event->hook == call->hook)
                return false;
            nested += event->is_entry ? 1 : -1;
            call->will_return = nested < 0;
        }
        if (event->is_last)
            break;
    }
    return call->will_return;
}

/* Whether the inlined `call` is among those that make `event`'s call, by the debug information. */
static bool encloses(const OpenCall *call, const Site *site, const TraceEvent *event)
{
    bool is_own_hook = site == event->hook && site->functions[0] == event->function;
    for (size_t i = is_own_hook; i + 1 < site->depth; i++)
        if (site->functions[i] == call->function)
            return true;
    return false;
}

/* A jump out of an inlined call into its holder moves no stack pointer. */
static void abandon_inlined(CallStack *stack, const Site *site, const TraceEvent *event)
{
    for (OpenCall *call; site && (call = innermost(stack)) && call->is_inlined; pop(stack, false)) {
        bool is_uncertain = call->holder == site_holder(site) &&
                            (site->has_source || stack->log->can_jump) &&
                            !encloses(call, site, event);
        if (!is_uncertain || will_return(call, event))
            return;
    }
}

static bool is_called_from(const TraceEvent *event, const OpenCall *call)
{
    const TracedFunction *caller = event->caller ? site_holder(event->caller) : NULL;
    return caller == call->holder || caller == call->function;
}

/* A caller that has hooks is the innermost open call, whatever the sizes of the frames. */
static void abandon_down_to_caller(CallStack *stack, const TraceEvent *event)
{
    if (!event->caller || !site_holder_has_hooks(event->caller))
        return;
    for (size_t depth = stack->open->len; depth > 0; depth--) {
        if (is_called_from(event, call_at(stack, depth - 1))) {
            abandon_down_to(stack, depth);
            return;
        }
    }
}

/* Whether the code of `event` runs in the frame of `call`. */
static bool shares_frame(const OpenCall *call, const TraceEvent *event)
{
    return event->hook && call->holder == site_holder(event->hook) &&
           (call->sp == event->sp || (event->is_sized && call->frame_end == event->frame_end));
}

static bool is_inlined(const TraceEvent *event)
{
    return event->hook && (site_holder(event->hook) != event->function || !event->hook->enters);
}

/* Ends the calls that cannot be open if this entry happens. Returns whether one that is left runs
 * in the same frame. */
static bool abandon_before_entry(CallStack *stack, const TraceEvent *event)
{
    for (size_t depth = stack->open->len; is_inlined(event) && depth > 0; depth--) {
        const OpenCall *call = call_at(stack, depth - 1);
        if (call->sp > event->frame_end)
            break;
        if (!shares_frame(call, event))
            continue;
        abandon_down_to(stack, depth);
        abandon_inlined(stack, event->hook, event);
        if (stack->open->len && shares_frame(innermost(stack), event))
            return true;
        break;
    }
    abandon_below(stack, event->frame_end);
    abandon_down_to_caller(stack, event);
    abandon_inlined(stack, event->caller, event);
    return false;
}

/* On a stack whose outer calls are unknown, the call site still shows one of them. */
static void adopt_caller(CallStack *stack, const TraceEvent *event)
{
    if (stack->open->len == 0 && !stack->is_complete && event->caller && event->is_sized)
        call_stack_inherit(stack, (FoundFrame){ .site = event->caller, .sp = event->frame_end });
}

static void enter(CallStack *stack, const TraceEvent *event)
{
    bool is_in_open_frame = abandon_before_entry(stack, event);
    if (stack->open->len == 0 && event->has_no_caller)
        stack->is_complete = true;
    adopt_caller(stack, event);

    OpenCall *outer = innermost(stack);
    bool is_direct = outer && (is_in_open_frame || outer->sp == event->frame_end ||
                               is_called_from(event, outer));
    bool is_new_handler = event->exception && event->has_no_caller && !is_in_open_frame;
    if (outer && outer->exception == EXCEPTION_UNKNOWN && is_direct && !is_new_handler)
        outer->exception = event->exception;
    bool is_root =
        !outer || is_new_handler || (event->exception && outer->exception != event->exception);
    /* With code that has no hooks in between, `outer` may be a call that a jump has left. */
    bool is_detached = !is_root && !is_direct && (outer->may_jump || outer->lost_callee) &&
                       !will_return(outer, event);
    if (is_direct)
        outer->lost_callee = false;

    calls_of(stack->log->calls, event->function->frames[false])->calls++;
    push(stack,
         (OpenCall){ .function = event->function,
                     .holder = event->hook ? site_holder(event->hook) : event->function,
                     .hook = event->hook,
                     .sp = event->sp,
                     .frame_end = event->frame_end,
                     .exception = event->exception,
                     .is_inlined = is_inlined(event),
                     .is_root = is_root || is_detached,
                     .may_jump = event->hook && event->hook->may_jump,
                     .is_timed = true },
         is_detached || !stack->is_complete);
}

/* A hook that was tail-called finds the frame freed, so its sp is that of the caller. */
static bool is_exit_of(const TraceEvent *event, const OpenCall *call)
{
    return call->function == event->function &&
           (event->frame_end == call->frame_end || (!event->is_tail_call && event->sp == call->sp));
}

static void leave(CallStack *stack, const TraceEvent *event)
{
    size_t depth = stack->open->len;
    while (depth > 0 && !is_exit_of(event, call_at(stack, depth - 1)))
        depth--;
    /* Where the frame's size is not known, or the compiler has split the function in two. */
    const OpenCall *call = innermost(stack);
    if (depth == 0 && call && call->function == event->function &&
        (!event->is_tail_call || event->sp > call->sp))
        depth = stack->open->len;
    if (depth == 0) {
        abandon_below(stack, event->sp);
        return;
    }
    abandon_down_to(stack, depth);
    pop(stack, true);
}

void call_stack_apply(CallStack *stack, const TraceEvent *event)
{
    if (event->is_entry)
        enter(stack, event);
    else
        leave(stack, event);
}

bool call_stack_charge(CallStack *stack, uint64_t cycles)
{
    OpenCall *call = innermost(stack);
    if (call && cycles > 0) {
        call->cycles += cycles;
        SampleBuffer buffer;
        RawSample *sample = sample_at(stack, stack->open->len - 1, &buffer);
        sample->weight = (double)cycles;
        symbolizer_add_sample(stack->log->symbolizer, sample);
    }
    return call != NULL;
}

void call_stack_mark_uncertain(CallStack *stack)
{
    for (size_t i = 0; i < stack->open->len; i++)
        call_at(stack, i)->is_timed = false;
}

bool call_stack_holds(const CallStack *stack, const TraceEvent *event)
{
    const OpenCall *call = innermost(stack);
    return call && event->frame_end >= call->sp && event->sp <= call_at(stack, 0)->frame_end;
}

bool call_stack_excludes(const CallStack *stack, const TraceEvent *event)
{
    if (stack->open->len == 0 || call_stack_holds(stack, event))
        return false;
    if (event->sp > call_at(stack, 0)->frame_end)
        return stack->is_complete;
    if (!event->is_entry || is_inlined(event))
        return false;
    if (event->has_no_caller)
        return true;
    if (!event->caller || !site_holder_has_hooks(event->caller))
        return false;
    for (size_t i = 0; i < stack->open->len; i++)
        if (is_called_from(event, call_at(stack, i)))
            return false;
    return true;
}
