#include "commands/annotate/listing.h"

#include "output/number.h"
#include "output/summary.h"
#include "profile/namesakes.h"
#include "profile/symbolizer.h"

static const double HOT_PERCENT = 5;

/* Up to this many lines with no code are shown between two that have some. */
enum { MAX_GAP_LINES = 6 };

typedef struct {
    const char *file; /* NULL for all code that has no line */
    uint32_t number;
    PcCount count;
} SourceLine;

static const AnnotatedInstruction *instruction_at(const Listing *listing, guint index)
{
    return &g_array_index(listing->annotation->instructions, AnnotatedInstruction, index);
}

/* `own` are the columns that follow the shares. */
static Table *begin_table(const Listing *listing, const char *key, const TableColumn *own,
                          size_t count)
{
    const TableColumn shares[] = {
        { "self_percent", "Share", ALIGN_RIGHT },
        { "self", summary_weight_heading(profile_run(listing->profile)), ALIGN_RIGHT },
        { "callees", listing->annotation->callees > 0 ? "In calls" : NULL, ALIGN_RIGHT },
        { "file", "Line", ALIGN_LEFT },
        { "line", NULL, ALIGN_RIGHT },
    };
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(TableColumn));
    g_array_append_vals(columns, shares, G_N_ELEMENTS(shares));
    g_array_append_vals(columns, own, count);
    return table_new(key, &g_array_index(columns, TableColumn, 0), columns->len);
}

/* Zeroes stay blank, so that the rest stands out. */
static void add_weight(Table *table, double weight)
{
    table_cell(table, number_json(weight), "%s", weight > 0 ? number_grouped(weight).text : "");
}

static void begin_row(Table *table, const Listing *listing, SourceLine line)
{
    double percent = line.count.self > 0 ? 100 * line.count.self / listing->annotation->self : 0;
    if (percent > 0)
        table_percent(table, percent);
    else
        table_cell(table, json_real(0), "%s", "");
    table_tone(table, percent >= HOT_PERCENT ? TONE_BAD : TONE_PLAIN);
    add_weight(table, line.count.self);
    add_weight(table, line.count.callees);
    g_autofree char *name = line.file ? g_path_get_basename(line.file) : NULL;
    if (name)
        table_cell(table, json_string(line.file), "%s:%u", name, line.number);
    else
        table_text(table, NULL);
    table_integer(table, line.number);
}

static void add_text(Table *table, const char *text)
{
    if (text)
        table_text(table, text);
    else
        table_cell(table, NULL, "%s", "");
}

static SourceLine line_of(const AnnotatedInstruction *instruction)
{
    SourceFrame source = instruction->source;
    return source.file && source.line ? (SourceLine){ source.file, source.line, instruction->count }
                                      : (SourceLine){ .count = instruction->count };
}

static int compare_lines(gconstpointer left, gconstpointer right)
{
    const SourceLine *a = left, *b = right;
    int by_file = g_strcmp0(a->file, b->file);
    return by_file ? by_file : (a->number > b->number) - (a->number < b->number);
}

/* A new, sorted array with a SourceLine for each line that has code. */
static GArray *sum_lines(const Listing *listing)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    for (guint i = 0; i < listing->annotation->instructions->len; i++) {
        SourceLine part = line_of(instruction_at(listing, i));
        g_array_append_val(parts, part);
    }
    g_array_sort(parts, compare_lines);
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    for (guint i = 0; i < parts->len; i++) {
        const SourceLine *part = &g_array_index(parts, SourceLine, i);
        if (i == 0 || compare_lines(part - 1, part) != 0)
            g_array_append_vals(lines, &(SourceLine){ part->file, .number = part->number }, 1);
        PcCount *sum = &g_array_index(lines, SourceLine, lines->len - 1).count;
        sum->self += part->count.self;
        sum->callees += part->count.callees;
    }
    return lines;
}

static void add_line(Table *table, const Listing *listing, SourceLine line, const GPtrArray *texts)
{
    begin_row(table, listing, line);
    add_text(table,
             line.number > 0 && line.number <= texts->len ? texts->pdata[line.number - 1] : NULL);
}

/* `lines` are all of one file. */
static void add_file(Table *table, const Listing *listing, const SourceLine *lines, size_t count)
{
    const char *file = lines->file;
    g_autoptr(GPtrArray) texts =
        file ? source_text_read(&listing->search, file, lines[count - 1].number)
             : g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        /* The line before a function's first code is likely to have its name. */
        uint32_t number = lines[i].number, first = MAX(number, 2) - 1;
        if (i > 0 && number - lines[i - 1].number <= MAX_GAP_LINES + 1)
            first = lines[i - 1].number + 1;
        for (uint32_t before = first; before < number && before <= texts->len; before++)
            add_line(table, listing, (SourceLine){ file, .number = before }, texts);
        if (file || lines[i].count.self + lines[i].count.callees > 0)
            add_line(table, listing, lines[i], texts);
    }
}

