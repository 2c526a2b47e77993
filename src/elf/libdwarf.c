/* Hands libdwarf the sections that libelf has read, so that it never opens the file itself. */
#include "elf/libdwarf.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a Access;
typedef Dwarf_Obj_Access_Methods_a AccessMethods;
typedef Dwarf_Obj_Access_Section_a AccessSection;
typedef Dwarf_Unsigned SectionIndex;
typedef Dwarf_Small ByteOrder;
#define LITTLE DW_END_little
#define METHOD(name) om_##name
#define FIELD(name) as_##name
#else
typedef Dwarf_Obj_Access_Interface Access;
typedef Dwarf_Obj_Access_Methods AccessMethods;
typedef Dwarf_Obj_Access_Section AccessSection;
typedef Dwarf_Half SectionIndex;
typedef Dwarf_Endianness ByteOrder;
#define LITTLE DW_OBJECT_LSB
#define METHOD(name) name
#define FIELD(name) name
#endif

static const struct {
    const char *name;
    SectionGroup group;
} SECTIONS[] = {
    { ".debug_frame", SECTIONS_OF_FRAMES }, { ".debug_info", SECTIONS_OF_UNITS },
    { ".debug_abbrev", SECTIONS_OF_UNITS }, { ".debug_addr", SECTIONS_OF_UNITS },
    { ".debug_line", SECTIONS_OF_UNITS },   { ".debug_line_str", SECTIONS_OF_UNITS },
    { ".debug_ranges", SECTIONS_OF_UNITS }, { ".debug_rnglists", SECTIONS_OF_UNITS },
    { ".debug_str", SECTIONS_OF_UNITS },    { ".debug_str_offsets", SECTIONS_OF_UNITS },
};

typedef struct {
    const char *name;
    void *bytes;
    size_t size;
} Section;

struct DwarfSession {
    Section sections[1 + G_N_ELEMENTS(SECTIONS)]; /* as in ELF, the first is empty */
    size_t section_count;
    Access access;
    Dwarf_Debug dwarf;
};

uint64_t dwarf_reader_preload(const ElfFile *elf)
{
    uint64_t total = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const ElfSection *section = elf_file_debug_section(elf, SECTIONS[i].name);
        if (section && elf_section_bytes(section))
            total += MIN(elf_section_full_size(section), IMAGE_MAX_FILE_BYTES);
    }
    return total;
}

const uint8_t *libdwarf_section(const DwarfReader *reader, const char *name, uint64_t offset,
                                size_t *size)
{
    for (size_t i = 0; i < reader->session->section_count; i++) {
        const Section *section = &reader->session->sections[i];
        if (g_str_equal(section->name, name) && offset < section->size) {
            *size = section->size - offset;
            return (const uint8_t *)section->bytes + offset;
        }
    }
    *size = 0;
    return NULL;
}

void libdwarf_note_damage(DwarfReader *reader, const char *cause)
{
    if (reader->tables->damage->len)
        return;
    TextOffset text = dwarf_tables_add_text(reader->tables, cause);
    g_array_append_val(reader->tables->damage, text);
}

static void handle_error(Dwarf_Error error, Dwarf_Ptr reader)
{
    libdwarf_note_damage(reader, dwarf_errmsg_by_number(dwarf_errno(error)));
}

static int get_section_info(void *object, SectionIndex index, AccessSection *info,
                            int *error G_GNUC_UNUSED)
{
    const Section *section = &((const DwarfSession *)object)->sections[index];
    *info = (AccessSection){ .FIELD(name) = section->name, .FIELD(size) = section->size };
    return DW_DLV_OK;
}

static int load_section(void *object, SectionIndex index, Dwarf_Small **bytes,
                        int *error G_GNUC_UNUSED)
{
    *bytes = ((const DwarfSession *)object)->sections[index].bytes;
    return DW_DLV_OK;
}

static Dwarf_Unsigned get_section_count(void *object)
{
    return ((const DwarfSession *)object)->section_count;
}

static ByteOrder get_byte_order(void *object G_GNUC_UNUSED)
{
    return LITTLE;
}

static Dwarf_Small get_word_size(void *object G_GNUC_UNUSED)
{
    return sizeof(uint32_t);
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* libdwarf only checks lengths against it. */
static Dwarf_Unsigned get_filesize(void *object G_GNUC_UNUSED)
{
    return IMAGE_MAX_FILE_BYTES;
}
#endif

static const AccessMethods METHODS = {
    .METHOD(get_section_info) = get_section_info,
    .METHOD(load_section) = load_section,
    .METHOD(get_section_count) = get_section_count,
    .METHOD(get_byte_order) = get_byte_order,
    .METHOD(get_length_size) = get_word_size,
    .METHOD(get_pointer_size) = get_word_size,
#ifdef DW_LIBDWARF_VERSION_MAJOR
    .METHOD(get_filesize) = get_filesize,
#endif
};

static bool add_sections(DwarfReader *reader, SectionGroup group)
{
    DwarfSession *session = reader->session;
    session->sections[session->section_count++].name = "";
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const ElfSection *section = elf_file_debug_section(reader->file->elf, SECTIONS[i].name);
        if (!section || SECTIONS[i].group != group)
            continue;
        const Elf_Data *data = elf_section_uncompress(section);
        if (!data) {
            libdwarf_note_damage(reader, "a section cannot be uncompressed; if it is in zstd, "
                                         "link with --compress-debug-sections=zlib");
            return false;
        }
        session->sections[session->section_count++] =
            (Section){ SECTIONS[i].name, data->d_buf, data->d_size };
    }
    return true;
}

Dwarf_Debug libdwarf_open(DwarfReader *reader, SectionGroup group)
{
    if (reader->session)
        return reader->session->dwarf;
    DwarfSession *session = reader->session = g_new0(DwarfSession, 1);
    session->access = (Access){ session, &METHODS };
    /* Otherwise libdwarf indexes each allocation, for the sake of a clean-up that never comes. */
    dwarf_set_de_alloc_flag(0);
    if (!add_sections(reader, group) ||
        dwarf_object_init_b(&session->access, handle_error, reader, DW_GROUPNUMBER_ANY,
                            &session->dwarf, NULL) != DW_DLV_OK)
        session->dwarf = NULL;
    return session->dwarf;
}
