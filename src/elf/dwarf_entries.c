#include "elf/dwarf_cursor.h"
#include "elf/libdwarf.h"

enum { MAX_NESTING = 1000 };

typedef struct {
    DwarfReader *reader;
    Dwarf_Debug dwarf;
    GArray *files;   /* of TextOffset; NULL while only the units are listed */
    Dwarf_Addr base; /* the unit's, for .debug_ranges */
} Walk;

/* What the attributes of one DIE have said so far. */
typedef struct {
    Dwarf_Die die;
    DwarfEntry entry;
    Dwarf_Addr low;
    bool has_low;
    bool has_no_offset; /* a member that is a bit-field, or whose place cannot be read */
    Dwarf_Attribute ranges;
} Draft;

static bool kind_of_tag(Dwarf_Half tag, uint8_t *kind)
{
    static const struct {
        Dwarf_Half tag;
        EntryKind kind;
    } KINDS[] = {
        { DW_TAG_inlined_subroutine, ENTRY_INLINED },
        { DW_TAG_subprogram, ENTRY_FUNCTION },
        { DW_TAG_namespace, ENTRY_NAMESPACE },
        { DW_TAG_variable, ENTRY_VARIABLE },
        { DW_TAG_structure_type, ENTRY_RECORD },
        { DW_TAG_class_type, ENTRY_RECORD },
        { DW_TAG_union_type, ENTRY_RECORD },
        { DW_TAG_member, ENTRY_MEMBER },
        { DW_TAG_variant_part, ENTRY_VARIANTS },
        { DW_TAG_variant, ENTRY_VARIANT },
        { DW_TAG_array_type, ENTRY_ARRAY },
        { DW_TAG_subrange_type, ENTRY_DIMENSION },
        { DW_TAG_pointer_type, ENTRY_POINTER },
        { DW_TAG_reference_type, ENTRY_POINTER },
        { DW_TAG_typedef, ENTRY_ALIAS },
        { DW_TAG_const_type, ENTRY_ALIAS },
        { DW_TAG_volatile_type, ENTRY_ALIAS },
        { DW_TAG_restrict_type, ENTRY_ALIAS },
        { DW_TAG_atomic_type, ENTRY_ALIAS },
        { DW_TAG_base_type, ENTRY_SCALAR },
        { DW_TAG_enumeration_type, ENTRY_SCALAR },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        if (KINDS[i].tag == tag) {
            *kind = KINDS[i].kind;
            return true;
        }
    }
    return false;
}

static Dwarf_Half form_of(Dwarf_Attribute attribute)
{
    Dwarf_Half form = 0;
    dwarf_whatform(attribute, &form, NULL);
    return form;
}

/* The bytes of an expression, in any of its forms. They lie in the section. */
static bool read_expression(const Walk *walk, Dwarf_Attribute attribute, DwarfCursor *cursor)
{
    Dwarf_Unsigned size;
    Dwarf_Ptr bytes;
    Dwarf_Block *block;
    switch (form_of(attribute)) {
    case DW_FORM_exprloc:
        if (dwarf_formexprloc(attribute, &size, &bytes, NULL) != DW_DLV_OK)
            return false;
        *cursor = (DwarfCursor){ .bytes = bytes, .end = size };
        return true;
    case DW_FORM_block:
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        if (dwarf_formblock(attribute, &block, NULL) != DW_DLV_OK)
            return false;
        *cursor = (DwarfCursor){ .bytes = block->bl_data, .end = block->bl_len };
        dwarf_dealloc(walk->dwarf, block, DW_DLA_BLOCK);
        return true;
    default:
        return false;
    }
}

/* Leaves `number` alone unless the attribute is a constant, or an expression that comes to one.
 * The length of a variable array, for one, is known only at run time. */
static bool read_number(const Walk *walk, Dwarf_Attribute attribute, uint32_t *number)
{
    Dwarf_Unsigned value;
    Dwarf_Signed signed_value;
    DwarfCursor expression;
    switch (form_of(attribute)) {
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata:
        if (dwarf_formudata(attribute, &value, NULL) != DW_DLV_OK)
            return false;
        *number = value;
        return true;
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
        if (dwarf_formsdata(attribute, &signed_value, NULL) != DW_DLV_OK)
            return false;
        *number = signed_value;
        return true;
    default:
        return read_expression(walk, attribute, &expression) &&
               dwarf_cursor_evaluate(&expression, number);
    }
}

