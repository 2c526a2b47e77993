#include "output/table.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/display.h"
#include "output/number.h"

/* One very long name pushes its own row to the right, and not all the others. */
enum { MAX_COLUMN_WIDTH = 60 };

struct Table {
    const char *key;
    TableColumn *columns;
    size_t column_count;
    GPtrArray *texts; /* the cells, row by row */
    json_t *values;   /* the same cells */
    GArray *tones;    /* by row, as far as one was set */
    GPtrArray *captions;
    GPtrArray *notes;
    json_t *extras;
    Table *next;
};

Table *table_new(const char *key, const TableColumn *columns, size_t column_count)
{
    Table *table = g_new(Table, 1);
    *table = (Table){
        .key = key,
        .columns = g_memdup2(columns, column_count * sizeof *columns),
        .column_count = column_count,
        .texts = g_ptr_array_new_with_free_func(g_free),
        .values = json_array(),
        .tones = g_array_new(FALSE, TRUE, sizeof(Tone)),
        .captions = g_ptr_array_new_with_free_func(g_free),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .extras = json_object(),
    };
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    table_free(table->next);
    g_ptr_array_unref(table->texts);
    g_array_unref(table->tones);
    g_ptr_array_unref(table->captions);
    g_ptr_array_unref(table->notes);
    json_decref(table->values);
    json_decref(table->extras);
    g_free(table->columns);
    g_free(table);
}

G_GNUC_PRINTF(2, 0)
static void add_printable(GPtrArray *texts, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_ptr_array_add(texts, text_printable(text));
}

void table_cell(Table *table, json_t *value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_printable(table->texts, format, arguments);
    va_end(arguments);
    json_array_append_new(table->values, value ? value : json_null());
}

void table_text(Table *table, const char *text)
{
    g_autofree char *printable = text_printable(text ? text : "-");
    table_cell(table, text ? json_string(printable) : NULL, "%s", printable);
}

void table_name(Table *table, const Labels *labels, const char *name)
{
    g_autofree char *printable = text_printable(name);
    table_cell(table, json_string(printable), "%s", labels_get(labels, name));
}

void table_place(Table *table, const char *file, uint32_t line)
{
    /* A path from the current folder is shorter, and terminals and editors can still open it. */
    g_autofree char *folder = g_get_current_dir();
    size_t length = strlen(folder);
    bool is_below = file && g_str_has_prefix(file, folder) && file[length] == '/';
    if (file)
        table_cell(table, json_string(file), "%s:%u", is_below ? file + length + 1 : file, line);
    else
        table_text(table, NULL);
    table_integer(table, line);
}

void table_integer(Table *table, int64_t value)
{
    table_cell(table, json_integer(value), "%" PRId64, value);
}

void table_percent(Table *table, double percent)
{
    table_cell(table, json_real(percent), "%.1f%%", percent);
}

void table_tone(Table *table, Tone tone)
{
    size_t row = (table->texts->len - 1) / table->column_count;
    g_array_set_size(table->tones, row + 1);
    g_array_index(table->tones, Tone, row) = tone;
}

void table_caption(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_printable(table->captions, format, arguments);
    va_end(arguments);
}

void table_note(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_printable(table->notes, format, arguments);
    va_end(arguments);
}

void table_note_left_out(Table *table, size_t count, double percent)
{
    if (count > 0)
        table_note(table, "%s more %s, with %.1f%% in all; --top all shows every row.",
                   number_grouped((double)count).text, count == 1 ? "row" : "rows", percent);
}

void table_set(Table *table, const char *key, json_t *value)
{
    json_object_set_new(table->extras, key, value);
}

void table_append(Table *table, Table *next)
{
    while (table->next)
        table = table->next;
    table->next = next;
}

static size_t row_count(const Table *table)
{
    return table->texts->len / table->column_count;
}

/* Row 0 holds the headings. */
static const char *text_at(const Table *table, size_t row, size_t column)
{
    if (row == 0)
        return table->columns[column].heading;
    return g_ptr_array_index(table->texts, (row - 1) * table->column_count + column);
}

static Tone tone_at(const Table *table, size_t row)
{
    if (row == 0)
        return TONE_HEADING;
    return row <= table->tones->len ? g_array_index(table->tones, Tone, row - 1) : TONE_PLAIN;
}

static size_t column_width(const Table *table, size_t column)
{
    size_t widest = 0;
    for (size_t row = 0; row <= row_count(table); row++) {
        size_t width = columns_of(text_at(table, row, column));
        widest = MAX(widest, MIN(width, MAX_COLUMN_WIDTH));
    }
    return widest;
}

