#include "unwind/bound/machine.h"

enum { VTOR = 0xE000ED08 };

/* Two addresses that are further apart are not taken for one pointer's. */
enum { MAX_STRIDE = 256 };

/* A load or store reaches this far from an anchor. */
enum { ANCHOR_REACH_BACK = 256, ANCHOR_REACH = 4096 };

/* No handler saves this much of a task. */
enum { MAX_CONTEXT_BYTES = 1024 };

Machine machine_at_entry(void)
{
    Machine machine = { 0 };
    for (unsigned number = 0; number < CPU_PC; number++)
        machine.registers[number] = (Term){ .kind = TERM_ENTRY, .id = number };
    machine.registers[CPU_SP] = (Term){ .kind = TERM_STACK };
    return machine;
}

static Range seen_of(Term address)
{
    return address.kind == TERM_ELEMENT ? address.seen : (Range){ address.value, 1 };
}

static Range extent_of(Scope scope, Term address)
{
    return objects_extent(scope.binary->objects, address.id, seen_of(address));
}

static void remove_slot(Machine *machine, unsigned index)
{
    machine->slots[index] = machine->slots[--machine->slot_count];
}

/* The slots that go were leaked when they were stored. */
void machine_escape_frame(Machine *machine)
{
    machine->frame_escaped = true;
    for (unsigned i = machine->slot_count; i-- > 0;)
        if (!machine->slots[i].is_saved)
            remove_slot(machine, i);
}

static CellId cell_of_constant(Cells *cells, Term constant)
{
    bool may_matter = constant.id || (constant.value % 2 && constant.value > 16);
    Cell cell = { .kind = CELL_CONSTANT, .value = constant.value, .origin = constant.id };
    return may_matter ? cells_intern(cells, cell) : NO_VALUE;
}

CellId machine_cell_of(Scope scope, Machine *machine, Term term)
{
    Cells *cells = scope.binary->cells;
    switch ((TermKind)term.kind) {
    case TERM_CELL:
        if (!term.value || term.id == OUTSIDE_VALUE)
            return term.id;
        cells_flow(cells, term.id, ANY_POINTER);
        return COMPUTED_VALUE;
    case TERM_ENTRY:
        return cells_intern(
            cells,
            (Cell){ .kind = CELL_ARGUMENT, .value = term.id, .origin = scope.routine->entry });
    case TERM_CONSTANT:
        return cell_of_constant(cells, term);
    case TERM_ELEMENT:
        return cells_intern(cells, (Cell){ .kind = CELL_ADDRESS, .range = extent_of(scope, term) });
    case TERM_VTOR:
        return VECTOR_TABLES;
    case TERM_STACK:
    case TERM_DYNAMIC:
        machine_escape_frame(machine);
        break;
    case TERM_PSP:
        scope.binary->lends_psp |= term.value == 0;
        break;
    case TERM_STALE:
        return NO_VALUE;
    case TERM_INDEX:
    case TERM_LINK:
        break;
    }
    return COMPUTED_VALUE;
}

void machine_leak(Scope scope, Machine *machine, Term term)
{
    cells_flow(scope.binary->cells, machine_cell_of(scope, machine, term), ANY_POINTER);
}

Term term_plus(Scope scope, Machine *machine, Term term, uint32_t addend)
{
    if (addend && term.kind == TERM_ENTRY)
        term = term_cell(machine_cell_of(scope, machine, term));
    if (addend && (term.kind == TERM_LINK || term.kind == TERM_STALE))
        return term_cell(COMPUTED_VALUE);
    if (term.kind == TERM_DYNAMIC)
        return term;
    term.value += addend;
    if (term.kind == TERM_ELEMENT)
        term.seen = range_hull(term.seen, (Range){ term.value, 1 });
    return term;
}

