#include "chip/model.h"

#include "cpu/give_up.h"

#define ALL UINT32_MAX
#define USUAL_ROM_TABLE 0xE00FF000

enum { ARM = 0x23B, NORDIC = 0x144, ST = 0x020, TI = 0x017 };

enum {
    AHB_AP_M0PLUS = 0x04770031,
    AHB_AP_M4 = 0x24770011,
    AHB5_AP_M33 = 0x14770015,
    AHB5_AP_V6 = 0x34770008,
    APB_AP = 0x54770002,
    APB_AP_V6 = 0x24770006,
    NRF52_CTRL_AP = 0x02880000,
    NRF53_CTRL_AP = 0x12880000,
    TI_AP = 0x002E0000,
    NXP_MAILBOX_AP = 0x002A0000,
};
#define AHB_AP_M7 0x84770001

/* An STM32 that differs from others only in its core and in where DBGMCU's registers are. */
#define STM32(chip, core, id, port, idr, control, freeze, clock_register, clock_bit)            \
    {                                                                                           \
        .name = (chip), .cores = { core }, .dpidr = 0x2BA01477,                                 \
        .ports = { { PORT_CORE, port, idr, 0 } }, .rom_table = USUAL_ROM_TABLE, .designer = ST, \
        .part = (id),                                                                           \
        .registers = { { control, 0, 0x7 }, { freeze, 0, ALL }, { clock_register, 0, ALL } },   \
        .debug_in_deep_sleep = { control, 2 }, .watchdog_freeze = { { freeze, 1 << 12 } },      \
        .debug_clock = {                                                                        \
            clock_register,                                                                     \
            clock_bit                                                                           \
        }                                                                                       \
    }

