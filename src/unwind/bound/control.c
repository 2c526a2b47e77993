#include "unwind/bound/control.h"

#include "elf/cfi.h"
#include "elf/code.h"
#include "elf/main_stacks.h"
#include "unwind/analysis/jump_table.h"
#include "unwind/bound/calls.h"
#include "unwind/bound/execute.h"

enum { MAX_DEPTH = 1 << 28 };

/* From here on are EXC_RETURN and FNC_RETURN. */
static const uint32_t FIRST_MAGIC_RETURN = 0xFE000000;

static bool is_fragment(Walker *walker, uint32_t entry)
{
    return entry && image_is_code(walker_image(walker), entry) &&
           walker->routine_at(walker->scope.binary, entry)->is_fragment;
}

static bool returns_normally(Walker *walker, uint32_t entry)
{
    const Routine *routine = walker->routine_at(walker->scope.binary, entry);
    return !routine->is_done || (routine->returns && !routine->is_fragment);
}

static bool holds_psp(const Machine *machine)
{
    for (unsigned number = 4; number < CPU_SP; number++)
        if (machine->registers[number].kind == TERM_PSP)
            return true;
    return false;
}

/* At -O0 Clang leaves unreachable branches to a function's end, which is the next one's entry. */
static bool runs_off_end(Walker *walker, const Machine *machine, uint32_t address, uint32_t target)
{
    const Symbol *own = image_function_at(walker_image(walker), address);
    return own && own->is_sized && target == range_end(own->range) && machine_depth(machine) > 0 &&
           machine->registers[CPU_LR].kind == TERM_STALE && returns_normally(walker, target);
}

static void jump_to_term(Walker *walker, Machine machine, Call call, Term target);

void control_jump(Walker *walker, Machine machine, uint32_t address, uint32_t target)
{
    bool is_code = target && image_is_code(walker_image(walker), target);
    if (is_code && (target == walker->scope.routine->entry || !walker_function_at(walker, target) ||
                    holds_psp(&machine) || is_fragment(walker, target))) {
        walker_go_to(walker, target, &machine);
        return;
    }
    if (is_code && runs_off_end(walker, &machine, address, target))
        return;
    if (machine.wrote_psp && walker_has_trait(walker, target, TRAIT_TASK_WRAPPER))
        return;
    walker->scope.routine->is_fragment |= machine_depth(&machine) < 0;
    Term link = machine.registers[CPU_LR];
    if (!call_routine(walker, &machine, address, target))
        return;
    machine.registers[CPU_LR] = (Term){ .kind = TERM_STALE };
    jump_to_term(walker, machine, (Call){ .kind = CALL_POINTER_JUMP, .address = address }, link);
}

/* A kernel that has set the PSP goes on to a task, by what that task's context holds. */
static bool resumes_task(const Walker *walker, const Machine *machine, Term target)
{
    if (!machine->wrote_psp || target.kind != TERM_CELL)
        return false;
    CellKind kind = cells_get(walker->scope.binary->cells, target.id)->kind;
    return kind == CELL_FIELD || kind == CELL_SLOT || target.id == COMPUTED_VALUE || target.value ||
           machine_depth(machine) < 0;
}

static void jump_to_term(Walker *walker, Machine machine, Call call, Term target)
{
    if (target.kind == TERM_STALE)
        return;
    if (term_is_entry(target, CPU_LR) ||
        (target.kind == TERM_CONSTANT && target.value >= FIRST_MAGIC_RETURN)) {
        walker_leave(walker, machine, call.address);
    } else if (target.kind == TERM_LINK && target.value) {
        machine.registers[CPU_LR] = (Term){ .kind = TERM_STALE };
        walker_go_to(walker, target.value, &machine);
    } else if (target.kind == TERM_LINK) {
        walker_obstruct(walker, OBSTACLE_JUMP, call.address);
    } else if (target.kind == TERM_CONSTANT) {
        control_jump(walker, machine, call.address, target.value & ~1u);
    } else {
        bool resumes = resumes_task(walker, &machine, target);
        walker->scope.routine->is_fragment |= machine_depth(&machine) < 0 && !resumes;
        if (!resumes) {
            walker_note_unseen_way(walker, &machine);
            call_pointer(walker, &machine, call, target);
        }
        /* For all that is known, that was a return, or leads to one. */
        Machine exit = machine_at_entry();
        machine_clobber_scratch(&exit);
        walker_leave(walker, exit, call.address);
    }
}

