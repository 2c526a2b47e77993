/* Seeded trials of the gate, on runs whose true shares are known. */
#include "../harness/unit.h"

#include <math.h>

#include "commands/diff/comparison.h"

/* `make bench` builds this with more trials. */
#ifndef TRIALS
#define TRIALS 100
#endif

enum { FUNCTIONS = 50 };

typedef struct {
    const char *name;
    int samples;   /* of each run */
    int runs;      /* a side */
    int phase;     /* the mean number of samples for which the firmware stays in a function */
    bool bursts;   /* and each such stay is one burst of exactly that length */
    double spread; /* between runs, of the suspect's share: the standard deviation */
    double before; /* the suspect's true share */
    double after;
    ComparisonOutcome outcome; /* which comes from `least` to `most` times in 100 */
    int min;
    int most;
} Scenario;

/* Function 0 is the suspect. The others share the rest very unevenly. */
static StackId draw_function(GRand *random, double suspect)
{
    if (g_rand_double(random) < suspect)
        return 0;
    return (StackId)pow(FUNCTIONS, g_rand_double(random));
}

static double draw_normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * M_PI * g_rand_double(random));
}

static BatchedRun *simulate(const Scenario *scenario, double suspect, GRand *random)
{
    BatchedRun *trial = batched_run_new("run");
    Profile *profile = batched_run_profile(trial);
    profile_edit_run(profile)->mode = MODE_PC;
    for (int i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("f%d", i);
        FrameId frame = profile_intern_frame(profile, (ProfileFrame){ .name = name });
        profile_intern_stack(profile, &frame, 1);
    }
    suspect += scenario->spread * draw_normal(random);
    ProfileSample sample = { draw_function(random, suspect), .weight = 1 };
    for (int i = 0; i < scenario->samples; i++) {
        sample.in_burst = scenario->bursts && i % scenario->phase != 0;
        if (scenario->bursts ? !sample.in_burst : g_rand_int_range(random, 0, scenario->phase) == 0)
            sample.stack = draw_function(random, suspect);
        profile_add_sample(profile, sample);
    }
    return trial;
}

static bool has_outcome(const Scenario *scenario, GRand *random)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    for (int run = 0; run < scenario->runs; run++) {
        g_ptr_array_add(before, simulate(scenario, scenario->before, random));
        g_ptr_array_add(after, simulate(scenario, scenario->after, random));
    }
    GateRules rules = DEFAULT_GATE_RULES;
    rules.shares_only = true;
    g_autoptr(Comparison) comparison = comparison_new(before, after, (Detail){ 0 }, rules, NULL);
    if (comparison_outcome(comparison) != scenario->outcome)
        return false;
    bool must_name = scenario->outcome == OUTCOME_REGRESSION && scenario->after > scenario->before;
    return !must_name ||
           g_str_equal(g_array_index(comparison->functions, FunctionChange, 0).name, "f0");
}

static void outcomes_come_as_often_as_promised(void **state)
{
    static const Scenario scenarios[] = {
        { "equal runs pass", 20000, 1, 1, false, 0, 0.10, 0.10, OUTCOME_PASS, 99, 100 },
        { "10% to 13% is caught and named", 20000, 1, 1, false, 0, 0.10, 0.13, OUTCOME_REGRESSION,
          95, 100 },
        { "half a point passes", 20000, 1, 1, false, 0, 0.10, 0.105, OUTCOME_PASS, 99, 100 },
        { "50 samples are undecided", 50, 1, 1, false, 0, 0.10, 0.10, OUTCOME_UNDECIDED, 99, 100 },
        { "false alarms, 1,000 samples", 1000, 1, 1, false, 0, 0.10, 0.10, OUTCOME_REGRESSION, 0,
          1 },
        { "false alarms, phases of 5", 20000, 1, 5, false, 0, 0.10, 0.10, OUTCOME_REGRESSION, 0,
          1 },
        { "false alarms, phases of 50", 20000, 1, 50, false, 0, 0.10, 0.10, OUTCOME_REGRESSION, 0,
          1 },
        { "false alarms, phases of 500", 20000, 1, 500, false, 0, 0.10, 0.10, OUTCOME_REGRESSION, 0,
          1 },
        { "false alarms, phases of 2,000", 20000, 1, 2000, false, 0, 0.10, 0.10, OUTCOME_REGRESSION,
          0, 1 },
        { "false alarms, bursts of 100", 20000, 1, 100, true, 0, 0.10, 0.10, OUTCOME_REGRESSION, 0,
          1 },
        { "200 bursts are undecided", 20000, 1, 100, true, 0, 0.10, 0.10, OUTCOME_UNDECIDED, 99,
          100 },
        { "false alarms, 4 unsteady runs", 5000, 4, 1, false, 0.04, 0.20, 0.20, OUTCOME_REGRESSION,
          0, 1 },
        { "4 steady runs catch 10% to 13%", 5000, 4, 1, false, 0, 0.10, 0.13, OUTCOME_REGRESSION,
          95, 100 },
        { "false alarms, phases of 5,000", 20000, 1, 5000, false, 0, 0.10, 0.10, OUTCOME_REGRESSION,
          0, 1 },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        const Scenario *scenario = &scenarios[i];
        g_autoptr(GRand) random = g_rand_new_with_seed(i);
        int count = 0;
        for (int trial = 0; trial < TRIALS; trial++)
            count += has_outcome(scenario, random);
        print_message("%s: %d of %d\n", scenario->name, count, TRIALS);
        assert_in_range(100 * count, scenario->min * TRIALS, scenario->most * TRIALS);
    }
}

/* From the tables of Student's t, for a chance of 0.0005 on one side. */
static void margins_follow_students_t(void **state)
{
    static const struct {
        double freedom;
        double quantile;
    } cases[] = { { 4, 8.610 }, { 7, 5.408 }, { 14, 4.140 }, { 60, 3.460 }, { INFINITY, 3.291 } };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Estimate unit = { .variance = 1, .satterthwaite_sum = 1 / cases[i].freedom };
        double ratio = estimate_margin(unit, z_score_of_chance(0.0005)) / cases[i].quantile;
        if (ratio < 0.999 || ratio > 1.05)
            fail_msg("%g degrees of freedom: %g times the true quantile", cases[i].freedom, ratio);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outcomes_come_as_often_as_promised),
        cmocka_unit_test(margins_follow_students_t),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