/* 0 for an entry outside .debug_info. */
static uint32_t read_reference(Dwarf_Attribute attribute)
{
    Dwarf_Off offset = 0;
    Dwarf_Half form = form_of(attribute);
    if (form >= DW_FORM_ref_addr && form <= DW_FORM_ref_udata)
        dwarf_global_formref(attribute, &offset, NULL);
    return offset;
}

static TextOffset read_text(const Walk *walk, Dwarf_Attribute attribute)
{
    char *text = NULL;
    dwarf_formstring(attribute, &text, NULL);
    return dwarf_tables_add_text(walk->reader->tables, text);
}

/* IAR writes flags as numbers. */
static bool read_flag(const Walk *walk, Dwarf_Attribute attribute)
{
    uint32_t number;
    if (read_number(walk, attribute, &number))
        return number;
    Dwarf_Bool flag = false;
    dwarf_formflag(attribute, &flag, NULL);
    return flag;
}

static TextOffset read_file(const Walk *walk, Dwarf_Attribute attribute)
{
    uint32_t number;
    bool is_known =
        walk->files && read_number(walk, attribute, &number) && number < walk->files->len;
    return is_known ? g_array_index(walk->files, TextOffset, number) : 0;
}

/* Vendors reuse each other's attributes: to TI, that of the MIPS linkage name is a line. */
static void read_linkage_name(const Walk *walk, DwarfEntry *entry, Dwarf_Attribute attribute)
{
    uint32_t number;
    if (!read_number(walk, attribute, &number))
        entry->linkage_name = read_text(walk, attribute);
}

static void read_member_offset(const Walk *walk, Draft *draft, Dwarf_Attribute attribute)
{
    if (read_number(walk, attribute, &draft->entry.number))
        return;
    draft->has_no_offset = true;
    libdwarf_note_damage(walk->reader, "the offset of a structure's member is no constant");
}

/* Leaves `address` alone unless the variable has a fixed one. */
static void read_location(const Walk *walk, Dwarf_Die die, uint32_t *address)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(die, DW_AT_location, &attribute, NULL) != DW_DLV_OK)
        return;
    DwarfCursor expression = { 0 };
    uint8_t operation =
        read_expression(walk, attribute, &expression) ? dwarf_cursor_byte(&expression) : 0;
    dwarf_dealloc_attribute(attribute);
    Dwarf_Addr base = 0;
    for (unsigned i = 0; operation == DW_OP_addr && i < 4; i++)
        base |= (Dwarf_Addr)dwarf_cursor_byte(&expression) << 8 * i;
    if (operation == DW_OP_addrx)
        dwarf_debug_addr_index_to_addr(die, dwarf_cursor_uleb(&expression), &base, NULL);
    /* Clang merges variables, and adds each one's offset. */
    uint32_t offset = 0;
    if (base && (expression.at == expression.end || dwarf_cursor_evaluate(&expression, &offset)))
        *address = (uint32_t)base + offset;
}

static void read_attribute(const Walk *walk, Draft *draft, Dwarf_Attribute attribute)
{
    DwarfEntry *entry = &draft->entry;
    Dwarf_Half name = 0;
    dwarf_whatattr(attribute, &name, NULL);
    switch (name) {
    case DW_AT_name:
    case DW_AT_producer:
        if ((name == DW_AT_producer) == (entry->kind == ENTRY_UNIT))
            entry->name = read_text(walk, attribute);
        break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        read_linkage_name(walk, entry, attribute);
        break;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        entry->origin = read_reference(attribute);
        break;
    case DW_AT_type:
        entry->type = read_reference(attribute);
        break;
    case DW_AT_call_file:
    case DW_AT_decl_file:
        if (name == DW_AT_call_file || entry->kind == ENTRY_MEMBER || entry->kind == ENTRY_FUNCTION)
            entry->file = read_file(walk, attribute);
        break;
    case DW_AT_discr_value:
        entry->has_tag = read_number(walk, attribute, &entry->number);
        break;
    case DW_AT_call_line:
    case DW_AT_decl_line:
        if ((name == DW_AT_call_line) == (entry->kind == ENTRY_INLINED))
            read_number(walk, attribute, &entry->line);
        break;
    case DW_AT_byte_size:
    case DW_AT_count:
        if (entry->kind != ENTRY_MEMBER)
            read_number(walk, attribute, &entry->number);
        break;
    case DW_AT_upper_bound:
        if (read_number(walk, attribute, &entry->number))
            entry->number++;
        break;
    case DW_AT_data_member_location:
        read_member_offset(walk, draft, attribute);
        break;
    case DW_AT_bit_size:
        draft->has_no_offset |= entry->kind == ENTRY_MEMBER;
        break;
    case DW_AT_declaration:
        entry->is_declaration = read_flag(walk, attribute);
        break;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        entry->is_declaration = true;
        break;
    case DW_AT_external:
        entry->is_external = read_flag(walk, attribute);
        break;
    case DW_AT_low_pc:
        draft->has_low = dwarf_formaddr(attribute, &draft->low, NULL) == DW_DLV_OK;
        break;
    case DW_AT_ranges:
        draft->ranges = attribute;
        break;
    default:
        break;
    }
}

