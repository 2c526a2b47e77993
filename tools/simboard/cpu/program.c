#include "cpu/program.h"

#include <elf.h>
#include <string.h>

#include "cpu/give_up.h"

static const Elf32_Shdr *section_at(const uint8_t *file, unsigned index)
{
    return (const Elf32_Shdr *)(file + ((const Elf32_Ehdr *)file)->e_shoff) + index;
}

/* Goes by sections, because a segment may also cover the file's own headers. */
static void add_segment(Program *program, const uint8_t *file, const Elf32_Shdr *section)
{
    ProgramSegment segment = {
        .load_address = section->sh_addr,
        .run_address = section->sh_addr,
        .file_size = section->sh_type == SHT_NOBITS ? 0 : section->sh_size,
        .memory_size = section->sh_size,
        .writable = section->sh_flags & SHF_WRITE,
        .bytes = file + section->sh_offset,
    };
    const Elf32_Ehdr *header = (const Elf32_Ehdr *)file;
    const Elf32_Phdr *loads = (const Elf32_Phdr *)(file + header->e_phoff);
    for (const Elf32_Phdr *load = loads; load < loads + header->e_phnum; load++) {
        uint32_t offset = section->sh_offset - load->p_offset;
        if (load->p_type == PT_LOAD && segment.file_size && offset < load->p_filesz)
            segment.load_address = load->p_paddr + offset;
    }
    segment.writable |= segment.load_address != segment.run_address;
    g_array_append_val(program->segments, segment);
}

/* IAR's and TI's compilers give their branch labels the type of a function. */
static bool is_compilers_label(const ProgramSymbol *symbol)
{
    return symbol->is_unsized &&
           (g_str_has_prefix(symbol->name, "??") || g_str_has_prefix(symbol->name, "$C$"));
}

static void add_symbols(Program *program, const uint8_t *file, const Elf32_Shdr *table)
{
    const char *names = (const char *)file + section_at(file, table->sh_link)->sh_offset;
    const Elf32_Sym *entries = (const Elf32_Sym *)(file + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *entries; i++) {
        if (entries[i].st_shndx == SHN_UNDEF)
            continue;
        ProgramSymbol symbol = { names + entries[i].st_name, entries[i].st_value,
                                 entries[i].st_size, entries[i].st_size == 0 };
        if (ELF32_ST_TYPE(entries[i].st_info) == STT_FUNC && !is_compilers_label(&symbol)) {
            symbol.address &= ~1u;
            g_array_append_val(program->functions, symbol);
        }
        g_array_append_val(program->symbols, symbol);
    }
}

static void add_file(Program *program, const char *path)
{
    char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, &size, &error))
        give_up("%s", error->message);
    g_ptr_array_add(program->files, text);

    const uint8_t *file = (const uint8_t *)text;
    const Elf32_Ehdr *header = (const Elf32_Ehdr *)file;
    if (size < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 ||
        header->e_machine != EM_ARM ||
        header->e_shoff + header->e_shnum * sizeof(Elf32_Shdr) > size)
        give_up("%s is not a whole Arm ELF file", path);

    for (unsigned i = 0; i < header->e_shnum; i++) {
        const Elf32_Shdr *section = section_at(file, i);
        if (section->sh_type == SHT_SYMTAB)
            add_symbols(program, file, section);
        else if (section->sh_flags & SHF_ALLOC && section->sh_size)
            add_segment(program, file, section);
    }
}

/* An RP2040's firmware starts with a loader instead. */
static bool starts_with_vectors(const Program *program, const ProgramSegment *segment)
{
    uint32_t reset = 0;
    memcpy(&reset, segment->bytes + sizeof reset, sizeof reset);
    for (unsigned i = 0; i < program->segments->len; i++) {
        const ProgramSegment *code = &g_array_index(program->segments, ProgramSegment, i);
        if (reset - code->run_address < code->file_size)
            return true;
    }
    return false;
}

static void find_vector_table(Program *program)
{
    const ProgramSegment *first = NULL;
    for (unsigned i = 0; i < program->segments->len; i++) {
        const ProgramSegment *segment = &g_array_index(program->segments, ProgramSegment, i);
        if (segment->file_size >= 8 && starts_with_vectors(program, segment) &&
            (!first || segment->load_address < first->load_address))
            first = segment;
    }
    if (!first)
        give_up("the firmware has no vector table");
    program->vector_table = first->load_address;
    memcpy(&program->initial_sp, first->bytes, sizeof program->initial_sp);
}

static int by_address_then_largest(const void *left, const void *right)
{
    const ProgramSymbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->size < b->size) - (a->size > b->size);
}

/* Assembly functions may have no size, or run on into the next one. */
static void separate_functions(GArray *functions)
{
    g_array_sort(functions, by_address_then_largest);
    ProgramSymbol *all = (ProgramSymbol *)functions->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < functions->len; i++) {
        if (kept > 0) {
            ProgramSymbol *before = &all[kept - 1];
            uint32_t room = all[i].address - before->address;
            if (room == 0)
                continue;
            if (before->size == 0 || before->size > room)
                before->size = room;
        }
        all[kept++] = all[i];
    }
    g_array_set_size(functions, kept);
}

Program *program_load(const char *const *paths)
{
    Program *program = g_new0(Program, 1);
    program->segments = g_array_new(false, false, sizeof(ProgramSegment));
    program->symbols = g_array_new(false, false, sizeof(ProgramSymbol));
    program->functions = g_array_new(false, false, sizeof(ProgramSymbol));
    program->files = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; paths[i]; i++) {
        add_file(program, paths[i]);
        if (i == 0)
            find_vector_table(program);
    }
    separate_functions(program->functions);
    return program;
}

void program_free(Program *program)
{
    g_array_unref(program->segments);
    g_array_unref(program->symbols);
    g_array_unref(program->functions);
    g_ptr_array_unref(program->files);
    g_free(program);
}

const ProgramSymbol *program_symbol(const Program *program, const char *name)
{
    for (unsigned i = 0; i < program->symbols->len; i++) {
        const ProgramSymbol *symbol = &g_array_index(program->symbols, ProgramSymbol, i);
        if (g_str_equal(symbol->name, name))
            return symbol;
    }
    return NULL;
}

static int compare_with_range(const void *key, const void *element)
{
    uint32_t address = *(const uint32_t *)key;
    const ProgramSymbol *function = element;
    return address < function->address ? -1 : address - function->address >= function->size;
}

const ProgramSymbol *program_function_at(const Program *program, uint32_t address)
{
    const GArray *functions = program->functions;
    if (functions->len == 0)
        return NULL;
    return bsearch(&address, functions->data, functions->len, sizeof(ProgramSymbol),
                   compare_with_range);
}
