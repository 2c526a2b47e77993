#include "commands/stack/table.h"

#include "output/number.h"
#include "profile/namesakes.h"

static const TableColumn STACK_COLUMNS[] = {
    { "index", "#", ALIGN_RIGHT },       { "name", "Stack", ALIGN_LEFT },
    { "size", "Size", ALIGN_RIGHT },     { "used", "Used", ALIGN_RIGHT },
    { "percent", "Share", ALIGN_RIGHT }, { "unused", "Unused", ALIGN_RIGHT },
    { "bound", "Bound", ALIGN_RIGHT },   { "status", "Status", ALIGN_LEFT },
    { "kind", NULL, ALIGN_LEFT },        { "address", NULL, ALIGN_RIGHT },
    { "sampled", NULL, ALIGN_RIGHT },    { "reason", NULL, ALIGN_LEFT },
};

static const TableColumn SAMPLE_COLUMNS[] = {
    { "index", "#", ALIGN_RIGHT },
    { "name", "Stack", ALIGN_LEFT },
    { "lowest_sp", "Lowest sp", ALIGN_RIGHT },
    { "depth", "Depth", ALIGN_RIGHT },
    { "path", "Reached by", ALIGN_LEFT },
};

/* A frame is padded to 8 bytes, and nothing writes the padding. */
enum { ALIGNMENT_SLACK = 8 };

enum { KIB = 1024 };

static const char *const KIND_NAMES[] = {
    [STACK_MAIN] = "main", [STACK_TASK] = "task", [STACK_REGION] = "region"
};

static void add_bytes(Table *table, int64_t bytes)
{
    if (bytes < 0)
        table_text(table, NULL);
    else
        table_integer(table, bytes);
}

static const char *reason_unmeasured(const StackUsage *usage)
{
    if (usage->high_water || usage->is_full)
        return NULL;
    if (usage->is_excluded || (usage->unmeasured_reason && !usage->has_ended))
        return usage->unmeasured_reason;
    return usage->task.state != TASK_INVALID && (usage->has_ended || usage->fill.kind != FILL_NONE)
               ? "its task ended before it could be read"
               : "the run ended too soon";
}

static void add_status(Table *table, const StackUsage *usage)
{
    const char *ended = usage->has_ended ? ", task ended" : "";
    if (usage->is_full)
        table_cell(table, json_string("full"), "FULL OR OVERFLOWED%s", ended);
    else if (!usage->high_water)
        table_cell(table, json_string("unmeasured"), "not measured");
    else if (usage->fill.kind == FILL_FOUND)
        table_cell(table, json_string("found"), "found 0x%08X%s", usage->fill.pattern, ended);
    else
        table_cell(table, json_string("painted"), "painted%s", ended);
}

/* Whether the task's deepest sample began in `entry`, or in a kernel's function that called it. */
static bool starts_with(const StackUsage *usage, const Profile *profile, const char *entry)
{
    const ProfileStack *stack = usage->lowest_sp ? profile_stack(profile, usage->path) : NULL;
    for (size_t i = 0; stack && !stack->truncated && i < stack->depth; i++) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        if (frame->role == ROLE_FUNCTION && !frame->inlined && !is_task_wrapper(frame->name))
            return g_str_equal(frame->name, entry);
    }
    return false;
}

/* Of several that it could be, the greatest. */
static int64_t find_bound(const StackUsage *usage, const Profile *profile, const Bounds *bounds)
{
    int64_t bound = NO_BOUND;
    for (guint i = 0; bounds && i < bounds->stacks->len; i++) {
        const StackBound *stack = &g_array_index(bounds->stacks, StackBound, i);
        bool is_it = stack->kind == BOUND_MAIN
                         ? usage->kind != STACK_TASK && g_str_equal(usage->name, stack->name)
                         : stack->kind == BOUND_TASK && (g_strcmp0(usage->name, stack->task) == 0 ||
                                                         starts_with(usage, profile, stack->name));
        if (is_it && stack->bound == NO_BOUND)
            return NO_BOUND;
        bound = is_it ? MAX(bound, stack->bound) : bound;
    }
    return bound;
}

static void add_stack(Table *table, guint index, const StackUsage *usage, int64_t bound)
{
    table_integer(table, index);
    table_text(table, usage->name);
    add_bytes(table, stack_usage_size(usage));
    add_bytes(table, stack_usage_used(usage));
    if (stack_usage_used(usage) < 0)
        table_text(table, NULL);
    else
        table_percent(table,
                      100 * (double)stack_usage_used(usage) / (double)stack_usage_size(usage));
    add_bytes(table, stack_usage_unused(usage));
    add_bytes(table, bound);
    add_status(table, usage);
    table_text(table, KIND_NAMES[usage->kind]);
    add_bytes(table, usage->low ? (int64_t)usage->low : -1);
    add_bytes(table, stack_usage_sampled(usage));
    table_text(table, reason_unmeasured(usage));
}

