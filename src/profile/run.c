#include "profile/run.h"

#include <math.h>
#include <stddef.h>

#include "base/text.h"

typedef enum { TYPE_MODE, TYPE_UNIT, TYPE_FLAG, TYPE_COUNT, TYPE_REAL, TYPE_TEXT } MemberType;

typedef enum {
    KIND_SETTING, /* a merge keeps it if all parts agree */
    KIND_RUNNING, /* the profile counts it */
    KIND_SUMMARY  /* a merge adds it up; a flag holds if it does in all parts */
} MemberKind;

typedef struct {
    const char *key;
    size_t offset;
    MemberType type;
    MemberKind kind;
} Member;

#define MEMBER(name) #name, offsetof(Run, name)

static const Member MEMBERS[] = {
    { MEMBER(samples), TYPE_COUNT, KIND_RUNNING },
    { MEMBER(truncated), TYPE_COUNT, KIND_RUNNING },
    { MEMBER(idle_samples), TYPE_COUNT, KIND_RUNNING },
    { MEMBER(failed), TYPE_COUNT, KIND_SUMMARY },
    { MEMBER(seconds), TYPE_REAL, KIND_SUMMARY },
    { MEMBER(halted_seconds), TYPE_REAL, KIND_SUMMARY },
    { MEMBER(halts_timed), TYPE_FLAG, KIND_SUMMARY },
    { "faults", offsetof(Run, link_errors), TYPE_COUNT, KIND_SUMMARY },
    { MEMBER(resets), TYPE_COUNT, KIND_SUMMARY },
    { MEMBER(crashes), TYPE_COUNT, KIND_SUMMARY },
    { MEMBER(start_to_exit), TYPE_FLAG, KIND_SUMMARY },
    { MEMBER(never_slept), TYPE_FLAG, KIND_SUMMARY },
    { MEMBER(idle_named), TYPE_FLAG, KIND_SUMMARY },
    { MEMBER(passes), TYPE_COUNT, KIND_SUMMARY },
    { MEMBER(all_passes_timed), TYPE_FLAG, KIND_SUMMARY },
    { MEMBER(all_calls_timed), TYPE_FLAG, KIND_SUMMARY },
    { MEMBER(costed_passes), TYPE_COUNT, KIND_RUNNING },
    { MEMBER(pass_cost_sum), TYPE_COUNT, KIND_RUNNING },
    { MEMBER(mode), TYPE_MODE, KIND_SETTING },
    { MEMBER(unit), TYPE_UNIT, KIND_SETTING },
    { MEMBER(rate), TYPE_REAL, KIND_SETTING },
    { MEMBER(sleep_visible), TYPE_FLAG, KIND_SETTING },
    { MEMBER(wall), TYPE_FLAG, KIND_SETTING },
    { MEMBER(target), TYPE_TEXT, KIND_SETTING },
    { MEMBER(elf), TYPE_TEXT, KIND_SETTING },
    { MEMBER(elf_id), TYPE_TEXT, KIND_SETTING },
    { MEMBER(unwind), TYPE_TEXT, KIND_SETTING },
    { MEMBER(interrupts), TYPE_TEXT, KIND_SETTING },
    { MEMBER(cores), TYPE_TEXT, KIND_SETTING },
    { MEMBER(counter), TYPE_TEXT, KIND_SETTING },
    { MEMBER(task_variable), TYPE_TEXT, KIND_SETTING },
    { MEMBER(from), TYPE_TEXT, KIND_SETTING },
    { MEMBER(until), TYPE_TEXT, KIND_SETTING },
    { MEMBER(passes_are_calls), TYPE_FLAG, KIND_SETTING },
};
static const Member *const MEMBERS_END = MEMBERS + G_N_ELEMENTS(MEMBERS);

static const char *const MODE_NAMES[] = { "unknown", "halt", "pc", "stub", "trace", "count", NULL };
static const char *const UNIT_NAMES[] = { "unknown", "cycles", "instructions", NULL };

/* Beyond any real run, and low enough that no sum of them is infinite. */
static const double MAX_REAL = 1e15;

static void *place_of(Run *run, const Member *member)
{
    return (char *)run + member->offset;
}

static json_t *text_to_json(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *printable = text_printable(text);
    return json_string(printable);
}

static json_t *get_member(const Run *run, const Member *member)
{
    const void *place = (const char *)run + member->offset;
    switch (member->type) {
    case TYPE_MODE:
        return json_string(run_mode_name(run->mode));
    case TYPE_UNIT:
        return json_string(run_unit_name(run->unit));
    case TYPE_FLAG:
        return json_boolean(*(const bool *)place);
    case TYPE_COUNT:
        return json_integer((json_int_t)MIN(*(const uint64_t *)place, INT64_MAX));
    case TYPE_REAL:
        return json_real(*(const double *)place);
    case TYPE_TEXT:
        break;
    }
    return text_to_json(*(char *const *)place);
}

