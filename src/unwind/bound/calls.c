#include "unwind/bound/calls.h"

static Term argument_of(Walker *walker, Machine *machine, int number)
{
    return number < ARGUMENT_REGISTERS
               ? machine->registers[number]
               : machine_load(walker->scope, machine, machine->registers[CPU_SP],
                              4 * (number - ARGUMENT_REGISTERS), 4);
}

static Term creator_argument(Walker *walker, Machine *machine, const TaskCreator *creator,
                             int number)
{
    if (number == NO_ARGUMENT)
        return term_cell(NO_VALUE);
    if (creator->takes_structure)
        return machine_load(walker->scope, machine, machine->registers[0], 4 * number, 4);
    return argument_of(walker, machine, number);
}

static uint32_t constant_or_zero(Term term)
{
    return term.kind == TERM_CONSTANT ? term.value : 0;
}

/* Returns the registers that need not be passed on: a task's entry is not called from here. */
static unsigned note_creation(Walker *walker, Machine *machine, uint32_t address, uint32_t entry)
{
    Binary *binary = walker->scope.binary;
    const TaskCreator *creator = library_task_creator(binary->library, entry);
    if (!creator)
        return 0;
    Creation creation = { .creator = creator,
                          .caller = walker->scope.routine->entry,
                          .address = address };
    creation.name = constant_or_zero(creator_argument(walker, machine, creator, creator->name));
    creation.size = constant_or_zero(creator_argument(walker, machine, creator, creator->size));
    creation.entry = machine_cell_of(walker->scope, machine,
                                     creator_argument(walker, machine, creator, creator->entry));
    g_array_append_val(binary->creations, creation);
    return creator->takes_structure ? 0 : 1u << creator->entry;
}

/* What one registrar passes on to another of its kind was noted where the first was called. */
static void note_registration(Walker *walker, Machine *machine, uint32_t entry)
{
    Scope scope = walker->scope;
    const Registrar *registrar = library_registrar(scope.binary->library, entry);
    const Registrar *caller = library_registrar(scope.binary->library, scope.routine->entry);
    if (!registrar || (caller && caller->kind == registrar->kind))
        return;
    Term term = argument_of(walker, machine, registrar->argument);
    for (unsigned i = 0; i < MAX(registrar->fields, 1); i++) {
        Term function = !registrar->fields           ? term
                        : term.kind == TERM_CONSTANT ? machine_load(scope, machine, term, 4 * i, 4)
                                                     : term_cell(ANY_POINTER);
        Registration registration = { registrar, machine_cell_of(scope, machine, function) };
        g_array_append_val(scope.binary->registrations, registration);
    }
}

/* Returns the same as note_creation(): memcpy and memset keep no pointer to what they get. */
static unsigned note_copy(Walker *walker, Machine *machine, uint32_t entry)
{
    Scope scope = walker->scope;
    if (!walker_has_trait(walker, entry, TRAIT_COPIES | TRAIT_FILLS))
        return 0;
    if (walker_has_trait(walker, entry, TRAIT_FILLS))
        return machine->registers[0].kind == TERM_CONSTANT;
    Term from = machine_index(scope, machine, machine->registers[1], 0);
    Term to = machine_index(scope, machine, machine->registers[0], 0);
    machine_store(scope, machine, to, 0, 4, machine_load(scope, machine, from, 0, 4));
    return 3;
}

static void pass_arguments(Walker *walker, Machine *machine, uint32_t address, uint32_t entry)
{
    Cells *cells = walker->scope.binary->cells;
    note_registration(walker, machine, entry);
    unsigned withheld =
        note_creation(walker, machine, address, entry) | note_copy(walker, machine, entry);
    /* Assembly and outlined code take them in any register. */
    for (unsigned number = 0; number < CPU_SP; number++) {
        Term term = machine->registers[number];
        if (withheld >> number & 1 || (number > 3 && term.kind == TERM_STACK))
            continue;
        Cell argument = { .kind = CELL_ARGUMENT, .value = number, .origin = entry };
        CellId cell = machine_cell_of(walker->scope, machine, term);
        if (cell != NO_VALUE)
            cells_flow(cells, cell, cells_intern(cells, argument));
    }
    if (walker_has_trait(walker, entry, TRAIT_SET_JUMP))
        machine_escape_frame(machine);
}

