#include <math.h>

#include "../harness/unit.h"
#include "sample/schedule.h"

enum { SAMPLES = 20000, PHASES = 10 };

static const double GAP = 0.01;

static void no_period_falls_into_step(void **state)
{
    static const double periods[] = { 0.01, 0.02, 0.005, 0.001, 0.03 };
    (void)state;
    g_random_set_seed(1);
    for (size_t row = 0; row < 2 * G_N_ELEMENTS(periods); row++) {
        double period = periods[row / 2];
        Schedule schedule = schedule_new(GAP, row % 2, 0);
        unsigned hits[PHASES] = { 0 };
        double now = 0;
        for (int i = 0; i < SAMPLES; i++) {
            now = schedule_next(&schedule, now);
            hits[(int)(fmod(now / period, 1) * PHASES)]++;
        }
        assert_true(fabs(now / (SAMPLES * GAP) - 1) < 0.01);
        for (int phase = 0; phase < PHASES; phase++)
            if (fabs(hits[phase] / (double)SAMPLES - 1.0 / PHASES) > 0.01)
                fail_msg("period %g: phase %d got %u samples", period, phase, hits[phase]);
    }
}

static void lost_time_is_not_made_up_for(void **state)
{
    (void)state;
    Schedule schedule = schedule_new(GAP, false, 0);
    double late = schedule_next(&schedule, 5);
    assert_true(late > 5);
    assert_true(schedule_next(&schedule, late) >= late + GAP / 2);
}

/* Firmware that spends alternate seconds of its own time in shallow and in deep stacks. */
static void halts_are_limited_without_bias(void **state)
{
    static const struct {
        bool limits_halts;
        double shallow, deep, min_halted, max_halted;
    } rows[] = {
        { true, 0.0001, 0.0005, 0.029, 0.031 },
        { true, 0.002, 0.02, 0.07, 0.1 },
        { true, 0.005, 0.1, 0.07, 0.1 },
        { false, 0.001, 0.005, 0.29, 0.31 },
    };
    (void)state;
    g_random_set_seed(1);
    for (size_t row = 0; row < G_N_ELEMENTS(rows); row++) {
        Schedule schedule = schedule_new(GAP, false, 0);
        schedule.limits_halts = rows[row].limits_halts;
        double now = 0, halted = 0, deep = 0;
        for (int i = 0; i < SAMPLES; i++) {
            now = schedule_next(&schedule, now);
            bool is_deep = fmod(now - halted, 2) >= 1;
            double halt = is_deep ? rows[row].deep : rows[row].shallow;
            schedule_add_halt(&schedule, halt);
            now += halt;
            halted += halt;
            deep += is_deep;
        }
        if (fabs(deep / SAMPLES - 0.5) > 0.015 || halted / now < rows[row].min_halted ||
            halted / now > rows[row].max_halted)
            fail_msg("row %zu: %g deep, %g halted", row, deep / SAMPLES, halted / now);
    }
}

static void the_limit_holds_when_halts_get_longer(void **state)
{
    (void)state;
    Schedule schedule = schedule_new(GAP, false, 0);
    schedule.limits_halts = true;
    double now = 0, halted = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double halt = i < SAMPLES / 2 ? 0.001 : 0.02;
        now = schedule_next(&schedule, now) + halt;
        halted += halt;
        schedule_add_halt(&schedule, halt);
        assert_true(i < SAMPLES / 2 || halted / now < 0.1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_period_falls_into_step),
        cmocka_unit_test(lost_time_is_not_made_up_for),
        cmocka_unit_test(halts_are_limited_without_bias),
        cmocka_unit_test(the_limit_holds_when_halts_get_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
