#include "cpu/banks.h"

#include <string.h>

enum { PAGE = 0x1000, MEBIBYTE = 0x100000, ERASED = 0xFF };

static MemoryBank *bank_at(const Banks *banks, unsigned index)
{
    return &g_array_index(banks->banks, MemoryBank, index);
}

uint32_t banks_power_up_junk(uint32_t address)
{
    return (address + 1) * 0x9E3779B1u;
}

static MemoryBank power_up(uint32_t start, uint32_t size, bool writable)
{
    MemoryBank bank = { start, size, writable, memset(g_malloc(size), ERASED, size) };
    for (uint32_t offset = 0; writable && offset < size; offset += sizeof(uint32_t)) {
        uint32_t junk = banks_power_up_junk(start + offset);
        memcpy(bank.bytes + offset, &junk, sizeof junk);
    }
    return bank;
}

static bool must_merge(const MemoryBank *bank, uint32_t start, uint32_t end, bool writable)
{
    uint32_t bank_end = bank->start + bank->size;
    bool overlap = start < bank_end && bank->start < end;
    bool touch = start == bank_end || bank->start == end;
    return overlap || (touch && bank->writable == writable);
}

void banks_add(Banks *banks, uint32_t start, uint32_t size, bool writable)
{
    uint32_t end = (start + size + PAGE - 1) / PAGE * PAGE;
    start = start / PAGE * PAGE;

    g_autoptr(GArray) absorbed = g_array_new(false, false, sizeof(MemoryBank));
    for (unsigned i = banks->banks->len; i-- > 0;) {
        MemoryBank old = *bank_at(banks, i);
        if (must_merge(&old, start, end, writable)) {
            start = MIN(start, old.start);
            end = MAX(end, old.start + old.size);
            writable |= old.writable;
            g_array_append_val(absorbed, old);
            g_array_remove_index(banks->banks, i);
        }
    }

    MemoryBank bank = power_up(start, end - start, writable);
    for (unsigned i = 0; i < absorbed->len; i++) {
        const MemoryBank *old = &g_array_index(absorbed, MemoryBank, i);
        memcpy(bank.bytes + (old->start - start), old->bytes, old->size);
        g_free(old->bytes);
    }
    g_array_append_val(banks->banks, bank);
}

static void flash(Banks *banks, const ProgramSegment *segment)
{
    if (segment->writable)
        banks_add(banks, segment->run_address, segment->memory_size, true);
    if (segment->file_size == 0)
        return;
    /* The emulator fetches ahead of the last instruction. */
    banks_add(banks, segment->load_address, segment->file_size + sizeof(uint64_t), false);
    memcpy(banks_at(banks, segment->load_address, segment->file_size), segment->bytes,
           segment->file_size);
}

Banks *banks_new(const Program *program)
{
    Banks *banks = g_new0(Banks, 1);
    banks->banks = g_array_new(false, false, sizeof(MemoryBank));
    banks->watched = g_array_new(false, false, sizeof(WatchedRange));

    uint32_t ram = (program->initial_sp - 1) / MEBIBYTE * MEBIBYTE;
    banks_add(banks, ram, program->initial_sp - ram, true);
    for (unsigned i = 0; i < program->segments->len; i++)
        flash(banks, &g_array_index(program->segments, ProgramSegment, i));
    return banks;
}

void banks_free(Banks *banks)
{
    for (unsigned i = 0; i < banks->banks->len; i++)
        g_free(bank_at(banks, i)->bytes);
    g_array_unref(banks->banks);
    g_array_unref(banks->watched);
    g_free(banks);
}

void banks_watch(Banks *banks, uint32_t start, uint32_t size)
{
    WatchedRange range = { start, size, start + size, start + size };
    g_array_append_val(banks->watched, range);
}

const MemoryBank *banks_find(const Banks *banks, uint32_t address)
{
    for (unsigned i = banks->banks->len; i-- > 0;) {
        const MemoryBank *bank = bank_at(banks, i);
        if (address - bank->start < bank->size)
            return bank;
    }
    return NULL;
}

uint8_t *banks_at(const Banks *banks, uint32_t address, uint32_t size)
{
    const MemoryBank *bank = banks_find(banks, address);
    if (!bank || size > bank->size - (address - bank->start))
        return NULL;
    return bank->bytes + (address - bank->start);
}

bool banks_read_word(const Banks *banks, uint32_t address, uint32_t *value)
{
    const uint8_t *bytes = banks_at(banks, address, sizeof *value);
    if (bytes)
        memcpy(value, bytes, sizeof *value);
    return bytes != NULL;
}

bool banks_write_word(Banks *banks, uint32_t address, uint32_t value)
{
    uint8_t *bytes = banks_at(banks, address, sizeof value);
    if (!bytes || !banks_find(banks, address)->writable)
        return false;
    memcpy(bytes, &value, sizeof value);
    banks_note_write(banks, address);
    return true;
}

void banks_note_write(Banks *banks, uint32_t address)
{
    for (unsigned i = 0; i < banks->watched->len; i++) {
        WatchedRange *range = &g_array_index(banks->watched, WatchedRange, i);
        if (address >= range->start && address < range->lowest_write)
            range->lowest_write = address;
        if (address >= range->start && address < range->lowest_since_paint)
            range->lowest_since_paint = address;
    }
}

void banks_note_paint(Banks *banks, uint32_t address)
{
    for (unsigned i = 0; i < banks->watched->len; i++) {
        WatchedRange *range = &g_array_index(banks->watched, WatchedRange, i);
        if (address - range->start < range->size)
            range->lowest_since_paint = range->start + range->size;
    }
}