static void add_extent(const Walk *walk, Dwarf_Addr low, Dwarf_Addr high)
{
    Range extent = { low & ~1u, (high & ~1u) - (low & ~1u) };
    if (low < high && high <= UINT32_MAX && extent.size)
        g_array_append_val(walk->reader->tables->extents, extent);
}

/* DWARF 2 to 4. */
static void read_ranges(const Walk *walk, Dwarf_Die die, Dwarf_Off offset)
{
    Dwarf_Ranges *ranges;
    Dwarf_Signed count;
    Dwarf_Unsigned bytes;
    if (dwarf_get_ranges_b(walk->dwarf, offset, die, &offset, &ranges, &count, &bytes, NULL))
        return;
    Dwarf_Addr base = walk->base;
    for (const Dwarf_Ranges *range = ranges; range < ranges + count; range++) {
        if (range->dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = range->dwr_addr2;
        else if (range->dwr_type == DW_RANGES_ENTRY)
            add_extent(walk, base + range->dwr_addr1, base + range->dwr_addr2);
    }
    dwarf_dealloc_ranges(walk->dwarf, ranges, count);
}

/* DWARF 5. */
static void read_range_list(const Walk *walk, Dwarf_Attribute attribute, Dwarf_Unsigned where)
{
    Dwarf_Rnglists_Head list;
    Dwarf_Unsigned count, offset;
    if (dwarf_rnglists_get_rle_head(attribute, form_of(attribute), where, &list, &count, &offset,
                                    NULL) != DW_DLV_OK)
        return;
    for (Dwarf_Unsigned i = 0; i < count; i++) {
        unsigned length, code;
        Dwarf_Unsigned raw[2], low, high;
        Dwarf_Bool is_unavailable = false;
        if (dwarf_get_rnglists_entry_fields_a(list, i, &length, &code, &raw[0], &raw[1],
                                              &is_unavailable, &low, &high, NULL) == DW_DLV_OK &&
            !is_unavailable && code != DW_RLE_end_of_list && code != DW_RLE_base_address &&
            code != DW_RLE_base_addressx)
            add_extent(walk, low, high);
    }
    dwarf_dealloc_rnglists_head(list);
}

static void read_scattered_extents(const Walk *walk, const Draft *draft)
{
    Dwarf_Half version = 0, offset_size;
    Dwarf_Unsigned where;
    dwarf_get_version_of_die(draft->die, &version, &offset_size);
    if (form_of(draft->ranges) == DW_FORM_sec_offset
            ? dwarf_global_formref(draft->ranges, &where, NULL)
            : dwarf_formudata(draft->ranges, &where, NULL))
        return;
    if (version < 5)
        read_ranges(walk, draft->die, where);
    else
        read_range_list(walk, draft->ranges, where);
}

static void read_extents(const Walk *walk, Draft *draft)
{
    const GArray *extents = walk->reader->tables->extents;
    draft->entry.first_extent = extents->len;
    Dwarf_Addr high;
    Dwarf_Half form;
    enum Dwarf_Form_Class class;
    if (draft->ranges)
        read_scattered_extents(walk, draft);
    else if (draft->has_low && dwarf_highpc_b(draft->die, &high, &form, &class, NULL) == DW_DLV_OK)
        add_extent(walk, draft->low, class == DW_FORM_CLASS_CONSTANT ? draft->low + high : high);
    draft->entry.extent_count = extents->len - draft->entry.first_extent;
}

static bool add_entry(Walk *walk, Dwarf_Die die, EntryKind kind, uint32_t parent)
{
    GArray *entries = walk->reader->tables->entries;
    Dwarf_Off offset = 0;
    dwarf_dieoffset(die, &offset, NULL);
    Draft draft = {
        .die = die,
        .entry = { .offset = offset, .kind = kind, .parent = parent, .end = entries->len + 1 },
    };
    if (kind == ENTRY_VARIABLE) {
        EntryKind scope = g_array_index(entries, DwarfEntry, parent).kind;
        read_location(walk, die, &draft.entry.number);
        if (!draft.entry.number && (scope == ENTRY_FUNCTION || scope == ENTRY_INLINED))
            return false;
    }
    Dwarf_Attribute *attributes = NULL;
    Dwarf_Signed count = 0;
    dwarf_attrlist(die, &attributes, &count, NULL);
    for (Dwarf_Signed i = 0; i < count; i++)
        read_attribute(walk, &draft, attributes[i]);
    if (kind == ENTRY_UNIT)
        walk->base = draft.low;
    read_extents(walk, &draft);
    for (Dwarf_Signed i = 0; i < count; i++)
        dwarf_dealloc_attribute(attributes[i]);
    dwarf_dealloc(walk->dwarf, attributes, DW_DLA_LIST);
    if (!draft.has_no_offset)
        g_array_append_val(entries, draft.entry);
    return !draft.has_no_offset;
}

static void read_children(Walk *walk, Dwarf_Die die, uint32_t parent, unsigned depth);

static void read_child(Walk *walk, Dwarf_Die die, uint32_t parent, unsigned depth)
{
    GArray *entries = walk->reader->tables->entries;
    Dwarf_Half tag = 0;
    uint8_t kind;
    dwarf_tag(die, &tag, NULL);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
        read_children(walk, die, parent, depth);
    else if (kind_of_tag(tag, &kind) && add_entry(walk, die, kind, parent))
        read_children(walk, die, entries->len - 1, depth);
}

static void read_children(Walk *walk, Dwarf_Die die, uint32_t parent, unsigned depth)
{
    if (depth == MAX_NESTING) {
        libdwarf_note_damage(walk->reader, "entries are nested too deeply");
        return;
    }
    Dwarf_Die child, next = NULL;
    for (int found = dwarf_child(die, &child, NULL); found == DW_DLV_OK; child = next) {
        read_child(walk, child, parent, depth + 1);
        found = dwarf_siblingof_b(walk->dwarf, child, true, &next, NULL);
        dwarf_dealloc_die(child);
    }
    GArray *entries = walk->reader->tables->entries;
    g_array_index(entries, DwarfEntry, parent).end = entries->len;
}

static bool next_unit(Dwarf_Debug dwarf)
{
    Dwarf_Unsigned next;
    return dwarf_next_cu_header_d(dwarf, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                  &next, NULL, NULL) == DW_DLV_OK;
}

void dwarf_reader_units(DwarfReader *reader)
{
    Walk walk = { .reader = reader, .dwarf = libdwarf_open(reader, SECTIONS_OF_UNITS) };
    while (walk.dwarf && next_unit(walk.dwarf)) {
        Dwarf_Die unit;
        if (dwarf_siblingof_b(walk.dwarf, NULL, true, &unit, NULL) != DW_DLV_OK)
            continue;
        add_entry(&walk, unit, ENTRY_UNIT, 0);
        dwarf_dealloc_die(unit);
    }
}

void dwarf_reader_unit(DwarfReader *reader, uint32_t offset)
{
    Dwarf_Debug dwarf = libdwarf_open(reader, SECTIONS_OF_UNITS);
    Dwarf_Die unit;
    if (!dwarf || dwarf_offdie_b(dwarf, offset, true, &unit, NULL) != DW_DLV_OK)
        return;
    g_autoptr(GArray) files = libdwarf_read_lines(reader, dwarf, unit);
    Walk walk = { .reader = reader, .dwarf = dwarf, .files = files };
    add_entry(&walk, unit, ENTRY_UNIT, 0);
    read_children(&walk, unit, 0, 0);
    dwarf_dealloc_die(unit);
}
