#include "output/firefox/shared.h"

#include "base/text.h"
#include "output/firefox/private_paths.h"
#include "output/summary.h"

/* The rows of a table that has no two alike. */
typedef struct {
    Columns *columns;
    GHashTable *indexes; /* a row's text to its index */
} RowSet;

struct Shared {
    const WriteRequest *request;
    RowSet stacks, frames, functions, symbols;
    json_t *strings;
    GHashTable *string_indexes;
    GPtrArray *files; /* their paths */
    GHashTable *file_indexes;
    GArray *last_lines; /* the highest that a frame has, for each file */
};

/* The only resource is the firmware. A function with none is shown as a label. */
enum { NO_RESOURCE = -1, FIRMWARE = 0, RESOURCE_TYPE_LIBRARY = 1 };

static GHashTable *indexes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* Numbers keys from 0 up. True the first time that it meets `key`. */
static bool assign_index(GHashTable *indexes, const char *key, unsigned *index)
{
    void *known;
    bool is_new = !g_hash_table_lookup_extended(indexes, key, NULL, &known);
    *index = is_new ? g_hash_table_size(indexes) : GPOINTER_TO_UINT(known);
    if (is_new)
        g_hash_table_insert(indexes, g_strdup(key), GUINT_TO_POINTER(*index));
    return is_new;
}

static RowSet row_set_new(const char *keys)
{
    return (RowSet){ columns_new(keys, ""), indexes_new() };
}

static void row_set_clear(RowSet *set)
{
    columns_free(set->columns);
    g_hash_table_unref(set->indexes);
}

/* Takes over `row`. */
static unsigned intern_row(RowSet *set, char *row)
{
    unsigned index;
    if (assign_index(set->indexes, row, &index))
        columns_add(set->columns, "%s", row);
    g_free(row);
    return index;
}

Shared *shared_new(const WriteRequest *request)
{
    Shared *shared = g_new(Shared, 1);
    *shared = (Shared){
        .request = request,
        .stacks = row_set_new("frame prefix"),
        .frames = row_set_new("func line category inlineDepth nativeSymbol subcategory address "
                              "column innerWindowID originalLocation"),
        .functions = row_set_new("name source resource isJS relevantForJS lineNumber columnNumber "
                                 "originalLocation"),
        .symbols = row_set_new("name libIndex address functionSize"),
        .strings = json_array(),
        .string_indexes = indexes_new(),
        .files = g_ptr_array_new_with_free_func(g_free),
        .file_indexes = indexes_new(),
        .last_lines = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
    };
    return shared;
}

void shared_free(Shared *shared)
{
    row_set_clear(&shared->stacks);
    row_set_clear(&shared->frames);
    row_set_clear(&shared->functions);
    row_set_clear(&shared->symbols);
    json_decref(shared->strings);
    g_hash_table_unref(shared->string_indexes);
    g_ptr_array_unref(shared->files);
    g_hash_table_unref(shared->file_indexes);
    g_array_unref(shared->last_lines);
    g_free(shared);
}

unsigned shared_string(Shared *shared, const char *text)
{
    unsigned index;
    if (assign_index(shared->string_indexes, text, &index)) {
        g_autofree char *public = without_home(text);
        json_array_append_new(shared->strings, json_string(public));
    }
    return index;
}

typedef struct {
    char text[12];
} Nullable;

static Nullable nullable(bool is_known, unsigned value)
{
    Nullable json = { "null" };
    if (is_known)
        snprintf(json.text, sizeof json.text, "%u", value);
    return json;
}

static unsigned intern_file(Shared *shared, const ProfileFrame *frame)
{
    unsigned index;
    if (assign_index(shared->file_indexes, frame->file, &index)) {
        g_ptr_array_add(shared->files, g_strdup(frame->file));
        g_array_set_size(shared->last_lines, index + 1);
    }
    uint32_t *last = &g_array_index(shared->last_lines, uint32_t, index);
    *last = MAX(*last, frame->line);
    return index;
}

static unsigned intern_function(Shared *shared, const ProfileFrame *frame)
{
    Nullable file = nullable(frame->file, frame->file ? intern_file(shared, frame) : 0);
    return intern_row(&shared->functions,
                      g_strdup_printf("%u\t%s\t%d\tfalse\tfalse\tnull\tnull\tnull",
                                      shared_string(shared, frame->name), file.text,
                                      frame->role == ROLE_FUNCTION ? FIRMWARE : NO_RESOURCE));
}

/* The viewer says of an inlined frame which symbol holds its code. */
static unsigned intern_symbol(Shared *shared, const ProfileFrame *frame)
{
    return intern_row(&shared->symbols,
                      g_strdup_printf("%u\t0\t0\tnull", shared_string(shared, frame->name)));
}

