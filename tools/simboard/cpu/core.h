/* The inside of a Cpu, shared by the files that model its parts. */
#pragma once

#include "cpu/cpu.h"
#include "cpu/engine.h"
#include "cpu/opcode.h"

#define BIT(n) (1u << (n))
#define EXCEPTION_BIT(n) (1ull << (n))

enum {
    EXCEPTION_NONE,
    EXCEPTION_NMI = 2,
    EXCEPTION_HARD_FAULT,
    EXCEPTION_MEM_MANAGE,
    EXCEPTION_BUS_FAULT,
    EXCEPTION_USAGE_FAULT,
    EXCEPTION_SVCALL = 11,
    EXCEPTION_DEBUG_MONITOR,
    EXCEPTION_PENDSV = 14,
    EXCEPTION_SYSTICK,
    EXCEPTION_IRQ0,
    EXCEPTION_COUNT = EXCEPTION_IRQ0 + 32,
};

enum {
    CFSR_IBUSERR = BIT(8),
    CFSR_PRECISERR = BIT(9),
    CFSR_UNSTKERR = BIT(11),
    CFSR_STKERR = BIT(12),
    CFSR_UNDEFINSTR = BIT(16),
    CFSR_INVSTATE = BIT(17),
    CFSR_INVPC = BIT(18),
    CFSR_NOCP = BIT(19),
};

enum { DFSR_HALTED = BIT(0), DFSR_BKPT = BIT(1), DFSR_VCATCH = BIT(3) };
enum { DEMCR_VC_CORERESET = BIT(0), DEMCR_VC_HARDERR = BIT(10), DEMCR_TRCENA = BIT(24) };
enum { FPCCR_LSPACT = BIT(0), FPCCR_LSPEN = BIT(30) };
enum { BREAKPOINT_COUNT = 6, WATCHPOINT_WORDS = 16 };

/* The NVIC, SysTick and the system control block: all that a warm reset clears. */
typedef struct {
    uint64_t enabled, pending, active; /* One bit for each exception. */
    uint8_t priority[EXCEPTION_COUNT];
    uint32_t vtor, prigroup, scr, ccr, cfsr, hfsr, cpacr, fpccr, fpcar;
    struct {
        uint32_t csr, reload, current;
        uint64_t as_of; /* The cycle at which `current` was right. */
    } systick;
} SystemControl;

typedef struct {
    uint32_t control; /* DHCSR's low half. */
    uint32_t dcrdr, demcr, dfsr;
    bool was_reset, restarted;
    uint64_t cycles_at_last_read;

    bool register_ready;
    uint32_t dcrsr;
    unsigned transfer_delay, transfer_countdown;

    uint32_t dwt_ctrl;
    uint32_t cyccnt;
    uint64_t cyccnt_as_of;
    uint32_t watchpoints[WATCHPOINT_WORDS]; /* Stored, and without effect. */

    bool fpb_enabled;
    uint32_t breakpoints[BREAKPOINT_COUNT];
    unsigned breakpoints_hit;
} DebugUnit;

/* An instruction that the engine has begun, and whose effect on the true stack is still open. */
typedef struct {
    Opcode opcode;
    uint32_t pc, sp;
} InFlight;

struct Cpu {
    CpuModel model;
    Banks *banks;
    CpuWiring wiring;
    uint32_t boot_vector_table;
    Engine *engine;
    Shadow *shadow;
    GArray *true_stack;
    CpuFollower follower;
    void *follower_context;
    CpuStackFollower stack_follower;
    void *stack_follower_context;
    uint32_t followed_sp;

    CoreRegisters registers;
    SystemControl system;
    DebugUnit debug;
    bool halted, sleeping, locked_up, event, reset_requested;
    bool awaits_event; /* The sleep is a WFE's. */

    uint64_t cycles, cycles_asleep;
    uint64_t deadline; /* The cycle at which the engine must hand back. */
    InFlight in_flight;
    uint32_t it_block_start, it_block_size; /* The one that the engine is running through. */
};

static inline uint32_t merge_lanes(uint32_t old, uint32_t value, uint32_t lanes)
{
    return (old & ~lanes) | (value & lanes);
}

/* cpu.c */
uint32_t *core_sp(Cpu *cpu);
void core_set_register(Cpu *cpu, unsigned selector, uint32_t value);

/* execute.c */
/* Executes at least one instruction, or takes its fault, and stops by the deadline. */
void execute_some(Cpu *cpu);
bool execute_admit(void *context, uint32_t pc);

/* coprocessor.c */
/* Executes the instruction at the pc, without moving it. False if no coprocessor accepts it. */
bool coprocessor_execute(Cpu *cpu);

/* exception.c */
/* The enabled, pending exception that comes first, whether or not it can preempt. */
unsigned exception_most_urgent(const Cpu *cpu);
bool exception_would_preempt(const Cpu *cpu, unsigned exception);
void exception_take_pending(Cpu *cpu);
/* Takes a synchronous exception, or escalates it to HardFault or lock-up. */
void exception_raise(Cpu *cpu, unsigned exception, uint32_t cfsr);
void exception_return(Cpu *cpu, uint32_t exc_return);
void exception_finish_lazy_stacking(Cpu *cpu);
ShadowSuspension exception_describe_frame(const Cpu *cpu, uint32_t address, bool has_floats);

/* systick.c */
void systick_catch_up(Cpu *cpu);
uint64_t systick_next_interrupt(const Cpu *cpu);
uint32_t systick_read(Cpu *cpu, uint32_t offset);
void systick_write(Cpu *cpu, uint32_t offset, uint32_t value);
void systick_note_read(Cpu *cpu, uint32_t offset);

/* system.c: offsets are from 0xE000E000. */
void system_reset(Cpu *cpu);
uint32_t system_read(Cpu *cpu, uint32_t offset);
void system_write(Cpu *cpu, uint32_t offset, uint32_t value, uint32_t lanes);

/* debug.c: offsets are from DHCSR. */
uint32_t debug_read(Cpu *cpu, uint32_t offset);
void debug_write(Cpu *cpu, uint32_t offset, uint32_t value);
void debug_note_read(Cpu *cpu, uint32_t offset);
void debug_note_access(Cpu *cpu);
bool debug_masks_interrupts(const Cpu *cpu);
void debug_breakpoint(Cpu *cpu);
void debug_catch_vector(Cpu *cpu, uint32_t demcr_bit);

/* dwt.c */
void dwt_catch_up(Cpu *cpu);
uint32_t dwt_read(Cpu *cpu, uint32_t offset);
void dwt_write(Cpu *cpu, uint32_t offset, uint32_t value);

/* fpb.c */
bool fpb_matches(const Cpu *cpu, uint32_t pc);
uint32_t fpb_read(const Cpu *cpu, uint32_t offset);
void fpb_write(Cpu *cpu, uint32_t offset, uint32_t value);
