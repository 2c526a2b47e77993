#include "soc/sio.h"

#include <string.h>

enum {
    CPUID = 0x000,
    FIFO_ST = 0x050,
    FIFO_WR = 0x054,
    FIFO_RD = 0x058,
    SPINLOCK_ST = 0x05C,
    DIV_UDIVIDEND = 0x060,
    DIV_UDIVISOR = 0x064,
    DIV_SDIVIDEND = 0x068,
    DIV_SDIVISOR = 0x06C,
    DIV_QUOTIENT = 0x070,
    DIV_REMAINDER = 0x074,
    DIV_CSR = 0x078,
    SPINLOCK0 = 0x100,
    SPINLOCK31 = 0x17C,
};

enum { FIFO_VLD = 1 << 0, FIFO_RDY = 1 << 1, FIFO_WOF = 1 << 2, FIFO_ROE = 1 << 3 };
enum { DIV_READY = 1 << 0, DIV_DIRTY = 1 << 1 };

static bool has_room(const Sio *sio, unsigned core)
{
    return sio->ports[core].inbox.count < sio->rp->fifo_depth;
}

static uint32_t receive(SioPort *port)
{
    SioFifo *inbox = &port->inbox;
    uint32_t word = inbox->words[0];
    if (inbox->count == 0)
        port->fifo_errors |= FIFO_ROE;
    else
        memmove(inbox->words, inbox->words + 1, --inbox->count * sizeof word);
    return word;
}

static void send(Sio *sio, unsigned core, uint32_t word)
{
    SioFifo *outbox = &sio->ports[!core].inbox;
    if (has_room(sio, !core))
        outbox->words[outbox->count++] = word;
    else
        sio->ports[core].fifo_errors |= FIFO_WOF;
}

/* 0 for any other register. */
static uint32_t spinlock_at(uint32_t offset)
{
    return offset >= SPINLOCK0 && offset <= SPINLOCK31 ? 1u << (offset - SPINLOCK0) / 4 : 0;
}

static uint32_t try_lock(Sio *sio, uint32_t lock)
{
    uint32_t won = lock & ~sio->spinlocks;
    sio->spinlocks |= lock;
    return won;
}

static bool is_divider(const Sio *sio, uint32_t offset)
{
    return sio->rp->has_divider && offset >= DIV_UDIVIDEND && offset <= DIV_CSR;
}

static uint32_t *divider_register(SioDivider *divider, uint32_t offset)
{
    if (offset >= DIV_QUOTIENT)
        return offset == DIV_QUOTIENT ? &divider->quotient : &divider->remainder;
    return offset == DIV_UDIVIDEND || offset == DIV_SDIVIDEND ? &divider->dividend
                                                              : &divider->divisor;
}

static void divide(SioDivider *divider, bool is_signed)
{
    int64_t dividend = is_signed ? (int32_t)divider->dividend : (int64_t)divider->dividend;
    int64_t divisor = is_signed ? (int32_t)divider->divisor : (int64_t)divider->divisor;
    int64_t by_zero = dividend < 0 ? 1 : -1;
    divider->quotient = divisor ? dividend / divisor : by_zero;
    divider->remainder = divisor ? dividend % divisor : dividend;
}

static uint32_t read_divider(SioDivider *divider, uint32_t offset)
{
    if (offset == DIV_CSR)
        return DIV_READY | (divider->dirty ? DIV_DIRTY : 0);
    divider->dirty &= offset != DIV_QUOTIENT;
    return *divider_register(divider, offset);
}

static void write_divider(SioDivider *divider, uint32_t offset, uint32_t value)
{
    if (offset == DIV_CSR)
        return;
    divider->dirty = true;
    *divider_register(divider, offset) = value;
    if (offset <= DIV_SDIVISOR)
        divide(divider, offset >= DIV_SDIVIDEND);
}

uint32_t sio_read(Sio *sio, unsigned core, uint32_t offset)
{
    SioPort *port = &sio->ports[core];
    switch (offset) {
    case CPUID:
        return core;
    case FIFO_ST:
        return (port->inbox.count ? FIFO_VLD : 0) | (has_room(sio, !core) ? FIFO_RDY : 0) |
               port->fifo_errors;
    case FIFO_RD:
        return receive(port);
    case SPINLOCK_ST:
        return sio->spinlocks;
    default:
        return is_divider(sio, offset) ? read_divider(&port->divider, offset)
                                       : try_lock(sio, spinlock_at(offset));
    }
}

void sio_write(Sio *sio, unsigned core, uint32_t offset, uint32_t value)
{
    if (offset == FIFO_ST)
        sio->ports[core].fifo_errors = 0;
    else if (offset == FIFO_WR)
        send(sio, core, value);
    else if (is_divider(sio, offset))
        write_divider(&sio->ports[core].divider, offset, value);
    else
        sio->spinlocks &= ~spinlock_at(offset);
}

bool sio_interrupts(const Sio *sio, unsigned core)
{
    return sio->ports[core].inbox.count || sio->ports[core].fifo_errors;
}
