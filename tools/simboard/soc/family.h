/* What sets one chip apart from another, as far as its start-up code can tell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    READY_END,
    READY_ALWAYS,  /* `mask` is set. */
    READY_FOLLOWS, /* The control's bits in `mask`, shifted left. */
    READY_OPPOSES, /* Their complement. */
    READY_SELECTS, /* The one bit whose number they hold. */
    READY_SIGNALS, /* An event: writing them sets them, until the firmware clears it. */
} ReadyKind;

/* How a status register answers a control register. Clocks are stable at once. */
typedef struct {
    ReadyKind kind;
    uint32_t status, mask, control;
    unsigned shift;
} ReadyBits;

typedef struct {
    uint32_t address, value;
} ResetValue;

/* What an RP2040 and an RP2350 have in different places or sizes. */
typedef struct {
    uint32_t rom_size, ram_size;
    const uint8_t *rom, *rom_end;     /* Our own. */
    uint32_t timer, timer_interrupts; /* Its base, and the offset of its INTR. */
    unsigned megahertz;
    uint32_t force_off, force_off_core1; /* PSM's FRCE_OFF, and core 1's bit in it. */
    unsigned fifo_depth, fifo_irqs[2];
    bool has_divider, has_coprocessors;
} RaspberryPi;

enum { MAX_RESET_VALUES = 4, MAX_FACTORY_PAGES = 3 };

typedef struct {
    const char *chip;
    const ReadyBits *ready; /* NULL, or up to READY_END. */
    ResetValue reset_values[MAX_RESET_VALUES];
    uint32_t factory_pages[MAX_FACTORY_PAGES]; /* Of information, which reads as erased flash. */
    bool has_bit_band;
    const RaspberryPi *rp; /* NULL for other makers. */
} Family;

/* Takes simboard's name of a chip. One that is not listed has peripherals that only store. */
const Family *family_of(const char *chip);
