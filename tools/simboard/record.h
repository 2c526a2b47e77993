/* What the board saw: the truth at each halt, the traffic it took, and what the debugger did. */
#pragma once

#include "cpu/cpu.h"

enum { MAX_CORES = 2 };

/* A wait is the host needing a reply before it sends more. */
typedef struct {
    uint64_t waits, packets, transfers;
} Traffic;

typedef struct {
    unsigned core;
    uint64_t cycle;
    GArray *frames; /* ShadowFrame */
} TrueStack;

typedef struct {
    TrueStack stack;
    bool requested; /* By the debugger, and not by a breakpoint or a vector catch. */
    CpuState interrupted;
    bool resumed;
    /* From the start of the halting packet to the end of the resuming one. */
    Traffic first, last;
} Halt;

typedef struct {
    unsigned core;
    uint32_t address, value, lanes;
    uint32_t msp, psp;
    CpuState state;
} DebuggerWrite;

typedef struct {
    Traffic traffic, at_packet_start;
    GArray *halts;         /* Halt */
    GArray *entries;       /* TrueStack, at each entry to the exception that is being followed. */
    GArray *writes;        /* DebuggerWrite, but for those to DHCSR, DCRSR and DCRDR. */
    GArray *stray_reads;   /* uint32_t: addresses at which the chip has nothing. */
    GPtrArray *violations; /* char * */
    uint64_t resumes, resets, register_writes, pc_reads;
    uint64_t hasty_aborts; /* Of accesses that were only slow, and would have ended. */
    unsigned latest_halt[MAX_CORES];
    unsigned first_unsettled; /* Halts from here on may have ended in the current packet. */
} Record;

/* Lives as long as the process. */
Record *record_new(void);

/* `waits` is the length of the chain of replies that the host read before it sent the packet. */
void record_begin_packet(Record *record, uint64_t waits);
void record_end_packet(Record *record);

void record_halt(Record *record, unsigned core, Cpu *cpu, bool requested, CpuState interrupted);
void record_resume(Record *record, unsigned core);
void record_entry(Record *record, unsigned core, Cpu *cpu);

/* The debugger did what would hang, confuse or harm real hardware. This fails the run. */
G_GNUC_PRINTF(2, 3) void record_violation(Record *record, const char *format, ...);
