#include "soc/mmio.h"

static uint32_t stored(const Mmio *mmio, uint32_t address)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(mmio->stored, GUINT_TO_POINTER(address)));
}

static void store(Mmio *mmio, uint32_t address, uint32_t value)
{
    g_hash_table_insert(mmio->stored, GUINT_TO_POINTER(address), GUINT_TO_POINTER(value));
}

Mmio mmio_new(const Family *family)
{
    Mmio mmio = { family, g_hash_table_new(NULL, NULL) };
    mmio_reset(&mmio);
    return mmio;
}

void mmio_clear(Mmio *mmio)
{
    g_hash_table_unref(mmio->stored);
}

void mmio_reset(Mmio *mmio)
{
    g_hash_table_remove_all(mmio->stored);
    for (unsigned i = 0; i < MAX_RESET_VALUES; i++)
        store(mmio, mmio->family->reset_values[i].address, mmio->family->reset_values[i].value);
}

static uint32_t with_ready_bits(uint32_t value, const ReadyBits *bits, uint32_t control)
{
    uint32_t others = value & ~(bits->mask << bits->shift);
    switch (bits->kind) {
    case READY_ALWAYS:
        return value | bits->mask;
    case READY_FOLLOWS:
        return others | (control & bits->mask) << bits->shift;
    case READY_OPPOSES:
        return others | (~control & bits->mask) << bits->shift;
    case READY_SELECTS:
        return 1u << (control & bits->mask);
    default:
        return value;
    }
}

uint32_t mmio_read(const Mmio *mmio, uint32_t address)
{
    uint32_t value = stored(mmio, address);
    for (const ReadyBits *bits = mmio->family->ready; bits && bits->kind; bits++) {
        if (bits->status == address)
            value = with_ready_bits(value, bits, stored(mmio, bits->control));
    }
    return value;
}

void mmio_write(Mmio *mmio, uint32_t address, uint32_t value)
{
    store(mmio, address, value);
    for (const ReadyBits *bits = mmio->family->ready; bits && bits->kind; bits++) {
        if (bits->kind == READY_SIGNALS && bits->control == address && value & bits->mask)
            store(mmio, bits->status, bits->mask);
    }
}
