#include "unwind/boundary.h"

#include "arm/debug_registers.h"
#include "elf/code.h"
#include "unwind/analysis/frame_step.h"

enum { CONTROL_SPSEL = 1 << 25 }; /* as CPU_CONTROL packs it */
enum { NON_SECURE_CALL_SIZE = 0x08 };

static Fact fact(bool is_true)
{
    return is_true ? FACT_TRUE : FACT_FALSE;
}

static bool learn_mode(Walk *walk)
{
    uint32_t xpsr;
    if (walk->in_thread != FACT_UNKNOWN)
        return true;
    if (!walk_core_register(walk, CPU_XPSR, &xpsr))
        return false;
    walk->in_thread = fact((xpsr & XPSR_EXCEPTION_MASK) == 0);
    return true;
}

/* Which stack code of one security state uses in the present mode. */
static bool uses_psp(Walk *walk, bool secure, bool *psp)
{
    Bank *bank = &walk->banks[secure];
    if (!learn_mode(walk))
        return false;
    if (walk->in_thread == FACT_TRUE && bank->threads_use_psp == FACT_UNKNOWN) {
        uint32_t control;
        if (!walk_core_register(walk, secure ? CPU_CONTROL_S : CPU_CONTROL_NS, &control))
            return false;
        bank->threads_use_psp = fact(control & CONTROL_SPSEL);
    }
    *psp = walk->in_thread == FACT_TRUE && bank->threads_use_psp == FACT_TRUE;
    return true;
}

static bool enter_banked_stack(Walk *walk, bool secure, bool psp)
{
    static const CpuRegister banked[2][2] = { { CPU_MSP_NS, CPU_PSP_NS },
                                              { CPU_MSP_S, CPU_PSP_S } };
    /* Every core has a plain PSP, which is that of the state in which it halted. */
    CpuRegister number = walk->changed_security ? banked[secure][psp] : CPU_PSP;
    uint32_t sp = walk->banks[secure].sp[psp];
    if (sp == 0 && !walk_core_register(walk, number, &sp))
        return false;
    walk_enter_stack(walk, sp);
    return true;
}

static bool change_security(Walk *walk, bool to_secure)
{
    bool from_psp;
    bool to_psp;
    if (!uses_psp(walk, !to_secure, &from_psp) || !uses_psp(walk, to_secure, &to_psp))
        return false;
    walk->banks[!to_secure].sp[from_psp] = walk->sp;
    walk->changed_security = true;
    return enter_banked_stack(walk, to_secure, to_psp);
}

bool boundary_return_to_non_secure(Walk *walk)
{
    return change_security(walk, false);
}

bool boundary_return_to_secure(Walk *walk, uint32_t fnc_return, uint32_t *return_address)
{
    /* SG has cleared bit 0 if the Non-secure function has tail-called Secure code. */
    bool is_secure_already = fnc_return % 2 == 0;
    return (is_secure_already || change_security(walk, true)) &&
           walk_stack_word(walk, walk->sp, return_address) &&
           walk_rise(walk, walk->sp + NON_SECURE_CALL_SIZE);
}

static bool find_exception_frame(Walk *walk, uint32_t exc_return)
{
    bool handler_is_secure = exc_return & EXC_RETURN_ES;
    bool frame_is_secure = exc_return & EXC_RETURN_S;
    Bank *bank = &walk->banks[handler_is_secure];
    bank->sp[0] = walk->sp;
    bank->threads_use_psp = fact(exc_return & EXC_RETURN_SPSEL);
    walk->in_thread = fact(exc_return & EXC_RETURN_MODE);
    walk->changed_security |= frame_is_secure != handler_is_secure;

    bool psp;
    if (!uses_psp(walk, frame_is_secure, &psp))
        return false;
    bool is_same_stack = frame_is_secure == handler_is_secure && !psp;
    return is_same_stack || enter_banked_stack(walk, frame_is_secure, psp);
}

static void locate_registers(Walk *walk, CpuRegister first, unsigned count, uint32_t offset)
{
    for (unsigned i = 0; i < count; i++)
        walk->registers[first + i] = (Location){ LOCATION_MEMORY, walk->sp + offset + 4 * i };
}

static bool pass_callee_part(Walk *walk, uint32_t exc_return)
{
    const uint32_t secure_default = EXC_RETURN_ES | EXC_RETURN_DCRS;
    if (!(exc_return & EXC_RETURN_S) || (exc_return & secure_default) == secure_default)
        return true;
    locate_registers(walk, 4, 8, CALLEE_PART_R4);
    return walk_rise(walk, walk->sp + CALLEE_PART_SIZE);
}