/* A `value` that is NULL or of the wrong type clears the member. */
static void set_member(Run *run, const Member *member, const json_t *value)
{
    void *place = place_of(run, member);
    switch (member->type) {
    case TYPE_MODE:
        run->mode = text_index(MODE_NAMES, json_string_value(value));
        break;
    case TYPE_UNIT:
        run->unit = text_index(UNIT_NAMES, json_string_value(value));
        break;
    case TYPE_FLAG:
        *(bool *)place = json_is_true(value);
        break;
    case TYPE_COUNT:
        *(uint64_t *)place = MAX(json_integer_value(value), 0);
        break;
    case TYPE_REAL:
        *(double *)place = CLAMP(json_number_value(value), 0, MAX_REAL);
        break;
    case TYPE_TEXT:
        g_free(*(char **)place);
        *(char **)place = json_is_string(value) ? text_printable(json_string_value(value)) : NULL;
        break;
    }
}

void run_clear(Run *run)
{
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++)
        set_member(run, member, NULL);
    g_clear_pointer(&run->pass_costs, pass_costs_unref);
}

const char *run_mode_name(RunMode mode)
{
    return MODE_NAMES[mode];
}

const char *run_unit_name(RunUnit unit)
{
    return UNIT_NAMES[unit];
}

const char *run_weight_name(const Run *run)
{
    return run->mode == MODE_TRACE   ? "cycles"
           : run->mode == MODE_COUNT ? "instructions"
                                     : "samples";
}

bool run_covers_idle(const Run *run)
{
    return run->sleep_visible || run->never_slept;
}

double run_pass_length(const Run *run)
{
    return run->costed_passes ? (double)run->pass_cost_sum / (double)run->costed_passes : 0;
}

double run_pass_cost(const Run *run)
{
    bool has_idle = run->unit == UNIT_INSTRUCTIONS && run->samples > 0;
    double idle_share = has_idle ? (double)run->idle_samples / (double)run->samples : 0;
    return run_pass_length(run) * (1 - idle_share);
}

double run_max_pass(const Run *run)
{
    return run->pass_costs ? (double)pass_costs_percentile(run->pass_costs, 100) : NAN;
}

CostBounds run_worst_pass(const Run *run)
{
    if (!run->pass_costs)
        return (CostBounds){ 0, INFINITY };
    /* Samples cannot tell how much of one pass was idle. */
    bool has_idle = run->unit == UNIT_INSTRUCTIONS && run->mode != MODE_COUNT && run->idle_samples;
    return (CostBounds){ has_idle ? 0 : (double)pass_costs_sure_max(run->pass_costs),
                         run->all_passes_timed ? run_max_pass(run) : INFINITY };
}

static json_t *percentile_to_json(const Run *run, unsigned percent)
{
    return run->pass_costs
               ? json_integer((json_int_t)pass_costs_percentile(run->pass_costs, percent))
               : json_null();
}

json_t *run_to_json(const Run *run)
{
    json_t *object = json_object();
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++)
        json_object_set_new(object, member->key, get_member(run, member));
    json_object_set_new(object, "pass_min", percentile_to_json(run, 0));
    json_object_set_new(object, "pass_median", percentile_to_json(run, 50));
    json_object_set_new(object, "pass_p99", percentile_to_json(run, 99));
    json_object_set_new(object, "pass_max", percentile_to_json(run, 100));
    return object;
}

json_t *run_settings_to_json(const Run *run)
{
    json_t *object = json_object();
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++)
        if (member->kind == KIND_SETTING)
            json_object_set_new(object, member->key, get_member(run, member));
    return object;
}

void run_update(Run *run, const json_t *object)
{
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++) {
        const json_t *value = json_object_get(object, member->key);
        if (value)
            set_member(run, member, value);
    }
}

void run_copy(Run *run, const Run *source)
{
    json_auto_t *object = run_to_json(source);
    run_clear(run);
    run_update(run, object);
    run->pass_costs = source->pass_costs ? pass_costs_ref(source->pass_costs) : NULL;
}

void run_merge_settings(Run *run, const Run *part, bool first)
{
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++) {
        if (member->kind != KIND_SETTING)
            continue;
        json_auto_t *ours = get_member(run, member);
        json_auto_t *theirs = get_member(part, member);
        set_member(run, member, first || json_equal(ours, theirs) ? theirs : NULL);
    }
}

void run_merge_pass_costs(Run *run, const Run *part)
{
    run->costed_passes += part->costed_passes;
    run->pass_cost_sum += part->pass_cost_sum;
    if (part->pass_costs && !run->pass_costs)
        run->pass_costs = pass_costs_new();
    if (part->pass_costs)
        pass_costs_merge(run->pass_costs, part->pass_costs);
}

void run_merge_summary(Run *run, const Run *part, bool first)
{
    for (const Member *member = MEMBERS; member < MEMBERS_END; member++) {
        if (member->kind != KIND_SUMMARY)
            continue;
        json_auto_t *theirs = get_member(part, member);
        void *place = place_of(run, member);
        if (member->type == TYPE_COUNT)
            *(uint64_t *)place += json_integer_value(theirs);
        else if (member->type == TYPE_REAL)
            *(double *)place += json_real_value(theirs);
        else
            *(bool *)place = (first || *(bool *)place) && json_is_true(theirs);
    }
}
