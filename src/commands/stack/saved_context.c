#include "commands/stack/saved_context.h"

#include "arm/exception.h"

enum {
    CALLEE_WORDS = 8, /* r4 to r11; a port may add EXC_RETURN, PSPLIM, CONTROL and so on */
    FLOAT_WORDS = 16, /* s16 to s31 */
    FRAME_WORDS = BASIC_PART_SIZE / 4,
    MAX_WORDS = CALLEE_WORDS + SAVED_CONTEXT_MAX_CANDIDATES + FLOAT_WORDS + FRAME_WORDS
};

static void set_run(Registers *registers, CpuRegister first, const uint32_t *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        registers_set(registers, first + i, words[i]);
}

static bool read_as(const Image *image, Span span, const uint32_t *words, unsigned extra_words,
                    Registers *registers)
{
    /* Armv7-M ports push EXC_RETURN above r11, and the others push their extras below r4. */
    bool extra_is_above = extra_words == 1 && is_exc_return(words[CALLEE_WORDS]);
    const uint32_t *extras = extra_is_above ? words + CALLEE_WORDS : words;
    bool has_floats = false;
    for (unsigned i = 0; i < extra_words; i++)
        has_floats |= is_exc_return(extras[i]) && !(extras[i] & EXC_RETURN_FTYPE);
    unsigned below = CALLEE_WORDS + extra_words + (has_floats ? FLOAT_WORDS : 0);
    const uint32_t *frame = words + below;
    uint32_t pc = frame[BASIC_PART_PC / 4] & ~1u, xpsr = frame[BASIC_PART_XPSR / 4];
    if (!(xpsr & XPSR_THUMB_STATE) || xpsr & XPSR_EXCEPTION_MASK || !image_is_code(image, pc))
        return false;

    *registers = (Registers){ 0 };
    set_run(registers, CPU_R0, frame, 4);
    set_run(registers, CPU_R0 + 4, extra_is_above ? words : words + extra_words, CALLEE_WORDS);
    registers_set(registers, CPU_R12, frame[BASIC_PART_R12 / 4]);
    registers_set(registers, CPU_LR, frame[BASIC_PART_LR / 4]);
    registers_set(registers, CPU_PC, pc);
    registers_set(registers, CPU_XPSR, xpsr);
    registers_set(registers, CPU_SP,
                  span.address + 4 * below + BASIC_PART_SIZE + (has_floats ? FLOAT_PART_SIZE : 0) +
                      (xpsr & XPSR_PADDED ? 4 : 0));
    return true;
}

bool saved_context_read(Target *target, const Image *image, uint32_t saved_sp, uint32_t stack_high,
                        Registers candidates[SAVED_CONTEXT_MAX_CANDIDATES], size_t *count,
                        GError **error)
{
    uint32_t words[MAX_WORDS] = { 0 };
    Span span = { saved_sp, MIN(MAX_WORDS, (stack_high - saved_sp) / 4) };
    bool readable = false;
    *count = 0;
    if (saved_sp % 4 == 0 && span.count > 0 &&
        !target->ops->read(target, span, words, &readable, error))
        return false;
    for (unsigned extra = 0; readable && extra < SAVED_CONTEXT_MAX_CANDIDATES; extra++)
        *count += read_as(image, span, words, extra, &candidates[*count]);
    return true;
}
