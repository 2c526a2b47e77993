#include "target/dump/dump.h"
#include "target/dump/format.h"

static const uint32_t NOTE_GDB_DESCRIPTION = 0xFF000000;

/* The number that GDB gives to an Arm core's status register. */
enum { GDB_XPSR_NUMBER = 25 };

static void append_padded(GByteArray *notes, const void *bytes, size_t size)
{
    static const uint8_t zeros[3];
    g_byte_array_append(notes, bytes, size);
    g_byte_array_append(notes, zeros, note_padded(size) - size);
}

static void add_note(GByteArray *notes, const char *owner, uint32_t type, const void *content,
                     size_t size)
{
    Elf32_Nhdr header = { .n_namesz = strlen(owner) + 1, .n_descsz = size, .n_type = type };
    append_padded(notes, &header, sizeof header);
    append_padded(notes, owner, header.n_namesz);
    append_padded(notes, content, size);
}

static void add_registers(GByteArray *notes, const Registers *registers)
{
    ProcessStatus status = { 0 };
    memcpy(status.registers, registers->value, sizeof status.registers);
    add_note(notes, "CORE", NT_PRSTATUS, &status, sizeof status);

    uint32_t words[2 * CPU_REGISTER_COUNT];
    size_t count = 0;
    RegisterSet together = 0;
    for (; count < G_N_ELEMENTS(DUMP_STACK_REGISTERS); count++) {
        words[count] = registers->value[DUMP_STACK_REGISTERS[count]];
        together |= REGISTER_BIT(DUMP_STACK_REGISTERS[count]);
    }
    /* The first note cannot say that one of its three is unknown. */
    RegisterSet left = registers->known;
    if ((left & together) == together) {
        add_note(notes, DUMP_OWNER, DUMP_NOTE_STACKS, words, 4 * count);
        left &= ~together;
    }
    count = 0;
    for (CpuRegister i = CPU_XPSR + 1; i < CPU_REGISTER_COUNT; i++) {
        if (left & REGISTER_BIT(i)) {
            words[count++] = i;
            words[count++] = registers->value[i];
        }
    }
    if (count)
        add_note(notes, DUMP_OWNER, DUMP_NOTE_REGISTERS, words, 4 * count);
}

/* Without this GDB takes the core for an A-profile one, and cannot pass an exception frame. */
static void add_description(GByteArray *notes)
{
    g_autoptr(GString) xml = g_string_new("<target><architecture>arm</architecture>"
                                          "<feature name=\"org.gnu.gdb.arm.m-profile\">");
    for (CpuRegister i = CPU_R0; i <= CPU_XPSR; i++)
        g_string_append_printf(xml, "<reg name=\"%s\" bitsize=\"32\" regnum=\"%d\" type=\"%s\"/>",
                               register_name(i), i == CPU_XPSR ? GDB_XPSR_NUMBER : (int)i,
                               i == CPU_SP   ? "data_ptr"
                               : i == CPU_PC ? "code_ptr"
                                             : "uint32");
    g_string_append(xml, "</feature></target>");
    add_note(notes, "GDB", NOTE_GDB_DESCRIPTION, xml->str, xml->len + 1);
}

static GByteArray *make_notes(const Dump *dump)
{
    GByteArray *notes = g_byte_array_new();
    add_registers(notes, &dump->registers);
    if (dump->elf_id)
        add_note(notes, DUMP_OWNER, DUMP_NOTE_ELF_ID, dump->elf_id, strlen(dump->elf_id));
    for (uint32_t i = 0; i < G_N_ELEMENTS(DUMP_STATES); i++)
        if (DUMP_STATES[i] == dump->state)
            add_note(notes, DUMP_OWNER, DUMP_NOTE_STATE, &i, sizeof i);
    if (dump->has_tasks)
        add_note(notes, DUMP_OWNER, DUMP_NOTE_TASKS, "", 0);
    add_description(notes);
    return notes;
}

static void write_headers(const Dump *dump, size_t note_bytes, FILE *stream)
{
    Elf32_Ehdr header = {
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_CORE,
        .e_machine = EM_ARM,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf32_Phdr),
        .e_phnum = 1 + dump->regions->len,
    };
    fwrite(&header, sizeof header, 1, stream);
    Elf32_Phdr segment = {
        .p_type = PT_NOTE,
        .p_offset = header.e_phoff + header.e_phnum * sizeof segment,
        .p_filesz = note_bytes,
        .p_align = 4,
    };
    fwrite(&segment, sizeof segment, 1, stream);
    for (size_t i = 0; i < dump->regions->len; i++) {
        const DumpRegion *region = &g_array_index(dump->regions, DumpRegion, i);
        segment.p_type = PT_LOAD;
        segment.p_flags = PF_R | PF_W;
        segment.p_offset += segment.p_filesz;
        segment.p_vaddr = segment.p_paddr = region->address;
        segment.p_filesz = segment.p_memsz = g_bytes_get_size(region->bytes);
        fwrite(&segment, sizeof segment, 1, stream);
    }
}

void dump_write(const Dump *dump, FILE *stream)
{
    g_autoptr(GByteArray) notes = make_notes(dump);
    write_headers(dump, notes->len, stream);
    fwrite(notes->data, 1, notes->len, stream);
    for (size_t i = 0; i < dump->regions->len; i++) {
        GBytes *bytes = g_array_index(dump->regions, DumpRegion, i).bytes;
        fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), stream);
    }
}
