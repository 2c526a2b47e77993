#include "sample/sleep.h"

enum { WFE = 0xBF20, WFI = 0xBF30, WIDE_HINT = 0xF3AF, WIDE_WFE = 0x8002, WIDE_WFI = 0x8003 };

static uint16_t halfword_at(const Image *image, uint32_t address)
{
    uint16_t halfword;
    return image && image_read(image, address, &halfword, sizeof halfword) ? halfword : 0;
}

static bool is_narrow_sleep(uint16_t code)
{
    return code == WFI || code == WFE;
}

static bool is_wide_sleep(uint16_t first, uint16_t second)
{
    return first == WIDE_HINT && (second == WIDE_WFI || second == WIDE_WFE);
}

bool sleep_starts_at(const Image *image, uint32_t address)
{
    uint16_t first = halfword_at(image, address);
    return is_narrow_sleep(first) || is_wide_sleep(first, halfword_at(image, address + 2));
}

bool sleep_ends_with(const uint16_t code[2])
{
    return is_narrow_sleep(code[1]) || is_wide_sleep(code[0], code[1]);
}

bool sleep_ends_at(const Image *image, uint32_t address)
{
    return sleep_ends_with(
        (uint16_t[]){ halfword_at(image, address - 4), halfword_at(image, address - 2) });
}
