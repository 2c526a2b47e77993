/*
 * A Cortex-M core with its exceptions and debug unit, which can stop at any instruction and knows
 * its true call stack. It needs no USB: tools link it from build/libsimcpu.a.
 *
 * An instruction takes one cycle, even if its IT condition fails, and an exception takes none.
 * An Armv8-M core stays in Secure state. There is no MPU.
 */
#pragma once

#include "cpu/banks.h"
#include "cpu/program.h"
#include "cpu/shadow.h"
#include "cpu/wiring.h"

typedef struct Cpu Cpu;

typedef struct {
    const char *name;
    uint32_t cpuid;
    int emulator_model;
    unsigned architecture; /* 6, 7 or 8 */
    uint32_t mvfr0;        /* 0 without an FPU. */
    unsigned fpb_revision; /* 1 or 2 */
    bool lacks_pcsr, lacks_cyccnt;
    bool cyccnt_stops_in_sleep;
    bool
        breaks_in_handlers; /* M7 erratum 3092511: SysTick coincides with every other breakpoint. */
} CpuModel;

typedef enum { CPU_RUNNING, CPU_SLEEPING, CPU_HALTED, CPU_LOCKED_UP } CpuState;

/* DCRSR.REGSEL. 0 to 12 are r0 to r12. */
enum {
    SELECT_SP = 13,
    SELECT_LR,
    SELECT_PC,
    SELECT_XPSR,
    SELECT_MSP,
    SELECT_PSP,
    SELECT_SPECIAL = 20, /* CONTROL, FAULTMASK, BASEPRI and PRIMASK, from the high byte down. */
    SELECT_FPSCR = 0x21,
    SELECT_S0 = 0x40,
};

/* "m0", "m0plus", "m3", "m4", "m4f", "m7" or "m33". Gives up on any other name. */
CpuModel cpu_model_named(const char *name);

/* A core just out of reset. `program` and `banks` must outlive it. */
Cpu *cpu_new(CpuModel model, const Program *program, Banks *banks, uint32_t vector_table,
             CpuWiring wiring);
void cpu_free(Cpu *cpu);

/* Lets exactly `cycles` pass, unless the core halts first. How a run is cut up changes nothing. */
void cpu_run(Cpu *cpu, uint64_t cycles);

/* A warm reset, which the debug unit survives. */
void cpu_warm_reset(Cpu *cpu);
void cpu_clear_debug_unit(Cpu *cpu);
void cpu_lock_up(Cpu *cpu);

/* The levels of interrupts 0 to 31. One that is high becomes pending, unless it is active. */
void cpu_drive_interrupts(Cpu *cpu, uint32_t lines);
/* Another core executed SEV. */
void cpu_receive_event(Cpu *cpu);

/* Has `follower` called whenever the core is about to run a handler's first instruction. */
typedef void (*CpuFollower)(void *context, unsigned exception);
void cpu_follow_exceptions(Cpu *cpu, CpuFollower follower, void *context);

/*
 * Has `follower` called before each instruction that finds sp lower than the last one did. It may
 * ask for the true stack, whose innermost address and sp are then out of date.
 */
typedef void (*CpuStackFollower)(void *context, uint32_t pc, uint32_t sp);
void cpu_follow_stack(Cpu *cpu, CpuStackFollower follower, void *context);

CpuState cpu_state(const Cpu *cpu);
uint64_t cpu_cycles(const Cpu *cpu);
uint64_t cpu_cycles_asleep(const Cpu *cpu);
uint32_t cpu_register(Cpu *cpu, unsigned selector);

/*
 * ShadowFrames, innermost first, through every exception. Valid until the next call. A boot ROM's
 * launch of the core is where the stack begins, and no frame of it.
 */
const GArray *cpu_true_stack(Cpu *cpu);
/* Parallel to the program's functions. */
const ShadowCounts *cpu_true_counts(const Cpu *cpu);

/*
 * A debugger's access to the word at `address` on the private peripheral bus, from 0xE0000000.
 * A write changes only the bits in `lanes`. Both fail where no unit answers.
 */
bool cpu_read_private(Cpu *cpu, uint32_t address, uint32_t *value);
bool cpu_write_private(Cpu *cpu, uint32_t address, uint32_t value, uint32_t lanes);
/* As cpu_read_private, without the side effects of a read; 0 where no unit answers. */
uint32_t cpu_peek_private(Cpu *cpu, uint32_t address);

/* Tells the core that someone else wrote to memory which it may have executed. */
void cpu_forget_code(Cpu *cpu, uint32_t address, uint32_t size);
/* Makes each register transfer last for this many accesses to the private bus. */
void cpu_delay_register_transfers(Cpu *cpu, unsigned accesses);
/* True once after the core or a debugger wrote AIRCR.SYSRESETREQ. The caller resets the chip. */
bool cpu_take_reset_request(Cpu *cpu);
