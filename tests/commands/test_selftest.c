/* The self-test's checks fail on a target that lies in ways that the virtual board cannot. */
#include "../harness/unit.h"
#include "arm/debug_registers.h"
#include "commands/selftest/checks.h"
#include "os/signals.h"

static uint32_t accesses;

static bool read_garbled(Target *target G_GNUC_UNUSED, Span span, uint32_t *words, bool *readable,
                         GError **error G_GNUC_UNUSED)
{
    for (uint32_t i = 0; i < span.count; i++)
        words[i] = span.address == CPUID ? 0x410FC241 ^ (++accesses % 16 == 0) : 0;
    *readable = true;
    return true;
}

/* Its pc never reads the same twice, and its other registers are 0. */
static bool snapshot_drifting(Target *target, const Plan *plan, Snapshot *snapshot,
                              Outcome *outcome, GError **error)
{
    for (CpuRegister number = 0; number <= CPU_XPSR; number++)
        registers_set(&snapshot->registers, number, number == CPU_PC ? 2 * ++accesses : 0);
    outcome->found = CORE_RUNNING;
    return target_read_plan(target, plan, snapshot, outcome, error);
}

static bool resume(Target *target G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool always_running(Target *target G_GNUC_UNUSED, CoreState *state,
                           GError **error G_GNUC_UNUSED)
{
    *state = CORE_RUNNING;
    return true;
}

static void note_failure(void *failed, const char *check, SelftestResult result,
                         const char *finding G_GNUC_UNUSED)
{
    if (result == SELFTEST_FAIL)
        g_string_append_printf(failed, "%s; ", check);
    if (g_str_equal(check, "second look"))
        stop_request();
}

static void wrong_data_fails_the_checks(void **state G_GNUC_UNUSED)
{
    static const TargetOps ops = { .snapshot = snapshot_drifting,
                                   .resume = resume,
                                   .state = always_running,
                                   .read = read_garbled };
    Target target = { .ops = &ops };
    Core core = { .target = &target,
                  .halt_handler = halt_handler_new(&target, NULL, (HaltHandlerOptions){ 0 }) };
    UnwindOptions unwind = { .method = UNWIND_FP };
    g_autoptr(Unwinder) unwinder = unwinder_new(NULL, unwind);
    g_autoptr(GString) failed = g_string_new(NULL);

    assert_true(
        selftest_run(&(Selftest){ &core, NULL, unwinder, unwind, note_failure, failed }, NULL));
    assert_string_equal(failed->str, "round trips; second look; ");
    halt_handler_free(core.halt_handler);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(wrong_data_fails_the_checks) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