static Table *tabulate_lines(const Listing *listing, const GArray *sums)
{
    Table *table = begin_table(listing, "lines", &(TableColumn){ "text", "Source", ALIGN_LEFT }, 1);
    const SourceLine *lines = &g_array_index(sums, SourceLine, 0);
    if (!lines[sums->len - 1].file) {
        table_note(table, "No source lines are known. They need firmware built with -g.");
        return table;
    }
    for (guint start = 0, end = 0; start < sums->len; start = end) {
        while (end < sums->len && g_strcmp0(lines[end].file, lines[start].file) == 0)
            end++;
        add_file(table, listing, lines + start, end - start);
    }
    return table;
}

static void add_name(Table *table, const Labels *labels, ProfileFrame function)
{
    if (function.name)
        table_cell(table, json_string(function.name), "%s", labels_of_frame(labels, &function));
    else
        add_text(table, NULL);
}

/* It has no name if it is the annotated function itself. */
static ProfileFrame host_of(const Listing *listing, const AnnotatedInstruction *instruction)
{
    ProfileFrame host = symbolizer_function(listing->image, instruction->count.address);
    return frames_share_function(&host, listing->annotation->function) ? (ProfileFrame){ 0 } : host;
}

/* For the names of all the instructions, of which the profile has only those with samples. */
static Profile *collect_names(const Listing *listing)
{
    Profile *names = profile_new();
    profile_intern_frame(names, *listing->annotation->function);
    for (guint i = 0; i < listing->annotation->instructions->len; i++) {
        const AnnotatedInstruction *instruction = instruction_at(listing, i);
        ProfileFrame host = host_of(listing, instruction);
        if (host.name)
            profile_intern_frame(names, host);
        if (instruction->inlined.name)
            profile_intern_frame(names, instruction->inlined);
    }
    return names;
}

static Table *tabulate_instructions(const Listing *listing, const Labels *labels)
{
    const Annotation *annotation = listing->annotation;
    bool is_inlined = false, has_inlined = false;
    for (guint i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedInstruction *instruction = instruction_at(listing, i);
        is_inlined |= host_of(listing, instruction).name != NULL;
        has_inlined |= instruction->inlined.name != NULL;
    }
    const TableColumn columns[] = {
        { "address", "Address", ALIGN_LEFT },
        { "text", g_hash_table_size(listing->disassembly) ? "Instruction" : NULL, ALIGN_LEFT },
        { "inlined_into", is_inlined && annotation->hosts->len > 1 ? "Inlined into" : NULL,
          ALIGN_LEFT },
        { "inlined_from", has_inlined ? "Inlined from" : NULL, ALIGN_LEFT },
    };
    Table *table = begin_table(listing, "instructions", columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedInstruction *instruction = instruction_at(listing, i);
        uint32_t address = instruction->count.address;
        begin_row(table, listing, line_of(instruction));
        table_cell(table, json_integer(address), "0x%08x", address);
        add_text(table, g_hash_table_lookup(listing->disassembly, GUINT_TO_POINTER(address)));
        add_name(table, labels, host_of(listing, instruction));
        add_name(table, labels, instruction->inlined);
    }
    return table;
}

/* A long listing need not be searched for them. */
static void name_hottest(Table *table, const Listing *listing, const GArray *sums)
{
    const SourceLine *lines = &g_array_index(sums, SourceLine, 0), *line = lines;
    for (guint i = 1; i < sums->len; i++)
        if (lines[i].count.self > line->count.self)
            line = &lines[i];
    PcCount count = { 0 };
    for (guint i = 0; i < listing->annotation->instructions->len; i++)
        if (instruction_at(listing, i)->count.self > count.self)
            count = instruction_at(listing, i)->count;
    double all = listing->annotation->self;
    if (all > 0 && line->file)
        table_caption(table, "Hottest line: %s:%u, %.1f%%", line->file, line->number,
                      100 * line->count.self / all);
    if (all > 0)
        table_caption(table, "Hottest instruction: 0x%08x, %.1f%%", count.address,
                      100 * count.self / all);
}

Table *listing_table_new(const Listing *listing)
{
    const Annotation *annotation = listing->annotation;
    const Run *run = profile_run(listing->profile);
    double percent =
        100 * annotation->self / profile_cpu_weight(profile_unfiltered(listing->profile));
    g_autofree char *title = summary_title(run);
    g_autofree char *summary = summary_line(listing->profile);
    g_autoptr(Profile) names = collect_names(listing);
    g_autoptr(Labels) labels = labels_new(names, (Detail){ .inlines = true, .qualify = true });
    g_autoptr(GArray) lines = sum_lines(listing);
    Table *table = tabulate_lines(listing, lines);
    table_caption(table, "%s: %s", title, summary);
    table_caption(
        table, "%s: %s %s in its own and inlined code, %.1f%% of all. Shares are of these.",
        listing->label, number_grouped(annotation->self).text, run_weight_name(run), percent);
    name_hottest(table, listing, lines);
    table_set(table, "run", summary_to_json(listing->profile));
    table_set(table, "function",
              json_pack("{ss so sf}", "name", annotation->function->name, "self",
                        number_json(annotation->self), "self_percent", percent));
    table_append(table, tabulate_instructions(listing, labels));
    return table;
}
