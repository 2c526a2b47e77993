#include "elf/rom_table.h"

#include "elf/ranges.h"

enum { RESET_VECTOR = 0x04, HARD_FAULT_VECTOR = 0x0C, MAGIC = 0x10, CHIP = 0x12 };
enum { CHIP_RP2040 = 1, CHIP_RP2350 = 2 };

/* Each holds an address of 16 bits. */
enum { FUNCTION_TABLE = 0x14, RP2040_DATA_TABLE = 0x16, RP2350_LOOKUP = 0x16, LOOKUP = 0x18 };

#define NAME(text) ROM_UNNAMED " " text

/* By their two-letter codes, with the names of the datasheets. */
static const struct {
    char code[3];
    const char *name;
} FUNCTIONS[] = {
    { "AB", NAME("pick_ab_partition") },
    { "C4", NAME("memcpy44") },
    { "CI", NAME("chain_image") },
    { "CX", NAME("flash_enter_cmd_xip") },
    { "DT", NAME("debug_trampoline") },
    { "EB", NAME("explicit_buy") },
    { "EX", NAME("flash_exit_xip") },
    { "FA", NAME("flash_runtime_to_storage_addr") },
    { "FC", NAME("flash_flush_cache") },
    { "FO", NAME("flash_op") },
    { "GB", NAME("get_b_partition") },
    { "GP", NAME("get_partition_table_info") },
    { "GS", NAME("get_sys_info") },
    { "GU", NAME("get_uf2_target_partition") },
    { "IF", NAME("connect_internal_flash") },
    { "L3", NAME("clz32") },
    { "LP", NAME("load_partition_table") },
    { "MC", NAME("memcpy") },
    { "MS", NAME("memset") },
    { "OA", NAME("otp_access") },
    { "P3", NAME("popcount32") },
    { "R3", NAME("reverse32") },
    { "RA", NAME("flash_reset_address_trans") },
    { "RB", NAME("reboot") },
    { "RC", NAME("set_rom_callback") },
    { "RE", NAME("flash_range_erase") },
    { "RP", NAME("flash_range_program") },
    { "S4", NAME("memset4") },
    { "SP", NAME("set_ns_api_permission") },
    { "SR", NAME("bootrom_state_reset") },
    { "T3", NAME("ctz32") },
    { "UB", NAME("reset_usb_boot") },
    { "VB", NAME("validate_ns_buffer") },
    { "WV", NAME("wait_for_vector") },
    { "XM", NAME("flash_select_xip_read_mode") },
};

/* The RP2040's tables for float and for double have the same slots. */
#define SLOTS(f, real, other)                                                                     \
    {                                                                                             \
        NAME(f "add"), NAME(f "sub"), NAME(f "mul"), NAME(f "div"), NAME(f "cmp"), NAME(f "cmp"), \
            NAME(f "sqrt"), NAME(real "2int"), NAME(real "2fix"), NAME(real "2uint"),             \
            NAME(real "2ufix"), NAME("int2" real), NAME("fix2" real), NAME("uint2" real),         \
            NAME("ufix2" real), NAME(f "cos"), NAME(f "sin"), NAME(f "tan"), NAME(f "sincos"),    \
            NAME(f "exp"), NAME(f "ln"), NAME(f "cmp"), NAME(f "atan2"), NAME("int642" real),     \
            NAME("fix642" real), NAME("uint642" real), NAME("ufix642" real), NAME(real "2int64"), \
            NAME(real "2fix64"), NAME(real "2uint64"), NAME(real "2ufix64"), NAME(real "2" other) \
    }

enum { SLOT_COUNT = 32, FIRST_VERSION_SLOT_COUNT = 21 };

static const char *const FLOAT_NAMES[SLOT_COUNT] = SLOTS("f", "float", "double");
static const char *const DOUBLE_NAMES[SLOT_COUNT] = SLOTS("d", "double", "float");

uint32_t rom_size(const uint8_t header[ROM_HEADER_BYTES])
{
    if (memcmp(header + MAGIC, "Mu", 2) != 0)
        return 0;
    return header[CHIP] == CHIP_RP2040 ? 16 * 1024 : header[CHIP] == CHIP_RP2350 ? 32 * 1024 : 0;
}

