#include "commands/backtrace/variables.h"

#include "os/signals.h"
#include "target/memory.h"

enum { MAX_WORDS = 4 << 20, BLOCK_WORDS = 256 };

/* As far as it can be read, and `room` allows. */
static bool read_ram(Target *target, Range ram, uint32_t *room, Dump *dump, GError **error)
{
    uint32_t start = ram.address & ~3u;
    uint32_t wanted = MIN((range_end(ram) - start + 3) / 4, *room);
    g_autofree uint32_t *words = g_new(uint32_t, wanted);
    uint32_t count = 0;
    for (bool readable = true; readable && count < wanted && !stop_requested();) {
        Span span = { start + 4 * count, MIN(BLOCK_WORDS, wanted - count) };
        if (!target->ops->read(target, span, words + count, &readable, error))
            return false;
        count += readable ? span.count : 0;
    }
    if (count)
        dump_add(dump, start, g_bytes_new_take(g_steal_pointer(&words), 4 * count));
    *room -= count;
    return true;
}

bool variables_read(Target *target, const Image *image, Dump *dump, GError **error)
{
    size_t count;
    const Range *ram = image_ram(image, &count);
    uint32_t room = MAX_WORDS;
    /* Reading a device's register can change it. */
    for (size_t i = 0; i < count && dump->regions->len + 1 < DUMP_MAX_REGIONS; i++)
        if (!is_device_address(ram[i].address) && !read_ram(target, ram[i], &room, dump, error))
            return false;
    return true;
}

const Symbol *variables_find_missing(const Image *image, const Dump *dump)
{
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        uint32_t word;
        Span last = { (range_end(symbol->range) - 1) & ~3u, 1 };
        if (!symbol->is_function && symbol->range.size && image_ram_at(image, last.address) &&
            !dump_words(dump, last, &word))
            return symbol;
    }
    return NULL;
}
