#include "commands/commands.h"
#include "commands/selftest/checks.h"

#include "cli/console.h"
#include "cli/session.h"
#include "os/host.h"
#include "os/signals.h"

static const char DEFAULT_REPORT[] = "fpprof-selftest.md";

static const TableColumn COLUMNS[] = {
    { "check", "Check", ALIGN_LEFT },
    { "result", "Result", ALIGN_LEFT },
    { "finding", "Finding", ALIGN_LEFT },
};

typedef struct {
    CliSession *session;
    Table *table;
    unsigned failures;
} Job;

static void add_result(void *data, const char *check, SelftestResult result, const char *finding)
{
    static const struct {
        const char *word;
        Tone tone;
    } results[] = { [SELFTEST_PASS] = { "pass", TONE_PLAIN },
                    [SELFTEST_NOTE] = { "note", TONE_WARNING },
                    [SELFTEST_FAIL] = { "fail", TONE_BAD } };
    Job *job = data;
    job->failures += result == SELFTEST_FAIL;
    table_text(job->table, check);
    table_text(job->table, results[result].word);
    table_text(job->table, finding);
    table_tone(job->table, results[result].tone);
    console_progress("Testing, for a few seconds (Ctrl-C ends it)");
}

static void describe_host(Table *table)
{
    g_autofree char *host = host_describe();
    g_autofree char *text = g_strconcat("fpprof " FPPROF_VERSION " on ", host, NULL);
    table_caption(table, "%s", text);
    table_set(table, "host", json_string(text));
}

static bool attach(Job *job, const char *check, GError **error)
{
    bool attached =
        cli_session_attach(job->session, (Attachment){ .ignores_crashes = true }, error);
    const Cores *cores = cli_session_cores(job->session);
    add_result(job, check, attached ? SELFTEST_PASS : SELFTEST_FAIL,
               cores->count > 0 ? cores->core[0].target->description : "no core was reached");
    return attached;
}

static bool test_cores(Job *job, GError **error)
{
    const Cores *cores = cli_session_cores(job->session);
    const Image *image =
        cli_session_verifies(job->session) ? cli_session_image(job->session) : NULL;
    UnwindOptions unwind = { .method = image ? UNWIND_AUTO : UNWIND_FP };
    g_autoptr(Unwinder) unwinder = unwinder_new(image, unwind);
    const char *details = cli_session_probe_details(job->session);
    if (details)
        add_result(job, "probe", SELFTEST_PASS, details);
    for (const Core *core = cores->core; core < cores->core + cores->count; core++) {
        g_autofree char *name = g_strdup_printf("core %u", core->number);
        if (cores->count > 1)
            add_result(job, name, SELFTEST_PASS, core->target->description);
        if (!selftest_run(&(Selftest){ core, image, unwinder, unwind, add_result, job }, error))
            return false;
    }
    return true;
}

/* Attaching refuses a halted core, so the second time shows that the first left it running. */
static bool test(Job *job, GError **error)
{
    bool would_restart = cli_session_restarts(job->session);
    bool done = attach(job, "attach", error) && test_cores(job, error) &&
                cli_session_close(job->session, error) &&
                (would_restart || stop_requested() || attach(job, "attach again", error));
    return cli_session_close(job->session, error) && done;
}

static void add_conclusion(Table *table, const GError *failure)
{
    g_auto(GStrv) lines = g_strsplit(failure ? failure->message : "", "\n", -1);
    for (char **line = lines; *line; line++)
        table_note(table, "%s", *line);
    if (stop_requested())
        table_note(table, "The test was interrupted.");
}

static bool test_and_report(CliSession *session, Outputs *outputs, const char *path, GError **error)
{
    OutputFile *report = outputs_claim(outputs, path, error);
    if (!report || !cli_session_protect_elves(session, outputs, error))
        return false;
    g_autoptr(Table) table = table_new("checks", COLUMNS, G_N_ELEMENTS(COLUMNS));
    g_autoptr(GError) failure = NULL;
    Job job = { session, table, 0 };
    describe_host(table);
    if (test(&job, &failure) && job.failures > 0)
        error_set(&failure, FAILURE_TARGET,
                  "%u of the checks failed\nhint: try shorter wires or a lower --speed",
                  job.failures);
    error_add(error, failure);

    bool written = outputs_write_table(outputs, table, error);
    add_conclusion(table, failure);
    table_write(table, FORMAT_MARKDOWN, output_file_begin(report));
    if (!output_file_finish(report, error))
        return false;
    fprintf(stderr, "fpprof: the report to attach to a bug is in %s\n", path);
    return written && !failure;
}

static bool run_selftest(int argc, char **argv, GError **error)
{
    char *path = NULL;
    const GOptionEntry entries[] = {
        { "report", 0, 0, G_OPTION_ARG_FILENAME, &path,
          "Where the report goes, as Markdown (default: fpprof-selftest.md)", "FILE" },
        { 0 },
    };
    g_autoptr(Options) options = options_new();
    g_autoptr(CliSession) session = cli_session_new(options);
    g_autoptr(Outputs) outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
    options_add(options, SECTION_OUTPUT, entries);
    return command_parse(&selftest_command, options, &argc, &argv, error) &&
           cli_session_load(session, error) &&
           cli_session_require_probe(session, "selftest", error) && outputs_open(outputs, error) &&
           test_and_report(session, outputs, path ? path : DEFAULT_REPORT, error);
}

const Command selftest_command = {
    .name = "selftest",
    .summary = "Test the probe and the board, time the halts, and write a report",
    .example = "fpprof selftest --elf app.elf",
    .run = run_selftest,
};
