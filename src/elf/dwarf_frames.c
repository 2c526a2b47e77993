#include "arm/registers.h"
#include "elf/libdwarf.h"

enum {
    /* libdwarf refuses a rule for a register beyond its table, and d31 is number 287. */
    DWARF_REGISTER_COUNT = 288,
    MAX_OFFSET = (1 << 27) - 1
};

static bool fits(Dwarf_Signed offset)
{
    return offset >= -MAX_OFFSET && offset <= MAX_OFFSET;
}

static CfiRule convert_rule(const Dwarf_Regtable_Entry3 *rule)
{
    if (rule->dw_value_type != DW_EXPR_OFFSET)
        return (CfiRule){ CFI_UNSUPPORTED, 0 };
    if (rule->dw_regnum == DW_FRAME_SAME_VAL)
        return (CfiRule){ CFI_SAME, 0 };
    if (rule->dw_regnum == DW_FRAME_UNDEFINED_VAL)
        return (CfiRule){ CFI_UNDEFINED, 0 };
    if (rule->dw_offset_relevant && fits(rule->dw_offset))
        return (CfiRule){ CFI_AT_OFFSET, (int32_t)rule->dw_offset };
    if (!rule->dw_offset_relevant && rule->dw_regnum < CFI_REGISTER_COUNT)
        return (CfiRule){ CFI_IN_REGISTER, rule->dw_regnum };
    return (CfiRule){ CFI_UNSUPPORTED, 0 };
}

static void add_row(GArray *rows, Range range, Range function, const Dwarf_Regtable3 *table)
{
    const Dwarf_Regtable_Entry3 *cfa = &table->rt3_cfa_rule;
    if (cfa->dw_value_type != DW_EXPR_OFFSET || !cfa->dw_offset_relevant ||
        cfa->dw_regnum >= CFI_REGISTER_COUNT || !fits(cfa->dw_offset))
        return;
    CfiRow row = { range, function, cfa->dw_regnum, (int32_t)cfa->dw_offset, { { 0 } } };
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        row.registers[i] = convert_rule(&table->rt3_rules[i]);
    g_array_append_val(rows, row);
}

/* From the last row to the first, since libdwarf tells where a row starts but not where it ends. */
static void add_rows(GArray *rows, Dwarf_Fde fde, Dwarf_Addr low, Range function)
{
    Dwarf_Regtable_Entry3 rules[CFI_REGISTER_COUNT];
    Dwarf_Regtable3 table = { .rt3_reg_table_size = CFI_REGISTER_COUNT, .rt3_rules = rules };
    for (Dwarf_Addr end = low + function.size, start; end > low; end = start) {
        if (dwarf_get_fde_info_for_all_regs3(fde, end - 1, &table, &start, NULL) != DW_DLV_OK ||
            start >= end || start < low)
            return;
        add_row(rows, (Range){ function.address + (start - low), end - start }, function, &table);
    }
}

static bool returns_through_lr(Dwarf_Fde fde)
{
    Dwarf_Cie cie;
    Dwarf_Unsigned size;
    Dwarf_Half column;
    return dwarf_get_cie_of_fde(fde, &cie, NULL) == DW_DLV_OK &&
           dwarf_get_cie_info_b(cie, &size, NULL, NULL, NULL, NULL, &column, NULL, NULL, NULL,
                                NULL) == DW_DLV_OK &&
           column == CPU_LR;
}

void dwarf_reader_frames(DwarfReader *reader)
{
    Dwarf_Debug dwarf = libdwarf_open(reader, SECTIONS_OF_FRAMES);
    if (!dwarf)
        return;
    dwarf_set_frame_rule_table_size(dwarf, DWARF_REGISTER_COUNT);
    dwarf_set_frame_rule_initial_value(dwarf, DW_FRAME_SAME_VAL);
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, count;
    if (dwarf_get_fde_list(dwarf, &cies, &cie_count, &fdes, &count, NULL) != DW_DLV_OK)
        return;
    for (Dwarf_Signed i = 0; i < count; i++) {
        Dwarf_Addr low;
        Dwarf_Unsigned size;
        if (dwarf_get_fde_range(fdes[i], &low, &size, NULL, NULL, NULL, NULL, NULL, NULL))
            continue;
        Range function = { low & ~1u, size };
        if (could_be_function_of(reader->image, reader->file, function) &&
            returns_through_lr(fdes[i]))
            add_rows(reader->tables->cfi_rows, fdes[i], low, function);
    }
}
