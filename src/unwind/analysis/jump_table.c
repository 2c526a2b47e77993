#include "unwind/analysis/jump_table.h"

enum { MAX_ENTRIES = 1 << 14 };

JumpTable jump_table_of_branch(uint32_t address, unsigned entry_size)
{
    return (JumpTable){ address + 4, entry_size, 2, false, address + 4 };
}

JumpTable jump_table_of_add(const Image *image, uint32_t address)
{
    enum { LOAD_MASK = 0xFFC0, LDRB_AT_4 = 0x7900, LDRH_AT_4 = 0x8880, LSLS_BY_1 = 0x0040 };
    uint16_t code[2];
    if (!image_read(image, address - 4, code, sizeof code) ||
        (GUINT16_FROM_LE(code[1]) & LOAD_MASK) != LSLS_BY_1)
        return (JumpTable){ 0 };
    unsigned load = GUINT16_FROM_LE(code[0]) & LOAD_MASK;
    unsigned entry_size = load == LDRB_AT_4 ? 1 : load == LDRH_AT_4 ? 2 : 0;
    return (JumpTable){ address + 2, entry_size, 2, false, address + 4 };
}

JumpTable jump_table_of_helper(const Symbol *callee, uint32_t return_address)
{
    static const char prefix[] = "__gnu_thumb1_case_";
    const char *name = callee ? strstr(callee->raw_name, prefix) : NULL;
    if (!name)
        return (JumpTable){ 0 };
    const char *type = name + strlen(prefix); /* sqi, uqi, shi, uhi or si */
    if (g_str_has_prefix(type, "si")) {
        uint32_t aligned = (return_address + 2) & ~3u;
        return (JumpTable){ aligned, 4, 1, true, aligned };
    }
    unsigned entry_size = type[0] && type[1] == 'h' ? 2 : 1;
    return (JumpTable){ return_address, entry_size, 2, type[0] == 's', return_address };
}

JumpTable jump_table_of_addresses(uint32_t address)
{
    return (JumpTable){ address, 4, 1, false, 0 };
}

static bool read_case(JumpTable table, const Image *image, uint32_t at, uint32_t *target)
{
    uint32_t entry = 0;
    if (!image_read(image, at, &entry, table.entry_size))
        return false;
    uint32_t sign = table.is_signed ? 1u << (8 * table.entry_size - 1) : 0;
    *target = (table.origin + table.scale * ((GUINT32_FROM_LE(entry) ^ sign) - sign)) & ~1u;
    return true;
}

GArray *jump_table_read(JumpTable table, const Image *image, Range function)
{
    GArray *cases = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool is_marked = image_is_literal(image, table.address);
    uint32_t next_case = UINT32_MAX;
    for (uint32_t i = 0; table.entry_size && i < MAX_ENTRIES; i++) {
        uint32_t at = table.address + i * table.entry_size, target;
        if (at >= next_case || (is_marked && !image_is_literal(image, at)) ||
            !read_case(table, image, at, &target) || !range_contains(function, target) ||
            target == function.address)
            break;
        bool is_padding = target - table.address <= at - table.address;
        if (is_padding || image_is_literal(image, target))
            continue;
        g_array_append_val(cases, target);
        if (target > at)
            next_case = MIN(next_case, target);
    }
    return cases;
}
