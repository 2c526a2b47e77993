/* Seeded trials of the gate on changes that move work between functions, or add some. */
#include "../harness/unit.h"

#include <math.h>

#include "commands/diff/comparison.h"

/* `make bench` builds this with more trials. */
#ifndef TRIALS
#define TRIALS 3
#endif

enum { SAMPLES = 20000, BYSTANDERS = 30, MAX_PATHS = 6 };

/* A stack, and its true cost on each side in percent of the base's total. */
typedef struct {
    const char *stack;
    double before;
    double after;
} Path;

typedef struct {
    const char *name;
    const char *culprit;   /* the one function to be named; NULL if the gate must pass */
    Path paths[MAX_PATHS]; /* bystanders make up the rest of the 100 */
} Scenario;

static const Scenario SCENARIOS[] = {
    { "a rename", NULL, { { "work;old", 30, 0 }, { "work;new", 0, 30 }, { "work", 5, 5 } } },
    { "a renamed caller", NULL, { { "old;leaf", 30, 0 }, { "new;leaf", 0, 30 } } },
    { "a replacement of equal cost",
      NULL,
      { { "work;old", 30, 0 },
        { "work;new", 0, 10 },
        { "work;new;copy", 0, 20 },
        { "send;copy", 10, 10 } } },
    { "a faster replacement", NULL, { { "work;old", 40, 0 }, { "work;new", 0, 13 } } },
    { "a speed-up", NULL, { { "work;leaf", 40, 13 } } },
    { "a speed-up with a smaller rise", NULL, { { "work;leaf", 40, 13 }, { "send", 10, 15 } } },
    { "a merge", NULL, { { "rx;a", 20, 20 }, { "tx;b", 15, 0 }, { "tx;a", 0, 15 } } },
    { "a merge undone", NULL, { { "work;a", 35, 20 }, { "work;b", 0, 15 } } },
    { "inlined at one of two callers",
      NULL,
      { { "rx", 5, 25 }, { "rx;crc", 20, 0 }, { "tx;crc", 10, 10 } } },
    { "no longer inlined", NULL, { { "rx", 40, 35 }, { "rx;crc", 0, 5 } } },
    { "added work", "log", { { "work", 5, 5 }, { "work;leaf", 30, 30 }, { "work;log", 0, 4 } } },
    { "added work with a rename",
      "log",
      { { "work;old", 10, 0 }, { "work;new", 0, 10 }, { "work;log", 0, 4 } } },
    { "renamed and slower", "new", { { "work;old", 10, 0 }, { "work;new", 0, 14 } } },
    { "slower under a renamed caller",
      "leaf",
      { { "old;leaf", 10, 0 }, { "new;leaf", 0, 14 }, { "old", 5, 0 }, { "new", 0, 5 } } },
};

static void add_stack(Profile *profile, GArray *limits, const char *path, double cost)
{
    g_autofree char *whole = g_strconcat("main;", path, NULL);
    g_auto(GStrv) names = g_strsplit(whole, ";", 0);
    FrameId frames[8];
    size_t depth = 0;
    for (; names[depth]; depth++)
        frames[depth] = profile_intern_frame(
            profile,
            (ProfileFrame){ .name = names[depth], .role = frame_role_of_name(names[depth]) });
    profile_intern_stack(profile, frames, depth);
    cost += limits->len ? g_array_index(limits, double, limits->len - 1) : 0;
    g_array_append_val(limits, cost);
}

/* The total is either the exact cost of a pass, or a CPU load that starts at 80%. */
static BatchedRun *simulate(const Scenario *scenario, bool after, TotalKind total, GRand *random)
{
    BatchedRun *trial = batched_run_new("run");
    Profile *profile = batched_run_profile(trial);
    *profile_edit_run(profile) =
        (Run){ .mode = MODE_HALT, .unit = UNIT_CYCLES, .sleep_visible = true };
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(double));
    double rest = 100;
    for (const Path *path = scenario->paths; path->stack; path++) {
        add_stack(profile, limits, path->stack, after ? path->after : path->before);
        rest -= path->before;
    }
    for (int i = 1; i <= BYSTANDERS; i++) {
        g_autofree char *name = g_strdup_printf("f%d", i);
        add_stack(profile, limits, name, rest * log(1 + 1.0 / i) / log(BYSTANDERS + 1));
    }
    double cost = g_array_index(limits, double, limits->len - 1);
    if (total == TOTAL_LOAD)
        add_stack(profile, limits, "[sleep]", 125 - cost);
    else
        profile_add_pass(profile, (ProfilePass){ PASS_TIMED, .cost = llround(1000 * cost) });
    for (int i = 0; i < SAMPLES; i++) {
        double draw = g_rand_double(random) * g_array_index(limits, double, limits->len - 1);
        StackId id = 0;
        while (g_array_index(limits, double, id) <= draw)
            id++;
        profile_add_sample(profile, (ProfileSample){ id, .weight = 1 });
    }
    return trial;
}

static bool blames_only(const Comparison *comparison, const char *culprit)
{
    int named = 0, others = 0;
    for (guint i = 0; i < comparison->functions->len; i++) {
        const FunctionChange *function = &g_array_index(comparison->functions, FunctionChange, i);
        if (function->verdict == VERDICT_REGRESSION && !function->inclusive)
            ++*(g_str_equal(function->name, culprit) ? &named : &others);
    }
    return named == 1 && others == 0;
}

static bool is_judged_right(const Scenario *scenario, TotalKind total, GRand *random)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    g_ptr_array_add(before, simulate(scenario, false, total, random));
    g_ptr_array_add(after, simulate(scenario, true, total, random));
    g_autoptr(Comparison) comparison =
        comparison_new(before, after, (Detail){ 0 }, DEFAULT_GATE_RULES, NULL);
    assert_int_equal(comparison->total_kind, total);
    if (!scenario->culprit)
        return comparison_outcome(comparison) == OUTCOME_PASS;
    return comparison_outcome(comparison) == OUTCOME_REGRESSION &&
           blames_only(comparison, scenario->culprit);
}

static void moved_work_passes_and_added_work_is_named(void **state)
{
    (void)state;
    int broken = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(SCENARIOS); i++) {
        for (TotalKind total = TOTAL_LOAD; total <= TOTAL_PASS; total++) {
            g_autoptr(GRand) random = g_rand_new_with_seed(2 * i + total);
            int right = 0;
            for (int trial = 0; trial < TRIALS; trial++)
                right += is_judged_right(&SCENARIOS[i], total, random);
            print_message("%s, by %s: %s %d of %d\n", SCENARIOS[i].name,
                          total == TOTAL_LOAD ? "load" : "passes",
                          SCENARIOS[i].culprit ? "caught and named" : "passed", right, TRIALS);
            broken += 200 * (TRIALS - right) > (SCENARIOS[i].culprit ? 10 : 1) * TRIALS;
        }
    }
    assert_int_equal(broken, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moved_work_passes_and_added_work_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
