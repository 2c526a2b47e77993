#include "commands/diff/worst.h"

#include <math.h>

#include "output/number.h"
#include "output/worst_pass.h"

static bool exceeds(double before, double after, double threshold)
{
    return after > before && 100 * (after - before) > threshold * before;
}

WorstChange worst_compare(const Run *before, const Run *after, double threshold)
{
    CostBounds was = run_worst_pass(before), is = run_worst_pass(after);
    WorstVerdict verdict = exceeds(was.high, is.low, threshold)   ? WORST_ROSE
                           : exceeds(was.low, is.high, threshold) ? WORST_UNDECIDED
                                                                  : WORST_HOLDS;
    return (WorstChange){ verdict, before, after, threshold, false };
}

void worst_confirm(WorstChange *change, double before, double after)
{
    if (change->verdict == WORST_UNDECIDED ||
        exceeds(before, after, change->threshold) == (change->verdict == WORST_ROSE))
        return;
    change->verdict = WORST_UNDECIDED;
    change->rests_on_extra_passes = true;
}

double worst_rise(const WorstChange *change)
{
    double before = run_max_pass(change->before), after = run_max_pass(change->after);
    return before == after ? 0 : 100 * (after - before) / before;
}

char *worst_line(const WorstChange *change)
{
    if (change->verdict == WORST_NOT_JUDGED || isnan(worst_rise(change)))
        return NULL;
    return g_strdup_printf("%s \u2192 %s %s, %+.1f%%",
                           number_grouped(run_max_pass(change->before)).text,
                           number_grouped(run_max_pass(change->after)).text,
                           run_unit_name(change->before->unit), worst_rise(change));
}

const char *worst_advice(const WorstChange *change)
{
    if (change->rests_on_extra_passes)
        return "It is a pass that the shorter run did not reach. Record both with the same "
               "--passes.";
    const char *advice = worst_pass_advice(change->after);
    return advice ? advice : worst_pass_advice(change->before);
}

json_t *worst_to_json(const WorstChange *change)
{
    static const char *const verdicts[] = {
        [WORST_HOLDS] = "pass", [WORST_ROSE] = "regression", [WORST_UNDECIDED] = "undecided"
    };
    if (change->verdict == WORST_NOT_JUDGED)
        return json_null();
    return json_pack("{so so so sf ss}", "base", number_json(run_max_pass(change->before)), "new",
                     number_json(run_max_pass(change->after)), "change_percent",
                     number_json(worst_rise(change)), "threshold_percent", change->threshold,
                     "verdict", verdicts[change->verdict]);
}
