/* What sets one chip apart from another, as far as a debugger can tell. */
#pragma once

#include "record.h"

#define POWER_REGISTER 0xDF000000u

enum { MAX_ACCESS_PORTS = 5, MAX_VENDOR_REGISTERS = 8 };

typedef enum {
    PORT_ABSENT,
    PORT_CORE,    /* A MEM-AP onto a core's bus. */
    PORT_SYSTEM,  /* A MEM-AP with no core behind it. */
    PORT_CONTROL, /* A vendor's own, which can reset or erase the chip. */
    PORT_POWER,   /* TI's. Its first register is the vendor register at POWER_REGISTER. */
    PORT_MAILBOX  /* NXP's, through which the boot ROM enables a locked chip's port. */
} PortKind;

typedef struct {
    PortKind kind;
    uint32_t position; /* The number on ADIv5, the address on ADIv6. */
    uint32_t idr;
    unsigned core;
} PortModel;

typedef struct {
    uint32_t address, mask;
} RegisterBits;

typedef struct {
    uint32_t address, at_power_on, writable;
} VendorRegister;

typedef struct {
    const char *name;
    const char *cores[MAX_CORES];
    uint32_t dpidr, targetid;
    bool starts_dormant;
    bool resets_cores_apart; /* SYSRESETREQ resets only the core that asks. */
    bool port_per_core;      /* Multidrop: each core has a debug port of its own. */
    PortModel ports[MAX_ACCESS_PORTS];

    uint32_t rom_table;
    uint16_t designer, part; /* In the ROM table's PIDR; the designer is a JEP106 code. */
    bool has_data_cache;     /* On core 0. */

    /* Where a PORT_SYSTEM shows the vendor's debug units, and where the cores see them. */
    struct {
        uint32_t start, size, seen_by_cores;
    } debug_window;

    VendorRegister registers[MAX_VENDOR_REGISTERS];
    RegisterBits debug_in_sleep[MAX_CORES]; /* While clear, a sleeping core's bus reads as zero. */
    RegisterBits debug_in_deep_sleep;       /* While clear, SLEEPDEEP takes the core's port down. */
    RegisterBits watchdog_freeze[MAX_CORES]; /* While clear, the watchdog counts during halts. */
    RegisterBits debug_clock; /* While clear, the registers of those ignore writes. */
} ChipModel;

/* Gives up on an unknown name, listing the known ones. */
const ChipModel *chip_model_named(const char *name);