/* False if it has no cases in the function. In assembly, a case may be another function. */
static bool follow_table(Walker *walker, const Machine *machine, uint32_t address, JumpTable table)
{
    const Image *image = walker_image(walker);
    const Symbol *function = image_function_at(image, address);
    Range section = image_segment_at(image, address)->range;
    g_autoptr(GArray) own = jump_table_read(table, image, function ? function->range : section);
    if (!own->len && table.origin == 0)
        return false;
    g_autoptr(GArray) all = jump_table_read(table, image, section);
    size_t *steps_left = &walker->scope.binary->steps_left;
    *steps_left -= MIN(*steps_left, all->len);
    bool has_case = false;
    for (guint i = 0; i < MAX(all->len, own->len); i++) {
        uint32_t target = g_array_index(i < own->len ? own : all, uint32_t, i);
        bool is_far = i >= own->len;
        if (is_far &&
            !(walker_function_at(walker, target) && image_is_literal(image, table.address)))
            continue;
        control_jump(walker, *machine, address, target);
        has_case = true;
    }
    walker_note_unseen_way(walker, machine);
    return has_case;
}

static JumpTable table_of_addresses(const Walker *walker, Term target)
{
    const Cell *cell =
        target.kind == TERM_CELL ? cells_get(walker->scope.binary->cells, target.id) : NULL;
    return cell && cell->kind == CELL_LOAD && !target.value ? jump_table_of_addresses(cell->origin)
                                                            : (JumpTable){ 0 };
}

static void jump_indirectly(Walker *walker, const Machine *machine, uint32_t address,
                            const ThumbInstruction *instruction, Term target)
{
    ThumbOperation operation = instruction->operation;
    bool is_relative =
        operation == THUMB_TABLE_BRANCH || (operation == THUMB_ADD && target.kind != TERM_CONSTANT);
    JumpTable table = operation == THUMB_ADD ? jump_table_of_add(walker_image(walker), address)
                      : operation == THUMB_TABLE_BRANCH && instruction->rn == CPU_PC
                          ? jump_table_of_branch(address, instruction->size)
                          : table_of_addresses(walker, target);
    if (table.entry_size && follow_table(walker, machine, address, table))
        return;
    if (is_relative || target.kind == TERM_ELEMENT)
        walker_obstruct(walker, OBSTACLE_JUMP, address);
    else
        jump_to_term(walker, *machine, (Call){ .kind = CALL_POINTER_JUMP, .address = address },
                     target);
}

static bool cfi_has_depth(const Walker *walker, uint32_t address, int32_t depth, bool *agrees)
{
    const CfiRow *row = image_cfi_at(walker_image(walker), address);
    *agrees = row && row->cfa_offset == depth;
    return row && row->cfa_register == CPU_SP && row->function.address != address;
}

/* Compilers put unrelated code or data behind a call that they know not to return. */
static bool may_go_on_after_call(Walker *walker, const Machine *machine, uint32_t call,
                                 uint32_t next)
{
    const Image *image = walker_image(walker);
    bool agrees_before, agrees_after;
    if (cfi_has_depth(walker, call, machine_depth(machine), &agrees_before) && agrees_before &&
        cfi_has_depth(walker, next, machine_depth(machine), &agrees_after) && !agrees_after)
        return false;
    const Symbol *own = image_function_at(image, call);
    ThumbInstruction instruction;
    while (thumb_fetch(image, next, &instruction) && instruction.operation == THUMB_NOP &&
           !walker_function_at(walker, next) && !image_is_literal(image, next))
        next += instruction.length;
    if (!image_is_code(image, next) || image_is_literal(image, next))
        return false;
    /* A function that returns as usual would come back to its own entry, for ever. */
    if (walker_function_at(walker, next))
        return !returns_normally(walker, next);
    return !own || image_function_at(image, next);
}

/* Armv6-M has no other long branch than BL, and assembly calls its own labels. */
static bool is_local(Walker *walker, uint32_t address, uint32_t target)
{
    const Symbol *function = image_function_at(walker_image(walker), address);
    return function && range_contains(function->range, target) &&
           !walker_function_at(walker, target);
}

static void call_in_line(Walker *walker, Machine *machine, uint32_t target, uint32_t next)
{
    machine->registers[CPU_LR] = (Term){ .kind = TERM_LINK, .value = next };
    walker_go_to(walker, target, machine);
}

static void call_switch_helper(Walker *walker, Machine *machine, uint32_t address, uint32_t entry,
                               JumpTable table)
{
    Routine *routine = walker->scope.routine;
    const Routine *helper = walker->routine_at(walker->scope.binary, entry);
    routine->helper_frame =
        MAX(routine->helper_frame, MAX(machine_depth(machine), 0) + helper->frame);
    machine->registers[CPU_LR] = (Term){ .kind = TERM_STALE };
    if (!follow_table(walker, machine, address, table))
        walker_obstruct(walker, OBSTACLE_JUMP, address);
}

