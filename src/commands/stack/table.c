#include "commands/stack/table.h"

#include "output/brief_name.h"
#include "output/number.h"

static const TableColumn STACK_COLUMNS[] = {
    { "index", "#", ALIGN_RIGHT },       { "name", "Stack", ALIGN_LEFT },
    { "size", "Size", ALIGN_RIGHT },     { "used", "Used", ALIGN_RIGHT },
    { "percent", "Share", ALIGN_RIGHT }, { "unused", "Unused", ALIGN_RIGHT },
    { "status", "Status", ALIGN_LEFT },  { "kind", NULL, ALIGN_LEFT },
    { "address", NULL, ALIGN_RIGHT },    { "sampled", NULL, ALIGN_RIGHT },
    { "reason", NULL, ALIGN_LEFT },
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
    [MARK_MAIN] = "main", [MARK_TASK] = "task", [MARK_REGION] = "region"
};

static void add_bytes(Table *table, int64_t bytes)
{
    if (bytes < 0)
        table_text(table, NULL);
    else
        table_integer(table, bytes);
}

static const char *reason_unmeasured(const Mark *mark)
{
    if (mark->reach || mark->is_full)
        return NULL;
    if (mark->is_barred || (mark->obstacle && !mark->has_ended))
        return mark->obstacle;
    return mark->task.state != TASK_INVALID && (mark->has_ended || mark->fill.kind != FILL_NONE)
               ? "its task ended before it could be read"
               : "the run ended too soon";
}

static void add_status(Table *table, const Mark *mark)
{
    const char *ended = mark->has_ended ? ", task ended" : "";
    if (mark->is_full)
        table_cell(table, json_string("full"), "FULL OR OVERFLOWED%s", ended);
    else if (!mark->reach)
        table_cell(table, json_string("unmeasured"), "not measured");
    else if (mark->fill.kind == FILL_FOUND)
        table_cell(table, json_string("found"), "found 0x%08X%s", mark->fill.pattern, ended);
    else
        table_cell(table, json_string("painted"), "painted%s", ended);
}

static void add_stack(Table *table, guint index, const Mark *mark)
{
    table_integer(table, index);
    table_text(table, mark->name);
    add_bytes(table, mark_size(mark));
    add_bytes(table, mark_used(mark));
    if (mark_used(mark) < 0)
        table_text(table, NULL);
    else
        table_percent(table, 100 * (double)mark_used(mark) / (double)mark_size(mark));
    add_bytes(table, mark_unused(mark));
    add_status(table, mark);
    table_text(table, KIND_NAMES[mark->kind]);
    add_bytes(table, mark->low ? (int64_t)mark->low : -1);
    add_bytes(table, mark_sampled(mark));
    table_text(table, reason_unmeasured(mark));
}

static void add_sample(Table *table, guint index, const Mark *mark, const Profile *profile)
{
    const ProfileStack *stack = profile_stack(profile, mark->path);
    json_t *names = json_array();
    g_autoptr(GString) path = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth;) {
        const char *name = profile_frame(profile, stack->frames[i])->name;
        size_t calls = 0;
        for (;
             i < stack->depth && g_str_equal(profile_frame(profile, stack->frames[i])->name, name);
             i++, calls++)
            json_array_append_new(names, json_string(name));
        g_autofree char *brief = brief_name(name);
        g_string_append_printf(path, "%s%s", path->len ? " > " : "", brief);
        if (calls > 1)
            g_string_append_printf(path, " (x%zu)", calls);
    }
    table_integer(table, index);
    table_text(table, mark->name);
    table_cell(table, json_integer(mark->lowest_sp), "0x%08x", mark->lowest_sp);
    add_bytes(table, mark_sampled(mark));
    table_cell(table, names, "%s", path->str);
}

/* STM32Cube and the pico-sdk reserve little, and their stacks grow on into free RAM. */
static void add_larger_region(Table *table, const Mark *mark)
{
    int64_t bytes = (2 * MAX(mark_size(mark), mark_sampled(mark)) / KIB + 1) * KIB;
    if (mark->is_full && mark->kind == MARK_MAIN && mark->high > bytes)
        table_note(table, "To see how far it goes into free RAM, add --region %s=0x%08x:%uK.",
                   mark->name, (uint32_t)(mark->high - bytes), (unsigned)(bytes / KIB));
}

static void add_notes(Table *table, const Mark *mark)
{
    if (reason_unmeasured(mark))
        table_note(table, "%s is not measured: %s.", mark->name, reason_unmeasured(mark));
    else if (mark->is_full)
        table_note(table, "%s is full or has overflowed: %s.", mark->name,
                   mark->lowest_sp && mark->lowest_sp < mark->low
                       ? "its sp was seen below its low end"
                       : "no pattern is left at its low end");
    else if (mark_possible(mark) > mark_used(mark))
        table_note(table, "%s may have used up to %s bytes: %s.", mark->name,
                   number_grouped((double)mark_possible(mark)).text, mark->doubt_reason);
    else if (mark_sampled(mark) > mark_used(mark) + ALIGNMENT_SLACK)
        table_note(table, "%s needs at least %s bytes: its sp went further than its writes.",
                   mark->name, number_grouped((double)mark_sampled(mark)).text);
}

Table *stack_table_new(const GPtrArray *marks, const Profile *profile, const Rtos *rtos)
{
    Table *table = table_new("stacks", STACK_COLUMNS, G_N_ELEMENTS(STACK_COLUMNS));
    Table *samples = table_new("deepest_samples", SAMPLE_COLUMNS, G_N_ELEMENTS(SAMPLE_COLUMNS));
    bool has_old_fill = false, lacks_size = false;
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = marks->pdata[i];
        add_stack(table, i, mark);
        add_notes(table, mark);
        add_larger_region(table, mark);
        if (mark->lowest_sp)
            add_sample(samples, i, mark, profile);
        has_old_fill |= mark->reach && mark->fill.kind == FILL_FOUND;
        lacks_size |= mark->kind == MARK_TASK && !mark->high;
    }
    if (lacks_size)
        table_note(table, "%s does not show the size of every stack: %s.", rtos->name,
                   rtos->size_hint);
    table_note(table, "Used is a lower bound: it misses space that is reserved but never written, "
                      "and code that did not run.");
    if (has_old_fill)
        table_note(table, "A fill that was found shows the use since it was made; --repaint starts "
                          "afresh.");
    table_append(table, samples);
    return table;
}
