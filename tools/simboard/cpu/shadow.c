#include "cpu/shadow.h"

enum { SVCALL = 11, SVC_SIZE = 2 };

/* One run of a handler, or one task. */
typedef struct {
    GArray *calls; /* ShadowFrame, outermost first */
    uint16_t exception;
    ShadowSuspension suspended;
    bool made_svc; /* That is what suspended it. */
    /* In a system call, this many of the calls were made on the task's own stack. */
    unsigned waiting_calls;
} Activation;

struct Shadow {
    const Program *program;
    GPtrArray *nest;          /* Activations: Thread mode first, the running one last. */
    GHashTable *switched_out; /* Tasks' Activations, by the address of their exception frame. */
    ShadowCounts *counts;
    const ProgramSymbol *function; /* Of the latest instruction; may be NULL. */
    bool called;                   /* The next instruction is the first of a call. */
};

static Activation *activation_new(unsigned exception)
{
    Activation *activation = g_new0(Activation, 1);
    activation->calls = g_array_new(false, false, sizeof(ShadowFrame));
    activation->exception = exception;
    return activation;
}

static void activation_free(void *data)
{
    Activation *activation = data;
    g_array_unref(activation->calls);
    g_free(activation);
}

static Activation *running(const Shadow *shadow)
{
    return g_ptr_array_index(shadow->nest, shadow->nest->len - 1);
}

Shadow *shadow_new(const Program *program)
{
    Shadow *shadow = g_new0(Shadow, 1);
    shadow->program = program;
    shadow->nest = g_ptr_array_new_with_free_func(activation_free);
    shadow->switched_out = g_hash_table_new_full(NULL, NULL, NULL, activation_free);
    shadow->counts = g_new0(ShadowCounts, program->functions->len);
    return shadow;
}

void shadow_free(Shadow *shadow)
{
    g_ptr_array_unref(shadow->nest);
    g_hash_table_unref(shadow->switched_out);
    g_free(shadow->counts);
    g_free(shadow);
}

void shadow_reset(Shadow *shadow)
{
    g_hash_table_remove_all(shadow->switched_out);
    g_ptr_array_set_size(shadow->nest, 0);
    g_ptr_array_add(shadow->nest, activation_new(0));
    shadow->called = true;
}

static bool covers(const ProgramSymbol *function, uint32_t address)
{
    return function && address - function->address < function->size;
}

void shadow_count(Shadow *shadow, uint32_t pc, unsigned instructions)
{
    bool entered = shadow->called;
    shadow->called = false;
    if (!covers(shadow->function, pc)) {
        shadow->function = program_function_at(shadow->program, pc);
        entered = true;
    }
    if (!shadow->function)
        return;
    const ProgramSymbol *first = (const ProgramSymbol *)shadow->program->functions->data;
    ShadowCounts *counts = &shadow->counts[shadow->function - first];
    counts->calls += entered && pc == shadow->function->address;
    counts->instructions += instructions;
}

static const ShadowFrame *innermost(const GArray *calls)
{
    return calls->len ? &g_array_index(calls, ShadowFrame, calls->len - 1) : NULL;
}

static void pop(GArray *calls)
{
    g_array_set_size(calls, calls->len - 1);
}

static bool is_entry(const Shadow *shadow, uint32_t address)
{
    const ProgramSymbol *function = program_function_at(shadow->program, address);
    return function && function->address == address;
}

void shadow_call(Shadow *shadow, uint32_t return_address, uint32_t target, uint32_t sp)
{
    if (covers(shadow->function, target) && target != shadow->function->address &&
        !shadow->function->is_unsized)
        return;
    Activation *activation = running(shadow);
    /* A call of its own return address uses that up, unless the next function starts there. */
    if (activation->calls->len && innermost(activation->calls)->address == target &&
        !is_entry(shadow, target))
        pop(activation->calls);
    ShadowFrame call = { return_address, sp, false, activation->exception };
    g_array_append_val(activation->calls, call);
    shadow->called = true;
}

/* A longjmp, a throw or a switch helper returns to its caller, but not to the return address. */
static void leave_abruptly(const Shadow *shadow, uint32_t from, uint32_t target, uint32_t sp)
{
    GArray *calls = running(shadow)->calls;
    unsigned depth = calls->len;
    while (calls->len > running(shadow)->waiting_calls && innermost(calls)->sp < sp)
        pop(calls);

    const ShadowFrame *call = innermost(calls);
    if (!call || call->sp != sp)
        return;
    const ProgramSymbol *caller = program_function_at(shadow->program, call->address - 1);
    bool within_one_frame = calls->len == depth && covers(caller, from);
    if (covers(caller, target) && target != caller->address && !within_one_frame)
        pop(calls);
}

void shadow_jump(Shadow *shadow, uint32_t from, uint32_t target, uint32_t sp)
{
    GArray *calls = running(shadow)->calls;
    if (calls->len && innermost(calls)->address == target)
        pop(calls);
    else
        leave_abruptly(shadow, from, target, sp);
}

void shadow_abandon_stack(Shadow *shadow)
{
    g_array_set_size(running(shadow)->calls, 0);
    running(shadow)->waiting_calls = 0;
}

void shadow_load_sp(Shadow *shadow, uint32_t sp)
{
    const GArray *calls = running(shadow)->calls;
    if (calls->len && g_array_index(calls, ShadowFrame, 0).sp == sp)
        shadow_abandon_stack(shadow);
}

