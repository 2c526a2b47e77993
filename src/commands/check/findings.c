#include "commands/check/findings.h"

#include "elf/cfi.h"
#include "elf/source.h"

typedef struct {
    const Image *image;
    const Audit *audit;
    UnwindMethod method;
    Findings *findings;
} Inspection;

typedef struct {
    const char *name, *fix;
} Kind;

/* Returns the finding, so that the caller can say where it is. */
G_GNUC_PRINTF(4, 5)
static Finding *add(const Inspection *inspection, Severity severity, Kind kind, const char *format,
                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    Finding finding = {
        .severity = severity,
        .kind = kind.name,
        .problem = g_strdup_vprintf(format, arguments),
        .fix = g_strdup(kind.fix),
    };
    va_end(arguments);
    GArray *list = g_array_append_val(inspection->findings->list, finding);
    return &g_array_index(list, Finding, list->len - 1);
}

static void locate(Finding *finding, const Symbol *function, uint32_t address)
{
    finding->function = function;
    finding->address = address;
}

static Severity fault_with(const Inspection *inspection, UnwindMethod method)
{
    return inspection->method == method ? SEVERITY_ERROR : SEVERITY_NOTE;
}

static Severity warning_with(const Inspection *inspection, UnwindMethod method)
{
    return inspection->method == method ? SEVERITY_WARNING : SEVERITY_NOTE;
}

static void find_instrumented_naked(const Inspection *inspection)
{
    static const Kind KINDS[] = {
        [INSTRUMENTED_BY_COUNTER] = { "naked-counter",
                                      "mark the function __attribute__((no_profile_instrument_"
                                      "function)), or move it to an assembly file" },
        [INSTRUMENTED_BY_HOOK] = { "naked-hook",
                                   "mark the function __attribute__((no_instrument_function)), "
                                   "or move it to an assembly file" },
    };
    static const char *const HARM[] = {
        [INSTRUMENTED_BY_COUNTER] = "a counter update overwrites its arguments",
        [INSTRUMENTED_BY_HOOK] = "a call to an entry hook overwrites lr and its arguments",
    };
    size_t count;
    const InstrumentedNaked *naked = audit_instrumented_naked(inspection->audit, &count);
    for (; count--; naked++)
        locate(add(inspection, SEVERITY_ERROR, KINDS[naked->kind], "is naked, and %s",
                   HARM[naked->kind]),
               naked->function, naked->function->range.address);
}

/* Context switches and noreturn functions lose their callers by design, so they are no fault.
 * Unreached code is mostly dead, as some in libgcc is. */