Term machine_index(Scope scope, Machine *machine, Term address, uint32_t addend)
{
    if (address.kind == TERM_CONSTANT) {
        address.kind = address.id ? TERM_ELEMENT : TERM_INDEX;
        address.seen = address.id ? (Range){ address.value, 1 } : (Range){ 0 };
    }
    if (address.kind == TERM_ELEMENT || address.kind == TERM_INDEX)
        return term_plus(scope, machine, address, addend);
    if (address.kind == TERM_VTOR)
        return (Term){ .kind = TERM_VTOR, .id = 1 };
    if (address.kind == TERM_CELL && address.id == OUTSIDE_VALUE)
        return address;
    machine_leak(scope, machine, address);
    bool is_on_stack = address.kind == TERM_STACK || address.kind == TERM_DYNAMIC;
    return is_on_stack ? (Term){ .kind = TERM_DYNAMIC } : term_cell(COMPUTED_VALUE);
}

static Term load_slot(const Machine *machine, int32_t offset)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (machine->slots[i].offset == offset)
            return machine->slots[i].term;
    return term_cell(ANY_POINTER);
}

/* A path that cannot happen may step past an array's end. What reaches a second object is a true
 * anchor, and may reach others in ways that are not followed. */
static void note_anchor(Scope scope, Term address)
{
    const Symbol *object = objects_at(scope.binary->objects, address.value);
    if (!address.id || !object || range_contains(object->range, address.id))
        return;
    const Range *known = g_hash_table_lookup(scope.binary->anchors, GUINT_TO_POINTER(address.id));
    Range reach = object->range;
    if (known && known->address != reach.address)
        reach = (Range){ address.id - MIN(address.id, ANCHOR_REACH_BACK),
                         ANCHOR_REACH_BACK + ANCHOR_REACH };
    reach = known ? range_hull(*known, reach) : reach;
    g_hash_table_insert(scope.binary->anchors, GUINT_TO_POINTER(address.id),
                        g_memdup2(&reach, sizeof reach));
}

static Range range_accessed(Scope scope, Term address, unsigned size)
{
    if (address.kind == TERM_ELEMENT)
        return extent_of(scope, address);
    note_anchor(scope, address);
    return (Range){ address.value, size };
}

static Term load_constant_address(Scope scope, Term address, unsigned size)
{
    const Binary *binary = scope.binary;
    uint32_t word;
    if (address.kind == TERM_CONSTANT && address.value == VTOR)
        return (Term){ .kind = TERM_VTOR };
    /* Code in RAM may share a writable section with variables. */
    if (address.kind == TERM_CONSTANT && size == 4 && objects_at(binary->objects, address.value) &&
        !objects_start_linker_array(binary->objects, address.value) &&
        image_read(binary->image, address.value, &word, 4) &&
        !image_segment_at(binary->image, address.value)->writable)
        return (Term){ TERM_CONSTANT, 0, GUINT32_FROM_LE(word), GUINT32_FROM_LE(word), { 0 } };
    Cell load = { .kind = CELL_LOAD,
                  .origin = address.id,
                  .range = range_accessed(scope, address, size) };
    return term_cell(cells_intern(binary->cells, load));
}

static Term load_vector(Scope scope, Term address)
{
    const VectorTable *vectors = image_file(scope.binary->image, 0)->vectors;
    if (address.id == 0 && address.value == 0 && vectors)
        return (Term){ TERM_CONSTANT, 0, vectors->initial_sp, vectors->initial_sp, { 0 } };
    return term_cell(NEW_VECTORS);
}

static Term load_field(Scope scope, Machine *machine, Term address)
{
    Cells *cells = scope.binary->cells;
    if (address.id == OUTSIDE_VALUE)
        return term_cell(OUTSIDE_VALUE);
    CellKind base = cells_get(cells, address.id)->kind;
    machine_leak(scope, machine, term_cell(address.id));
    bool is_slot = base == CELL_FIELD || base == CELL_SLOT || base == CELL_LOAD;
    Cell field = { .kind = is_slot ? CELL_SLOT : CELL_FIELD, .value = address.value };
    return term_cell(cells_intern(cells, field));
}

/* Makes a cell of an argument, so that it has an offset. */
static Term address_of(Scope scope, Machine *machine, Term base, uint32_t offset)
{
    if (base.kind == TERM_ENTRY)
        base = term_cell(machine_cell_of(scope, machine, base));
    return term_plus(scope, machine, base, offset);
}

