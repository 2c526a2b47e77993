#include "output/firefox/columns.h"

#include <inttypes.h>

struct Columns {
    char **keys;
    const char *more;
    GString **values; /* for each key, with commas */
    GString *row;
    unsigned length;
};

Columns *columns_new(const char *keys, const char *more)
{
    Columns *table = g_new(Columns, 1);
    *table = (Columns){ g_strsplit(keys, " ", -1), more, .row = g_string_new(NULL) };
    table->values = g_new(GString *, g_strv_length(table->keys));
    for (size_t i = 0; table->keys[i]; i++)
        table->values[i] = g_string_new(NULL);
    return table;
}

void columns_free(Columns *table)
{
    for (size_t i = 0; table->keys[i]; i++)
        g_string_free(table->values[i], TRUE);
    g_free(table->values);
    g_strfreev(table->keys);
    g_string_free(table->row, TRUE);
    g_free(table);
}

unsigned columns_add(Columns *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(table->row, format, arguments);
    va_end(arguments);
    const char *value = table->row->str;
    for (size_t i = 0; table->keys[i]; i++) {
        size_t length = strcspn(value, "\t");
        if (table->length)
            g_string_append_c(table->values[i], ',');
        g_string_append_len(table->values[i], value, (gssize)length);
        value += length + 1;
    }
    return table->length++;
}

unsigned columns_length(const Columns *table)
{
    return table->length;
}

void text_write(const char *text, Gzip *out)
{
    gzip_write(out, text, strlen(text));
}

void columns_write(const Columns *table, const char *prefix, Gzip *out)
{
    g_autofree char *head = g_strdup_printf("%s{%s%s\"length\":%u", prefix, table->more,
                                            *table->more ? "," : "", table->length);
    text_write(head, out);
    for (size_t i = 0; table->keys[i]; i++) {
        g_autofree char *key = g_strdup_printf(",\"%s\":[", table->keys[i]);
        text_write(key, out);
        text_write(table->values[i]->str, out);
        text_write("]", out);
    }
    text_write("}", out);
}

void members_write(json_t *value, const char *prefix, Gzip *out)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(12));
    text_write(prefix, out);
    text_write(text, out);
    json_decref(value);
}

Milliseconds milliseconds_of(int64_t nanoseconds)
{
    enum { PER_MILLISECOND = 1000000 };
    Milliseconds time;
    int length = snprintf(time.text, sizeof time.text, "%" PRId64 ".%06" PRId64,
                          nanoseconds / PER_MILLISECOND, nanoseconds % PER_MILLISECOND);
    while (time.text[length - 1] == '0')
        length--;
    time.text[length - (time.text[length - 1] == '.')] = '\0';
    return time;
}
