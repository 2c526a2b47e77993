/* Finds the vector table by its contents, since every SDK has another name and place for it. */
#include "elf/internal.h"

enum {
    TABLE_ALIGNMENT = 128,
    MAX_VECTORS = 512,
    SYSTEM_VECTORS = 16,
    /* Vendors keep checksums and image headers in the reserved slots. */
    RESERVED_VECTORS = 1 << 7 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 13,
};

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
        bool is_reserved = count < SYSTEM_VECTORS && RESERVED_VECTORS >> count & 1;
        if (vector && !is_reserved && !is_handler(image, vector))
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

static void read_table(const Image *image, LoadedFile *file, uint32_t address)
{
    const Segment *segment = image_segment_at(image, address);
    size_t count = limit_by_symbol(image, address, count_vectors(image, segment, address));
    uint32_t *handlers = (uint32_t *)g_array_set_size(file->handlers, count)->data;
    for (size_t i = VECTOR_RESET; i < count; i++) {
        uint32_t vector = word_at(segment, address + 4 * i);
        handlers[i] = is_handler(image, vector) ? vector - 1 : 0;
    }
    file->vectors = (VectorTable){ address, word_at(segment, address), handlers, count };
    file->facts.vectors = &file->vectors;
    file->facts.entry = handlers[VECTOR_RESET];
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
}
