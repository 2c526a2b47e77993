#include "target/gdb/layout.h"

enum { MAX_DOCUMENTS = 32, MAX_REGISTERS = 4096, MAX_REGISTER_BITS = 4096 };

/* GDB's first Arm layout has the FPA's registers between pc and the status register. */
enum { LEGACY_STATUS_NUMBER = 25, LEGACY_STATUS_OFFSET = 164 };

struct GdbLayout {
    GArray *registers;
    const GdbRegister *whole[CPU_REGISTER_COUNT];
};

typedef struct {
    GdbFetch fetch;
    void *data;
    GArray *registers;
    uint32_t next_number;
    unsigned documents;
} Reader;

static bool read_document(Reader *reader, const char *name, GError **error);

static const char *attribute(const char **names, const char **values, const char *wanted)
{
    for (size_t i = 0; names[i]; i++)
        if (g_str_equal(names[i], wanted))
            return values[i];
    return NULL;
}

static bool add_register(Reader *reader, const char **names, const char **values, GError **error)
{
    const char *name = attribute(names, values, "name");
    const char *bits_text = attribute(names, values, "bitsize");
    const char *number_text = attribute(names, values, "regnum");
    guint64 bits = bits_text ? g_ascii_strtoull(bits_text, NULL, 0) : 0;
    guint64 number = number_text ? g_ascii_strtoull(number_text, NULL, 0) : reader->next_number;
    if (!name || !bits_text || bits > MAX_REGISTER_BITS || number > UINT16_MAX ||
        reader->registers->len == MAX_REGISTERS)
        return fail(error, FAILURE_TARGET, "a register has no name, or no usable size or number");
    GdbRegister added = { .number = (uint32_t)number, .size = ((uint32_t)bits + 7) / 8 };
    g_strlcpy(added.name, name, sizeof added.name);
    g_array_append_val(reader->registers, added);
    reader->next_number = added.number + 1;
    return true;
}

static void start_element(GMarkupParseContext *context G_GNUC_UNUSED, const char *element,
                          const char **names, const char **values, void *reader, GError **error)
{
    const char *included = attribute(names, values, "href");
    if (g_str_equal(element, "reg"))
        add_register(reader, names, values, error);
    else if (g_str_equal(element, "xi:include") && included)
        read_document(reader, included, error);
}

static bool read_document(Reader *reader, const char *name, GError **error)
{
    if (++reader->documents > MAX_DOCUMENTS || strpbrk(name, "$#}*:"))
        return fail(error, FAILURE_TARGET, "it includes too many files, or one with a bad name");
    static const GMarkupParser parser = { .start_element = start_element };
    g_autoptr(GString) xml = g_string_new(NULL);
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, reader, NULL);
    return reader->fetch(reader->data, name, xml, error) &&
           g_markup_parse_context_parse(context, xml->str, (gssize)xml->len, error) &&
           g_markup_parse_context_end_parse(context, error);
}

static int by_number(const void *left, const void *right)
{
    return (int)((const GdbRegister *)left)->number - (int)((const GdbRegister *)right)->number;
}

static const GdbRegister *find(const GdbLayout *layout, const char *name)
{
    for (size_t i = 0; name && i < layout->registers->len; i++) {
        const GdbRegister *candidate = &g_array_index(layout->registers, GdbRegister, i);
        if (!g_ascii_strcasecmp(candidate->name, name) && candidate->size && candidate->size <= 4)
            return candidate;
    }
    return NULL;
}

static GdbLayout *layout_new(GArray *registers)
{
    static const char *const other_names[CPU_REGISTER_COUNT] = {
        [CPU_SP] = "r13", [CPU_LR] = "r14", [CPU_PC] = "r15", [CPU_XPSR] = "cpsr"
    };
    GdbLayout *layout = g_new0(GdbLayout, 1);
    layout->registers = registers;
    for (CpuRegister i = 0; i < CPU_REGISTER_COUNT; i++) {
        layout->whole[i] = find(layout, register_name(i));
        if (!layout->whole[i])
            layout->whole[i] = find(layout, other_names[i]);
    }
    return layout;
}

GdbLayout *gdb_layout_fetch(GdbFetch fetch, void *data, GError **error)
{
    g_autoptr(GArray) registers = g_array_new(FALSE, FALSE, sizeof(GdbRegister));
    Reader reader = { .fetch = fetch, .data = data, .registers = registers };
    g_autoptr(GError) cause = NULL;
    if (!read_document(&reader, "target.xml", &cause)) {
        error_set(error, FAILURE_TARGET, "its target description cannot be read: %s",
                  cause->message);
        return NULL;
    }
    if (!registers->len)
        return gdb_layout_guess(LEGACY_STATUS_OFFSET + 4);
    g_array_sort(registers, by_number);
    for (size_t i = 1; i < registers->len; i++) {
        GdbRegister *at = &g_array_index(registers, GdbRegister, i);
        at->offset = at[-1].offset + at[-1].size;
    }
    GdbLayout *layout = layout_new(g_steal_pointer(&registers));
    if (layout->whole[CPU_R0] && layout->whole[CPU_PC] && layout->whole[CPU_XPSR])
        return layout;
    gdb_layout_free(layout);
    error_set(error, FAILURE_TARGET, "its core does not have the registers of a Cortex-M");
    return NULL;
}

GdbLayout *gdb_layout_guess(size_t size)
{
    GArray *registers = g_array_new(FALSE, FALSE, sizeof(GdbRegister));
    for (CpuRegister i = CPU_R0; i <= CPU_XPSR; i++) {
        GdbRegister added = { .number = i, .offset = 4 * i, .size = 4 };
        if (i == CPU_XPSR && size == LEGACY_STATUS_OFFSET + 4)
            added = (GdbRegister){ "", LEGACY_STATUS_NUMBER, LEGACY_STATUS_OFFSET, 4 };
        g_strlcpy(added.name, register_name(i), sizeof added.name);
        g_array_append_val(registers, added);
    }
    return layout_new(registers);
}

void gdb_layout_free(GdbLayout *layout)
{
    if (layout)
        g_array_unref(layout->registers);
    g_free(layout);
}

/* Servers split what the core keeps in one word: CONTROL and the three masks. */
static size_t control_parts(const GdbLayout *layout, const char *bank, GdbRegisterPart *parts)
{
    static const char *const bytes[] = { "primask", "basepri", "faultmask", "control" };
    size_t count = 0;
    for (unsigned i = 0; i < G_N_ELEMENTS(bytes); i++) {
        char name[sizeof parts->source->name];
        g_snprintf(name, sizeof name, "%s%s", bytes[i], bank);
        const GdbRegister *source = find(layout, name);
        if (source)
            parts[count++] = (GdbRegisterPart){ source, 8 * i };
    }
    return count;
}

size_t gdb_layout_parts(const GdbLayout *layout, CpuRegister number,
                        GdbRegisterPart parts[GDB_REGISTER_MAX_PARTS])
{
    if (!layout->whole[number])
        return 0;
    if (g_str_has_prefix(register_name(number), "control"))
        return control_parts(layout, register_name(number) + strlen("control"), parts);
    parts[0] = (GdbRegisterPart){ layout->whole[number], 0 };
    return 1;
}
