/* Tells a ROM's code from its data, and divides it into functions, by following the branches from
 * each entry. A symbol table does that for an ELF file. */
#include "arm/thumb.h"
#include "elf/internal.h"
#include "elf/rom_table.h"

/* Vectors, a magic number and the addresses of the tables come before. */
enum { FIRST_CODE = 0x1C };

typedef struct {
    RomEntry owner; /* the entry that leads here; its name is NULL if none does */
    bool is_literal;
    bool is_entry;
    bool is_visited;
} Halfword;

struct Rom {
    GBytes *bytes;
    const uint8_t *data;
    uint32_t size;
    Halfword *halfwords;
    GArray *functions; /* of Symbol, by address */
};

typedef struct {
    Rom *rom;
    GArray *entries; /* of RomEntry; calls add to it */
    RomEntry entry;
    Range limits;
    GQueue pending; /* addresses */
    uint32_t end;   /* of the last instruction so far */
} Search;

/* NULL where no code can be. */
static Halfword *halfword_at(const Rom *rom, uint32_t address)
{
    bool is_inside = rom && address >= FIRST_CODE && address < rom->size;
    return is_inside ? &rom->halfwords[address / 2] : NULL;
}

static uint16_t read_halfword(const Rom *rom, uint32_t address)
{
    return address + 2 <= rom->size ? rom->data[address] | rom->data[address + 1] << 8 : 0;
}

static void add_entry(const Rom *rom, GArray *entries, RomEntry entry)
{
    Halfword *first = halfword_at(rom, entry.address);
    if (first && !first->is_entry) {
        first->is_entry = true;
        g_array_append_val(entries, entry);
    }
}

static void mark_literal(const Rom *rom, uint32_t address, uint32_t size)
{
    for (uint32_t i = 0; i < size; i += 2)
        if (halfword_at(rom, address + i))
            halfword_at(rom, address + i)->is_literal = true;
}

static void visit_soon(Search *search, uint32_t address)
{
    g_queue_push_head(&search->pending, GUINT_TO_POINTER(address));
}

/* The table ends where its first case begins. */
static void follow_table_branch(Search *search, uint32_t table, unsigned entry_size)
{
    enum { MAX_TABLE_BYTES = 512 };
    for (uint32_t at = table, end = table + MAX_TABLE_BYTES; at < end; at += entry_size) {
        uint32_t entry = read_halfword(search->rom, at) & (entry_size == 1 ? 0xFF : 0xFFFF);
        uint32_t target = table + 2 * entry;
        if (target > at) {
            end = MIN(end, target);
            visit_soon(search, target);
        }
    }
}

/* Notes where else `instruction` leads, and returns whether the next one follows it at once. */
static bool follow(Search *search, const ThumbInstruction *instruction, uint32_t address)
{
    uint32_t next = address + instruction->length;
    if (instruction->operation == THUMB_CALL && !search->entry.is_start_up)
        add_entry(search->rom, search->entries,
                  (RomEntry){ .address = instruction->immediate, .name = ROM_UNNAMED });
    if (instruction->operation == THUMB_LOAD && instruction->rn == CPU_PC)
        mark_literal(search->rom, ((address + 4) & ~3u) + instruction->immediate,
                     instruction->size);
    switch (instruction->operation) {
    case THUMB_CALL:
    case THUMB_CALL_REGISTER:
        /* Last, by when the literals are known: one may follow a call that never returns. */
        g_queue_push_tail(&search->pending, GUINT_TO_POINTER(next));
        return false;
    case THUMB_BRANCH:
    case THUMB_BRANCH_IF:
        visit_soon(search, instruction->immediate);
        return instruction->operation == THUMB_BRANCH_IF;
    case THUMB_TABLE_BRANCH:
        if (instruction->rn == CPU_PC)
            follow_table_branch(search, next, instruction->size);
        return false;
    case THUMB_TRAP:
    case THUMB_UNKNOWN:
        return false;
    default:
        return !(instruction->writes >> CPU_PC & 1);
    }
}

static bool is_adr(uint16_t code)
{
    return (code & 0xF800) == 0xA000;
}

static void visit_run(Search *search, uint32_t address)
{
    const Rom *rom = search->rom;
    unsigned conditional = 0; /* instructions left in an IT block */
    uint16_t pointers = 0;    /* registers that an ADR has set */
    for (bool goes_on = true; goes_on;) {
        Halfword *here = range_contains(search->limits, address) ? halfword_at(rom, address) : NULL;
        if (!here || here->is_visited || here->is_literal)
            return;
        uint16_t code = read_halfword(rom, address);
        ThumbInstruction instruction = thumb_decode(address, code, read_halfword(rom, address + 2));
        here->is_visited = true;
        here->owner = search->entry;
        if (instruction.length == 4 && halfword_at(rom, address + 2))
            here[1].owner = search->entry;
        /* An unrolled loop follows the jump into it, which is computed from its end. */
        bool is_computed_jump = instruction.operation == THUMB_ADD_IMMEDIATE &&
                                instruction.rd == CPU_PC && pointers >> instruction.rn & 1;
        goes_on = follow(search, &instruction, address) || conditional || is_computed_jump;
        pointers |= is_adr(code) ? instruction.writes : 0;
        conditional = instruction.operation == THUMB_IT
                          ? 4u - __builtin_ctz(instruction.immediate | 0x10)
                          : conditional - (conditional > 0);
        address += instruction.length;
        search->end = MAX(search->end, MIN(address, rom->size));
    }
}

