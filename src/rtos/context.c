/* The part of a saved context that is the same in every port: the core's own exception frame. */
#include "arm/exception.h"
#include "rtos/kernel.h"

bool context_read_words(Target *target, uint32_t address, uint32_t *words, unsigned count,
                        GError **error)
{
    g_auto(Structure) memory = { 0 };
    if (!structure_read(target, address, 4 * count, &memory, error))
        return false;
    for (unsigned i = 0; i < count; i++)
        words[i] = structure_get(&memory, (Field){ 4 * i, 4 });
    return true;
}

static void set_run(Registers *registers, CpuRegister first, const uint32_t *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        registers_set(registers, first + i, words[i]);
}

bool context_set_registers(const Rtos *rtos, const uint32_t *callee, const uint32_t *frame,
                           uint32_t address, uint32_t exc_return, TaskContext *context)
{
    uint32_t pc = frame[BASIC_PART_PC / 4] & ~1u, xpsr = frame[BASIC_PART_XPSR / 4];
    if (!(xpsr & XPSR_THUMB_STATE) || xpsr & XPSR_EXCEPTION_MASK || !image_is_code(rtos->image, pc))
        return false;

    Registers *registers = &context->registers;
    set_run(registers, CPU_R0, frame, 4);
    if (callee)
        set_run(registers, CPU_R0 + 4, callee, CALLEE_WORDS);
    registers_set(registers, CPU_R12, frame[BASIC_PART_R12 / 4]);
    registers_set(registers, CPU_LR, frame[BASIC_PART_LR / 4]);
    registers_set(registers, CPU_PC, pc);
    registers_set(registers, CPU_XPSR, xpsr);
    registers_set(registers, CPU_SP,
                  address + BASIC_PART_SIZE +
                      (exc_return & EXC_RETURN_FTYPE ? 0 : FLOAT_PART_SIZE) +
                      (xpsr & XPSR_PADDED ? 4 : 0));
    return true;
}

bool context_read_frame(const Rtos *rtos, Target *target, const uint32_t *callee, uint32_t address,
                        uint32_t exc_return, TaskContext *context, GError **error)
{
    uint32_t frame[BASIC_PART_SIZE / 4];
    if (!context_read_words(target, address, frame, G_N_ELEMENTS(frame), error))
        return false;
    context_set_registers(rtos, callee, frame, address, exc_return, context);
    return true;
}

bool context_read_pushed(const Rtos *rtos, Target *target, uint32_t address, uint32_t exc_return,
                         bool r8_is_first, TaskContext *context, GError **error)
{
    bool is_on_secure_stack = exc_return & EXC_RETURN_S && !(exc_return & EXC_RETURN_ES);
    if (!is_exc_return(exc_return) || is_on_secure_stack)
        return true;
    address += exc_return & EXC_RETURN_FTYPE ? 0 : 4 * CALLEE_FLOAT_WORDS;
    uint32_t words[CALLEE_WORDS + BASIC_PART_SIZE / 4], callee[CALLEE_WORDS];
    if (!context_read_words(target, address, words, G_N_ELEMENTS(words), error))
        return false;
    for (unsigned i = 0; i < CALLEE_WORDS; i++)
        callee[i] = words[(i + (r8_is_first ? 4 : 0)) % CALLEE_WORDS];
    context_set_registers(rtos, callee, words + CALLEE_WORDS, address + sizeof callee, exc_return,
                          context);
    return true;
}
