#include "cli/crash_watch.h"

#include <math.h>

#include "arm/exception.h"
#include "cli/command.h"
#include "cli/stack_listing.h"
#include "cli/task_listing.h"
#include "cli/values.h"
#include "elf/code.h"

struct CrashWatch {
    const Cores *cores;
    const Image *image;
    CrashMonitor *monitors[CORES_MAX];
};

bool crash_watch_expect(const char *what, const char *timeout, double duration,
                        Expectation *expectation, GError **error)
{
    *expectation = (Expectation){ what, duration == 0 ? DEFAULT_TIMEOUT : INFINITY };
    if (!value_duration("--timeout", timeout, &expectation->timeout, error))
        return false;
    if (isinf(expectation->timeout) && (timeout || isinf(duration)))
        expectation->what = NULL;
    return true;
}

CrashWatch *crash_watch_start(Cores *cores, const Image *image, Expectation expectation)
{
    CrashWatch *watch = g_new(CrashWatch, 1);
    *watch = (CrashWatch){ .cores = cores, .image = image };
    for (size_t i = 0; i < cores->count; i++) {
        watch->monitors[i] = crash_monitor_new(&cores->core[i], image, expectation);
        cores_add_poller(cores, (Poller){ crash_monitor_poll, watch->monitors[i] });
        cores_add_sink(cores, (SampleSink){ crash_monitor_add_sample, watch->monitors[i] });
    }
    return watch;
}

static bool faulted_after_sleep(const Image *image, const Backtrace *backtrace)
{
    enum { NEAR_BYTES = 32 };
    bool is_fault =
        backtrace->broken_by == BREAK_LOCKUP ||
        exception_is_fault(backtrace->dump->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK);
    for (size_t i = 0; is_fault && i < backtrace->stack.depth; i++)
        for (uint32_t back = 0; back < NEAR_BYTES; back += 2)
            if (sleep_ends_at(image, backtrace->stack.frames[i].address - back))
                return true;
    return false;
}

static void add_backtrace(const CrashWatch *watch, size_t index, GError *error)
{
    const Backtrace *backtrace = crash_monitor_backtrace(watch->monitors[index]);
    if (!backtrace)
        return;
    g_autoptr(StackListing) listing = stack_listing_new(watch->image);
    stack_listing_add_core(listing, watch->cores->core[index].number, backtrace, NULL);
    stack_listing_add_to_error(listing, error);
    GString *message = g_string_new(error->message);
    if (watch->cores->core[index].target->has_set_sleep_bits &&
        faulted_after_sleep(watch->image, backtrace))
        g_string_append(message, "\nhint: the fault came just after a WFI, and the DBGMCU bits "
                                 "that fpprof sets to debug in sleep may be the cause; "
                                 "see if it faults with no debugger, or put an ISB after the WFI");
    g_free(error->message);
    error->message = g_string_free(message, FALSE);
}

static void replace_hint(GError *error, const char *hint)
{
    const char *old = g_strrstr(error->message, "\nhint: ");
    int kept = (int)(old ? (size_t)(old - error->message) : strlen(error->message));
    char *message = g_strdup_printf("%.*s\nhint: %s", kept, error->message, hint);
    g_free(error->message);
    error->message = message;
}

/* A task that is stuck is not running, so the core's own stack shows only the idle loop. */
static void add_tasks(const CrashWatch *watch, size_t index, const Rtos *rtos, GError *error)
{
    const Core *core = &watch->cores->core[index];
    BacktraceOptions options = crash_monitor_backtrace_options(watch->monitors[index]);
    TaskListing *tasks = task_listing_new(watch->image, rtos, options.unwinder);
    if (!tasks)
        return;
    g_autoptr(Backtrace) backtrace = NULL;
    g_autoptr(StackListing) listing = stack_listing_new(watch->image);
    if (task_listing_prepare(tasks, core->target, core->number, &options.hook, NULL) &&
        backtrace_try(core->target, &options, &backtrace, NULL) && backtrace &&
        task_listing_add_to(tasks, core->target, listing, NULL)) {
        if (task_listing_has_deadlock(tasks))
            replace_hint(error, "no --timeout outlasts a deadlock; let those tasks take their "
                                "mutexes in the same order");
        stack_listing_add_to_error(listing, error);
    }
    task_listing_free(tasks);
}

static bool conclude(const CrashWatch *watch, size_t index, GError **error)
{
    CrashMonitor *monitor = watch->monitors[index];
    if (!crash_monitor_conclude(monitor, watch->cores, error))
        return false;
    if (crash_monitor_is_suspicious(monitor))
        command_warn("core %u was still at work in a fault handler when the run ended\n"
                     "hint: `fpprof backtrace` shows the fault",
                     watch->cores->core[index].number);
    return true;
}

bool crash_watch_finish(CrashWatch *watch, const Rtos *rtos, bool *firmware_failed, GError **error)
{
    const Cores *cores = watch->cores;
    bool is_alive = true;
    for (size_t i = 0; i < cores->count && error && !*error; i++)
        is_alive = conclude(watch, i, error);
    for (size_t i = 0; i < cores->count && error && *error; i++) {
        const Core *core = &cores->core[i];
        bool is_dead = crash_monitor_has_failed(watch->monitors[i]) ||
                       halt_handler_has_failed(core->halt_handler);
        if (is_dead)
            add_backtrace(watch, i, *error);
        if (watch->image && crash_monitor_has_timed_out(watch->monitors[i]))
            add_tasks(watch, i, rtos, *error);
        *firmware_failed |= is_dead || core->target->ended;
    }
    for (size_t i = 0; i < cores->count; i++)
        crash_monitor_free(watch->monitors[i]);
    g_free(watch);
    return is_alive;
}
