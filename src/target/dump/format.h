/* What the reader and the writer of dumps agree on. Like the target, the host is little-endian. */
#pragma once

/* Only for ELF's record types and constants, since macOS and Windows have no <elf.h>. */
#include <libelf.h>

#include "target/target.h"

#define DUMP_OWNER "FPPROF"

/* The notes of that owner. */
enum {
    DUMP_NOTE_STACKS = 1,    /* the values of DUMP_STACK_REGISTERS */
    DUMP_NOTE_REGISTERS = 2, /* pairs of words: REGSEL, value */
    DUMP_NOTE_ELF_ID = 3,    /* hex digits */
    DUMP_NOTE_STATE = 4,     /* an index for DUMP_STATES */
    DUMP_NOTE_TASKS = 5      /* empty */
};

static const CpuRegister DUMP_STACK_REGISTERS[] = { CPU_MSP, CPU_PSP, CPU_CONTROL };
static const CoreState DUMP_STATES[] = { CORE_RUNNING, CORE_SLEEPING, CORE_HALTED, CORE_LOCKED_UP };

/* NT_PRSTATUS, as 32-bit Arm Linux lays it out. */
typedef struct {
    uint32_t unused_before[18];
    uint32_t registers[CPU_XPSR + 1];
    uint32_t unused_after[2];
} ProcessStatus;

static inline uint64_t note_padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}
