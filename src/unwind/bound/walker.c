#include "unwind/bound/walker.h"

/* For each instruction: in all, and only for the sake of their return addresses. */
enum { MAX_VARIANTS = 24, MAX_LINK_VARIANTS = 12 };

enum { MAX_LABELS = 1 << 16 };

void walker_obstruct(Walker *walker, Obstacle obstacle, uint32_t address)
{
    Routine *routine = walker->scope.routine;
    if (routine->obstacle == OBSTACLE_NONE) {
        routine->obstacle = obstacle;
        routine->obstacle_address = address;
    }
}

const Image *walker_image(const Walker *walker)
{
    return walker->scope.binary->image;
}

const Symbol *walker_function_at(const Walker *walker, uint32_t address)
{
    const Symbol *function = image_function_at(walker_image(walker), address);
    return function && function->range.address == address ? function : NULL;
}

bool walker_has_trait(const Walker *walker, uint32_t entry, Trait trait)
{
    return library_has_trait(walker->scope.binary->library, entry, trait);
}

static void label_free(void *label)
{
    g_clear_pointer(&((Label *)label)->joins, g_hash_table_unref);
    g_free(label);
}

static Label *label_new(Walker *walker, Position position, const Machine *machine)
{
    Label *label = g_new(Label, 1);
    *label = (Label){ .position = position, .machine = *machine };
    g_ptr_array_add(walker->owned, label);
    return label;
}

static uint32_t link_of(const Machine *machine)
{
    return machine->registers[CPU_LR].kind == TERM_LINK ? machine->registers[CPU_LR].value : 0;
}

static Label *find_variant(Label *first, Position position, const Machine *machine, unsigned *count)
{
    Label *but_for_link = NULL;
    for (Label *label = first; label; label = label->variant, ++*count) {
        if (label->position.it_state != position.it_state ||
            label->position.outcome != position.outcome ||
            machine_depth(&label->machine) != machine_depth(machine))
            continue;
        if (link_of(&label->machine) == link_of(machine))
            return label;
        but_for_link = but_for_link ? but_for_link : label;
    }
    return *count >= MAX_LINK_VARIANTS ? but_for_link : NULL;
}

void walker_arrive(Walker *walker, Position position, const Machine *machine)
{
    Label *first = g_hash_table_lookup(walker->labels, GUINT_TO_POINTER(position.address));
    unsigned count = 0;
    Label *label = find_variant(first, position, machine, &count);
    if (label && !machine_join(walker->scope, &label->machine, machine, &label->joins))
        return;
    if (!label && (count == MAX_VARIANTS || walker->owned->len > MAX_LABELS)) {
        walker_obstruct(walker, count == MAX_VARIANTS ? OBSTACLE_GROWS : OBSTACLE_TOO_LARGE,
                        position.address);
        return;
    }
    if (!label) {
        label = label_new(walker, position, machine);
        label->variant = first;
        g_hash_table_insert(walker->labels, GUINT_TO_POINTER(position.address), label);
    }
    if (!label->is_queued)
        g_queue_push_tail(&walker->queue, label);
    label->is_queued = true;
}

void walker_go_to(Walker *walker, uint32_t address, const Machine *machine)
{
    walker_arrive(walker, (Position){ .address = address }, machine);
}

void walker_note_unseen_way(Walker *walker, const Machine *machine)
{
    if (!walker->unseen || machine_depth(machine) > machine_depth(&walker->unseen->machine))
        walker->unseen = label_new(walker, (Position){ 0 }, machine);
    else if (machine_depth(machine) == machine_depth(&walker->unseen->machine))
        machine_join(walker->scope, &walker->unseen->machine, machine, &walker->unseen->joins);
}

static guint hash_call(const void *key)
{
    const Call *call = key;
    return call->address * 31 + call->depth;
}

static gboolean same_call(const void *first, const void *second)
{
    const Call *a = first, *b = second;
    return a->address == b->address && a->depth == b->depth && a->kind == b->kind &&
           (a->kind != CALL_DIRECT || a->target == b->target);
}

Call walker_record_call(Walker *walker, const Machine *machine, Call call)
{
    call.depth = MAX(machine_depth(machine), 0);
    const Call *known = g_hash_table_lookup(walker->calls, &call);
    if (known)
        return *known;
    if (call.kind != CALL_DIRECT) {
        call.target = cells_add_place(walker->scope.binary->cells);
        call.arguments = call.target + 1;
        for (unsigned number = 0; number < ARGUMENT_REGISTERS; number++)
            cells_add_place(walker->scope.binary->cells);
    }
    g_hash_table_add(walker->calls, g_memdup2(&call, sizeof call));
    g_array_append_val(walker->scope.routine->calls, call);
    return call;
}

CellId walker_result_cell(Walker *walker, uint32_t entry)
{
    return cells_intern(walker->scope.binary->cells,
                        (Cell){ .kind = CELL_RESULT, .origin = entry });
}

void walker_leave(Walker *walker, Machine machine, uint32_t address)
{
    Routine *routine = walker->scope.routine;
    routine->returns = true;
    routine->is_fragment |= machine_depth(&machine) != 0;
    if (machine_depth(&machine) > 0)
        walker_obstruct(walker, OBSTACLE_UNBALANCED, address);
    for (unsigned number = 0; number < 2; number++)
        cells_flow(walker->scope.binary->cells,
                   machine_cell_of(walker->scope, &machine, machine.registers[number]),
                   walker_result_cell(walker, routine->entry));
    machine.registers[CPU_SP].value = machine.slot_count = 0;
    if (walker->exit)
        machine_join(walker->scope, &walker->exit->machine, &machine, &walker->exit->joins);
    else
        walker->exit = label_new(walker, (Position){ 0 }, &machine);
}

Walker walker_new(Scope scope)
{
    return (Walker){ .scope = scope,
                     .labels = g_hash_table_new(NULL, NULL),
                     .visited = g_hash_table_new(NULL, NULL),
                     .calls = g_hash_table_new_full(hash_call, same_call, g_free, NULL),
                     .owned = g_ptr_array_new_with_free_func(label_free) };
}

void walker_clear(Walker *walker)
{
    g_ptr_array_unref(walker->owned);
    g_hash_table_unref(walker->calls);
    g_hash_table_unref(walker->visited);
    g_hash_table_unref(walker->labels);
}
