/* Prints what src/elf knows of some ELF files, as JSON.
 *
 *     describe [--source] [--type EXPRESSION]... [--symbol NAME]... [--then COMMAND] ELF...
 *
 * COMMAND runs once the files are open, before anything is asked about them.
 * An expression starts with a variable or a type and goes on with members, or with * for an
 * element: "tasks.*.name". */
#include <jansson.h>
#include <stdio.h>

#include "elf/cfi.h"
#include "elf/source.h"
#include "elf/symbols.h"
#include "elf/types.h"

#define NUMBER(value) ((json_int_t)(value))

static json_t *describe_range(Range range)
{
    return json_pack("[II]", NUMBER(range.address), NUMBER(range.size));
}

static json_t *describe_vectors(const VectorTable *table)
{
    if (!table)
        return json_null();
    json_t *handlers = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(handlers, json_integer(table->handlers[i]));
    return json_pack("{sI sI so}", "address", NUMBER(table->address), "initial_sp",
                     NUMBER(table->initial_sp), "handlers", handlers);
}

static json_t *describe_files(const Image *image)
{
    json_t *list = json_array();
    for (size_t i = 0; i < image_file_count(image); i++) {
        const ImageFile *file = image_file(image, i);
        json_t *producers = json_array();
        for (const char *const *producer = file->producers; *producer; producer++)
            json_array_append_new(producers, json_string(*producer));
        json_array_append_new(list, json_pack("{ss sI so so sb sb}", "identity", file->identity,
                                              "entry", NUMBER(file->entry), "vectors",
                                              describe_vectors(file->vectors), "producers",
                                              producers, "has_debug_info", file->has_debug_info,
                                              "has_cfi", file->has_cfi));
    }
    return list;
}

static json_t *describe_segments(const Image *image)
{
    json_t *object = json_array();
    size_t count;
    const Segment *segment = image_segments(image, &count);
    for (; count--; segment++)
        json_array_append_new(object, json_pack("{ss so sI sb}", "name", segment->name, "range",
                                                describe_range(segment->range), "load_address",
                                                NUMBER(segment->load_address), "executable",
                                                segment->executable));
    return object;
}

static json_t *describe_ram(const Image *image)
{
    json_t *list = json_array();
    size_t count;
    const Range *ram = image_ram(image, &count);
    for (; count--; ram++)
        json_array_append_new(list, describe_range(*ram));
    return list;
}

static json_t *describe_functions(const Image *image)
{
    json_t *list = json_array();
    size_t count;
    const Symbol *function = image_functions(image, &count);
    for (; count--; function++)
        json_array_append_new(
            list, json_pack("{ss ss so ss?}", "name", symbol_name(image, function), "raw_name",
                            function->raw_name, "range", describe_range(function->range),
                            "producer", image_producer_at(image, function->range.address)));
    return list;
}

static json_t *describe_cfi(const Image *image)
{
    json_t *list = json_array();
    size_t count;
    const CfiRow *row = image_cfi_rows(image, &count);
    for (; count--; row++) {
        json_t *rules = json_array();
        for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
            json_array_append_new(rules, json_pack("[ii]", (int)row->registers[i].place,
                                                   (int)row->registers[i].value));
        json_array_append_new(list,
                              json_pack("{so s[ii] so}", "range", describe_range(row->range), "cfa",
                                        (int)row->cfa_register, row->cfa_offset, "rules", rules));
    }
    return list;
}

static json_t *describe_address(const Image *image, uint32_t address)
{
    SourceFrame frames[SOURCE_MAX_FRAMES];
    json_t *list = json_array();
    for (size_t i = 0, count = image_source_at(image, address, frames); i < count; i++)
        json_array_append_new(list, json_pack("[s? s? I]", frames[i].function, frames[i].file,
                                              NUMBER(frames[i].line)));
    return json_pack("[Io]", NUMBER(address), list);
}

/* Every halfword of code that is no literal. */
static json_t *describe_source(const Image *image)
{
    json_t *list = json_array();
    size_t count;
    const Segment *segment = image_segments(image, &count);
    for (; count--; segment++)
        for (uint32_t at = 0; segment->executable && at < segment->range.size; at += 2)
            if (!image_is_literal(image, segment->range.address + at))
                json_array_append_new(list, describe_address(image, segment->range.address + at));
    return list;
}

static json_t *describe_type(const Image *image, const char *expression)
{
    g_auto(GStrv) steps = g_strsplit(expression, ".", 0);
    const Type *type = image_variable_type(image, steps[0]);
    type = type ? type : image_find_type(image, steps[0]);
    uint32_t offset = 0;
    for (char **step = steps + 1; *step; step++)
        type = g_str_equal(*step, "*") ? type_element(type) : type_member(type, *step, &offset);
    if (!type)
        return json_null();
    return json_pack("{sI sI sI}", "size", NUMBER(type_size(type)), "length",
                     NUMBER(type_length(type)), "offset", NUMBER(offset));
}

static json_t *describe_symbol(const Image *image, const char *name)
{
    g_autoptr(GPtrArray) symbols = image_find_symbols(image, name);
    json_t *list = json_array();
    for (size_t i = 0; i < symbols->len; i++)
        json_array_append_new(list, describe_range(((const Symbol *)symbols->pdata[i])->range));
    return list;
}

static json_t *describe_each(const Image *image, char **names,
                             json_t *(*describe)(const Image *, const char *))
{
    json_t *object = json_object();
    for (; names && *names; names++)
        json_object_set_new(object, *names, describe(image, *names));
    return object;
}

static json_t *take_warnings(const Image *image)
{
    json_t *list = json_array();
    for (char *warning; (warning = image_take_warning(image)); g_free(warning))
        json_array_append_new(list, json_string(warning));
    return list;
}

int main(int argc, char **argv)
{
    gboolean with_source = FALSE;
    g_auto(GStrv) types = NULL;
    g_auto(GStrv) symbols = NULL;
    g_autofree char *command = NULL;
    const GOptionEntry entries[] = {
        { "source", 0, 0, G_OPTION_ARG_NONE, &with_source, NULL, NULL },
        { "type", 0, 0, G_OPTION_ARG_STRING_ARRAY, &types, NULL, NULL },
        { "symbol", 0, 0, G_OPTION_ARG_STRING_ARRAY, &symbols, NULL, NULL },
        { "then", 0, 0, G_OPTION_ARG_STRING, &command, NULL, NULL },
        { 0 },
    };
    g_autoptr(GOptionContext) options = g_option_context_new("ELF...");
    g_option_context_add_main_entries(options, entries, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = NULL;
    if (!g_option_context_parse(options, &argc, &argv, &error) ||
        !(image = image_open((const char *const *)argv + 1, &error)) ||
        (command && !g_spawn_command_line_sync(command, NULL, NULL, NULL, &error))) {
        fprintf(stderr, "%s\n", error->message);
        return 2;
    }
    json_auto_t *result = json_object();
    json_object_set_new(result, "files", describe_files(image));
    json_object_set_new(result, "segments", describe_segments(image));
    json_object_set_new(result, "ram", describe_ram(image));
    json_object_set_new(result, "functions", describe_functions(image));
    json_object_set_new(result, "cfi", describe_cfi(image));
    json_object_set_new(result, "source", with_source ? describe_source(image) : json_array());
    json_object_set_new(result, "types", describe_each(image, types, describe_type));
    json_object_set_new(result, "symbols", describe_each(image, symbols, describe_symbol));
    json_object_set_new(result, "warnings", take_warnings(image));
    return json_dumpf(result, stdout, JSON_COMPACT);
}
