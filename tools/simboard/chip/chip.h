/* A chip behind its debug port: cores, memory, the vendor's debug registers and a watchdog. */
#pragma once

#include "chip/model.h"
#include "soc/soc.h"

typedef struct {
    const ChipModel *model;
    const char *core;          /* NULL, or a CpuModel's name in place of the chip's own. */
    const char *rom;           /* NULL, or an image in place of our own boot ROM. */
    unsigned part;             /* 0 for the model's own, in the ROM table. */
    unsigned tar_wrap;         /* 0 for the core's own. */
    unsigned register_delay;   /* As for cpu_delay_register_transfers. */
    unsigned watchdog;         /* Transfers spent halted before it resets the chip; 0 is off. */
    unsigned follow_exception; /* Record the true stack at each entry to it; 0 is none. */
    gboolean lacks_pcsr, lacks_cyccnt, cyccnt_stops_in_sleep;
    gboolean holes_read_zero;
    /* As on an STM32 without its debug bit, but here no bit helps. */
    gboolean sleep_reads_zero, sleep_stalls;
    gboolean secure_locked;      /* SPIDEN is low, and the memory is Non-secure. */
    gboolean breaks_in_handlers; /* As for CpuModel. */
    gboolean locked;             /* Read-out protection: the cores' access ports are disabled. */
} ChipOptions;

typedef struct Chip Chip;

typedef struct {
    Chip *chip;
    unsigned index;
    CpuModel model;
    Cpu *cpu;
    CpuState seen; /* When the record was last brought up to date. */
} Core;

struct Chip {
    ChipOptions options;
    const ChipModel *model;
    Record *record;
    Banks *banks;
    Soc *soc;
    unsigned core_count;
    Core cores[MAX_CORES];
    uint32_t vendor_values[MAX_VENDOR_REGISTERS];
    unsigned watchdog_count;
    const Core *stalling; /* NULL, or a core that must wake before an access can end. */
};

/* Lives as long as the process. */
Chip *chip_new(ChipOptions options, const Program *program, Banks *banks, Record *record);

void chip_run(Chip *chip, uint64_t cycles);
void chip_tick_watchdog(Chip *chip);
/* A power cycle also clears the debug registers. */
void chip_reset(Chip *chip);
void chip_power_cycle(Chip *chip);
/* Halts core 0 as an earlier debugger would have left it. */
void chip_halt(Chip *chip);

/* Brings the record up to date after a debugger's write. */
void chip_observe_write(Chip *chip);

/* NULL where the vendor has no register. */
uint32_t *chip_vendor_value(Chip *chip, uint32_t address);
/* Whether all these bits are set; `otherwise` if the chip has no such bits. */
bool chip_has_bits(Chip *chip, RegisterBits bits, bool otherwise);
