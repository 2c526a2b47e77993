#include "target/cortex_m/chips.h"

#include <glib.h>

enum { ST = 0x020, NORDIC = 0x144, RASPBERRY_PI = 0x493 };

/* An STM32's DBGMCU keeps the debug bus alive in sleep, where reads would stall or give zeros, and
 * stops both watchdogs while the core is halted. On some parts its clock must be started first. */
#define IN_STOP_STANDBY .for_deep_sleep = 0x6
#define IN_SLEEP_STOP_STANDBY .for_sleep = 0x1, IN_STOP_STANDBY
#define WATCHDOGS .always = 0x1800

/* clang-format off */
static const Chip CHIPS[] = {
    { "RP2040", RASPBERRY_PI, { 0x1002 }, .resets_cores_apart = true, .has_rom = true },
    { "RP2350", RASPBERRY_PI, { 0x0040, 0x0004 }, .resets_cores_apart = true, .has_rom = true },
    { "nRF", NORDIC, { 0 }, .debug_bits = { { 0 } } },
    { "STM32F0", ST, { 0x440, 0x442, 0x444, 0x445, 0x448 },
      .debug_bits = { { 0x40021018, .always = 1 << 22 }, { 0x40015804, IN_STOP_STANDBY }, { 0x40015808, WATCHDOGS } } },
    { "STM32C0", ST, { 0x443, 0x44C, 0x44D, 0x453, 0x493 },
      .debug_bits = { { 0x4002103C, .always = 1 << 27 }, { 0x40015804, IN_STOP_STANDBY }, { 0x40015808, WATCHDOGS } } },
    { "STM32G0", ST, { 0x456, 0x460, 0x466, 0x467 },
      .debug_bits = { { 0x4002103C, .always = 1 << 27 }, { 0x40015804, IN_STOP_STANDBY }, { 0x40015808, WATCHDOGS } } },
    { "STM32U0", ST, { 0x459, 0x489 },
      .debug_bits = { { 0x40021050, .always = 1 << 0 }, { 0x40015804, IN_STOP_STANDBY }, { 0x40015808, WATCHDOGS } } },
    { "STM32L0", ST, { 0x417, 0x425, 0x447, 0x457 },
      .debug_bits = { { 0x40021034, .always = 1 << 22 }, { 0x40015804, IN_SLEEP_STOP_STANDBY }, { 0x40015808, WATCHDOGS } } },
    { "STM32F1", ST, { 0x410, 0x412, 0x414, 0x418, 0x420, 0x428, 0x430 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY, .always = 0x300 } } },
    { "STM32F2/F4", ST, { 0x411, 0x413, 0x419, 0x421, 0x423, 0x431, 0x433, 0x434, 0x441, 0x458, 0x463 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32F3", ST, { 0x422, 0x432, 0x438, 0x439, 0x446 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32F7", ST, { 0x449, 0x451, 0x452 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32G4", ST, { 0x468, 0x469, 0x479 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32L1", ST, { 0x416, 0x427, 0x429, 0x436, 0x437 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32L4", ST, { 0x415, 0x435, 0x461, 0x462, 0x464, 0x470, 0x471 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE0042008, WATCHDOGS } } },
    { "STM32WB/WL", ST, { 0x494, 0x495, 0x496, 0x497 },
      .debug_bits = { { 0xE0042004, IN_SLEEP_STOP_STANDBY }, { 0xE004203C, WATCHDOGS } } },
    { "STM32L5", ST, { 0x472 },
      .debug_bits = { { 0xE0044004, IN_STOP_STANDBY }, { 0xE0044008, WATCHDOGS } } },
    { "STM32U5", ST, { 0x455, 0x476, 0x481, 0x482 },
      .debug_bits = { { 0xE0044004, IN_STOP_STANDBY }, { 0xE0044008, WATCHDOGS } } },
    { "STM32U3", ST, { 0x42A, 0x454 },
      .debug_bits = { { 0xE0044004, IN_STOP_STANDBY }, { 0xE0044008, WATCHDOGS } } },
    { "STM32WBA", ST, { 0x492, 0x4B0 },
      .debug_bits = { { 0xE0044004, IN_STOP_STANDBY }, { 0xE0044008, WATCHDOGS } } },
    { "STM32WBA", ST, { 0x4B2 },
      .debug_bits = { { 0xE0044004, IN_SLEEP_STOP_STANDBY }, { 0xE0044008, .always = 1 << 12 } } },
    { "STM32H5", ST, { 0x474, 0x478, 0x484 },
      .debug_bits = { { 0x44024004, IN_STOP_STANDBY }, { 0x44024008, WATCHDOGS } } },
    { "STM32H7R/S", ST, { 0x485 },
      .debug_bits = { { 0x5C001004, IN_SLEEP_STOP_STANDBY }, { 0x5C00103C, .always = 1 << 11 }, { 0x5C001054, .always = 1 << 18 } } },
    /* Bits 21 and 22 are the debug clocks of two power domains. */
    { "STM32H7", ST, { 0x480, 0x483 },
      .debug_bits = { { 0x5C001004, IN_SLEEP_STOP_STANDBY, .always = 3 << 21 }, { 0x5C001034, .always = 1 << 6 }, { 0x5C001054, .always = 3 << 18 } } },
    /* This one can have an M4, with bits 5:3 for its sleep and freeze registers of its own. */
    { "STM32H7", ST, { 0x450 },
      .debug_bits = { { 0x5C001004, .always = 3 << 21, .for_sleep = 0x09, .for_deep_sleep = 0x36 }, { 0x5C001034, .always = 1 << 6 }, { 0x5C001054, .always = 3 << 18 },
                  { 0x5C001040, .always = 1 << 11 }, { 0x5C001058, .always = 3 << 18 } } },
    /* By its TARGETID. Its ROM table claims to be an H7's, whose DBGMCU would be another device. */
    { "STM32MP1", ST, { 0x5000 }, .debug_bits = { { 0 } } },
};
/* clang-format on */

/* The RP2040's third port, 0xF1002927, is for rescue and resets the chip. */
const uint32_t CHIP_TARGETSELS[] = { 0x01002927, 0x11002927, 0 };

const Chip *chip_find(unsigned designer, unsigned part)
{
    for (const Chip *chip = CHIPS; chip < CHIPS + G_N_ELEMENTS(CHIPS); chip++) {
        if (chip->designer == designer && !chip->parts[0])
            return chip;
        for (size_t i = 0; chip->designer == designer && i < CHIP_MAX_PARTS && chip->parts[i]; i++)
            if (chip->parts[i] == part)
                return chip;
    }
    return NULL;
}

const char *chip_core_name(uint32_t cpuid)
{
    enum { ARM = 0x41, BASELINE = 0xC, MAINLINE = 0xF };
    static const struct {
        uint16_t part;
        const char *name;
    } cores[] = {
        { 0xC20, "Cortex-M0" },  { 0xC60, "Cortex-M0+" }, { 0xC21, "Cortex-M1" },
        { 0xC23, "Cortex-M3" },  { 0xC24, "Cortex-M4" },  { 0xC27, "Cortex-M7" },
        { 0xD20, "Cortex-M23" }, { 0xD21, "Cortex-M33" }, { 0xD31, "Cortex-M35P" },
        { 0xD22, "Cortex-M55" }, { 0xD23, "Cortex-M85" },
    };
    unsigned implementer = cpuid >> 24;
    unsigned architecture = cpuid >> 16 & 0xF;
    if (implementer == 0 || implementer == 0xFF ||
        (architecture != BASELINE && architecture != MAINLINE))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(cores) && implementer == ARM; i++)
        if (cores[i].part == (cpuid >> 4 & 0xFFF))
            return cores[i].name;
    return "Cortex-M";
}
