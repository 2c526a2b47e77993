/*
 * A chip as its firmware meets it: cores, peripherals and a boot ROM. It needs no USB: tools link
 * it from build/libsimcpu.a.
 */
#pragma once

#include "cpu/cpu.h"

typedef struct Soc Soc;

/*
 * `chip` is one of simboard's names. `rom` is NULL, or the path of a raw image to use in place of
 * our own boot ROM. Adds the chip's own memory to `banks`; they and `program` must outlive it.
 */
Soc *soc_new(const char *chip, const char *rom, const Program *program, Banks *banks);
void soc_free(Soc *soc);

/*
 * Adds `count` cores, once. The first boots the firmware. The second boots from the firmware's
 * `core1_vectors`, or else from the ROM, in which it sleeps unless an RP chip's core 0 launches it.
 */
void soc_add_cores(Soc *soc, const CpuModel *models, unsigned count);
Cpu *soc_core(const Soc *soc, unsigned index);

void soc_run(Soc *soc, uint64_t cycles);
void soc_reset_peripherals(Soc *soc);

/* A debugger's read, from 0x40000000. */
uint32_t soc_read_peripheral(Soc *soc, uint32_t address);

/* The boot ROM at address 0; 0 if there is none. */
uint32_t soc_rom_size(const Soc *soc);
