#include "session/halt_handler.h"

#include "base/clock.h"
#include "elf/symbols.h"
#include "session/semihosting.h"
#include "target/memory.h"

enum { BKPT_MASK = 0xFF00, BKPT = 0xBE00, BKPT_BYTES = 2 };

/* Calls come in runs, such as one for each character of a line. */
static const double RUN_OF_CALLS = 0.02;
static const double EAGER_PATIENCE = 0.0002;
static const double USUAL_PATIENCE = 0.1;

struct Attendant {
    Target *target;
    const Image *image;
    AttendantOptions options;
    Semihosting semihosting;
    uint64_t calls;
    double last_call;
    bool warned;
    bool has_failed;
    HaltClaim claim;
    void *claim_data;
    Snapshot snapshot;
};

Attendant *attendant_new(Target *target, const Image *image, AttendantOptions options)
{
    Attendant *attendant = g_new0(Attendant, 1);
    attendant->target = target;
    attendant->image = image;
    attendant->options = options;
    attendant->semihosting = (Semihosting){ .console = options.console, .started = clock_now() };
    return attendant;
}

void attendant_free(Attendant *attendant)
{
    g_free(attendant);
}

void attendant_claim_halts(Attendant *attendant, HaltClaim claim, void *data)
{
    attendant->claim = claim;
    attendant->claim_data = data;
}

static uint32_t register_value(const Attendant *attendant, CpuRegister number)
{
    return attendant->snapshot.registers.value[number];
}

static bool step_over_breakpoint(Attendant *attendant, GError **error)
{
    Target *target = attendant->target;
    uint32_t next = register_value(attendant, CPU_PC) + BKPT_BYTES;
    return target->ops->write_register(target, CPU_PC, next, error) &&
           target->ops->resume(target, error);
}

static bool serve_call(Attendant *attendant, GError **error)
{
    Target *target = attendant->target;
    uint32_t result;
    g_autoptr(GError) failure = NULL;
    semihosting_serve(&attendant->semihosting, target, register_value(attendant, CPU_R0),
                      register_value(attendant, CPU_R1), &result, &failure);
    attendant->calls++;
    attendant->last_call = clock_now();
    /* Even after an exit: with the debugger gone, the BKPT would be a fault. */
    bool resumed = target->ops->write_register(target, CPU_R0, result, failure ? NULL : error) &&
                   step_over_breakpoint(attendant, failure ? NULL : error);
    error_add(error, failure);
    return resumed && !failure;
}

static char *describe_place(const Attendant *attendant)
{
    uint32_t pc = register_value(attendant, CPU_PC);
    const Symbol *function = attendant->image ? image_function_at(attendant->image, pc) : NULL;
    if (!function)
        return g_strdup_printf("0x%08x", pc);
    return g_strdup_printf("0x%08x in %s", pc, symbol_name(attendant->image, function));
}

static bool serve_stop(Attendant *attendant, bool at_breakpoint, GError **error)
{
    Target *target = attendant->target;
    const char *what =
        at_breakpoint ? "the firmware hit a breakpoint (BKPT)" : "something else halted the core";
    g_autofree char *place = describe_place(attendant);
    attendant->has_failed = !attendant->options.resume;
    if (attendant->has_failed)
        return fail(error, FAILURE_TARGET,
                    "%s at %s, and it is left halted there\n"
                    "hint: --resume goes on from it",
                    what, place);
    if (at_breakpoint && !attendant->warned)
        attendant->options.warn("%s at %s; going on past it, and any others", what, place);
    attendant->warned |= at_breakpoint;
    return at_breakpoint ? step_over_breakpoint(attendant, error)
                         : target->ops->resume(target, error);
}

static bool serve_halt(Attendant *attendant, GError **error)
{
    Target *target = attendant->target;
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_R0) | REGISTER_BIT(CPU_R1) };
    if (attendant->claim)
        plan.registers |= REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_XPSR);
    Outcome outcome = { 0 };
    snapshot_clear(&attendant->snapshot);
    if (!target->ops->snapshot(target, &plan, &attendant->snapshot, &outcome, error))
        return false;
    /* The next look at the core finds it still halted. */
    if (outcome.result != PLAN_DONE)
        return true;
    /* A reset has set it going since it was looked at. */
    if (outcome.found == CORE_SLEEPING || outcome.found == CORE_LOCKED_UP)
        return target->ops->resume(target, error);

    bool served = false;
    if (attendant->claim &&
        !attendant->claim(attendant->claim_data, &attendant->snapshot.registers, &served, error))
        return false;
    if (served)
        return true;

    uint16_t code = 0;
    bool readable;
    if (!target_read_bytes(target, register_value(attendant, CPU_PC), &code, sizeof code, &readable,
                           error))
        return false;
    if (code == SEMIHOSTING_BKPT)
        return serve_call(attendant, error);
    bool at_breakpoint = (code & BKPT_MASK) == BKPT;
    if (outcome.found == CORE_RUNNING && !at_breakpoint)
        return target->ops->resume(target, error);
    return serve_stop(attendant, at_breakpoint, error);
}

static bool fail_locked_up(Attendant *attendant, GError **error)
{
    attendant->has_failed = true;
    return fail(error, FAILURE_TARGET,
                "the core has locked up, after a fault inside a fault handler\n"
                "hint: a stack overflow is the usual cause; --reset starts it afresh");
}

bool attendant_check(Attendant *attendant, GError **error)
{
    CoreState state;
    if (!attendant->target->ops->state(attendant->target, &state, error))
        return false;
    if (state == CORE_LOCKED_UP)
        return fail_locked_up(attendant, error);
    return state != CORE_HALTED || serve_halt(attendant, error);
}

bool attendant_serve(Attendant *attendant, CoreState found, GError **error)
{
    if (found == CORE_LOCKED_UP)
        return fail_locked_up(attendant, error);
    return found != CORE_HALTED || attendant_check(attendant, error);
}

double attendant_patience(const Attendant *attendant)
{
    bool is_calling = attendant->calls > 0 && clock_now() - attendant->last_call < RUN_OF_CALLS;
    return is_calling ? EAGER_PATIENCE : USUAL_PATIENCE;
}

bool attendant_has_failed(const Attendant *attendant)
{
    return attendant->has_failed;
}

uint64_t attendant_calls_served(const Attendant *attendant)
{
    return attendant->calls;
}