static void add_sample(Table *table, guint index, const StackUsage *usage, const Profile *profile,
                       const Labels *labels)
{
    const ProfileStack *stack = profile_stack(profile, usage->path);
    json_t *names = json_array();
    g_autoptr(GString) path = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth;) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        size_t calls = 0;
        for (; i < stack->depth &&
               frames_share_function(profile_frame(profile, stack->frames[i]), frame);
             i++, calls++)
            json_array_append_new(names, json_string(frame->name));
        g_string_append_printf(path, "%s%s", path->len ? " > " : "",
                               labels_of_frame(labels, frame));
        if (calls > 1)
            g_string_append_printf(path, " (x%zu)", calls);
    }
    table_integer(table, index);
    table_text(table, usage->name);
    table_cell(table, json_integer(usage->lowest_sp), "0x%08x", usage->lowest_sp);
    add_bytes(table, stack_usage_sampled(usage));
    table_cell(table, names, "%s", path->str);
}

/* STM32Cube and the pico-sdk reserve little, and their stacks grow on into free RAM. */
static void add_larger_region(Table *table, const StackUsage *usage)
{
    int64_t bytes = (2 * MAX(stack_usage_size(usage), stack_usage_sampled(usage)) / KIB + 1) * KIB;
    if (usage->is_full && usage->kind == STACK_MAIN && usage->high > bytes)
        table_note(table, "To see how far it goes into free RAM, add --region %s=0x%08x:%uK.",
                   usage->name, (uint32_t)(usage->high - bytes), (unsigned)(bytes / KIB));
}

static void add_notes(Table *table, const StackUsage *usage)
{
    if (reason_unmeasured(usage))
        table_note(table, "%s is not measured: %s.", usage->name, reason_unmeasured(usage));
    else if (usage->is_full)
        table_note(table, "%s is full or has overflowed: %s.", usage->name,
                   usage->lowest_sp && usage->lowest_sp < usage->low
                       ? "its sp was seen below its low end"
                       : "no pattern is left at its low end");
    else if (stack_usage_possible(usage) > stack_usage_used(usage) + ALIGNMENT_SLACK)
        table_note(table, "%s may have used up to %s bytes: %s.", usage->name,
                   number_grouped((double)stack_usage_possible(usage)).text,
                   usage->possible_reason);
    else if (stack_usage_sampled(usage) > stack_usage_used(usage) + ALIGNMENT_SLACK)
        table_note(table, "%s needs at least %s bytes: its sp went further than its writes.",
                   usage->name, number_grouped((double)stack_usage_sampled(usage)).text);
}

Table *stack_table_new(const GPtrArray *usages, const Profile *profile, const Rtos *rtos,
                       const Bounds *bounds)
{
    Table *table = table_new("stacks", STACK_COLUMNS, G_N_ELEMENTS(STACK_COLUMNS));
    Table *samples = table_new("deepest_samples", SAMPLE_COLUMNS, G_N_ELEMENTS(SAMPLE_COLUMNS));
    g_autoptr(Labels) labels = labels_new(profile, (Detail){ .inlines = true, .qualify = true });
    bool has_old_fill = false, lacks_size = false, has_tasks = false;
    for (guint i = 0; i < usages->len; i++) {
        const StackUsage *usage = usages->pdata[i];
        int64_t bound = find_bound(usage, profile, bounds);
        add_stack(table, i, usage, bound);
        if (bound != NO_BOUND && !usage->is_full && stack_usage_used(usage) > bound)
            table_note(table,
                       "%s used more than its bound: an assumption of the bound is wrong, or "
                       "something else writes to its memory.",
                       usage->name);
        add_notes(table, usage);
        add_larger_region(table, usage);
        if (usage->lowest_sp)
            add_sample(samples, i, usage, profile, labels);
        has_old_fill |= usage->high_water && usage->fill.kind == FILL_FOUND;
        has_tasks |= usage->kind == STACK_TASK;
        lacks_size |= usage->kind == STACK_TASK && !usage->high;
    }
    if (lacks_size && rtos->size_hint)
        table_note(table, "%s does not show the size of every stack: %s.", rtos->name,
                   rtos->size_hint);
    if (has_tasks && rtos->list_hint)
        table_note(table,
                   "%s does not list its tasks, so one that is no variable may be missing: %s.",
                   rtos->name, rtos->list_hint);
    table_note(table, "Used is a lower bound: it misses space that is reserved but never written, "
                      "and code that did not run.");
    if (bounds)
        table_note(table, "Bound is the worst case by the ELF; --static shows its path and what it "
                          "assumes, or why there is none.");
    if (has_old_fill)
        table_note(table, "A fill that was found shows the use since it was made; --repaint resets "
                          "the high-water mark.");
    table_append(table, samples);
    return table;
}
