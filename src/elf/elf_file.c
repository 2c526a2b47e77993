#include "elf/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <glib/gstdio.h>

#include "base/error.h"
#include "base/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

#define GIVE_THE_ELF "hint: give the ELF file that the linker wrote for the firmware"
#define BUILD_AGAIN "hint: build or copy the file again"

enum { MAX_SECTIONS = 1 << 20, MAX_PROGRAM_HEADERS = 1024, MAX_COMMENTS = 64 };

static bool open_stream(ElfFile *file, const char *path, uint64_t *size, GError **error)
{
    GStatBuf status;
    /* Opening a named pipe would wait for a writer. */
    if (g_stat(path, &status) < 0 ||
        (S_ISREG(status.st_mode) && !(file->stream = g_fopen(path, "rb"))))
        return fail(error, FAILURE_INPUT, "cannot open %s: %s\n" GIVE_THE_ELF, file->path,
                    g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, FAILURE_INPUT, "%s is %s\n" GIVE_THE_ELF, file->path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (status.st_size > IMAGE_MAX_FILE_BYTES)
        return fail(error, FAILURE_INPUT,
                    "%s is larger than the limit of %d MiB\n"
                    "hint: shrink a copy with `arm-none-eabi-strip --strip-debug`",
                    file->path, IMAGE_MAX_FILE_BYTES >> 20);
    if (status.st_size == 0)
        return fail(error, FAILURE_INPUT, "%s is empty\n" BUILD_AGAIN, file->path);
    *size = status.st_size;
    return true;
}

static const char *describe_other_format(const char *path, const char *start)
{
    static const struct {
        const char *magic, *description;
    } FORMATS[] = {
        { "UF2\n", "a UF2 image, which has no symbols" },
        { ":", "an Intel HEX file, which has no symbols" },
        { "S0", "an S-record file, which has no symbols" },
        { "!<arch>", "a library archive" },
        { "\x1f\x8b", "compressed with gzip" },
        { "PK\x03\x04", "a zip archive" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (g_str_has_prefix(start, FORMATS[i].magic))
            return FORMATS[i].description;
    return g_str_has_suffix(path, ".bin") ? "a raw binary, which has no symbols" : NULL;
}

static const char *describe_machine(const Elf32_Ehdr *header)
{
    if (header->e_ident[EI_DATA] == ELFDATA2MSB)
        return "a big-endian processor";
    switch (GUINT16_FROM_LE(header->e_machine)) {
    case EM_ARM:
        return header->e_ident[EI_CLASS] == ELFCLASS32 ? NULL : "a 64-bit processor";
    case EM_386:
    case EM_X86_64:
        return "x86";
    case EM_AARCH64:
        return "64-bit Arm";
    case EM_RISCV:
        return "RISC-V";
    case EM_XTENSA:
        return "Xtensa";
    default:
        return "another processor";
    }
}

static bool fail_cut_short(const ElfFile *file, GError **error)
{
    return fail(error, FAILURE_INPUT, "%s is cut short or damaged\n" BUILD_AGAIN, file->path);
}

/* Looks at the bytes themselves, since libelf does not say why it refuses a file. */
static bool check_header(const ElfFile *file, uint64_t size, GError **error)
{
    union {
        Elf32_Ehdr header;
        char text[sizeof(Elf32_Ehdr) + 1];
    } start = { .text = "" };
    size_t length = fread(&start, 1, sizeof start.header, file->stream);
    if (!g_str_has_prefix(start.text, ELFMAG)) {
        const char *format = describe_other_format(file->path, start.text);
        return fail(error, FAILURE_INPUT, "%s is not an ELF file%s%s\n" GIVE_THE_ELF, file->path,
                    format ? ": it is " : "", format ? format : "");
    }
    if (length != sizeof start.header)
        return fail_cut_short(file, error);
    const char *machine = describe_machine(&start.header);
    if (machine)
        return fail(error, FAILURE_INPUT, "%s is built for %s, not for Arm Cortex-M\n" GIVE_THE_ELF,
                    file->path, machine);
    uint64_t table_size = GUINT16_FROM_LE(start.header.e_shnum) * sizeof(Elf32_Shdr);
    if (GUINT32_FROM_LE(start.header.e_shoff) + table_size > size)
        return fail_cut_short(file, error);
    return true;
}

static bool check_type(const ElfFile *file, GError **error)
{
    if (file->header.e_type == ET_REL)
        return fail(error, FAILURE_INPUT, "%s is an object file, not yet linked\n" GIVE_THE_ELF,
                    file->path);
    if (file->header.e_type == ET_CORE)
        return fail(error, FAILURE_INPUT,
                    "%s is a dump, not firmware\nhint: a dump goes to `fpprof backtrace --dump`",
                    file->path);
    if (elf_file_section_named(file, ".note.ABI-tag"))
        return fail(error, FAILURE_INPUT, "%s is a Linux program, not firmware\n" GIVE_THE_ELF,
                    file->path);
    return true;
}

static bool is_stored(const Elf32_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL;
}

static bool read_headers(ElfFile *file, uint64_t size)
{
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fileno(file->stream), ELF_C_READ, NULL);
    const Elf32_Ehdr *header = elf32_getehdr(file->elf);
    size_t count, names, program_headers;
    if (!header || elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names) ||
        elf_getphdrnum(file->elf, &program_headers) || count > MAX_SECTIONS ||
        program_headers > MAX_PROGRAM_HEADERS)
        return false;
    file->header = *header;
    file->sections = g_new0(ElfSection, count);
    uint64_t total = 0;
    for (; file->section_count < count; file->section_count++) {
        Elf_Scn *handle = elf_getscn(file->elf, file->section_count);
        const Elf32_Shdr *section = elf32_getshdr(handle);
        if (!section)
            return false;
        uint64_t stored = is_stored(section) ? section->sh_size : 0;
        /* Sections that share bytes could take far more memory than the file has. */
        total += stored;
        if (stored && (section->sh_offset + stored > size || total > size))
            return false;
        const char *name = elf_strptr(file->elf, names, section->sh_name);
        file->sections[file->section_count] = (ElfSection){ name ? name : "", handle, *section };
    }
    return true;
}

ElfFile *elf_file_open(const char *path, GError **error)
{
    g_autoptr(ElfFile) file = g_new0(ElfFile, 1);
    file->path = text_printable(path);
    uint64_t size;
    if (!open_stream(file, path, &size, error) || !check_header(file, size, error))
        return NULL;
    if (!read_headers(file, size)) {
        fail_cut_short(file, error);
        return NULL;
    }
    return check_type(file, error) ? g_steal_pointer(&file) : NULL;
}

void elf_file_free(ElfFile *file)
{
    elf_end(file->elf);
    if (file->stream)
        fclose(file->stream);
    g_free(file->sections);
    g_free(file->path);
    g_free(file);
}

const ElfSection *elf_file_section_named(const ElfFile *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++)
        if (g_str_equal(file->sections[i].name, name))
            return &file->sections[i];
    return NULL;
}

