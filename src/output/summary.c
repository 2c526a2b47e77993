#include "output/summary.h"

#include <math.h>

#include "base/text.h"
#include "output/number.h"

const char *summary_weight_heading(const Run *run)
{
    return run->mode == MODE_TRACE   ? "Cycles"
           : run->mode == MODE_COUNT ? "Instructions"
                                     : "Samples";
}

char *summary_title(const Run *run)
{
    g_autofree char *name = g_path_get_basename(run->elf ? run->elf : "Profile");
    return text_printable(name);
}

static Number percentile(const Run *run, unsigned percent)
{
    return number_grouped((double)pass_costs_percentile(run->pass_costs, percent));
}

char *summary_pass_spread(const Run *run)
{
    if (!run->pass_costs)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "min %s, median %s, p99 %s, max %s", percentile(run, 0).text,
                    percentile(run, 50).text, percentile(run, 99).text, percentile(run, 100).text);
    if (run->unit == UNIT_INSTRUCTIONS && run->mode != MODE_COUNT && run->idle_samples)
        g_string_append(text, ", with their idle time");
    if (!run->all_passes_timed)
        g_string_append_printf(text, " of the %s measured, which may not be all",
                               number_grouped((double)pass_costs_count(run->pass_costs)).text);
    return g_string_free(text, FALSE);
}

static void append_filter(GString *line, const Profile *shown)
{
    double kept = profile_weight(shown), all = profile_weight(profile_unfiltered(shown));
    g_string_append_printf(line, "; %s", profile_filter_text(shown));
    if (kept < all)
        g_string_append_printf(line, " keeps %s (%.1f%%)", number_grouped(kept).text,
                               100 * kept / all);
}

/* In a way that adds up to the run's instructions, which include the idle ones. */
static void append_pass_cost(GString *line, const Run *run)
{
    double length = round(run_pass_length(run)), cost = run_pass_cost(run);
    g_string_append(line, ", ");
    if (run->passes > 0)
        g_string_append_printf(line, "%s pass%s, ", number_grouped((double)run->passes).text,
                               run->passes > 1 ? "es" : "");
    if (length > round(cost)) {
        cost = round(cost);
        g_string_append_printf(line, "%s less %s idle = ", number_grouped(length).text,
                               number_grouped(length - cost).text);
    }
    g_string_append_printf(line, "%s %s a pass", number_grouped(cost).text,
                           run_unit_name(run->unit));
}

char *summary_line(const Profile *shown)
{
    const Profile *profile = profile_unfiltered(shown);
    const Run *run = profile_run(profile);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s %s", number_grouped(profile_cpu_weight(profile)).text,
                    run_weight_name(run));
    if (profile_cpu_weight(profile) < profile_weight(profile))
        g_string_append(line, " of every task");
    if (run->seconds > 0 && run->mode != MODE_UNKNOWN)
        g_string_append_printf(line, " in %s", number_duration(run->seconds).text);
    if (run->truncated > 0 && run->mode != MODE_TRACE)
        g_string_append_printf(line, " (%s truncated)",
                               number_grouped((double)run->truncated).text);
    double load;
    if (profile_cpu_load(profile, &load))
        g_string_append_printf(line, ", CPU load %.1f%%%s", 100 * load,
                               run->from ? " within the passes" : "");
    else if (run->sleep_visible && run->samples > 0 && !run->from)
        g_string_append(line, ", CPU load unknown");
    if (run->costed_passes > 0)
        append_pass_cost(line, run);
    g_autofree char *spread = run->costed_passes > 1 ? summary_pass_spread(run) : NULL;
    if (spread)
        g_string_append_printf(line, " (%s)", spread);
    if (profile_filter_text(shown))
        append_filter(line, shown);
    return g_string_free(line, FALSE);
}

json_t *summary_to_json(const Profile *profile)
{
    const Run *run = profile_run(profile);
    json_t *summary = run_to_json(run);
    double load;
    json_object_set_new(summary, "cpu_load_percent",
                        number_json(profile_cpu_load(profile, &load) ? 100 * load : NAN));
    json_object_set_new(summary, "pass_cost",
                        number_json(run->costed_passes ? run_pass_cost(run) : NAN));
    if (profile_filter_text(profile))
        json_object_update_new(summary, json_pack("{ss so}", "filter", profile_filter_text(profile),
                                                  "kept", number_json(profile_weight(profile))));
    return summary;
}
