/* The addresses and bits are those of the makers' register headers. */

#include "soc/family.h"

#include <glib.h>

/* An oscillator's or a PLL's ready bit lies `shift` above its enable bit, in the same register. */
#define IN_PLACE(address, mask, shift)               \
    {                                                \
        READY_FOLLOWS, address, mask, address, shift \
    }

static const ReadyBits stm32f4[] = {
    IN_PLACE(0x40023800, 0x15010001, 1),                      /* RCC_CR */
    IN_PLACE(0x40023808, 0x3, 2),                             /* RCC_CFGR.SWS */
    IN_PLACE(0x40023870, 0x1, 1),                             /* RCC_BDCR */
    IN_PLACE(0x40023874, 0x1, 1),                             /* RCC_CSR */
    { READY_FOLLOWS, 0x40007004, 0x00030000, 0x40007000, 0 }, /* PWR_CSR: over-drive */
    { READY_ALWAYS, 0x40007004, 0x00004000, 0, 0 },           /* PWR_CSR.VOSRDY */
    { READY_END },
};

static const ReadyBits stm32g0[] = {
    IN_PLACE(0x40021000, 0x00000100, 2), /* RCC_CR.HSIRDY */
    IN_PLACE(0x40021000, 0x01410000, 1), /* RCC_CR */
    IN_PLACE(0x40021008, 0x7, 3),        /* RCC_CFGR.SWS */
    IN_PLACE(0x4002105C, 0x1, 1),        /* RCC_BDCR */
    IN_PLACE(0x40021060, 0x1, 1),        /* RCC_CSR */
    { READY_END },
};

static const ReadyBits stm32h5[] = {
    IN_PLACE(0x44020C00, 0x15011101, 1),            /* RCC_CR */
    { READY_ALWAYS, 0x44020C00, 0x00000020, 0, 0 }, /* RCC_CR.HSIDIVF */
    IN_PLACE(0x44020C1C, 0x3, 3),                   /* RCC_CFGR1.SWS */
    IN_PLACE(0x44020CF0, 0x04000001, 1),            /* RCC_BDCR */
    { READY_ALWAYS, 0x44020814, 0x00002008, 0, 0 }, /* PWR_VOSSR */
    { READY_END },
};

static const ReadyBits stm32h7[] = {
    IN_PLACE(0x58024400, 0x00000001, 2),            /* RCC_CR.HSIRDY */
    IN_PLACE(0x58024400, 0x15011080, 1),            /* RCC_CR */
    { READY_ALWAYS, 0x58024400, 0x0000C020, 0, 0 }, /* RCC_CR: HSIDIVF, and the domains' clocks */
    IN_PLACE(0x58024410, 0x7, 3),                   /* RCC_CFGR.SWS */
    IN_PLACE(0x58024470, 0x1, 1),                   /* RCC_BDCR */
    IN_PLACE(0x58024474, 0x1, 1),                   /* RCC_CSR */
    { READY_ALWAYS, 0x58024804, 0x00002000, 0, 0 }, /* PWR_CSR1.ACTVOSRDY */
    { READY_ALWAYS, 0x58024818, 0x00002000, 0, 0 }, /* PWR_D3CR.VOSRDY */
    { READY_END },
};

#define NORDIC(clock, nvmc)                                                                     \
    {                                                                                           \
        { READY_SIGNALS, (clock) + 0x100, 0x1, (clock), 0 },              /* HFCLKSTARTED */    \
            { READY_SIGNALS, (clock) + 0x104, 0x1, (clock) + 0x008, 0 },  /* LFCLKSTARTED */    \
            { READY_FOLLOWS, (clock) + 0x40C, 0x1, (clock), 0 },          /* HFCLKSTAT.SRC */   \
            { READY_FOLLOWS, (clock) + 0x40C, 0x1, (clock), 16 },         /* HFCLKSTAT.STATE */ \
            { READY_FOLLOWS, (clock) + 0x418, 0x3, (clock) + 0x518, 0 },  /* LFCLKSTAT.SRC */   \
            { READY_FOLLOWS, (clock) + 0x418, 0x1, (clock) + 0x008, 16 }, /* LFCLKSTAT.STATE */ \
            { READY_ALWAYS, (nvmc) + 0x400, 0x1, 0, 0 },                  /* READY */           \
            { READY_END },                                                                      \
    }

static const ReadyBits nrf52[] = NORDIC(0x40000000, 0x4001E000);
static const ReadyBits nrf53[] = NORDIC(0x50005000, 0x50039000);

