#include "target/dump/dump.h"

static void clear_region(void *region)
{
    g_bytes_unref(((DumpRegion *)region)->bytes);
}

Dump *dump_new(void)
{
    Dump *dump = g_new(Dump, 1);
    *dump =
        (Dump){ .state = CORE_HALTED, .regions = g_array_new(FALSE, FALSE, sizeof(DumpRegion)) };
    g_array_set_clear_func(dump->regions, clear_region);
    return dump;
}

void dump_free(Dump *dump)
{
    g_array_unref(dump->regions);
    g_free(dump->elf_id);
    g_free(dump);
}

void dump_add(Dump *dump, uint32_t address, GBytes *bytes)
{
    DumpRegion region = { address, bytes };
    g_array_append_val(dump->regions, region);
}

static bool dump_word(const Dump *dump, uint64_t address, uint32_t *word)
{
    for (size_t i = 0; i < dump->regions->len; i++) {
        const DumpRegion *region = &g_array_index(dump->regions, DumpRegion, i);
        size_t size;
        const uint8_t *bytes = g_bytes_get_data(region->bytes, &size);
        if (address >= region->address && address - region->address + sizeof *word <= size) {
            memcpy(word, bytes + (address - region->address), sizeof *word);
            return true;
        }
    }
    return false;
}

bool dump_words(const Dump *dump, Span span, uint32_t *words)
{
    for (uint64_t i = 0; i < span.count; i++)
        if (!dump_word(dump, span.address + 4 * i, &words[i]))
            return false;
    return true;
}

uint32_t dump_word_or_zero(const Dump *dump, uint32_t address)
{
    uint32_t word;
    return dump_word(dump, address, &word) ? word : 0;
}
