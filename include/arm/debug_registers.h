/* Cortex-M's debug and system registers, by the names of Arm's manuals. */
#pragma once

enum {
    DWT_CYCCNT = 0xE0001004,
    DWT_PCSR = 0xE000101C,
    CPUID = 0xE000ED00,
    ICSR = 0xE000ED04,
    VTOR = 0xE000ED08,
    AIRCR = 0xE000ED0C,
    DFSR = 0xE000ED30,
    DHCSR = 0xE000EDF0,
    DCRSR = 0xE000EDF4,
    DCRDR = 0xE000EDF8,
    DEMCR = 0xE000EDFC
};

enum { DHCSR_KEY = 0xA05F0000 };

enum {
    AIRCR_KEY = 0x05FA0000,
    AIRCR_SYSRESETREQ = 1 << 2,

    ICSR_VECTACTIVE = 0x1FF,

    DFSR_ALL = 0x1F,

    DHCSR_C_DEBUGEN = 1 << 0,
    DHCSR_C_HALT = 1 << 1,
    DHCSR_C_STEP = 1 << 2,
    DHCSR_C_MASKINTS = 1 << 3,
    DHCSR_S_REGRDY = 1 << 16,
    DHCSR_S_HALT = 1 << 17,
    DHCSR_S_SLEEP = 1 << 18,
    DHCSR_S_LOCKUP = 1 << 19,
    DHCSR_S_SDE = 1 << 20,
    DHCSR_S_RESET_ST = 1 << 25, /* cleared by any read */

    DCRSR_REGWNR = 1 << 16,

    DEMCR_TRCENA = 1 << 24
};

/* What to write to DHCSR. */
enum {
    DHCSR_HALT = DHCSR_KEY | DHCSR_C_DEBUGEN | DHCSR_C_HALT,
    DHCSR_RESUME = DHCSR_KEY | DHCSR_C_DEBUGEN
};
