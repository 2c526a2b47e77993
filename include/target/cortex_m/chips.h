/* All that fpprof knows of particular chips. One that is not listed works too, with no bits set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bits to set in a register for as long as we are attached. */
typedef struct {
    uint32_t address;
    uint32_t bits;
} RegisterBits;

typedef enum { SLEEP_NEVER, SLEEP_LIGHT, SLEEP_DEEP } SleepDepth;

/* Those for sleep are known to make some firmware fault, so they are set only if needed. */
typedef struct {
    uint32_t address;
    uint32_t always;
    uint32_t for_sleep;
    uint32_t for_deep_sleep;
} DebugBits;

enum { CHIP_MAX_PARTS = 12, CHIP_MAX_DEBUG_BITS = 5 };

typedef struct {
    const char *name;
    uint16_t designer;                         /* JEP106: continuation count in 10:7, code in 6:0 */
    uint16_t parts[CHIP_MAX_PARTS];            /* end with 0; none stands for all */
    DebugBits debug_bits[CHIP_MAX_DEBUG_BITS]; /* in order; end with no address */
    bool resets_cores_apart;                   /* SYSRESETREQ resets only the core that asks */
    bool has_rom; /* at address 0, with functions that firmware calls */
} Chip;

/* By the identity in a ROM table or a TARGETID. NULL if it is not listed. */
const Chip *chip_find(unsigned designer, unsigned part);

/* The TARGETSEL of each core of each multidrop chip, ending with 0. */
extern const uint32_t CHIP_TARGETSELS[];

/* Such as "Cortex-M4"; NULL if `cpuid` is not that of an M-profile core. */
const char *chip_core_name(uint32_t cpuid);