const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type)
{
    for (size_t i = 0; i < file->section_count; i++)
        if (file->sections[i].header.sh_type == type)
            return &file->sections[i];
    return NULL;
}

const uint8_t *elf_section_bytes(const ElfSection *section)
{
    if (!is_stored(&section->header))
        return NULL;
    const Elf_Data *data = elf_rawdata(section->handle, NULL);
    return data && data->d_size == section->header.sh_size ? data->d_buf : NULL;
}

const ElfSection *elf_file_debug_section(const ElfFile *file, const char *name)
{
    g_autofree char *old_name = g_strconcat(".z", name + 1, NULL);
    const ElfSection *section = elf_file_section_named(file, name);
    section = section ? section : elf_file_section_named(file, old_name);
    return section && section->header.sh_size && is_stored(&section->header) ? section : NULL;
}

static bool is_compressed_the_old_way(const ElfSection *section)
{
    return g_str_has_prefix(section->name, ".zdebug");
}

uint64_t elf_section_full_size(const ElfSection *section)
{
    const uint8_t *bytes = elf_section_bytes(section);
    GElf_Chdr header;
    if (gelf_getchdr(section->handle, &header))
        return header.ch_size;
    uint64_t size;
    if (!bytes || !is_compressed_the_old_way(section) ||
        section->header.sh_size < strlen("ZLIB") + sizeof size)
        return section->header.sh_size;
    memcpy(&size, bytes + strlen("ZLIB"), sizeof size);
    return GUINT64_FROM_BE(size);
}

const Elf_Data *elf_section_uncompress(const ElfSection *section)
{
    if (elf_section_full_size(section) > IMAGE_MAX_FILE_BYTES ||
        (section->header.sh_flags & SHF_COMPRESSED && elf_compress(section->handle, 0, 0) < 0) ||
        (is_compressed_the_old_way(section) && elf_compress_gnu(section->handle, 0, 0) < 0))
        return NULL;
    return elf_getdata(section->handle, NULL);
}

uint32_t elf_file_load_address(const ElfFile *file, const ElfSection *section)
{
    GElf_Phdr program;
    for (int i = 0; gelf_getphdr(file->elf, i, &program); i++) {
        uint64_t offset = section->header.sh_offset - program.p_offset;
        if (program.p_type == PT_LOAD && offset < program.p_filesz)
            return program.p_paddr + offset;
    }
    return section->header.sh_addr;
}

static char *find_build_id(Elf_Data *notes)
{
    const uint8_t *bytes = notes->d_buf;
    GElf_Nhdr note;
    size_t name, value;
    for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &value));) {
        if (note.n_type != NT_GNU_BUILD_ID || note.n_descsz == 0 ||
            note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        GString *hex = g_string_new(NULL);
        for (size_t i = 0; i < note.n_descsz; i++)
            g_string_append_printf(hex, "%02x", bytes[value + i]);
        return g_string_free(hex, FALSE);
    }
    return NULL;
}

char *elf_file_build_id(const ElfFile *file)
{
    char *id = NULL;
    for (size_t i = 0; i < file->section_count && !id; i++) {
        const ElfSection *section = &file->sections[i];
        Elf_Data *notes =
            section->header.sh_type == SHT_NOTE ? elf_getdata(section->handle, NULL) : NULL;
        if (notes)
            id = find_build_id(notes);
    }
    return id;
}

char **elf_file_comments(const ElfFile *file)
{
    GPtrArray *comments = g_ptr_array_new();
    const ElfSection *section = elf_file_section_named(file, ".comment");
    const char *text = section ? (const char *)elf_section_bytes(section) : NULL;
    size_t size = text ? section->header.sh_size : 0;
    for (size_t at = 0, length; at < size && comments->len < MAX_COMMENTS; at += length + 1) {
        length = strnlen(text + at, size - at);
        if (length == 0)
            continue;
        g_autofree char *raw = g_strndup(text + at, length);
        g_autofree char *comment = text_printable(raw);
        if (!g_ptr_array_find_with_equal_func(comments, comment, g_str_equal, NULL))
            g_ptr_array_add(comments, g_steal_pointer(&comment));
    }
    g_ptr_array_add(comments, NULL);
    return (char **)g_ptr_array_free(comments, FALSE);
}
