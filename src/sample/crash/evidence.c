#include "sample/crash/evidence.h"

#include "elf/source.h"
#include "elf/symbols.h"
#include "sample/crash/faults.h"
#include "unwind/analysis/path_summary.h"

/* Where libraries, kernels and SDKs end up after a fatal error. Any loop under one is a crash. */
static const char *const PANIC_HANDLERS[] = {
    /* C and C++ */
    "abort", "__assert*", "__aeabi_assert", "__stack_chk_fail", "__chk_fail", "std::terminate*",
    "__cxa_pure_virtual",
    /* Rust */
    "*rust_begin_unwind", "core::panicking::*", "_defmt_panic",
    /* Start-up files and vendors' SDKs */
    "Default_Handler", "DefaultHandler*", "Error_Handler", "assert_failed", "panic",
    "hard_assertion_failure", "app_error_fault_handler", "mbed_die",
    /* Kernels */
    "vAssertCalled", "vApplicationStackOverflowHook", "vApplicationMallocFailedHook",
    "z_fatal_error", "arch_system_halt", "chSysHalt", "osRtxErrorNotify"
};

/* Working code has such names too, so they count only for a loop that does nothing. */
static const char FAILURE_WORDS[] = "assert|panic|fatal|abort|error|fail|(?<!de)fault|crash|^die$";

/* The frames of a thread or of one handler, innermost first. */
typedef struct {
    const Image *image;
    const StackFrame *frames;
    size_t depth;
} Context;

static bool is_panic_handler(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PANIC_HANDLERS); i++)
        if (g_pattern_match_simple(PANIC_HANDLERS[i], name))
            return true;
    return false;
}

static bool names_failure(const char *name)
{
    return g_regex_match_simple(FAILURE_WORDS, name, G_REGEX_CASELESS, 0);
}

static uint32_t address_in(const StackFrame *frame)
{
    return frame->address - (frame->kind == FRAME_CALLER);
}

/* The name of the frame's function, or of one inlined there, that `matches`; or NULL. */
static const char *find_name(const Image *image, const StackFrame *frame,
                             bool (*matches)(const char *name))
{
    SourceFrame sources[SOURCE_MAX_FRAMES];
    for (size_t i = image_source_at(image, address_in(frame), sources); i-- > 0;)
        if (sources[i].function && matches(sources[i].function))
            return sources[i].function;
    return NULL;
}

/* Whether one of the innermost `depth` frames is past its last chance to return. */
static bool cannot_return(Context context, size_t depth)
{
    bool never_returns = path_summary_at(context.image, context.frames[0].address).never_returns;
    for (size_t i = 1; i < depth && !never_returns; i++)
        never_returns =
            path_summary_after_call(context.image, context.frames[i].address).never_returns;
    return never_returns;
}

/* An assertion's loop is one way out of a function that otherwise returns. An idle loop is the
 * only way, or else is main's. */
static bool breaks_off_a_function(Context context)
{
    for (size_t i = 0; i < context.depth; i++) {
        const Symbol *function = image_function_at(context.image, address_in(&context.frames[i]));
        bool is_root = i > 0 && i + 1 == context.depth;
        if (!function || is_root || g_str_equal(function->raw_name, "main"))
            return false;
        if (path_summary_at(context.image, function->range.address).may_return)
            return true;
    }
    return false;
}

static CrashEvidence judge_empty_loop(Context context, bool sleeps)
{
    const StackFrame *leaf = context.frames;
    const Symbol *function = image_function_at(context.image, leaf->address);
    const char *name = find_name(context.image, leaf, names_failure);
    CrashEvidence evidence = { .function = name };
    if (name || (!sleeps && loop_has_interrupts_masked(context.image, leaf->address)))
        evidence.level = CRASH_ENDLESS_LOOP;
    else if (!sleeps && breaks_off_a_function(context))
        evidence.level = CRASH_IF_ALONE;
    if (!name)
        evidence.function = function ? symbol_name(context.image, function) : "an endless loop";
    return evidence;
}

static CrashEvidence judge(Context context, unsigned exception)
{
    bool is_fault = exception_is_fault(exception);
    CrashEvidence in_handler = { is_fault ? CRASH_IN_FAULT : CRASH_NONE, exception, NULL, 0 };
    if (!context.image || context.depth == 0)
        return in_handler;
    PathSummary leaf = path_summary_at(context.image, context.frames[0].address);
    if (exception && is_empty_loop(leaf))
        in_handler.level = CRASH_ENDLESS_LOOP;
    else if (is_fault && cannot_return(context, context.depth))
        in_handler.level = CRASH_NO_RETURN;
    if (in_handler.level)
        return in_handler;

    for (size_t i = context.depth; i-- > 0;) {
        const char *name = find_name(context.image, &context.frames[i], is_panic_handler);
        if (name && cannot_return(context, i + 1))
            return (CrashEvidence){ is_empty_loop(leaf) ? CRASH_ENDLESS_LOOP : CRASH_NO_RETURN,
                                    exception, name, 0 };
    }
    return is_empty_loop(leaf) ? judge_empty_loop(context, leaf.sleeps) : in_handler;
}

CrashEvidence crash_find(const Image *image, const StackFrame *frames, size_t depth,
                         unsigned exception)
{
    size_t own = MIN(depth, 1);
    while (own < depth && frames[own].kind != FRAME_INTERRUPTED)
        own++;
    CrashEvidence inner = judge((Context){ image, frames, own }, exception);
    if (own == depth)
        return inner;
    if (inner.exception)
        inner.interrupted = frames[own].address;
    /* Interrupts go on being served on top of a crash. */
    CrashEvidence outer = crash_find(image, frames + own, depth - own, frames[own].exception);
    return outer.level > inner.level ? outer : inner;
}

char *crash_describe(CrashEvidence evidence)
{
    if (evidence.function)
        return g_strdup_printf("it is stuck in %s", evidence.function);
    g_autofree char *name = exception_name(evidence.exception);
    return g_strdup_printf("it is stuck in the handler of %s", name);
}