static const ChipModel models[] = {
    {
        .name = "generic",
        .cores = { "m4f" },
        .dpidr = 0x2BA01477,
        .ports = { { PORT_CORE, 0, AHB_AP_M4, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ARM,
        .part = 0x4C4,
    },
    {
        /* Made up, so that no table of chips can know it. */
        .name = "unlisted",
        .cores = { "m33" },
        .dpidr = 0x6BA02477,
        .targetid = 0x0ABC0FFD,
        .ports = { { PORT_SYSTEM, 0, APB_AP, 0 },
                   { PORT_SYSTEM, 1, AHB5_AP_M33, 0 },
                   { PORT_CORE, 2, AHB5_AP_M33, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = 0x7FE,
        .part = 0xABC,
    },
    {
        .name = "rp2040",
        .cores = { "m0plus", "m0plus" },
        .dpidr = 0x0BC12477,
        .targetid = 0x01002927,
        .starts_dormant = true,
        .resets_cores_apart = true,
        .port_per_core = true,
        .ports = { { PORT_CORE, 0, AHB_AP_M0PLUS, 0 }, { PORT_CORE, 0, AHB_AP_M0PLUS, 1 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ARM,
        .part = 0x4C0,
        .registers = { { 0x4005402C, 0x7, 0x6 }, { 0x40058000, 0x07000000, 0x47000000 } },
        .watchdog_freeze = { { 0x40058000, 1 << 25 }, { 0x40058000, 1 << 26 } },
    },
    {
        .name = "rp2350",
        .cores = { "m33", "m33" },
        .dpidr = 0x4C013477,
        .targetid = 0x00040927,
        .starts_dormant = true,
        .resets_cores_apart = true,
        .ports = { { PORT_CORE, 0x2000, AHB5_AP_V6, 0 },
                   { PORT_CORE, 0x4000, AHB5_AP_V6, 1 },
                   { PORT_SYSTEM, 0x6000, APB_AP_V6, 0 },
                   { PORT_SYSTEM, 0xA000, APB_AP_V6, 0 },
                   { PORT_CONTROL, 0x80000, 0, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ARM,
        .part = 0x4C9,
        .registers = { { 0x400B002C, 0x7, 0x6 },
                       { 0x400B802C, 0x7, 0x6 },
                       { 0x400D8000, 0x07000000, 0x47000000 } },
        .watchdog_freeze = { { 0x400D8000, 1 << 25 }, { 0x400D8000, 1 << 26 } },
    },
    {
        .name = "stm32f4",
        .cores = { "m4f" },
        .dpidr = 0x2BA01477,
        .ports = { { PORT_CORE, 0, AHB_AP_M4, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ST,
        .part = 0x413,
        .registers = { { 0xE0042000, 0x10076413, 0 },
                       { 0xE0042004, 0, 0xE7 },
                       { 0xE0042008, 0, 0x06E01DFF },
                       { 0xE004200C, 0, 0x00070003 } },
        .debug_in_sleep = { { 0xE0042004, 1 } },
        .debug_in_deep_sleep = { 0xE0042004, 2 },
        .watchdog_freeze = { { 0xE0042008, 1 << 12 } },
    },
    {
        .name = "stm32g0",
        .cores = { "m0plus" },
        .dpidr = 0x0BC11477,
        .ports = { { PORT_CORE, 0, AHB_AP_M0PLUS, 0 } },
        .rom_table = 0xF0000000,
        .designer = ST,
        .part = 0x460,
        .registers = { { 0x40015800, 0x20006460, 0 },
                       { 0x40015804, 0, 0x6 },
                       { 0x40015808, 0, ALL },
                       { 0x4002103C, 0, ALL } },
        .watchdog_freeze = { { 0x40015808, 1 << 12 } },
        .debug_clock = { 0x4002103C, 1 << 27 },
    },
    {
        .name = "stm32h5",
        .cores = { "m33" },
        .dpidr = 0x6BA02477,
        .targetid = 0x14840041,
        .ports = { { PORT_SYSTEM, 0, APB_AP, 0 }, { PORT_CORE, 1, AHB5_AP_M33, 0 } },
        .rom_table = 0xE00FE000,
        .designer = ST,
        .part = 0x484,
        .registers = { { 0x44024000, 0x10016484, 0 },
                       { 0x44024004, 0, 0x100F6 },
                       { 0x44024008, 0, ALL } },
        .watchdog_freeze = { { 0x44024008, 1 << 12 } },
    },
    {
        .name = "stm32h7",
        .cores = { "m7", "m4f" },
        .dpidr = 0x6BA02477,
        .targetid = 0x14500041,
        .ports = { { PORT_CORE, 0, AHB_AP_M7, 0 },
                   { PORT_SYSTEM, 1, AHB_AP_M7, 0 },
                   { PORT_SYSTEM, 2, APB_AP, 0 },
                   { PORT_CORE, 3, AHB_AP_M4, 1 } },
        .rom_table = 0xE00FE000,
        .designer = ST,
        .part = 0x450,
        .has_data_cache = true,
        .debug_window = { 0xE00E1000, 0x1F000, 0x5C001000 },
        .registers = { { 0x5C001000, 0x20036450, 0 },
                       { 0x5C001004, 0, 0x107001BF },
                       { 0x5C001034, 0, ALL },
                       { 0x5C001040, 0, ALL },
                       { 0x5C001054, 0, ALL },
                       { 0x5C001058, 0, ALL } },
        .debug_in_sleep = { { 0x5C001004, 1 }, { 0x5C001004, 1 << 3 } },
        .watchdog_freeze = { { 0x5C001054, 1 << 18 }, { 0x5C001058, 1 << 19 } },
    },
    STM32("stm32c0", "m0plus", 0x443, 0, AHB_AP_M0PLUS, 0x40015804, 0x40015808, 0x4002103C,
          1 << 27),
    STM32("stm32u0", "m0plus", 0x459, 0, AHB_AP_M0PLUS, 0x40015804, 0x40015808, 0x40021050, 1),
    STM32("stm32u3", "m33", 0x454, 0, AHB5_AP_M33, 0xE0044004, 0xE0044008, 0, 0),
    STM32("stm32wb", "m4f", 0x495, 0, AHB_AP_M4, 0xE0042004, 0xE004203C, 0, 0),
    STM32("stm32wba", "m33", 0x492, 1, AHB5_AP_M33, 0xE0044004, 0xE0044008, 0, 0),
    {
        .name = "stm32h7rs",
        .cores = { "m7" },
        .dpidr = 0x2BA01477,
        .ports = { { PORT_SYSTEM, 0, APB_AP, 0 }, { PORT_CORE, 1, AHB_AP_M7, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ST,
        .part = 0x485,
        .registers = { { 0x5C001004, 0, 0x7 }, { 0x5C00103C, 0, ALL }, { 0x5C001054, 0, ALL } },
        .debug_in_deep_sleep = { 0x5C001004, 2 },
        .watchdog_freeze = { { 0x5C001054, 1 << 18 } },
    },
    {
        /* Its ROM table has the H7's part number, by an erratum. */
        .name = "stm32mp1",
        .cores = { "m4f" },
        .dpidr = 0x6BA02477,
        .targetid = 0x05000041,
        .ports = { { PORT_SYSTEM, 1, APB_AP, 0 }, { PORT_CORE, 2, AHB_AP_M4, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ST,
        .part = 0x450,
    },
    {
        .name = "nrf52",
        .cores = { "m4f" },
        .dpidr = 0x2BA01477,
        .ports = { { PORT_CORE, 0, AHB_AP_M4, 0 }, { PORT_CONTROL, 1, NRF52_CTRL_AP, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = NORDIC,
        .part = 0x008,
    },
    {
        .name = "nrf53",
        .cores = { "m33", "m33" },
        .dpidr = 0x6BA02477,
        .targetid = 0x00070289,
        .ports = { { PORT_CORE, 0, AHB_AP_M7, 0 },
                   { PORT_CORE, 1, AHB_AP_M7, 1 },
                   { PORT_CONTROL, 2, NRF53_CTRL_AP, 0 },
                   { PORT_CONTROL, 3, NRF53_CTRL_AP, 1 } },
        .rom_table = 0xE00FE000,
        .designer = NORDIC,
        .part = 0x007,
    },
    {
        .name = "mspm0",
        .cores = { "m0plus" },
        .dpidr = 0x6BA02477,
        .ports = { { PORT_CORE, 0, AHB_AP_M7, 0 },
                   { PORT_CONTROL, 1, TI_AP + 1, 0 },
                   { PORT_CONTROL, 2, TI_AP, 0 },
                   { PORT_CONTROL, 3, TI_AP + 3, 0 },
                   { PORT_POWER, 4, TI_AP + 2, 0 } },
        .rom_table = 0xF0000000,
        .designer = TI,
        .registers = { { POWER_REGISTER, 0x00A00003, 1 << 20 | 1 << 3 } },
        .debug_in_deep_sleep = { POWER_REGISTER, 1 << 20 | 1 << 3 },
    },
    {
        .name = "mcxa",
        .cores = { "m33" },
        .dpidr = 0x6BA02477,
        .ports = { { PORT_CORE, 0, AHB_AP_M7, 0 }, { PORT_MAILBOX, 1, NXP_MAILBOX_AP, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ARM,
    },
    {
        .name = "mcxn",
        .cores = { "m33" },
        .dpidr = 0x6BA02477,
        .ports = { { PORT_CORE, 0, AHB_AP_M7, 0 }, { PORT_MAILBOX, 2, NXP_MAILBOX_AP, 0 } },
        .rom_table = USUAL_ROM_TABLE,
        .designer = ARM,
    },
};

const ChipModel *chip_model_named(const char *name)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        if (g_str_equal(models[i].name, name))
            return &models[i];
        g_string_append_printf(known, " %s", models[i].name);
    }
    give_up("there is no chip called %s; there are:%s", name, known->str);
}