static const ReadyBits rp2040[] = {
    { READY_OPPOSES, 0x4000C008, 0x01FFFFFF, 0x4000C000, 0 },  /* RESET_DONE */
    { READY_FOLLOWS, 0x40024004, 0x00001000, 0x40024000, 19 }, /* XOSC: STABLE once enabled */
    { READY_OPPOSES, 0x40028000, 0x1, 0x40028004, 31 },        /* PLL_SYS: LOCK once powered */
    { READY_OPPOSES, 0x4002C000, 0x1, 0x4002C004, 31 },        /* PLL_USB */
    { READY_SELECTS, 0x40008038, 0x3, 0x40008030, 0 },         /* CLK_REF_SELECTED */
    { READY_SELECTS, 0x40008044, 0x1, 0x4000803C, 0 },         /* CLK_SYS_SELECTED */
    { READY_ALWAYS, 0x40000000, 0x20002927, 0, 0 },            /* CHIP_ID */
    { READY_END },
};

/* One of the locks that the ROM defines. It is always granted. */
#define BOOT_LOCK(n)                                       \
    {                                                      \
        READY_ALWAYS, 0x400E080C + 4 * (n), 1 << (n), 0, 0 \
    }

static const ReadyBits rp2350[] = {
    { READY_OPPOSES, 0x40020008, 0x1FFFFFFF, 0x40020000, 0 },  /* RESET_DONE */
    { READY_FOLLOWS, 0x40048004, 0x00001000, 0x40048000, 19 }, /* XOSC: STABLE once enabled */
    { READY_OPPOSES, 0x40050000, 0x1, 0x40050004, 31 },        /* PLL_SYS: LOCK once powered */
    { READY_OPPOSES, 0x40058000, 0x1, 0x40058004, 31 },        /* PLL_USB */
    { READY_SELECTS, 0x40010038, 0x3, 0x40010030, 0 },         /* CLK_REF_SELECTED */
    { READY_SELECTS, 0x40010044, 0x1, 0x4001003C, 0 },         /* CLK_SYS_SELECTED */
    { READY_ALWAYS, 0x40000000, 0x20004927, 0, 0 },            /* CHIP_ID */
    { READY_ALWAYS, 0x400E0808, 0x000000FF, 0, 0 },            /* BOOTLOCK_STAT: all are free */
    BOOT_LOCK(0),
    BOOT_LOCK(1),
    BOOT_LOCK(2),
    BOOT_LOCK(7),
    { READY_END },
};

/* From rom_images.S. */
extern const uint8_t rp2040_rom[], rp2040_rom_end[], rp2350_rom[], rp2350_rom_end[];

static const RaspberryPi rp2040_parts = {
    .rom_size = 0x4000,
    .ram_size = 0x42000,
    .rom = rp2040_rom,
    .rom_end = rp2040_rom_end,
    .timer = 0x40054000,
    .timer_interrupts = 0x34,
    .megahertz = 125,
    .force_off = 0x40010004,
    .force_off_core1 = 1 << 16,
    .fifo_depth = 8,
    .fifo_irqs = { 15, 16 },
    .has_divider = true,
};

static const RaspberryPi rp2350_parts = {
    .rom_size = 0x8000,
    .ram_size = 0x82000,
    .rom = rp2350_rom,
    .rom_end = rp2350_rom_end,
    .timer = 0x400B0000,
    .timer_interrupts = 0x3C,
    .megahertz = 150,
    .force_off = 0x40018004,
    .force_off_core1 = 1 << 24,
    .fifo_depth = 4,
    .fifo_irqs = { 25, 25 },
    .has_coprocessors = true,
};

static const Family families[] = {
    { "stm32f4", stm32f4, .reset_values = { { 0x40023800, 0x81 } }, .has_bit_band = true },
    { "stm32g0", stm32g0, .reset_values = { { 0x40021000, 0x100 } } },
    { "stm32h5", stm32h5, .reset_values = { { 0x44020C00, 0x9 } } },
    { "stm32h7", stm32h7, .reset_values = { { 0x58024400, 0x1 } } },
    /* SystemInit looks for errata in the FICR, the UICR and the nRF52832's ROM table. */
    { "nrf52", nrf52, .factory_pages = { 0x10000000, 0x10001000, 0xF0000000 } },
    { "nrf53", nrf53, .factory_pages = { 0x00FF0000, 0x00FF8000 } },
    /* The blocks start in reset, and the PLLs powered down. */
    { "rp2040",
      rp2040,
      { { 0x4000C000, 0x01FFFFFF }, { 0x40028004, 0x2D }, { 0x4002C004, 0x2D } },
      .rp = &rp2040_parts },
    { "rp2350",
      rp2350,
      { { 0x40020000, 0x1FFFFFFF }, { 0x40050004, 0x2D }, { 0x40058004, 0x2D } },
      .rp = &rp2350_parts },
};

const Family *family_of(const char *chip)
{
    static const Family plain = { .chip = "generic" };
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        if (g_str_equal(families[i].chip, chip))
            return &families[i];
    }
    return &plain;
}