static Term after_return(const Machine *before, unsigned number, Term exit)
{
    Term own = before->registers[number];
    if (exit.kind == TERM_ENTRY)
        return exit.id == CPU_LR ? term_cell(COMPUTED_VALUE) : before->registers[exit.id];
    if (exit.kind == TERM_STACK) {
        exit.value += before->registers[CPU_SP].value;
        return exit;
    }
    /* A frame pointer outlasts even a switch of tasks. */
    return own.kind == TERM_STACK && number > 3 && number < CPU_R12 ? own : exit;
}

static bool is_compiled_function(const Walker *walker, uint32_t entry)
{
    const Symbol *function = walker_function_at(walker, entry);
    return function && function->is_sized && !g_str_has_prefix(function->raw_name, "OUTLINED_");
}

/* What a function leaves in these is no pointer for its caller, and would only seem to leak. */
static void drop_leftovers(Machine *machine, const Routine *callee)
{
    static const unsigned SCRATCH[] = { 2, 3, CPU_R12 };
    for (size_t i = 0; i < G_N_ELEMENTS(SCRATCH); i++)
        if (callee->exit[SCRATCH[i]].kind != TERM_ENTRY)
            machine->registers[SCRATCH[i]] = term_cell(COMPUTED_VALUE);
}

static void take_results(Walker *walker, Machine *machine, const Routine *callee)
{
    const Machine before = *machine;
    for (unsigned number = 0; number < CPU_SP && callee->exit; number++)
        machine->registers[number] = after_return(&before, number, callee->exit[number]);
    if (callee->exit && is_compiled_function(walker, callee->entry))
        drop_leftovers(machine, callee);
    if (!callee->exit) {
        machine_clobber_scratch(machine);
        machine->registers[0] = machine->registers[1] =
            term_cell(walker_result_cell(walker, callee->entry));
    }
    if (walker_has_trait(walker, callee->entry, TRAIT_COPIES | TRAIT_FILLS))
        machine->registers[0] = before.registers[0];
}

void call_pointer(Walker *walker, Machine *machine, Call call, Term target)
{
    Scope scope = walker->scope;
    call = walker_record_call(walker, machine, call);
    cells_flow(scope.binary->cells, machine_cell_of(scope, machine, target), call.target);
    for (unsigned number = 0; number < ARGUMENT_REGISTERS; number++)
        cells_flow(scope.binary->cells, machine_cell_of(scope, machine, machine->registers[number]),
                   call.arguments + number);
    machine_clobber_scratch(machine);
}

bool call_routine(Walker *walker, Machine *machine, uint32_t address, uint32_t entry)
{
    /* A weak function that is missing is at 0, and code tests for that. */
    if (entry == 0 && !walker_function_at(walker, 0))
        return true;
    if (!image_is_code(walker_image(walker), entry)) {
        Call call = { .kind = CALL_POINTER, .address = address };
        call_pointer(walker, machine, call, term_cell(OUTSIDE_VALUE));
        return true;
    }
    const Routine *callee = walker->routine_at(walker->scope.binary, entry);
    walker_record_call(walker, machine, (Call){ CALL_DIRECT, address, .target = entry });
    pass_arguments(walker, machine, address, entry);
    take_results(walker, machine, callee);
    return (callee->returns || !callee->is_done) &&
           !walker_has_trait(walker, entry, TRAIT_NO_RETURN);
}

void call_supervisor(Walker *walker, Machine *machine, uint32_t address)
{
    walker_record_call(walker, machine, (Call){ .kind = CALL_SUPERVISOR, .address = address });
    for (unsigned number = 0; number < CPU_SP; number++)
        if (number < 4 || number == CPU_R7 || number == CPU_R12)
            machine_leak(walker->scope, machine, machine->registers[number]);
    machine_clobber_scratch(machine);
}
