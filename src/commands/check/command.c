#include "cli/outputs.h"
#include "commands/check/findings.h"
#include "commands/commands.h"
#include "elf/source.h"

typedef struct {
    char **elves;
    char *unwind;
    char **ignored;
    gboolean strict;
} CheckOptions;

static const char *const SEVERITY_NAMES[] = {
    [SEVERITY_ERROR] = "fault", [SEVERITY_WARNING] = "warning", [SEVERITY_NOTE] = "note"
};

static const TableColumn COLUMNS[] = {
    { "severity", "Severity", ALIGN_LEFT }, { "kind", "Kind", ALIGN_LEFT },
    { "function", "Function", ALIGN_LEFT }, { "address", NULL, ALIGN_LEFT },
    { "source", "Where", ALIGN_LEFT },      { "problem", "Problem", ALIGN_LEFT },
    { "cure", NULL, ALIGN_LEFT },
};

static bool is_ignored(const Image *image, const Finding *finding, char **ignored)
{
    for (; ignored && *ignored; ignored++)
        if (g_pattern_match_simple(*ignored, finding->kind) ||
            (finding->function &&
             g_pattern_match_simple(*ignored, symbol_name(image, finding->function))))
            return true;
    return false;
}

static void drop_ignored(const Image *image, GArray *list, char **ignored)
{
    for (size_t i = list->len; i--;)
        if (is_ignored(image, &g_array_index(list, Finding, i), ignored))
            g_array_remove_index(list, i);
}

static void add_place(Table *table, const Image *image, const Finding *finding)
{
    if (!finding->function) {
        for (int cell = 0; cell < 3; cell++)
            table_text(table, NULL);
        return;
    }
    table_text(table, symbol_name(image, finding->function));
    table_integer(table, finding->address);
    SourceFrame frames[SOURCE_MAX_FRAMES];
    image_source_at(image, finding->address, frames);
    if (!frames[0].file || !frames[0].line) {
        table_cell(table, json_null(), "0x%08x", finding->address);
        return;
    }
    g_autofree char *name = g_path_get_basename(frames[0].file);
    table_cell(table, json_sprintf("%s:%u", frames[0].file, frames[0].line), "%s:%u", name,
               frames[0].line);
}

/* People get each fix once, below the findings. */
static void add_fixes(Table *table, const GArray *list)
{
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->len; i++) {
        const Finding *finding = &g_array_index(list, Finding, i);
        if (g_hash_table_add(told, finding->fix))
            table_note(table, "Fix for %s: %s.", finding->kind, finding->fix);
    }
}

static void add_verdicts(Table *table, const Findings *findings)
{
    static const struct {
        const char *word, *phrase;
    } TRUST[] = {
        [TRUST_NONE] = { "no", "cannot be trusted on this build" },
        [TRUST_PARTLY] = { "partly", "is truncated at the functions that have no frame record" },
        [TRUST_CALLS] = { "yes", "can be trusted" },
    };
    size_t all = findings->functions;
    const FrameRecordCounts *records = &findings->records;
    table_caption(table, "--unwind auto has a rule at every instruction of %zu of %zu functions.",
                  all - findings->functions_with_gaps, all);
    table_caption(table, "--unwind dwarf has CFI for %zu.", all - findings->functions_without_cfi);
    table_caption(table, "--unwind fp %s. The reset handler %s r7.", TRUST[findings->trust].phrase,
                  findings->zeroes_r7 ? "zeroes" : "does not zero");
    table_set(table, "functions",
              json_pack("{sI sI sI sI}", "total", (json_int_t)all, "with_gaps",
                        (json_int_t)findings->functions_with_gaps, "without_cfi",
                        (json_int_t)findings->functions_without_cfi, "with_frame_record",
                        (json_int_t)records->with_record));
    table_set(table, "fp_trusted", json_string(TRUST[findings->trust].word));
    table_set(table, "r7_zeroed", json_boolean(findings->zeroes_r7));
}

