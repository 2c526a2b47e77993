#include "sample/modes/stub_copy.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"

/* Most walks need no more, and it fits the replies of three small packets. */
enum { WORDS_AT_ONCE = 42 };

static const CpuRegister STACKED[] = { 0, 1, 2, 3, CPU_R12, CPU_LR, CPU_PC, CPU_XPSR };

typedef struct {
    StubSample *sample;
    Target *target;
    const FpprofSamplerInfo *info;
} Copy;

/* Adds the copied words from `address` on to the snapshot. `words` is NULL if there are none. */
static bool fetch(const Copy *copy, uint32_t address, uint32_t min, uint32_t **words,
                  GError **error)
{
    const FpprofSample *header = &copy->sample->header;
    Span process = { header->psp, header->process_words };
    bool is_process = span_contains(process, address);
    Span stack = is_process ? process : (Span){ header->msp, header->main_words };
    uint32_t index = (address - stack.address) / 4;
    *words = NULL;
    if (address % 4 || !span_contains(stack, address) || stack.count - index < min)
        return true;
    Span span = { address, MIN(stack.count - index, WORDS_AT_ONCE) };
    *words = snapshot_add(&copy->sample->snapshot, span);
    uint32_t source = copy->info->copy + 4 * (index + (is_process ? header->main_words : 0));
    return !*words || stub_read(copy->target, source, *words, 4 * span.count, error);
}

static bool measure_float_part(const Copy *copy, uint32_t *size, GError **error)
{
    uint32_t fpccr;
    *size = 0;
    if (copy->sample->header.exc_return & EXC_RETURN_FTYPE)
        return true;
    /* TS reads 0 unless the core has TrustZone and keeps its floating-point registers secret. */
    if (!stub_read(copy->target, FPCCR, &fpccr, sizeof fpccr, error))
        return false;
    bool is_secure = copy->sample->header.exc_return & EXC_RETURN_ES;
    *size = FLOAT_PART_SIZE + (is_secure && fpccr & FPCCR_TS ? SECURE_FLOAT_PART_SIZE : 0);
    return true;
}

/* Sets the registers as a halt at the interrupted instruction would have found them. */
static bool restore_registers(const Copy *copy, GError **error)
{
    const FpprofSample *header = &copy->sample->header;
    bool on_psp = exc_return_uses_psp(header->exc_return);
    uint32_t address = (on_psp ? header->psp : header->msp) +
                       (header->exc_return & EXC_RETURN_DCRS ? 0 : CALLEE_PART_SIZE);
    uint32_t *frame;
    uint32_t float_size;
    if (!fetch(copy, address, G_N_ELEMENTS(STACKED), &frame, error) ||
        !measure_float_part(copy, &float_size, error))
        return false;
    if (!frame)
        return true;

    Registers *registers = &copy->sample->snapshot.registers;
    for (size_t i = 0; i < G_N_ELEMENTS(STACKED); i++)
        registers_set(registers, STACKED[i], frame[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(header->r4_to_r11); i++)
        registers_set(registers, 4 + i, header->r4_to_r11[i]);
    uint32_t sp =
        address + BASIC_PART_SIZE + float_size + (registers->value[CPU_XPSR] & XPSR_PADDED ? 4 : 0);
    registers_set(registers, CPU_SP, sp);
    registers_set(registers, CPU_MSP, on_psp ? header->msp : sp);
    registers_set(registers, CPU_PSP, on_psp ? sp : header->psp);
    return true;
}

bool stub_sample_unwind(StubSample *sample, Target *target, const FpprofSamplerInfo *info,
                        const Unwinder *unwinder, GError **error)
{
    Copy copy = { sample, target, info };
    FpprofSample *header = &sample->header;
    header->main_words = MIN(header->main_words, info->capacity);
    header->process_words = MIN(header->process_words, info->capacity - header->main_words);
    snapshot_clear(&sample->snapshot);
    if (!restore_registers(&copy, error))
        return false;
    for (;;) {
        uint32_t *words = NULL;
        unwinder_walk(unwinder, &sample->snapshot, &sample->stack);
        if (sample->stack.end == END_NEEDS_WORD &&
            !fetch(&copy, sample->stack.missing, 1, &words, error))
            return false;
        if (!words)
            return true;
    }
}
