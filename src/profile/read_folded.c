#include <string.h>

#include "profile/reader.h"
#include "profile/recording.h"

typedef struct {
    Reader *reader;
    Lines *lines;
    GHashTable *known; /* the text of a stack, to its id */
    Run run;
    bool saw_bad_text;
    bool saw_single_count;
} FoldedReader;

/* Cuts the last word off `line`, which ends in one. NULL if there is no blank before it. */
static char *cut_last_word(char *line)
{
    char *word = line + strlen(line);
    while (word > line && word[-1] != ' ' && word[-1] != '\t')
        word--;
    if (word == line)
        return NULL;
    word[-1] = '\0';
    return word;
}

static bool ends_in_count(const char *stack)
{
    g_autofree char *copy = g_strchomp(g_strdup(stack));
    const char *word = cut_last_word(copy);
    double count;
    return word && reader_parse_weight(word, &count);
}

static void inspect_stack(FoldedReader *folded, const char *text)
{
    if (!folded->saw_single_count)
        folded->saw_single_count = !ends_in_count(text);
    if (!folded->saw_bad_text && !g_utf8_validate(text, -1, NULL)) {
        folded->saw_bad_text = true;
        folded->reader->warn("%s:%zu: a name is not UTF-8, so some of its letters are replaced\n"
                             "hint: save the file as UTF-8",
                             lines_name(folded->lines), lines_number(folded->lines));
    }
}

/* By the names that kernels give them: IDLE, IDLE1, idle 00. */
static bool is_idle_task(const char *name)
{
    static const char start[] = "[task idle";
    if (g_ascii_strncasecmp(name, start, strlen(start)) != 0)
        return false;
    const char *rest = name + strlen(start);
    return g_str_equal(rest + strspn(rest, " 0123456789"), "]");
}

static bool parse_stack(FoldedReader *folded, char *text, StackId *id, GError **error)
{
    Profile *profile = folded->reader->profile;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    g_strdelimit(text, "\t", ' ');
    for (char *name; (name = text);) {
        if ((text = strchr(name, ';')))
            *text++ = '\0';
        g_strstrip(name);
        /* A stack with no name at all is one [unknown] frame. */
        if (!*name && (text || frames->len > 0))
            continue;
        bool idle = is_idle_task(name);
        FrameId frame = profile_intern_frame(
            profile,
            (ProfileFrame){ .name = name, .idle = idle, .role = frame_role_of_name(name) });
        g_array_append_val(frames, frame);
    }
    if (!reader_intern_stack(folded->reader, frames, id, error))
        return false;
    folded->run.sleep_visible |= profile_stack(profile, *id)->idle;
    return true;
}

static bool find_stack(FoldedReader *folded, char *text, StackId *id, GError **error)
{
    gpointer known;
    if (g_hash_table_lookup_extended(folded->known, text, NULL, &known)) {
        *id = GPOINTER_TO_UINT(known);
        return true;
    }
    inspect_stack(folded, text);
    g_autofree char *key = g_strdup(text);
    if (!parse_stack(folded, text, id, error))
        return false;
    g_hash_table_insert(folded->known, g_steal_pointer(&key), GUINT_TO_POINTER(*id));
    return true;
}

static bool read_line(FoldedReader *folded, char *line, GError **error)
{
    g_strchomp(line);
    if (*line == '#' && g_str_has_prefix(line, RECORDING_MAGIC))
        return fail(error, FAILURE_INPUT,
                    "a recording begins in the middle of the file\n"
                    "hint: keep it in a file of its own, with nothing before it");
    if (!*line || (*line == '#' && (line[1] == ' ' || !line[1])))
        return true;
    const char *count = cut_last_word(line);
    ProfileSample sample = { 0 };
    if (!count || !reader_parse_weight(count, &sample.weight))
        return fail(error, FAILURE_INPUT,
                    "the line ends in '%.40s', not in a space and a count from 0 to 1e15\n"
                    "hint: a folded line looks like 'main;work 1234' or 'main;work 0.5'",
                    count ? count : line);
    if (!find_stack(folded, line, &sample.stack, error))
        return false;
    profile_add_sample(folded->reader->profile, sample);
    return true;
}

static bool refuse_binary(GError **error)
{
    return fail(
        error, FAILURE_INPUT,
        "this is binary or UTF-16, not a recording or a folded file in UTF-8\n"
        "hint: if it is text, as from PowerShell's >, convert it: iconv -f UTF-16 -t UTF-8");
}

static bool refuse_cut(GError **error)
{
    return fail(error, FAILURE_INPUT,
                "its gzip data is damaged: it ends early, so some stacks are missing\n"
                "hint: copy or compress the file again");
}

bool folded_read(Reader *reader, Lines *lines, LineKind kind, char *line, GError **error)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FoldedReader folded = { .reader = reader, .lines = lines, .known = known };
    bool good = reader_begin_run(reader, &folded.run, error);
    while (good && kind != LINE_NONE) {
        good = kind == LINE_BINARY ? refuse_binary(error)
               : kind == LINE_CUT  ? refuse_cut(error)
                                   : read_line(&folded, line, error);
        if (good && (kind = lines_next(lines, &line, error)) == LINE_FAILED)
            return false;
    }
    if (!good) {
        lines_locate_error(lines, error);
        return false;
    }
    if (g_hash_table_size(known) > 0 && !folded.saw_single_count)
        reader->warn(
            "every line of %s ends in two numbers, and only the last is taken for a count\n"
            "hint: if it came from a diff, read one of the two profiles instead",
            lines_name(lines));
    reader_end_run(reader, &folded.run);
    return true;
}
