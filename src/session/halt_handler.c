#include "session/halt_handler.h"

#include "arm/thumb.h"
#include "base/clock.h"
#include "elf/symbols.h"
#include "session/m7_erratum.h"
#include "session/semihosting.h"
#include "target/memory.h"

enum { BKPT_BYTES = 2 };

/* Semihosting calls come close together, such as one for each character of a line. */
static const double FAST_POLL_SECONDS = 0.02;
static const double FAST_POLL_INTERVAL = 0.0002;
static const double DEFAULT_POLL_INTERVAL = 0.1;

struct HaltHandler {
    Target *target;
    const Image *image;
    HaltHandlerOptions options;
    Semihosting semihosting;
    uint64_t semihosting_calls;
    double last_semihosting_time;
    bool warned;
    bool has_failed;
    HaltHook hook;
    void *hook_data;
    Snapshot snapshot;
};

HaltHandler *halt_handler_new(Target *target, const Image *image, HaltHandlerOptions options)
{
    HaltHandler *handler = g_new0(HaltHandler, 1);
    handler->target = target;
    handler->image = image;
    handler->options = options;
    handler->semihosting = (Semihosting){ .console = options.console, .started = clock_now() };
    return handler;
}

void halt_handler_free(HaltHandler *handler)
{
    g_free(handler);
}

void halt_handler_set_hook(HaltHandler *handler, HaltHook hook, void *data)
{
    handler->hook = hook;
    handler->hook_data = data;
}

static uint32_t register_value(const HaltHandler *handler, CpuRegister number)
{
    return handler->snapshot.registers.value[number];
}

static bool step_over_breakpoint(HaltHandler *handler, GError **error)
{
    Target *target = handler->target;
    uint32_t next = register_value(handler, CPU_PC) + BKPT_BYTES;
    return target->ops->write_register(target, CPU_PC, next, error) &&
           target->ops->resume(target, error);
}

static bool serve_semihosting(HaltHandler *handler, GError **error)
{
    Target *target = handler->target;
    uint32_t result;
    g_autoptr(GError) failure = NULL;
    semihosting_serve(&handler->semihosting, target, register_value(handler, CPU_R0),
                      register_value(handler, CPU_R1), &result, &failure);
    handler->semihosting_calls++;
    handler->last_semihosting_time = clock_now();
    /* Even after an exit: with the debugger gone, the BKPT would be a fault. */
    bool resumed = target->ops->write_register(target, CPU_R0, result, failure ? NULL : error) &&
                   step_over_breakpoint(handler, failure ? NULL : error);
    error_add(error, failure);
    return resumed && !failure;
}

static char *describe_pc(const HaltHandler *handler)
{
    uint32_t pc = register_value(handler, CPU_PC);
    const Symbol *function = handler->image ? image_function_at(handler->image, pc) : NULL;
    if (!function)
        return g_strdup_printf("0x%08x", pc);
    return g_strdup_printf("0x%08x in %s", pc, symbol_name(handler->image, function));
}

static bool serve_unexpected_halt(HaltHandler *handler, bool at_breakpoint, GError **error)
{
    Target *target = handler->target;
    const char *what =
        at_breakpoint ? "the firmware hit a breakpoint (BKPT)" : "something else halted the core";
    g_autofree char *place = describe_pc(handler);
    handler->has_failed = !handler->options.resume;
    if (handler->has_failed)
        return fail(error, FAILURE_TARGET,
                    "%s at %s, and it is left halted there\n"
                    "hint: --resume continues from there",
                    what, place);
    if (at_breakpoint && !handler->warned)
        handler->options.warn("%s at %s; continuing past it and any others", what, place);
    handler->warned |= at_breakpoint;
    return at_breakpoint ? step_over_breakpoint(handler, error)
                         : target->ops->resume(target, error);
}

static bool serve_halt(HaltHandler *handler, GError **error)
{
    Target *target = handler->target;
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_R0) | REGISTER_BIT(CPU_R1) };
    if (handler->hook)
        plan.registers |= REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_XPSR) | REGISTER_BIT(CPU_LR) |
                          REGISTER_BIT(CPU_PSP);
    Outcome outcome = { 0 };
    snapshot_clear(&handler->snapshot);
    if (!target->ops->snapshot(target, &plan, &handler->snapshot, &outcome, error))
        return false;
    /* The next poll finds it still halted. */
    if (outcome.result != PLAN_DONE)
        return true;
    /* A reset has restarted it since the poll. */
    if (outcome.found == CORE_SLEEPING || outcome.found == CORE_LOCKED_UP)
        return target->ops->resume(target, error);

    bool served = false;
    if (handler->hook &&
        !handler->hook(handler->hook_data, &handler->snapshot.registers, &served, error))
        return false;
    if (served)
        return true;

    uint16_t code = 0;
    bool readable;
    if (!target_read_bytes(target, register_value(handler, CPU_PC), &code, sizeof code, &readable,
                           error))
        return false;
    if (code == THUMB_SEMIHOSTING_BKPT)
        return serve_semihosting(handler, error);
    bool at_breakpoint = code >> 8 == THUMB_BKPT_HIGH_BYTE;
    bool is_spurious = outcome.found == CORE_RUNNING && !at_breakpoint;
    if (!is_spurious && !at_breakpoint && !m7_halted_in_handler(target, &is_spurious, error))
        return false;
    if (is_spurious)
        return target->ops->resume(target, error);
    return serve_unexpected_halt(handler, at_breakpoint, error);
}

static bool fail_locked_up(HaltHandler *handler, GError **error)
{
    handler->has_failed = true;
    return fail(error, FAILURE_TARGET,
                "the core has locked up, after a fault inside a fault handler\n"
                "hint: a stack overflow is the usual cause; --reset restarts the firmware");
}

bool halt_handler_check(HaltHandler *handler, GError **error)
{
    CoreState state;
    if (!handler->target->ops->state(handler->target, &state, error))
        return false;
    if (state == CORE_LOCKED_UP)
        return fail_locked_up(handler, error);
    return state != CORE_HALTED || serve_halt(handler, error);
}

bool halt_handler_serve(HaltHandler *handler, CoreState found, GError **error)
{
    if (found == CORE_LOCKED_UP)
        return fail_locked_up(handler, error);
    return found != CORE_HALTED || halt_handler_check(handler, error);
}

double halt_handler_poll_interval(const HaltHandler *handler)
{
    bool is_semihosting = handler->semihosting_calls > 0 &&
                          clock_now() - handler->last_semihosting_time < FAST_POLL_SECONDS;
    return is_semihosting ? FAST_POLL_INTERVAL : DEFAULT_POLL_INTERVAL;
}

bool halt_handler_has_failed(const HaltHandler *handler)
{
    return handler->has_failed;
}

uint64_t halt_handler_semihosting_calls(const HaltHandler *handler)
{
    return handler->semihosting_calls;
}
