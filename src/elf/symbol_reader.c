#include "elf/symbol_reader.h"

#include <gelf.h>

#include "base/error.h"

typedef struct {
    const Image *image;
    const LoadedFile *file;
    GArray *symbols;
    GArray *mappings;
    size_t thumb_functions, arm_functions;
} Reader;

/* The segment that holds the symbol, if that is code of its own section. */
static const Segment *code_segment_of(const Reader *reader, const GElf_Sym *raw, uint32_t address)
{
    const ElfFile *elf = reader->file->elf;
    if (raw->st_shndx >= MIN(elf->section_count, SHN_LORESERVE) ||
        !memory_is_code_of(reader->image, reader->file, (Range){ address, 1 }))
        return NULL;
    const Segment *segment = image_segment_at(reader->image, address);
    return segment->bytes == elf_section_bytes(&elf->sections[raw->st_shndx]) ? segment : NULL;
}

static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && g_ascii_islower(name[1]) && (name[2] == '\0' || name[2] == '.');
}

static void add_symbol(Reader *reader, const GElf_Sym *raw, const char *name)
{
    int type = GELF_ST_TYPE(raw->st_info), binding = GELF_ST_BIND(raw->st_info);
    uint32_t address = type == STT_FUNC ? raw->st_value & ~1u : raw->st_value;
    const Segment *code = code_segment_of(reader, raw, address);
    uint32_t room = (code ? range_end(code->range) : UINT32_MAX) - address;
    if (is_mapping_symbol(name)) {
        MappedRange mapping = { { address, room }, name[1] == 'd' };
        if (code)
            g_array_append_val(reader->mappings, mapping);
        return;
    }
    /* TI's labels of constants have the type of a function, and an even address. */
    if (type == STT_FUNC && code && (raw->st_size || binding != STB_LOCAL))
        ++*(raw->st_value & 1 ? &reader->thumb_functions : &reader->arm_functions);
    ElfSymbol symbol = {
        .symbol = {
            .raw_name = image_printable(reader->image, name),
            .range = { address, MIN(raw->st_size, room) },
            .is_function = code && type != STT_OBJECT && address % 2 == 0,
            .is_sized = raw->st_size,
            .is_weak = binding == STB_WEAK,
            .file = reader->file->index,
        },
        .is_global = binding != STB_LOCAL,
        /* Zephyr types its options as objects, whose values may fall amid code. */
        .is_typed = type != STT_NOTYPE && (raw->st_size || raw->st_shndx != SHN_ABS),
        .section_end = address + room,
    };
    g_array_append_val(reader->symbols, symbol);
}

static void read_table(Reader *reader)
{
    const ElfFile *elf = reader->file->elf;
    const ElfSection *table = elf_file_section_of_type(elf, SHT_SYMTAB);
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym raw;
    for (int i = 1; data && gelf_getsym(data, i, &raw); i++) {
        const char *name = elf_strptr(elf->elf, table->header.sh_link, raw.st_name);
        if (name && *name && raw.st_shndx != SHN_UNDEF && GELF_ST_TYPE(raw.st_info) <= STT_FUNC)
            add_symbol(reader, &raw, name);
    }
}

/* Of two mapping symbols at one address, one marks an empty section. Code is the safer guess. */
static int compare_mappings(const void *a, const void *b)
{
    const MappedRange *first = a, *second = b;
    int order = COMPARE(first->range.address, second->range.address);
    return order ? order : second->is_data - first->is_data;
}

static void close_mappings(GArray *array, GArray *literals)
{
    g_array_sort(array, compare_mappings);
    MappedRange *mappings = (MappedRange *)array->data;
    for (size_t i = 0; i < array->len; i++) {
        Range *range = &mappings[i].range;
        if (i + 1 < array->len)
            range->size = MIN(range->size, mappings[i + 1].range.address - range->address);
        if (mappings[i].is_data && range->size)
            g_array_append_val(literals, *range);
    }
}

bool symbol_reader_read(const Image *image, const LoadedFile *file, GArray *symbols,
                        GArray *literals, GError **error)
{
    g_autoptr(GArray) own = ARRAY_OF(ElfSymbol);
    g_autoptr(GArray) mappings = ARRAY_OF(MappedRange);
    Reader reader = { .image = image, .file = file, .symbols = own, .mappings = mappings };
    read_table(&reader);
    if (own->len == 0)
        return fail(error, FAILURE_INPUT,
                    "%s is stripped: it has no symbols\n"
                    "hint: link without -s, or set `strip = false` in Cargo's profile; "
                    "symbols take no room on the target",
                    file->elf->path);
    if (reader.arm_functions > reader.thumb_functions)
        return fail(error, FAILURE_INPUT,
                    "%s holds Arm-state code, which no Cortex-M can run\n"
                    "hint: compile and link with -mthumb and the core's -mcpu",
                    file->elf->path);
    close_mappings(mappings, literals);
    function_bounds_find(image, own, mappings);
    g_array_append_vals(symbols, own->data, own->len);
    return true;
}