/* 0 past the end, which ends any table. */
static uint32_t halfword(const uint8_t *rom, uint32_t address)
{
    return address + 2 <= rom_size(rom) ? rom[address] | rom[address + 1] << 8 : 0;
}

static uint32_t code_of(const char *letters)
{
    return letters[0] | letters[1] << 8;
}

static void add(GArray *entries, uint32_t pointer, const char *name, bool is_start_up)
{
    RomEntry entry = { pointer - 1, name, is_start_up };
    if (pointer & 1)
        g_array_append_val(entries, entry);
}

static void add_by_code(GArray *entries, uint32_t code, uint32_t pointer)
{
    const char *name = ROM_UNNAMED;
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (code == code_of(FUNCTIONS[i].code))
            name = FUNCTIONS[i].name;
    /* DE is a label in the debug trampoline. */
    if (code != code_of("DE"))
        add(entries, pointer, name, code == code_of("WV"));
}

static uint32_t find_rp2040_data(const uint8_t *rom, const char *code)
{
    for (uint32_t at = halfword(rom, RP2040_DATA_TABLE); halfword(rom, at); at += 4)
        if (halfword(rom, at) == code_of(code))
            return halfword(rom, at + 2);
    return 0;
}

static void read_slots(const uint8_t *rom, const char *code, const char *const *names,
                       GArray *entries)
{
    uint32_t table = find_rp2040_data(rom, code), size = find_rp2040_data(rom, "FZ");
    uint32_t count = size ? halfword(rom, size) & 0xFF : FIRST_VERSION_SLOT_COUNT;
    for (uint32_t i = 0; table && i < MIN(count, SLOT_COUNT); i++) {
        uint32_t pointer = halfword(rom, table + 4 * i);
        bool is_unused = pointer == halfword(rom, HARD_FAULT_VECTOR);
        if (!is_unused)
            add(entries, pointer, names[i], false);
    }
}

/* An entry is a code and a pointer. */
static void read_rp2040(const uint8_t *rom, GArray *entries)
{
    for (uint32_t at = halfword(rom, FUNCTION_TABLE); halfword(rom, at); at += 4)
        add_by_code(entries, halfword(rom, at), halfword(rom, at + 2));
    read_slots(rom, "SF", FLOAT_NAMES, entries);
    read_slots(rom, "SD", DOUBLE_NAMES, entries);
}

/* An entry is a code, flags, and a halfword for each flag that is set. */
static void read_rp2350(const uint8_t *rom, GArray *entries)
{
    enum { RISCV = 0x3, ARM_SECURE = 0x4 };
    for (uint32_t at = halfword(rom, FUNCTION_TABLE); halfword(rom, at);) {
        uint32_t flags = halfword(rom, at + 2), values = at + 4;
        if (flags & ARM_SECURE)
            add_by_code(entries, halfword(rom, at),
                        halfword(rom, values + 2 * __builtin_popcount(flags & RISCV)));
        at = values + 2 * __builtin_popcount(flags);
    }
    add(entries, halfword(rom, RP2350_LOOKUP), NAME("table_lookup"), false);
}

GArray *rom_table_read(const uint8_t *rom)
{
    GArray *entries = ARRAY_OF(RomEntry);
    (rom[CHIP] == CHIP_RP2040 ? read_rp2040 : read_rp2350)(rom, entries);
    add(entries, halfword(rom, LOOKUP), NAME("table_lookup"), false);
    add(entries, halfword(rom, RESET_VECTOR), ROM_UNNAMED, true);
    return entries;
}

/* An RP2040's flash has 256 bytes of boot code before the vector table. An RP2350's has a block of
 * metadata in its first 4 KiB. */
bool image_expects_rom(const Image *image)
{
    const uint32_t flash = 0x10000000, block_marker = 0xFFFFDED3;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (uint32_t word, at = flash; at < flash + 4096; at += 4)
        if (image_read(image, at, &word, sizeof word) && GUINT32_FROM_LE(word) == block_marker)
            return true;
    return vectors && vectors->address == flash + 256;
}
