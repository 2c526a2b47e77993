#include "commands/stack/saved_context.h"

#include "arm/exception.h"
#include "target/memory.h"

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

/* `frame` is an exception frame, or a copy of the one at `address`. */
static bool read_frame(const Image *image, const uint32_t *callee, const uint32_t *frame,
                       uint32_t address, bool has_floats, Registers *registers)
{
    uint32_t pc = frame[BASIC_PART_PC / 4] & ~1u, xpsr = frame[BASIC_PART_XPSR / 4];
    if (!(xpsr & XPSR_THUMB_STATE) || xpsr & XPSR_EXCEPTION_MASK ||
        (image && !image_is_code(image, pc)))
        return false;

    *registers = (Registers){ 0 };
    set_run(registers, CPU_R0, frame, 4);
    set_run(registers, CPU_R0 + 4, callee, CALLEE_WORDS);
    registers_set(registers, CPU_R12, frame[BASIC_PART_R12 / 4]);
    registers_set(registers, CPU_LR, frame[BASIC_PART_LR / 4]);
    registers_set(registers, CPU_PC, pc);
    registers_set(registers, CPU_XPSR, xpsr);
    registers_set(registers, CPU_SP,
                  address + BASIC_PART_SIZE + (has_floats ? FLOAT_PART_SIZE : 0) +
                      (xpsr & XPSR_PADDED ? 4 : 0));
    return true;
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
    return read_frame(image, extra_is_above ? words : words + extra_words, words + below,
                      span.address + 4 * below, has_floats, registers);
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

/* Where the parts of a context are, in words before its end. */
typedef struct {
    unsigned callee, frame, psp, exc_return;
} MpuLayout;

static const MpuLayout MPU_LAYOUTS[] = {
    { 18, 8, 9, 10 }, /* Armv7-M */
    { 19, 11, 3, 1 }, /* Armv6-M */
    { 20, 12, 4, 1 }, /* Armv8-M */
    { 21, 13, 4, 1 }, /* with a Secure context */
    { 24, 16, 8, 5 }, /* those two with a key for pointer authentication */
    { 25, 17, 8, 5 },
};

enum { MAX_MPU_WORDS = 25 };

bool saved_context_read_apart(Target *target, const Task *task, Registers *registers, uint32_t *psp,
                              GError **error)
{
    uint32_t words[MAX_MPU_WORDS];
    Span span = { task->saved_sp - sizeof words, MAX_MPU_WORDS };
    bool readable = false;
    *psp = 0;
    if (span.address % 4 == 0 && !is_device_address(span.address) &&
        !is_device_address(task->saved_sp) &&
        !target->ops->read(target, span, words, &readable, error))
        return false;
    const uint32_t *end = words + MAX_MPU_WORDS;
    for (size_t i = 0; readable && !*psp && i < G_N_ELEMENTS(MPU_LAYOUTS); i++) {
        MpuLayout layout = MPU_LAYOUTS[i];
        uint32_t exc_return = *(end - layout.exc_return), sp = *(end - layout.psp);
        if (is_exc_return(exc_return) && sp % 4 == 0 && task_stack_contains(task, sp) &&
            read_frame(NULL, end - layout.callee, end - layout.frame, sp,
                       !(exc_return & EXC_RETURN_FTYPE), registers))
            *psp = sp;
    }
    return true;
}
