/* Cortex-M's debug and system registers, by the names of Arm's manuals. */
#pragma once

enum {
    DWT_CTRL = 0xE0001000,
    DWT_CYCCNT = 0xE0001004,
    DWT_PCSR = 0xE000101C,
    DWT_LAR = 0xE0001FB0,
    DWT_LSR = 0xE0001FB4,
    FP_CTRL = 0xE0002000,
    FP_COMP0 = 0xE0002008,
    SYST_CSR = 0xE000E010,
    SYST_RVR = 0xE000E014,
    SYST_CVR = 0xE000E018,
    NVIC_ISER = 0xE000E100,
    NVIC_ICER = 0xE000E180,
    NVIC_ISPR = 0xE000E200,
    NVIC_ICPR = 0xE000E280,
    CPUID = 0xE000ED00,
    ICSR = 0xE000ED04,
    VTOR = 0xE000ED08,
    AIRCR = 0xE000ED0C,
    SCR = 0xE000ED10,
    CCR = 0xE000ED14,
    CFSR = 0xE000ED28,
    HFSR = 0xE000ED2C,
    DFSR = 0xE000ED30,
    MMFAR = 0xE000ED34,
    BFAR = 0xE000ED38,
    ID_PFR1 = 0xE000ED44,
    MPU_CTRL = 0xE000ED94,
    SFSR = 0xE000EDE4,
    SFAR = 0xE000EDE8,
    DHCSR = 0xE000EDF0,
    DCRSR = 0xE000EDF4,
    DCRDR = 0xE000EDF8,
    DEMCR = 0xE000EDFC,
    FPCCR = 0xE000EF34,
    FPCAR = 0xE000EF38
};

/* Values too large for an int. */
enum {
    DWT_PCSR_NO_PC = 0xFFFFFFFF,
    DWT_LAR_KEY = 0xC5ACCE55,
    FP_REV1_HIGH_HALF = 1u << 31,
    ICSR_NMIPENDSET = 1u << 31,
    DHCSR_KEY = 0xA05F0000
};

enum {
    DWT_CTRL_CYCCNTENA = 1 << 0,
    DWT_CTRL_NOCYCCNT = 1 << 25,
    DWT_LSR_LOCKED = 1 << 1,

    FP_ENABLE = 1 << 0, /* in FP_CTRL and in each comparator */
    FP_CTRL_KEY = 1 << 1,
    FP_CTRL_REV_SHIFT = 28,
    FP_REV1_END = 0x20000000,   /* the FPB's first revision reaches only the code region, */
    FP_REV1_LOW_HALF = 1 << 30, /* and has a bit for each half of a word */

    SYST_CSR_ENABLE = 1 << 0,
    SYST_CSR_TICKINT = 1 << 1,
    SYST_CSR_CLKSOURCE = 1 << 2,
    SYST_RVR_MAX = 0xFFFFFF,

    AIRCR_KEY = 0x05FA0000,
    AIRCR_SYSRESETREQ = 1 << 2,

    ICSR_VECTACTIVE = 0x1FF,
    ICSR_PENDSTSET = 1 << 26,
    ICSR_PENDSVCLR = 1 << 27,
    ICSR_PENDSVSET = 1 << 28,

    CPUID_ARCHITECTURE = 0xF << 16, /* all ones on a core with the fault status registers */
    SCR_SLEEPONEXIT = 1 << 1,
    CCR_DC = 1 << 16,
    ID_PFR1_SECURITY = 0xF0,
    MPU_CTRL_ENABLE = 1 << 0,
    FPCCR_TS = 1 << 26,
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

    DEMCR_MON_EN = 1 << 16,
    DEMCR_MON_PEND = 1 << 17,
    DEMCR_TRCENA = 1 << 24
};

/* What to write to DHCSR. */
enum {
    DHCSR_HALT = DHCSR_KEY | DHCSR_C_DEBUGEN | DHCSR_C_HALT,
    DHCSR_RESUME = DHCSR_KEY | DHCSR_C_DEBUGEN
};