static Severity gap_severity(const Inspection *inspection, const Gap *gap)
{
    if (inspection->method != UNWIND_AUTO || gap->cause == GAP_UNREACHED)
        return SEVERITY_NOTE;
    bool is_accident = gap->cause == GAP_UNKNOWN_INSTRUCTION || gap->cause == GAP_PATHS_DISAGREE;
    return is_accident && gap->hides_callers ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static void find_gaps(const Inspection *inspection)
{
    static const Kind KINDS[] = {
        [GAP_UNKNOWN_INSTRUCTION] = { "unknown-instruction",
                                      "move the instruction into a small function of its own; if "
                                      "it is data, write it with .word and branch around it" },
        [GAP_SWITCHES_STACK] = { "switches-stack",
                                 "keep the old sp in a callee-saved register, such as r7; a "
                                 "context switch or longjmp needs no fix" },
        [GAP_NEVER_SAVED] = { "never-saved", "compile with -fno-omit-frame-pointer; in assembly, "
                                             "push lr before the first call" },
        [GAP_PATHS_DISAGREE] = { "paths-disagree",
                                 "push the same on every path, or keep the frame's base in r7" },
        [GAP_UNREACHED] = { "unreached", "give each entry point a symbol with .type and .size; "
                                         "dead code needs no fix" },
    };
    size_t count;
    const Gap *gap = audit_gaps(inspection->audit, &count);
    inspection->findings->functions_with_gaps = count;
    for (; count--; gap++)
        if (!gap->is_negligible)
            locate(add(inspection, gap_severity(inspection, gap), KINDS[gap->cause],
                       "%s: truncated at %u of %u instructions%s", gap_cause_describe(gap->cause),
                       gap->affected, gap->total,
                       gap->hides_callers ? ", and in what it calls" : ""),
                   gap->function, gap->address);
}

static void find_missing_cfi(const Inspection *inspection)
{
    static const Kind NO_CFI = { "no-cfi", "use --unwind auto, which needs none; or compile with "
                                           "-g, and add .cfi directives to assembly" };
    const Image *image = inspection->image;
    bool is_listed = inspection->method == UNWIND_DWARF;
    if (is_listed && !image_file(image, 0)->has_cfi) {
        add(inspection, SEVERITY_ERROR, NO_CFI, "the firmware has no call frame information");
        is_listed = false;
    }
    size_t count;
    for (const Symbol *function = image_functions(image, &count); count--; function++) {
        if (image_cfi_at(image, function->range.address))
            continue;
        inspection->findings->functions_without_cfi++;
        if (is_listed)
            locate(add(inspection, SEVERITY_WARNING, NO_CFI, "has no call frame information"),
                   function, function->range.address);
    }
}

static void judge_frame_records(const Inspection *inspection)
{
    static const Kind UNFIT = { "no-frame-records",
                                "use --unwind auto, or build with Clang or rustc and frame "
                                "pointers" };
    static const Kind PARTLY = { "some-frame-records",
                                 "use --unwind auto, or rebuild these functions, libraries "
                                 "included, with Clang's -fno-omit-frame-pointer" };
    Findings *findings = inspection->findings;
    FrameRecordCounts records = findings->records = audit_records(inspection->audit);
    size_t lacking = records.misplaced + records.without_record;
    findings->trust = !records.is_built_for_walk ? TRUST_NONE
                      : lacking                  ? TRUST_PARTLY
                                                 : TRUST_CALLS;
    if (findings->trust == TRUST_NONE)
        add(inspection, fault_with(inspection, UNWIND_FP), UNFIT,
            "--unwind fp truncates the stacks: %s",
            records.is_by_gcc_alone ? "GCC makes no frame records in Thumb code"
                                    : "the firmware keeps no frame pointer");
    else if (findings->trust == TRUST_PARTLY)
        locate(add(inspection, warning_with(inspection, UNWIND_FP), PARTLY,
                   "is the largest of %zu that keep no frame record in r7", lacking),
               records.example, records.example->range.address);
}

static void judge_start_up(const Inspection *inspection)
{
    static const Kind NO_VECTORS = { "no-vector-table",
                                     "give the ELF that holds the table with a second --elf, or "
                                     "KEEP() the table in the linker script" };
    static const Kind R7 = { "r7-not-zeroed", "begin the reset handler with `movs r7, #0`, as "
                                              "firmware-stub/startup.c does" };
    const Image *image = inspection->image;
    bool has_vectors = false;
    for (size_t i = 0; i < image_file_count(image); i++)
        has_vectors |= image_file(image, i)->vectors != NULL;
    if (!has_vectors)
        add(inspection, SEVERITY_WARNING, NO_VECTORS,
            "no vector table was found, so the top of the stack is unknown");
    inspection->findings->zeroes_r7 = audit_zeroes_r7(inspection->audit);
    const Symbol *reset = image_function_at(image, image_file(image, 0)->entry);
    if (reset && !inspection->findings->zeroes_r7)
        locate(add(inspection, warning_with(inspection, UNWIND_FP), R7,
                   "leaves junk in r7, so --unwind fp needs the ELF to find the root"),
               reset, reset->range.address);
}

/* Only GCC records its options unasked. Of several levels, the last counts. */
static bool is_unoptimised(const char *producer)
{
    if (!producer || !g_str_has_prefix(producer, "GNU C") || !strstr(producer, " -m"))
        return false;
    const char *level = g_strrstr(producer, " -O");
    return !level || g_str_has_prefix(level, " -O0");
}

static void judge_optimisation(const Inspection *inspection)
{
    static const Kind KIND = { "unoptimised", "profile a build with the options that you ship, "
                                              "such as -O2 -g" };
    const Symbol *main = image_find_symbol(inspection->image, "main");
    if (main && is_unoptimised(image_producer_at(inspection->image, main->range.address)))
        locate(add(inspection, SEVERITY_WARNING, KIND,
                   "is compiled with -O0, so its hot spots are not a release's"),
               main, main->range.address);
}

/* Debug information is read on demand, and only then is damage noticed. */
static void adopt_warnings(const Inspection *inspection)
{
    const Image *image = inspection->image;
    size_t count;
    SourceFrame frames[SOURCE_MAX_FRAMES];
    for (const Symbol *function = image_functions(image, &count); count--; function++)
        image_source_at(image, function->range.address, frames);
    for (char *warning; (warning = image_take_warning(image)); g_free(warning)) {
        g_auto(GStrv) parts = g_strsplit(warning, "\nhint: ", 2);
        add(inspection, SEVERITY_WARNING, (Kind){ "incomplete-elf", parts[1] }, "%s", parts[0]);
    }
}

static int compare_severity(const void *a, const void *b)
{
    return (int)((const Finding *)a)->severity - (int)((const Finding *)b)->severity;
}

static void finding_clear(void *data)
{
    Finding *finding = data;
    g_free(finding->problem);
    g_free(finding->fix);
}

Findings *findings_new(const Image *image, UnwindMethod method)
{
    Findings *findings = g_new0(Findings, 1);
    findings->list = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_array_set_clear_func(findings->list, finding_clear);
    image_functions(image, &findings->functions);
    g_autoptr(Audit) audit = audit_new(image);
    const Inspection inspection = { image, audit, method, findings };
    find_instrumented_naked(&inspection);
    adopt_warnings(&inspection);
    judge_optimisation(&inspection);
    judge_frame_records(&inspection);
    judge_start_up(&inspection);
    find_gaps(&inspection);
    find_missing_cfi(&inspection);
    g_array_sort(findings->list, compare_severity);
    return findings;
}

void findings_free(Findings *findings)
{
    g_array_unref(findings->list);
    g_free(findings);
}