static void append_aligned_rows(const Table *table, bool colour, GString *out)
{
    g_autofree size_t *widths = g_new0(size_t, table->column_count);
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].heading)
            widths[column] = column_width(table, column);

    for (size_t row = 0; row <= row_count(table); row++) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t column = 0; column < table->column_count; column++) {
            if (!table->columns[column].heading)
                continue;
            const char *text = text_at(table, row, column);
            int padding = MAX((int)widths[column] - (int)columns_of(text), 0);
            int before = table->columns[column].alignment == ALIGN_RIGHT ? padding : 0;
            g_string_append_printf(line, "%*s%s%*s  ", before, "", text, padding - before, "");
        }
        colour_append(out, colour ? tone_at(table, row) : TONE_PLAIN, g_strchomp(line->str));
        g_string_append_c(out, '\n');
    }
}

/* Escapes what Markdown, or GitHub on top of it, could take for markup. An underscore inside a
 * word is none, and most C names have one. */
static void append_markdown(GString *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool in_word = at > text && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        bool starts_link = g_str_has_prefix(at, "://") ||
                           (*at == '.' && at - text >= 3 && g_str_has_prefix(at - 3, "www"));
        if (strchr("\\`*[]<>|&~#$@", *at) || (*at == '_' && !in_word) || starts_link)
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
}

static void append_markdown_rule(const Table *table, GString *out)
{
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].heading)
            g_string_append(out, table->columns[column].alignment == ALIGN_RIGHT ? "|--:" : "|:--");
    g_string_append(out, "|\n");
}

static void append_markdown_rows(const Table *table, GString *out)
{
    for (size_t row = 0; row <= row_count(table); row++) {
        for (size_t column = 0; column < table->column_count; column++) {
            if (!table->columns[column].heading)
                continue;
            g_string_append(out, "| ");
            append_markdown(out, text_at(table, row, column));
            g_string_append_c(out, ' ');
        }
        g_string_append(out, "|\n");
        if (row == 0)
            append_markdown_rule(table, out);
    }
}

static void begin_paragraph(GString *out)
{
    if (out->len > 0)
        g_string_append_c(out, '\n');
}

static void append_lines(const GPtrArray *lines, bool markdown, GString *out)
{
    for (guint i = 0; i < lines->len; i++) {
        if (markdown || i == 0)
            begin_paragraph(out);
        if (markdown)
            append_markdown(out, g_ptr_array_index(lines, i));
        else
            g_string_append(out, g_ptr_array_index(lines, i));
        g_string_append_c(out, '\n');
    }
}

static char *render(const Table *table, Format format, bool colour)
{
    bool markdown = format == FORMAT_MARKDOWN;
    GString *out = g_string_new(NULL);
    for (; table; table = table->next) {
        append_lines(table->captions, markdown, out);
        if (row_count(table) > 0) {
            begin_paragraph(out);
            if (markdown)
                append_markdown_rows(table, out);
            else
                append_aligned_rows(table, colour, out);
        }
        append_lines(table->notes, markdown, out);
    }
    return g_string_free(out, FALSE);
}

char *table_to_terminal(const Table *table, FILE *stream)
{
    return render(table, FORMAT_TABLE, colour_wanted(stream));
}

json_t *table_rows_to_json(const Table *table)
{
    json_t *rows = json_array();
    for (size_t row = 0; row < row_count(table); row++) {
        json_t *object = json_object();
        for (size_t column = 0; column < table->column_count; column++)
            if (table->columns[column].key)
                json_object_set(object, table->columns[column].key,
                                json_array_get(table->values, row * table->column_count + column));
        json_array_append_new(rows, object);
    }
    return rows;
}

static json_t *to_json(const Table *table)
{
    json_t *document = json_object();
    json_t *notes = json_array();
    for (; table; table = table->next) {
        json_object_update(document, table->extras);
        json_object_set_new(document, table->key, table_rows_to_json(table));
        for (guint i = 0; i < table->notes->len; i++)
            json_array_append_new(notes, json_string(g_ptr_array_index(table->notes, i)));
    }
    json_object_set_new(document, "notes", notes);
    return document;
}

void json_write_document(const json_t *document, FILE *stream)
{
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
}

void table_write(const Table *table, Format format, FILE *stream)
{
    if (format == FORMAT_JSON) {
        json_auto_t *document = to_json(table);
        json_write_document(document, stream);
    } else {
        g_autofree char *text = render(table, format, colour_wanted(stream));
        fputs(text, stream);
    }
}