/* Returns whether the path goes on behind it. */
static bool call(Walker *walker, Machine *machine, uint32_t address,
                 const ThumbInstruction *instruction)
{
    uint32_t next = address + instruction->length;
    Term target = instruction->operation == THUMB_CALL || instruction->rn == CPU_PC
                      ? (Term){ .kind = TERM_CONSTANT, .value = instruction->immediate }
                      : machine->registers[instruction->rn];
    uint32_t entry = target.value & ~1u;
    bool is_known = target.kind == TERM_CONSTANT;
    JumpTable table =
        jump_table_of_helper(is_known ? walker_function_at(walker, entry) : NULL, next);
    if (table.entry_size) {
        call_switch_helper(walker, machine, address, entry, table);
        return false;
    }
    if ((target.kind == TERM_LINK && entry) ||
        (is_known && (is_local(walker, address, entry) || is_fragment(walker, entry)))) {
        call_in_line(walker, machine, entry, next);
        return false;
    }
    walker->scope.routine->is_fragment |= term_is_entry(target, CPU_LR);
    machine->registers[CPU_LR] = (Term){ .kind = TERM_STALE };
    bool returns = true;
    if (is_known)
        returns = call_routine(walker, machine, address, entry);
    else
        call_pointer(walker, machine, (Call){ .kind = CALL_POINTER, .address = address }, target);
    if (walker->scope.binary->has_throws)
        walker_note_unseen_way(walker, machine);
    return returns && may_go_on_after_call(walker, machine, address, next);
}

static bool is_start_up(const Walker *walker)
{
    uint32_t entry = walker->scope.routine->entry;
    return entry == image_file(walker_image(walker), 0)->entry ||
           walker_has_trait(walker, entry, TRAIT_START_UP);
}

/* How far `sp` is below the top of a main stack; negative if it is in none. */
static int64_t depth_in_main_stack(const Image *image, uint32_t sp)
{
    MainStack stacks[MAX_MAIN_STACKS];
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (size_t i = main_stacks_find(image, stacks); i-- > 0;)
        if (sp == stacks[i].high || (stacks[i].low && sp > stacks[i].low && sp < stacks[i].high))
            return stacks[i].high - sp;
    return vectors && sp == vectors->initial_sp ? 0 : -1;
}

/* Returns whether the path goes on. Back at the top, what was on the stack is still counted. */
static bool set_sp(Walker *walker, Machine *machine, uint32_t address, Term sp)
{
    if (walker_has_trait(walker, walker->scope.routine->entry, TRAIT_LONG_JUMP))
        return false;
    int64_t depth =
        sp.kind == TERM_CONSTANT ? depth_in_main_stack(walker_image(walker), sp.value) : -1;
    if (depth < 0 && (sp.kind == TERM_DYNAMIC || !is_start_up(walker))) {
        walker_obstruct(walker, sp.kind == TERM_DYNAMIC ? OBSTACLE_ALLOCA : OBSTACLE_NEW_STACK,
                        address);
        return false;
    }
    machine->registers[CPU_SP].value = -MAX(depth, machine_depth(machine));
    return true;
}

bool control_step(Walker *walker, Machine *machine, uint32_t address,
                  const ThumbInstruction *instruction)
{
    Routine *routine = walker->scope.routine;
    walker->scope.binary->is_secure |= instruction->crosses_security;
    if (instruction->operation == THUMB_UNKNOWN)
        walker_obstruct(walker, OBSTACLE_INSTRUCTION, address);
    if (instruction->operation == THUMB_UNKNOWN || instruction->operation == THUMB_TRAP)
        return false;
    /* Non-secure code is in no file that shares this stack, and may call back. */
    if (instruction->crosses_security && instruction->length == 2 &&
        !term_is_entry(machine->registers[instruction->rn % CPU_PC], CPU_LR))
        machine->registers[instruction->rn % CPU_PC] = term_cell(OUTSIDE_VALUE);
    if (thumb_is_call(instruction))
        return call(walker, machine, address, instruction);
    if (thumb_is_svc(walker_image(walker), address)) {
        call_supervisor(walker, machine, address);
        return true;
    }
    Effect effect = execute(walker->scope, machine, instruction, address);
    if (effect.sets_sp && !set_sp(walker, machine, address, effect.sp))
        return false;
    if (machine->registers[CPU_SP].value + MAX_DEPTH > 2 * MAX_DEPTH) {
        walker_obstruct(walker, OBSTACLE_NEW_STACK, address);
        return false;
    }
    routine->frame = MAX(routine->frame, (uint32_t)MAX(machine_depth(machine), 0));
    if (instruction->operation == THUMB_BRANCH || instruction->operation == THUMB_BRANCH_IF)
        control_jump(walker, *machine, address, instruction->immediate);
    else if (instruction->operation == THUMB_TABLE_BRANCH || instruction->writes >> CPU_PC & 1)
        jump_indirectly(walker, machine, address, instruction, effect.pc);
    else
        return true;
    return instruction->operation == THUMB_BRANCH_IF;
}
