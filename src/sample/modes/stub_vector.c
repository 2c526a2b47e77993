#include "sample/modes/stub_vector.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"
#include "elf/code.h"
#include "target/memory.h"

enum { MAX_EXCEPTIONS = 496 };

/* Where the code at `address` jumps at once, as FPPROF_SAMPLER_VECTOR or a B does; else 0. */
static uint32_t jump_target(const Image *image, uint32_t address)
{
    ThumbInstruction first;
    ThumbInstruction second;
    uint32_t literal;
    if (!thumb_fetch(image, address, &first))
        return 0;
    if (first.operation == THUMB_BRANCH)
        return first.immediate;
    bool jumps_to_literal = first.operation == THUMB_LOAD && first.rn == CPU_PC &&
                            thumb_fetch(image, address + first.length, &second) &&
                            second.operation == THUMB_ADD_IMMEDIATE && second.rd == CPU_PC &&
                            second.rn == first.list[0] &&
                            image_read(image, ((address + 4) & ~3u) + first.immediate, &literal, 4);
    return jumps_to_literal ? literal & ~1u : 0;
}

static bool can_be_pended(unsigned exception)
{
    return exception >= EXCEPTION_PENDSV || exception == EXCEPTION_DEBUG_MONITOR ||
           exception == EXCEPTION_NMI;
}

static unsigned search(const Image *image, const uint32_t *table, size_t count, uint32_t handler)
{
    for (unsigned i = 0; i < count; i++) {
        uint32_t address = table[i] & ~1u;
        if (can_be_pended(i) && address &&
            (address == handler || jump_target(image, address) == handler))
            return i;
    }
    return 0;
}

bool stub_vector_find(StubVector *vector, Target *target, const Image *image, uint32_t handler,
                      GError **error)
{
    const VectorTable *linked = image_file(image, 0)->vectors;
    uint32_t live[MAX_EXCEPTIONS];
    Span span = { 0, linked ? MIN(linked->count, MAX_EXCEPTIONS) : EXCEPTION_IRQ0 };
    bool readable = false;
    if (!stub_read(target, VTOR, &span.address, sizeof span.address, error))
        return false;
    if (image_ram_at(image, span.address) &&
        !target->ops->read(target, span, live, &readable, error))
        return false;

    *vector = (StubVector){ .target = target };
    if (readable)
        vector->exception = search(image, live, span.count, handler & ~1u);
    else if (linked)
        vector->exception = search(image, linked->handlers, span.count, handler & ~1u);
    return vector->exception ||
           fail(error, FAILURE_INPUT,
                "no vector that can be pended leads to fpprof_sample_handler\n"
                "hint: write FPPROF_SAMPLER_VECTOR(NAME), with the name of the handler of a spare "
                "interrupt, of PendSV or of DebugMonitor");
}

static uint32_t nvic_register(const StubVector *vector, uint32_t first)
{
    return first + (vector->exception - EXCEPTION_IRQ0) / 32 * 4;
}

static uint32_t nvic_bit(const StubVector *vector)
{
    return 1u << (vector->exception - EXCEPTION_IRQ0) % 32;
}

static bool write_nvic(const StubVector *vector, uint32_t first, GError **error)
{
    return target_write_word(vector->target, nvic_register(vector, first), nvic_bit(vector), error);
}

static bool change_demcr(const StubVector *vector, uint32_t set, uint32_t clear, GError **error)
{
    uint32_t demcr;
    return stub_read(vector->target, DEMCR, &demcr, sizeof demcr, error) &&
           target_write_word(vector->target, DEMCR, (demcr | set) & ~clear, error);
}

bool stub_vector_enable(StubVector *vector, GError **error)
{
    bool is_interrupt = vector->exception >= EXCEPTION_IRQ0;
    uint32_t enabled;
    if (!is_interrupt && vector->exception != EXCEPTION_DEBUG_MONITOR)
        return true;
    if (!stub_read(vector->target, is_interrupt ? nvic_register(vector, NVIC_ISER) : DEMCR,
                   &enabled, sizeof enabled, error))
        return false;
    if (enabled & (is_interrupt ? nvic_bit(vector) : DEMCR_MON_EN))
        return true;
    vector->enabled_by_us = true;
    return is_interrupt ? write_nvic(vector, NVIC_ISER, error)
                        : change_demcr(vector, DEMCR_MON_EN, 0, error);
}

bool stub_vector_pend(const StubVector *vector, GError **error)
{
    switch (vector->exception) {
    case EXCEPTION_NMI:
        return target_write_word(vector->target, ICSR, ICSR_NMIPENDSET, error);
    case EXCEPTION_DEBUG_MONITOR:
        return change_demcr(vector, DEMCR_MON_PEND, 0, error);
    case EXCEPTION_PENDSV:
        return target_write_word(vector->target, ICSR, ICSR_PENDSVSET, error);
    case EXCEPTION_SYSTICK:
        return target_write_word(vector->target, ICSR, ICSR_PENDSTSET, error);
    default:
        return write_nvic(vector, NVIC_ISPR, error);
    }
}

bool stub_vector_release(StubVector *vector, GError **error)
{
    bool disable = vector->enabled_by_us;
    vector->enabled_by_us = false;
    if (vector->exception >= EXCEPTION_IRQ0)
        return (!disable || write_nvic(vector, NVIC_ICER, error)) &&
               write_nvic(vector, NVIC_ICPR, error);
    if (vector->exception == EXCEPTION_DEBUG_MONITOR)
        return change_demcr(vector, 0, DEMCR_MON_PEND | (disable ? DEMCR_MON_EN : 0), error);
    return vector->exception != EXCEPTION_PENDSV ||
           target_write_word(vector->target, ICSR, ICSR_PENDSVCLR, error);
}