Term machine_load(Scope scope, Machine *machine, Term address, uint32_t offset, unsigned size)
{
    address = address_of(scope, machine, address, offset);
    switch ((TermKind)address.kind) {
    case TERM_STACK:
        return load_slot(machine, (int32_t)address.value);
    case TERM_CONSTANT:
    case TERM_ELEMENT:
        return load_constant_address(scope, address, size);
    case TERM_VTOR:
        return load_vector(scope, address);
    case TERM_CELL:
        return load_field(scope, machine, address);
    default:
        return term_cell(ANY_POINTER);
    }
}

static void put_slot(Scope scope, Machine *machine, Slot slot, unsigned size)
{
    for (unsigned i = machine->slot_count; i-- > 0;)
        if ((uint32_t)machine->slots[i].offset + 3 - (uint32_t)slot.offset < size + 3)
            remove_slot(machine, i);
    /* Some room stays for a prologue that comes late. */
    unsigned room = slot.is_saved ? MACHINE_SLOTS : MACHINE_SLOTS - 4;
    bool is_worth_keeping = !term_equal(slot.term, term_cell(ANY_POINTER));
    if (size == 4 && machine->slot_count < room && is_worth_keeping &&
        (slot.is_saved || !machine->frame_escaped))
        machine->slots[machine->slot_count++] = slot;
    else
        machine_leak(scope, machine, slot.term);
    if (slot.offset < 0)
        scope.routine->frame = MAX(scope.routine->frame, -(uint32_t)slot.offset);
}

void machine_save(Scope scope, Machine *machine, int32_t offset, Term term)
{
    put_slot(scope, machine, (Slot){ offset, true, term }, 4);
}

static CellId cell_stored_to(Scope scope, Machine *machine, Term address, unsigned size)
{
    Binary *binary = scope.binary;
    switch ((TermKind)address.kind) {
    case TERM_CONSTANT:
    case TERM_ELEMENT:
        return cells_intern(binary->cells, (Cell){ .kind = CELL_STORE,
                                                   .range = range_accessed(scope, address, size) });
    case TERM_CELL:
        machine_leak(scope, machine, term_cell(address.id));
        return cells_intern(binary->cells,
                            (Cell){ .kind = CELL_FIELD_STORE, .value = address.value });
    case TERM_PSP:
        if ((int32_t)address.value < 0)
            binary->saved_context = MAX(binary->saved_context, -address.value);
        return ANY_POINTER;
    default:
        return ANY_POINTER;
    }
}

void machine_store(Scope scope, Machine *machine, Term address, uint32_t offset, unsigned size,
                   Term term)
{
    Cells *cells = scope.binary->cells;
    address = address_of(scope, machine, address, offset);
    CellId cell = machine_cell_of(scope, machine, term);
    if (address.kind == TERM_CONSTANT && address.value == VTOR) {
        cells_flow(cells, cell, VECTOR_TABLES);
        return;
    }
    if (address.kind == TERM_VTOR) {
        cells_flow(cells, cell, NEW_VECTORS);
        return;
    }
    /* Whether a variable's value leaks is known only once all code has been seen. */
    if (size < 4 || (address.kind != TERM_CONSTANT && address.kind != TERM_ELEMENT))
        cells_flow(cells, cell, ANY_POINTER);
    if (address.kind == TERM_STACK)
        put_slot(scope, machine, (Slot){ (int32_t)address.value, false, term }, size);
    else
        cells_flow(cells, size < 4 ? COMPUTED_VALUE : cell,
                   cell_stored_to(scope, machine, address, size));
}

void machine_drop_popped(Machine *machine)
{
    for (unsigned i = machine->slot_count; i-- > 0;)
        if (machine->slots[i].offset < (int32_t)machine->registers[CPU_SP].value)
            remove_slot(machine, i);
}

static bool is_data_address(Scope scope, Term term)
{
    return term.kind == TERM_ELEMENT ||
           (term.kind == TERM_CONSTANT && term.id &&
            !(term.value % 2 && image_function_at(scope.binary->image, term.value)));
}

/* False if they are not of one array, or of neighbours. */
static bool join_addresses(Term *term, Term other)
{
    if (term->is_stepped && other.is_stepped)
        return term->id == other.id;
    if (term->id != other.id && term->id - other.id + MAX_STRIDE > 2 * MAX_STRIDE)
        return false;
    Range seen = range_hull(range_hull(seen_of(*term), seen_of(other)), (Range){ other.id, 1 });
    *term = (Term){ TERM_ELEMENT, true, term->id, term->value, seen };
    return true;
}