static Table *findings_table(const Image *image, const Findings *findings)
{
    Table *table = table_new("findings", COLUMNS, G_N_ELEMENTS(COLUMNS));
    bool only_notes = true;
    for (size_t i = 0; i < findings->list->len; i++)
        only_notes &= g_array_index(findings->list, Finding, i).severity == SEVERITY_NOTE;
    if (only_notes)
        table_caption(table, "Ready to profile: no fault and no warning. A note needs no fix.");
    add_verdicts(table, findings);
    for (size_t i = 0; i < findings->list->len; i++) {
        const Finding *finding = &g_array_index(findings->list, Finding, i);
        table_text(table, SEVERITY_NAMES[finding->severity]);
        table_text(table, finding->kind);
        add_place(table, image, finding);
        table_text(table, finding->problem);
        table_text(table, finding->fix);
    }
    add_fixes(table, findings->list);
    return table;
}

static bool pass_gate(const GArray *list, bool strict, GError **error)
{
    size_t counts[G_N_ELEMENTS(SEVERITY_NAMES)] = { 0 };
    for (size_t i = 0; i < list->len; i++)
        counts[g_array_index(list, Finding, i).severity]++;
    size_t faults = counts[SEVERITY_ERROR], warnings = counts[SEVERITY_WARNING];
    if (!faults && !(strict && warnings))
        return true;
    return fail(
        error, FAILURE_GATE,
        "found %zu fault%s and %zu warning%s\n"
        "hint: apply the fixes, or accept a finding with --ignore KIND or --ignore FUNCTION",
        faults, faults == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
}

static bool check(const CheckOptions *options, Outputs *outputs, GError **error)
{
    int method = UNWIND_AUTO;
    if (!command_choice("--unwind", options->unwind, UNWIND_NAMES, &method, error) ||
        !outputs_open(outputs, error))
        return false;
    for (char **path = options->elves; *path; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    g_autoptr(Image) image = image_open((const char *const *)options->elves, error);
    if (!image)
        return false;
    g_autoptr(Findings) findings = findings_new(image, method);
    drop_ignored(image, findings->list, options->ignored);
    g_autoptr(Table) table = findings_table(image, findings);
    return outputs_write_table(outputs, table, error) &&
           pass_gate(findings->list, options->strict, error);
}

static bool run_check(int argc, char **argv, GError **error)
{
    CheckOptions options = { 0 };
    const GOptionEntry entries[] = {
        { "elf", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.elves,
          "The firmware; again for a bootloader, ROM or secure image", "FILE" },
        { "unwind", 0, 0, G_OPTION_ARG_STRING, &options.unwind,
          "The method to judge the build for: auto (default), fp or dwarf", "METHOD" },
        { "ignore", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.ignored,
          "Leave out findings of this kind or function; * and ? are wildcards", "NAME" },
        { "strict", 0, 0, G_OPTION_ARG_NONE, &options.strict, "Fail on warnings too", NULL },
        { 0 },
    };
    g_autoptr(Options) parser = options_new();
    options_add(parser, SECTION_COMMAND, entries);
    options_offer(parser, "unwind", UNWIND_NAMES);
    g_autoptr(Outputs) outputs = outputs_new(parser, TABLE_FORMATS, FORMAT_TABLE);
    if (!command_parse(&check_command, parser, &argc, &argv, error))
        return false;
    if (!options.elves)
        return fail(error, FAILURE_INPUT, "name the firmware with --elf\nhint: for example, %s",
                    check_command.example);
    return check(&options, outputs, error);
}

const Command check_command = {
    .name = "check",
    .summary = "Say what will keep an ELF from being profiled well",
    .example = "fpprof check --elf app.elf",
    .more_examples = "fpprof check --elf app.elf --strict --ignore 'vPort*' -o check.md",
    .run = run_check,
};