void shadow_enter_exception(Shadow *shadow, unsigned exception, ShadowSuspension suspended)
{
    /* An SVC that ends its function is still in it, whatever comes next. */
    if (exception == SVCALL && covers(shadow->function, suspended.pc - SVC_SIZE) &&
        !covers(shadow->function, suspended.pc))
        suspended.pc -= SVC_SIZE;
    running(shadow)->suspended = suspended;
    running(shadow)->made_svc = exception == SVCALL;
    g_ptr_array_add(shadow->nest, activation_new(exception));
    shadow->called = true;
}

/* A kernel may return from a system call on its function's behalf. */
static bool has_returned(const Activation *activation, ShadowSuspension frame)
{
    const ShadowFrame *call = activation ? innermost(activation->calls) : NULL;
    return call && call->address == frame.pc && call->sp == frame.sp &&
           activation->suspended.pc != frame.pc;
}

static bool starts_system_call(const Activation *activation, ShadowSuspension frame)
{
    return activation->made_svc && !activation->waiting_calls && activation->calls->len &&
           activation->suspended.on_process_stack && frame.returns_to_svc;
}

static bool ends_system_call(const Activation *activation, ShadowSuspension frame)
{
    return activation->made_svc && activation->waiting_calls && has_returned(activation, frame);
}

/* A handler may step the stacked pc on, but a pc in another function means a new task. */
static bool resumes(const Shadow *shadow, const Activation *activation, ShadowSuspension frame)
{
    return activation && activation->suspended.address == frame.address &&
           (has_returned(activation, frame) ||
            program_function_at(shadow->program, activation->suspended.pc) ==
                program_function_at(shadow->program, frame.pc) ||
            activation->suspended.pc + 2 == frame.pc);
}

static Activation *switched_out_task(const Shadow *shadow, ShadowSuspension frame)
{
    Activation *task = g_hash_table_lookup(shadow->switched_out, GUINT_TO_POINTER(frame.address));
    return resumes(shadow, task, frame) ? task : NULL;
}

static void switch_task(Shadow *shadow, ShadowSuspension resumed)
{
    Activation *next = switched_out_task(shadow, resumed);
    if (next)
        g_hash_table_steal(shadow->switched_out, GUINT_TO_POINTER(resumed.address));
    shadow->called = !next;

    Activation *old = g_ptr_array_steal_index(shadow->nest, shadow->nest->len - 1);
    g_hash_table_insert(shadow->switched_out, GUINT_TO_POINTER(old->suspended.address), old);
    g_ptr_array_add(shadow->nest, next ? next : activation_new(0));
}

void shadow_leave_exception(Shadow *shadow, ShadowSuspension resumed)
{
    if (shadow->nest->len > 1)
        g_ptr_array_set_size(shadow->nest, shadow->nest->len - 1);
    Activation *task = running(shadow);
    if (ends_system_call(task, resumed)) {
        task->waiting_calls = 0;
    } else if (!resumes(shadow, task, resumed)) {
        shadow->called = !switched_out_task(shadow, resumed) && starts_system_call(task, resumed);
        if (shadow->called)
            task->waiting_calls = task->calls->len;
        else
            switch_task(shadow, resumed);
    }
    if (has_returned(running(shadow), resumed))
        pop(running(shadow)->calls);
    /* Coming back to a function's first instruction is not a second call. */
    shadow->function = program_function_at(shadow->program, resumed.pc);
}

static void append_frames(GArray *frames, const Activation *activation, uint32_t pc, uint32_t sp)
{
    ShadowFrame top = { pc, sp, true, activation ? activation->exception : 0 };
    g_array_append_val(frames, top);
    for (unsigned i = activation ? activation->calls->len : 0; i-- > 0;)
        g_array_append_val(frames, g_array_index(activation->calls, ShadowFrame, i));
}

/* Whose frame is at the PSP, now that the handler of `below` has moved that; NULL if a new task's.
 */
static const Activation *next_task(const Shadow *shadow, const Activation *below,
                                   ShadowSuspension frame)
{
    bool is_copy = below->made_svc && frame.lr == below->suspended.lr;
    const Activation *task = switched_out_task(shadow, frame);
    if (!task && (is_copy || starts_system_call(below, frame) || ends_system_call(below, frame)))
        return below;
    return task;
}

static void append_next_task(GArray *frames, const Activation *task, ShadowSuspension frame)
{
    unsigned top = frames->len;
    if (task && task->made_svc && frame.pc == task->suspended.pc + SVC_SIZE &&
        !has_returned(task, frame))
        frame.pc = task->suspended.pc;
    append_frames(frames, task, frame.pc, frame.sp);
    if (has_returned(task, frame))
        g_array_remove_index(frames, top + 1);
}

void shadow_frames(const Shadow *shadow, uint32_t pc, uint32_t sp, ShadowSuspension process,
                   GArray *frames)
{
    g_array_set_size(frames, 0);
    append_frames(frames, running(shadow), pc, sp);
    for (unsigned i = shadow->nest->len - 1; i-- > 0;) {
        const Activation *below = g_ptr_array_index(shadow->nest, i);
        /* Until the handler returns, nothing says whether that frame has floats. */
        if (below->waiting_calls && below->made_svc && below->calls->len &&
            innermost(below->calls)->address == process.pc)
            process.sp = innermost(below->calls)->sp;
        if (below->suspended.on_process_stack && below->suspended.address != process.address)
            append_next_task(frames, next_task(shadow, below, process), process);
        else
            append_frames(frames, below, below->suspended.pc, below->suspended.sp);
    }
}

const ShadowCounts *shadow_counts(const Shadow *shadow)
{
    return shadow->counts;
}