typedef struct {
    Scope scope;
    Machine *machine;
    GHashTable **cells;
} Join;

static Term join_cells(Join join, Term term, Term other, uint32_t place)
{
    Cells *cells = join.scope.binary->cells;
    if (!*join.cells)
        *join.cells = g_hash_table_new(NULL, NULL);
    CellId id = GPOINTER_TO_UINT(g_hash_table_lookup(*join.cells, GUINT_TO_POINTER(place)));
    if (!id) {
        id = cells_add_place(cells);
        g_hash_table_insert(*join.cells, GUINT_TO_POINTER(place), GUINT_TO_POINTER(id));
    }
    cells_flow(cells, machine_cell_of(join.scope, join.machine, term), id);
    cells_flow(cells, machine_cell_of(join.scope, join.machine, other), id);
    return term_cell(id);
}

/* `place` tells the registers and slots apart. */
static Term join_terms(Join join, Term term, Term other, uint32_t place)
{
    if (term_equal(term, other) || other.kind == TERM_STALE)
        return term;
    if (term.kind == TERM_STALE)
        return other;
    if (term.kind == TERM_LINK || other.kind == TERM_LINK)
        return (Term){ .kind = TERM_LINK };
    if (term.kind == TERM_PSP && other.kind == TERM_PSP && -other.value < MAX_CONTEXT_BYTES)
        return (int32_t)other.value < (int32_t)term.value ? other : term;
    if (term.kind == TERM_VTOR && other.kind == TERM_VTOR)
        return (Term){ .kind = TERM_VTOR, .id = 1 };
    if (is_data_address(join.scope, term) && is_data_address(join.scope, other) &&
        join_addresses(&term, other))
        return term;
    return join_cells(join, term, other, place);
}

static const Slot *find_slot(const Machine *machine, int32_t offset)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (machine->slots[i].offset == offset)
            return &machine->slots[i];
    return NULL;
}

/* Returns whether a slot changed or went. */
static bool join_slots(Join join, const Machine *other)
{
    Machine *machine = join.machine, before = *machine;
    bool changed = false;
    Slot kept[MACHINE_SLOTS];
    unsigned count = 0;
    for (const Slot *slot = other->slots; slot < other->slots + other->slot_count; slot++)
        if (!find_slot(&before, slot->offset))
            machine_leak(join.scope, machine, slot->term);
    for (const Slot *slot = before.slots; slot < before.slots + before.slot_count; slot++) {
        const Slot *twin = find_slot(other, slot->offset);
        if (twin && twin->is_saved == slot->is_saved) {
            kept[count] = *slot;
            kept[count].term =
                join_terms(join, slot->term, twin->term, (uint32_t)slot->offset << 4 | CPU_PC);
            changed |= !term_equal(kept[count++].term, slot->term);
            continue;
        }
        machine_leak(join.scope, machine, slot->term);
        machine_leak(join.scope, machine, twin ? twin->term : slot->term);
        changed = true;
    }
    memcpy(machine->slots, kept, count * sizeof *kept);
    machine->slot_count = count;
    return changed;
}

bool machine_join(Scope scope, Machine *machine, const Machine *other, GHashTable **joins)
{
    Join join = { scope, machine, joins };
    bool had_escaped = machine->frame_escaped;
    bool changed = other->wrote_psp < machine->wrote_psp;
    machine->wrote_psp &= other->wrote_psp;
    changed |= join_slots(join, other);
    for (unsigned number = 0; number < CPU_PC; number++) {
        Term *term = &machine->registers[number];
        Term joined = join_terms(join, *term, other->registers[number], number);
        changed |= !term_equal(*term, joined);
        *term = joined;
    }
    if (other->frame_escaped || machine->frame_escaped)
        machine_escape_frame(machine);
    return changed || machine->frame_escaped != had_escaped;
}

void machine_clobber_scratch(Machine *machine)
{
    for (unsigned number = 0; number < 4; number++)
        machine->registers[number] = term_cell(ANY_POINTER);
    machine->registers[CPU_R12] = term_cell(ANY_POINTER);
}