/* Gives `entry` the unvisited code that it leads to within `limits`. Returns where that ends. */
static uint32_t claim_code(Rom *rom, GArray *entries, RomEntry entry, Range limits)
{
    Search search = { rom, entries, entry, limits, G_QUEUE_INIT, entry.address };
    for (visit_run(&search, entry.address); search.pending.length;)
        visit_run(&search, GPOINTER_TO_UINT(g_queue_pop_head(&search.pending)));
    return search.end;
}

/* Start-up code comes last, so that it is left with only what no function can reach. */
static void find_code(Rom *rom, GArray *entries)
{
    for (int is_start_up = false; is_start_up <= true; is_start_up++)
        for (size_t i = 0; i < entries->len; i++)
            if (g_array_index(entries, RomEntry, i).is_start_up == is_start_up)
                claim_code(rom, entries, g_array_index(entries, RomEntry, i),
                           (Range){ 0, rom->size });
}

/* Code that several entries share belongs to the one before it, as it would by a symbol table. */
static void find_functions(Rom *rom, GArray *entries)
{
    for (uint32_t i = 0; i < rom->size / 2; i++)
        rom->halfwords[i].is_visited = false;
    g_autoptr(GArray) ignored = ARRAY_OF(RomEntry);
    for (uint32_t i = 0; i < entries->len; i++) {
        RomEntry entry = g_array_index(entries, RomEntry, i);
        uint32_t next = entry.address + 2;
        while (next < rom->size && !halfword_at(rom, next)->is_entry)
            next += 2;
        if (entry.is_start_up)
            continue;
        uint32_t end =
            claim_code(rom, ignored, entry, (Range){ entry.address, next - entry.address });
        Symbol function = { .raw_name = entry.name,
                            .range = { entry.address, MIN(end, next) - entry.address },
                            .is_function = true,
                            .is_sized = true,
                            .file = ROM_FILE };
        if (function.range.size)
            g_array_append_val(rom->functions, function);
    }
}

Rom *rom_new(GBytes *bytes)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    if (size < ROM_HEADER_BYTES || size != rom_size(data))
        return NULL;
    Rom *rom = g_rc_box_new(Rom);
    *rom = (Rom){ g_bytes_ref(bytes), data, size, g_new0(Halfword, size / 2), ARRAY_OF(Symbol) };
    g_autoptr(GArray) listed = rom_table_read(data);
    g_autoptr(GArray) entries = ARRAY_OF(RomEntry);
    for (size_t i = 0; i < listed->len; i++)
        add_entry(rom, entries, g_array_index(listed, RomEntry, i));
    find_code(rom, entries);
    find_functions(rom, entries);
    return rom;
}

Rom *rom_ref(Rom *rom)
{
    return g_rc_box_acquire(rom);
}

static void clear_rom(void *data)
{
    Rom *rom = data;
    g_array_unref(rom->functions);
    g_free(rom->halfwords);
    g_bytes_unref(rom->bytes);
}

void rom_unref(Rom *rom)
{
    g_rc_box_release_full(rom, clear_rom);
}

GBytes *rom_bytes(const Rom *rom)
{
    return rom->bytes;
}

const char *rom_name_at(const Rom *rom, uint32_t address)
{
    const Halfword *halfword = halfword_at(rom, address);
    return !halfword ? NULL : halfword->owner.name ? halfword->owner.name : ROM_UNNAMED;
}

bool rom_is_start_up(const Rom *rom, uint32_t address)
{
    const Halfword *halfword = halfword_at(rom, address);
    return halfword && halfword->owner.is_start_up;
}

bool image_may_be_rom(const Image *image, uint32_t address)
{
    enum { SYSTEM_VECTORS_END = 0x40, CODE_REGION_END = 0x20000000 };
    return image && address >= SYSTEM_VECTORS_END && address < CODE_REGION_END &&
           !image_segment_at(image, address) && !image_ram_at(image, address);
}

bool image_has_room_for_rom(const Image *image, uint32_t size)
{
    return g_array_index(image->segments, Segment, 0).range.address >= size;
}

void image_add_rom(Image *image, Rom *rom)
{
    /* Without the header, so that a call of a null pointer still leaves the image. */
    Range code = { FIRST_CODE, rom->size - FIRST_CODE };
    Segment segment = { .name = ROM_UNNAMED,
                        .range = code,
                        .load_address = code.address,
                        .bytes = rom->data + code.address,
                        .executable = true,
                        .file = ROM_FILE };
    g_array_prepend_val(image->segments, segment);
    image->rom = rom_ref(rom);

    g_autoptr(GArray) literals = ARRAY_OF(Range);
    for (Range at = { code.address, 2 }; at.address < rom->size; at.address += 2)
        if (halfword_at(rom, at.address)->is_literal || !halfword_at(rom, at.address)->owner.name)
            g_array_append_val(literals, at);
    symbols_add_functions(image, rom->functions, literals);
}

Rom *image_rom(const Image *image)
{
    return image ? image->rom : NULL;
}
