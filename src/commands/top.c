#include <math.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/profile_outputs.h"
#include "cli/sampling.h"
#include "commands/commands.h"
#include "os/host.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "output/profile_table.h"
#include "profile/view.h"

static const double POLL_SECONDS = 0.05;
static const double DRAW_SECONDS = 0.5;

enum { MIN_ROWS = 3 };

/* The rows that a table leaves free: for the keys, or for the closing summary and a prompt. */
enum { FOOTER_ROWS = 1, CLOSING_ROWS = 8 };

/* A growing profile as a table that fills the terminal and responds to keys. */
typedef struct {
    const Profile *profile;
    Filter *filter;
    TableStyle style;
    Screen *screen;
    double polled_at;
    double drawn_at;
    Profile *paused;  /* what was shown at the time; NULL while live */
    Profile *cleared; /* the profile as it was at the last clearing */
} LiveTable;

static const Detail EVERYTHING = {
    .inlines = true, .inline_marks = true, .lines = true, .definitions = true
};

/* As screen_new(). `profile` and `filter` must outlive it. */
static LiveTable *live_table_new(const Profile *profile, Filter *filter, TableStyle style)
{
    LiveTable *live = g_new(LiveTable, 1);
    *live = (LiveTable){ profile, filter, style, screen_new(), .cleared = profile_new() };
    return live;
}

/* `earlier` is a full view of `profile`, so their stacks have the same ids. */
static Profile *copy_since(const Profile *profile, const Profile *earlier)
{
    Profile *copy = profile_new();
    Run *run = profile_edit_run(copy);
    run_merge_settings(run, profile_run(profile), true);
    run->seconds = profile_run(profile)->seconds - profile_run(earlier)->seconds;
    run->costed_passes = profile_run(profile)->costed_passes - profile_run(earlier)->costed_passes;
    run->pass_cost_sum = profile_run(profile)->pass_cost_sum - profile_run(earlier)->pass_cost_sum;
    g_autofree StackId *ids = view_map_stacks(copy, profile, EVERYTHING);
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        double before = id < profile_stack_count(earlier) ? profile_stack(earlier, id)->weight : 0;
        profile_add_sample(
            copy,
            (ProfileSample){ ids[id], .weight = profile_stack(profile, id)->weight - before });
    }
    return copy;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static char *render_rows(const Profile *profile, TableStyle style)
{
    g_autoptr(Table) table = profile_table_new(profile, style);
    return table_to_terminal(table, stdout);
}

/* Shortens the tables until all of them fit. */
static char *render(const LiveTable *live, unsigned free_rows)
{
    g_autoptr(Profile) recent = live->paused ? NULL : copy_since(live->profile, live->cleared);
    g_autoptr(Profile) profile = filter_view(live->filter, live->paused ? live->paused : recent);
    size_t room = MAX(screen_size(live->screen).rows, free_rows) - free_rows;
    TableStyle style = live->style;
    style.max_rows = MIN(style.max_rows ? style.max_rows : SIZE_MAX, MAX(room, MIN_ROWS));
    for (;;) {
        g_autofree char *text = render_rows(profile, style);
        size_t lines = count_lines(text);
        if (lines <= room || style.max_rows <= MIN_ROWS)
            return g_steal_pointer(&text);
        style.max_rows -= MIN((lines - room + 1) / 2, style.max_rows - MIN_ROWS);
    }
}

static void draw(LiveTable *live)
{
    g_autofree char *text = render(live, FOOTER_ROWS);
    g_autofree char *keys = g_strdup_printf(
        "q quit  s sort by %s  l %s  c clear  p %s", live->style.by_total ? "self" : "total",
        live->style.lines ? "hide lines" : "lines", live->paused ? "go on (paused)" : "pause");
    g_autoptr(GString) footer = g_string_new(NULL);
    colour_append(footer, colour_wanted(stdout) ? TONE_HEADING : TONE_PLAIN, keys);
    screen_draw(live->screen, text, footer->str);
    live->drawn_at = clock_now();
}

static void handle_key(LiveTable *live, char key)
{
    switch (key) {
    case 'q':
        stop_request();
        break;
    case 's':
        live->style.by_total = !live->style.by_total;
        break;
    case 'l':
        live->style.lines = !live->style.lines;
        break;
    case 'c':
        g_clear_pointer(&live->paused, profile_free);
        profile_free(live->cleared);
        live->cleared = view_new(live->profile, EVERYTHING);
        break;
    case 'p':
        if (live->paused)
            g_clear_pointer(&live->paused, profile_free);
        else
            live->paused = copy_since(live->profile, live->cleared);
        break;
    default:
        break;
    }
}

/* A Poller. `data` is a LiveTable, or NULL without a terminal. Most calls return at once. */
static bool update_table(void *data, GError **error G_GNUC_UNUSED)
{
    LiveTable *live = data;
    if (!live || clock_now() - live->polled_at < POLL_SECONDS)
        return true;
    bool stale = screen_poll(live->screen);
    live->polled_at = clock_now();
    for (char key; (key = screen_key(live->screen)); stale = true)
        handle_key(live, key);
    if (stale || live->polled_at - live->drawn_at >= DRAW_SECONDS)
        draw(live);
    return true;
}

/* Gives the terminal back, and leaves the last table on it. */
static void live_table_free(LiveTable *live)
{
    g_autofree char *text = render(live, CLOSING_ROWS);
    screen_free(live->screen);
    fputs(text, stdout);
    fflush(stdout);
    profile_free(live->paused);
    profile_free(live->cleared);
    g_free(live);
}

static bool sample_without_table(Sampling *sampling, GError **error)
{
    command_warn("a live table needs a terminal, so the table comes only when the run ends");
    return sampling_run(sampling, (Poller){ update_table, NULL }, error);
}

static bool sample_live(Sampling *sampling, const Profile *profile, Filter *filter,
                        TableStyle style, GError **error)
{
    style.by_total |= profile_run(profile)->wall;
    LiveTable *live = live_table_new(profile, filter, style);
    bool sampled = sampling_run(sampling, (Poller){ update_table, live }, error);
    console_settle();
    live_table_free(live);
    return sampled;
}

static bool run_top(int argc, char **argv, GError **error)
{
    bool on_screen = host_is_terminal(stdout) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    g_autoptr(Options) options = options_new();
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Sampling) sampling = sampling_new(options, INFINITY);
    g_autoptr(ProfileOutputs) outputs =
        profile_outputs_new(options, PROFILE_FORMATS, on_screen ? FORMAT_NONE : FORMAT_TABLE);
    profile_outputs_add_filters(outputs, options, FILTER_STACKS | FILTER_FRAMES);
    if (!command_parse(&top_command, options, &argc, &argv, error) ||
        !sampling_begin(sampling, profile, outputs, error))
        return false;

    TableStyle style = profile_outputs_table_style(outputs, FORMAT_TABLE);
    bool sampled =
        on_screen ? sample_live(sampling, profile, profile_outputs_filter(outputs), style, error)
                  : sample_without_table(sampling, error);
    return sampling_report(sampling, error) && sampled;
}

const Command top_command = {
    .name = "top",
    .summary = "Profile a running core, and show a live table",
    .example = "fpprof top --elf app.elf",
    .run = run_top,
};
