/* Finds the vector table by its contents, since every SDK has another name and place for it. */
#include "arm/exception.h"
#include "elf/code.h"
#include "elf/internal.h"

enum { TABLE_ALIGNMENT = 128, MAX_VECTORS = 512, SYSTEM_VECTORS = 16 };

static uint32_t word_at(const Segment *segment, uint32_t address)
{
    uint32_t word;
    memcpy(&word, segment->bytes + (address - segment->range.address), sizeof word);
    return GUINT32_FROM_LE(word);
}

static bool is_handler(const Image *image, uint32_t vector)
{
    return vector & 1 && image_is_code(image, vector - 1);
}

static bool is_instruction(const Image *image, uint32_t address)
{
    return image_function_at(image, address) && !image_is_literal(image, address);
}

/* How many words from `address` on could be vectors. */
static size_t count_vectors(const Image *image, const Segment *segment, uint32_t address)
{
    size_t room = MIN((range_end(segment->range) - address) / 4, MAX_VECTORS);
    if (room <= VECTOR_RESET)
        return 0;
    uint32_t sp = word_at(segment, address);
    if (sp == 0 || sp % 4 || !is_handler(image, word_at(segment, address + 4 * VECTOR_RESET)))
        return 0;
    size_t count = VECTOR_RESET + 1;
    for (; count < room && !is_instruction(image, address + 4 * count); count++) {
        uint32_t vector = word_at(segment, address + 4 * count);
        if (vector && !vector_is_reserved(count) && !is_handler(image, vector))
            break;
    }
    return count;
}

/* How sure it is that the table is at `address`; 0 rules it out. */
static int rate_table(const Image *image, const LoadedFile *file, const Segment *segment,
                      uint32_t address)
{
    size_t count = count_vectors(image, segment, address);
    if (!count)
        return 0;
    uint32_t reset = word_at(segment, address + 4 * VECTOR_RESET);
    bool starts_section = address == segment->range.address;
    g_autofree char *name = g_ascii_strdown(starts_section ? segment->name : "", -1);
    bool has_section_name = strstr(name, "vec");
    bool is_entry = (file->elf->header.e_entry | 1) == reset;
    return 4 * has_section_name + 2 * is_entry + (count >= SYSTEM_VECTORS) + starts_section;
}

/* What follows a table may look like more vectors. */
static size_t limit_by_symbol(const Image *image, uint32_t address, size_t count)
{
    size_t symbol_count;
    const Symbol *symbols = image_symbols(image, &symbol_count);
    for (size_t i = 0; i < symbol_count; i++)
        if (symbols[i].range.address == address && symbols[i].range.size > 4 * SYSTEM_VECTORS)
            count = MIN(count, symbols[i].range.size / 4);
    return count;
}

static void keep_table(LoadedFile *file, uint32_t address, uint32_t initial_sp)
{
    const uint32_t *handlers = (const uint32_t *)file->handlers->data;
    file->vectors = (VectorTable){ address, initial_sp, handlers, file->handlers->len };
    file->facts.vectors = &file->vectors;
    file->facts.entry = handlers[VECTOR_RESET];
}

static void read_table(const Image *image, LoadedFile *file, uint32_t address)
{
    const Segment *segment = image_segment_at(image, address);
    size_t count = limit_by_symbol(image, address, count_vectors(image, segment, address));
    uint32_t *handlers = (uint32_t *)g_array_set_size(file->handlers, count)->data;
    for (size_t i = VECTOR_RESET; i < count; i++) {
        uint32_t vector = word_at(segment, address + 4 * i);
        handlers[i] = is_handler(image, vector) ? vector - 1 : 0;
    }
    keep_table(file, address, word_at(segment, address));
}

/* 0 if the image has none there. */
static uint32_t constant_at(const Image *image, uint32_t address)
{
    uint32_t word;
    return image_read(image, address, &word, sizeof word) ? GUINT32_FROM_LE(word) : 0;
}

/* The constant that the function at `entry` puts into sp before its first call, or 0. */
static uint32_t find_loaded_sp(const Image *image, uint32_t entry)
{
    const Symbol *function = image_function_at(image, entry);
    uint32_t values[CPU_PC + 1] = { 0 };
    Sweep sweep = sweep_new(image, function ? function->range : (Range){ 0 });
    while (!values[CPU_SP] && sweep_next(&sweep) && !thumb_is_call(&sweep.instruction)) {
        const ThumbInstruction *step = &sweep.instruction;
        uint32_t value = 0;
        if (step->operation == THUMB_LOAD && step->rn == CPU_PC)
            value = constant_at(image, ((sweep.address + 4) & ~3u) + step->immediate);
        else if (step->operation == THUMB_CONSTANT)
            value = step->immediate;
        else if (step->operation == THUMB_MOVE_TOP)
            value = step->immediate << 16 | (values[step->rd] & 0xFFFF);
        else if (step->operation == THUMB_ADD_IMMEDIATE && step->immediate == 0)
            value = values[step->rn];
        for (unsigned number = 0; number < CPU_PC; number++)
            values[number] = step->writes >> number & 1 ? value : values[number];
    }
    return values[CPU_SP];
}

/* An i.MX RT's ROM starts the firmware by a header at the ELF's entry. The Teensy 4 has no more
 * than that: its reset handler loads sp, and builds the real table in RAM. */
static void read_boot_header(const Image *image, LoadedFile *file, uint32_t header)
{
    enum { TAG = 0x402000D1, TAG_MASK = 0x70FFFFFF };
    if ((constant_at(image, header) & TAG_MASK) != TAG)
        return;
    uint32_t reset = constant_at(image, header + 4), sp = 0;
    if (reset % 2 == 0) { /* it points at the first two vectors */
        sp = constant_at(image, reset);
        reset = constant_at(image, reset + 4);
    }
    uint32_t loaded = find_loaded_sp(image, reset);
    sp = loaded ? loaded : sp;
    if (!is_handler(image, reset) || sp == 0 || sp % 4)
        return;
    g_array_set_size(file->handlers, SYSTEM_VECTORS);
    g_array_index(file->handlers, uint32_t, VECTOR_RESET) = reset - 1;
    keep_table(file, header, sp);
}

void vectors_find(const Image *image, LoadedFile *file)
{
    int best_rating = 0;
    uint32_t best = 0;
    for (size_t i = 0; i < image->segments->len; i++) {
        const Segment *segment = &g_array_index(image->segments, Segment, i);
        if (segment->file != file->index)
            continue;
        for (uint64_t at = segment->range.address; at < range_end(segment->range);
             at = (at | (TABLE_ALIGNMENT - 1)) + 1) {
            int rating = rate_table(image, file, segment, at);
            if (rating > best_rating) {
                best_rating = rating;
                best = at;
            }
        }
    }
    file->facts.entry = file->elf->header.e_entry & ~1u;
    if (best_rating)
        read_table(image, file, best);
    else
        read_boot_header(image, file, file->facts.entry);
}