static Category category_of(const ProfileFrame *frame, Category caller)
{
    return frame->role == ROLE_INTERRUPT              ? CATEGORY_HANDLER
           : frame->role == ROLE_READY                ? CATEGORY_READY
           : frame->role == ROLE_WAITING              ? CATEGORY_WAITING
           : frame->role == ROLE_SLEEP || frame->idle ? CATEGORY_IDLE
                                                      : caller;
}

unsigned shared_stack(Shared *shared, const ProfileStack *stack)
{
    Category category = CATEGORY_THREAD;
    const ProfileFrame *outer = NULL;
    unsigned index = 0, inline_depth = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const ProfileFrame *frame = profile_frame(shared->request->profile, stack->frames[i]);
        bool is_inlined = frame->inlined && outer;
        category = category_of(frame, category);
        if (is_inlined && !shared->request->inlines)
            continue;
        inline_depth = is_inlined ? MIN(inline_depth + 1, UINT8_MAX) : 0;
        outer = is_inlined ? outer : frame;
        unsigned function = intern_function(shared, frame);
        Nullable symbol = nullable(is_inlined, is_inlined ? intern_symbol(shared, outer) : 0);
        unsigned row = intern_row(&shared->frames,
                                  g_strdup_printf("%u\t%s\t%u\t%u\t%s\t0\t-1\tnull\tnull\tnull",
                                                  function, nullable(frame->line, frame->line).text,
                                                  category, inline_depth, symbol.text));
        index = intern_row(&shared->stacks,
                           g_strdup_printf("%u\t%s", row, nullable(i > 0, index).text));
    }
    return index;
}

json_t *categories_to_json(void)
{
    /* The viewer leaves the category that is named Idle out of some of its sums. */
    static const char *const looks[][2] = {
        [CATEGORY_OTHER] = { "Other", "grey" },
        [CATEGORY_THREAD] = { "Thread", "orange" },
        [CATEGORY_HANDLER] = { "Handler", "purple" },
        [CATEGORY_IDLE] = { "Idle", "transparent" },
        [CATEGORY_READY] = { "Ready", "lightblue" },
        [CATEGORY_WAITING] = { "Waiting", "darkgrey" },
    };
    json_t *categories = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(looks); i++)
        json_array_append_new(categories, json_pack("{ss ss s[s]}", "name", looks[i][0], "color",
                                                    looks[i][1], "subcategories", "Other"));
    return categories;
}

/* New JSON for a file's text. */
static char *read_source(const Shared *shared, guint index)
{
    const SourceSearch *search = shared->request->sources;
    g_autoptr(GPtrArray) lines =
        search ? source_text_read(search, shared->files->pdata[index],
                                  g_array_index(shared->last_lines, uint32_t, index))
               : NULL;
    if (!lines || lines->len == 0)
        return g_strdup("null");
    g_ptr_array_add(lines, NULL);
    g_autofree char *text = g_strjoinv("\n", (char **)lines->pdata);
    g_autofree char *printable = text_printable_lines(text);
    json_auto_t *string = json_string(printable);
    return json_dumps(string, JSON_ENCODE_ANY);
}

static Columns *list_sources(Shared *shared)
{
    Columns *sources = columns_new("filename content id startLine startColumn sourceMapURL", "");
    g_autoptr(GPtrArray) names = shortest_path_ends(shared->files);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *content = read_source(shared, i);
        columns_add(sources, "%u\t%s\tnull\t1\t1\tnull", shared_string(shared, names->pdata[i]),
                    content);
    }
    return sources;
}

void shared_write(Shared *shared, Gzip *out)
{
    g_autofree char *title = summary_title(profile_run(shared->request->profile));
    g_autoptr(Columns) sources = list_sources(shared);
    g_autoptr(Columns) locations = columns_new("source line column", "");
    g_autoptr(Columns) resources = columns_new("name type lib host", "");
    columns_add(resources, "%u\t%d\t0\tnull", shared_string(shared, title), RESOURCE_TYPE_LIBRARY);
    members_write(json_pack("{s[{ss ss ss ss ss ss sn}]}", "libs", "arch", "arm", "name", title,
                            "path", title, "debugName", title, "debugPath", title, "breakpadId", "",
                            "codeId"),
                  ",", out);
    members_write(json_pack("{sO}", "stringArray", shared->strings), ",\"shared\":{", out);
    columns_write(shared->stacks.columns, ",\"stackTable\":", out);
    columns_write(shared->frames.columns, ",\"frameTable\":", out);
    columns_write(shared->functions.columns, ",\"funcTable\":", out);
    columns_write(shared->symbols.columns, ",\"nativeSymbols\":", out);
    columns_write(resources, ",\"resourceTable\":", out);
    columns_write(sources, ",\"sources\":", out);
    columns_write(locations, ",\"sourceLocationTable\":", out);
    text_write("}", out);
}