/* Lazy stacking reserves the same room, so it needs no thought here. */
static bool measure_float_part(Walk *walk, uint32_t exc_return, uint32_t *size)
{
    *size = 0;
    if (exc_return & EXC_RETURN_FTYPE)
        return true;
    /* Cores without TrustZone set the S bit too, and are spared the read. */
    bool is_secure =
        exc_return & EXC_RETURN_S && (walk->unwinder->uses_trustzone || walk->changed_security);
    uint32_t fpccr = 0;
    if (is_secure && !walk_system_word(walk, FPCCR, &fpccr))
        return false;
    *size = FLOAT_PART_SIZE + (fpccr & FPCCR_TS ? SECURE_FLOAT_PART_SIZE : 0);
    return true;
}

/* An SVC that ends its function stacks the entry of the next one. Then lr shows which of the two
 * was running, and `pc` becomes the SVC's own address if it was the first. */
static bool settle_final_svc(Walk *walk, uint32_t *pc)
{
    enum { SVC_LENGTH = 2 };
    const Unwinder *unwinder = walk->unwinder;
    if (!unwinder->image || !thumb_is_svc(unwinder->image, *pc - SVC_LENGTH))
        return true;
    const CallNode *gate = call_graph_node_at(unwinder->calls, *pc - SVC_LENGTH);
    const CallNode *next = call_graph_node_at(unwinder->calls, *pc);
    if (!gate || gate == next || !walk_rule_at(walk, *pc - SVC_LENGTH))
        return true;
    uint32_t lr;
    if (!walk_register(walk, CPU_LR, &lr))
        return false;
    bool may_be_gate =
        kernel_code_is_exit(unwinder->kernel, gate) || walk_may_return_to(walk, lr, gate);
    if (next && may_be_gate == walk_may_return_to(walk, lr, next))
        return walk_end(walk, END_NO_RULE);
    *pc -= may_be_gate || !next ? SVC_LENGTH : 0;
    return true;
}

bool boundary_leave_handler(Walk *walk, uint32_t exc_return, bool is_secure_callee)
{
    if (!walk->unwinder->options.through_interrupts)
        return walk_end(walk, END_INTERRUPT);
    if (walk->in_thread == FACT_TRUE)
        return walk_end(walk, END_BAD_FRAME);
    walk->in_thread = FACT_FALSE;
    walk->stack->exc_return = exc_return;
    if (is_secure_callee && !change_security(walk, false))
        return false;
    if (!find_exception_frame(walk, exc_return) || !pass_callee_part(walk, exc_return))
        return false;

    locate_registers(walk, CPU_R0, 4, 0);
    locate_registers(walk, CPU_R12, 1, BASIC_PART_R12);
    locate_registers(walk, CPU_LR, 1, BASIC_PART_LR);
    walk->wanted |= walk->unwinder->registers;
    uint32_t pc;
    uint32_t xpsr;
    uint32_t float_size;
    if (!measure_float_part(walk, exc_return, &float_size))
        return false;
    walk->stack->exception_frame_end = walk->sp + BASIC_PART_SIZE + float_size;
    if (!walk_stack_word(walk, walk->sp + BASIC_PART_PC, &pc) ||
        !walk_stack_word(walk, walk->sp + BASIC_PART_XPSR, &xpsr))
        return false;
    /* A frame that disagrees with EXC_RETURN about the mode is not the one that was pushed. */
    if (fact((xpsr & XPSR_EXCEPTION_MASK) == 0) != walk->in_thread)
        return walk_end(walk, END_BAD_FRAME);
    walk->registers[CPU_XPSR] = (Location){ LOCATION_VALUE, xpsr };

    uint32_t size = BASIC_PART_SIZE + float_size + (xpsr & XPSR_PADDED ? 4 : 0);
    if (!settle_final_svc(walk, &pc) || !walk_rise(walk, walk->sp + size) ||
        !walk_add_frame(walk, FRAME_INTERRUPTED, pc, exc_return))
        return false;
    walk->stack->frames[walk->stack->depth - 1].exception = xpsr & XPSR_EXCEPTION_MASK;
    walk->stack->exc_return = walk->stack->exception_frame_end = 0;
    return true;
}
