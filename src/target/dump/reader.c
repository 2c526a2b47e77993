#include <errno.h>
#include <glib/gstdio.h>

#include "target/dump/dump.h"
#include "target/dump/format.h"

#define GIVE_A_DUMP "hint: give a file from `fpprof backtrace --save-dump` or from GDB's gcore"

enum { MAX_NOTE_BYTES = 16 << 20, MAX_ELF_ID_BYTES = 256 };

static bool damaged(GError **error, const char *how)
{
    return fail(error, FAILURE_INPUT,
                "it is damaged: %s\nhint: copy it again, as a binary file, or save a new dump",
                how);
}

static uint32_t word_at(const uint8_t *bytes, size_t index)
{
    uint32_t word;
    memcpy(&word, bytes + 4 * index, sizeof word);
    return word;
}

static bool read_status(Dump *dump, const uint8_t *content, size_t size, GError **error)
{
    ProcessStatus status;
    if (size != sizeof status)
        return damaged(error, "its registers have the wrong size");
    /* Any later ones are other threads, and GDB writes the current one first. */
    if (registers_has(&dump->registers, CPU_PC))
        return true;
    memcpy(&status, content, sizeof status);
    for (CpuRegister i = CPU_R0; i <= CPU_XPSR; i++)
        registers_set(&dump->registers, i, status.registers[i]);
    return true;
}

/* False if it is malformed. Notes, registers and states that later releases add are skipped. */
static bool read_own_note(Dump *dump, uint32_t type, const uint8_t *content, size_t size)
{
    switch (type) {
    case DUMP_NOTE_STACKS:
        if (size < 4 * G_N_ELEMENTS(DUMP_STACK_REGISTERS))
            return false;
        for (size_t i = 0; i < G_N_ELEMENTS(DUMP_STACK_REGISTERS); i++)
            registers_set(&dump->registers, DUMP_STACK_REGISTERS[i], word_at(content, i));
        return true;
    case DUMP_NOTE_REGISTERS:
        for (size_t i = 0; i < size / 8; i++) {
            uint32_t number = word_at(content, 2 * i);
            if (number > CPU_XPSR && number < CPU_REGISTER_COUNT && register_name(number))
                registers_set(&dump->registers, number, word_at(content, 2 * i + 1));
        }
        return size % 8 == 0;
    case DUMP_NOTE_ELF_ID:
        g_free(dump->elf_id);
        dump->elf_id = g_strndup((const char *)content, MIN(size, MAX_ELF_ID_BYTES));
        return true;
    case DUMP_NOTE_STATE:
        if (size >= 4 && word_at(content, 0) < G_N_ELEMENTS(DUMP_STATES))
            dump->state = DUMP_STATES[word_at(content, 0)];
        return size >= 4;
    case DUMP_NOTE_TASKS:
        dump->has_tasks = true;
        return true;
    default:
        return true;
    }
}

static bool is_owner(const uint8_t *name, size_t size, const char *owner)
{
    return strnlen((const char *)name, size) == strlen(owner) &&
           !memcmp(name, owner, strlen(owner));
}

static bool read_notes(Dump *dump, const uint8_t *notes, size_t size, GError **error)
{
    for (uint64_t at = 0; at + sizeof(Elf32_Nhdr) <= size;) {
        Elf32_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        const uint8_t *name = notes + at + sizeof note;
        at += sizeof note + note_padded(note.n_namesz);
        if (at + note.n_descsz > size)
            return damaged(error, "a note runs past its end");
        if (is_owner(name, note.n_namesz, "CORE") && note.n_type == NT_PRSTATUS &&
            !read_status(dump, notes + at, note.n_descsz, error))
            return false;
        if (is_owner(name, note.n_namesz, DUMP_OWNER) &&
            !read_own_note(dump, note.n_type, notes + at, note.n_descsz))
            return damaged(error, "a note has the wrong size");
        at += note_padded(note.n_descsz);
    }
    return true;
}

static bool read_header(const uint8_t *bytes, size_t size, Elf32_Ehdr *header, GError **error)
{
    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return fail(error, FAILURE_INPUT, "it is %s\n" GIVE_A_DUMP,
                    size ? "not an ELF core file" : "empty");
    if (size < sizeof *header)
        return damaged(error, "it is cut short");
    memcpy(header, bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS32 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_ARM)
        return fail(error, FAILURE_INPUT, "it is not from an Arm Cortex-M\n" GIVE_A_DUMP);
    if (header->e_type != ET_CORE)
        return fail(error, FAILURE_INPUT, "it is a program, which goes to --elf\n" GIVE_A_DUMP);
    if (header->e_phnum > DUMP_MAX_REGIONS)
        return fail(error, FAILURE_INPUT, "it has more than %d segments\n" GIVE_A_DUMP,
                    DUMP_MAX_REGIONS);
    if (header->e_phentsize != sizeof(Elf32_Phdr))
        return damaged(error, "its program headers have the wrong size");
    return header->e_phoff + (uint64_t)header->e_phnum * sizeof(Elf32_Phdr) <= size ||
           damaged(error, "it is cut short");
}

static bool read_segments(Dump *dump, GBytes *file, GError **error)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    Elf32_Ehdr header;
    if (!read_header(bytes, size, &header, error))
        return false;
    uint64_t note_bytes = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf32_Phdr segment;
        memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (!segment.p_filesz || (segment.p_type != PT_LOAD && segment.p_type != PT_NOTE))
            continue;
        if ((uint64_t)segment.p_offset + segment.p_filesz > size)
            return damaged(error, "it is cut short");
        if (segment.p_type == PT_LOAD)
            dump_add(dump, segment.p_vaddr,
                     g_bytes_new_from_bytes(file, segment.p_offset, segment.p_filesz));
        else if ((note_bytes += segment.p_filesz) > MAX_NOTE_BYTES)
            return damaged(error, "its notes are too large");
        else if (!read_notes(dump, bytes + segment.p_offset, segment.p_filesz, error))
            return false;
    }
    return registers_has(&dump->registers, CPU_PC) || damaged(error, "it holds no registers");
}

Dump *dump_parse(GBytes *file, GError **error)
{
    g_autoptr(Dump) dump = dump_new();
    if (!read_segments(dump, file, error))
        return NULL;
    registers_infer_msp(&dump->registers);
    return g_steal_pointer(&dump);
}

static bool read_file(const char *path, GBytes **file, GError **error)
{
    GStatBuf status;
    if (g_stat(path, &status) < 0)
        return fail(error, FAILURE_INPUT, "%s\n" GIVE_A_DUMP, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, FAILURE_INPUT, "it is not a regular file\n" GIVE_A_DUMP);
    if (status.st_size > DUMP_MAX_FILE_BYTES)
        return fail(error, FAILURE_INPUT, "it is larger than the limit of %d MiB\n" GIVE_A_DUMP,
                    DUMP_MAX_FILE_BYTES >> 20);
    char *bytes;
    size_t size;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, &bytes, &size, &cause))
        return fail(error, FAILURE_INPUT, "%s\n" GIVE_A_DUMP, cause->message);
    *file = g_bytes_new_take(bytes, size);
    return true;
}

Dump *dump_load(const char *path, GError **error)
{
    g_autoptr(GBytes) file = NULL;
    Dump *dump = read_file(path, &file, error) ? dump_parse(file, error) : NULL;
    if (!dump)
        g_prefix_error(error, "cannot read the dump %s: ", path);
    return dump;
}
