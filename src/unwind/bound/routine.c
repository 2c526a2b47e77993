#include "unwind/bound/routine.h"

#include "elf/code.h"
#include "unwind/bound/control.h"
#include "unwind/throw.h"

/* Callees are followed first, by recursion. */
enum { MAX_NESTING = 128 };

/* Compiled code takes a few steps for each byte. */
enum { STEPS_PER_BYTE = 64, SPARE_STEPS = 1 << 18 };

static void fork_on_condition(Walker *walker, Position position, const Machine *machine)
{
    position.outcome = true;
    walker_arrive(walker, position, machine);
    position.outcome = false;
    walker_arrive(walker, position, machine);
}

/* Moves `position` past `instruction`. False if the path goes on from a label, or ends. */
static bool advance(Walker *walker, Position *position, const ThumbInstruction *instruction,
                    const Machine *machine)
{
    uint32_t address = position->address, next = address + instruction->length;
    uint8_t was = position->it_state;
    bool starts_block = instruction->operation == THUMB_IT;
    position->address = next;
    position->it_state = starts_block ? instruction->immediate
                         : was & 7    ? (was & 0xE0) | (was << 1 & 0x1F)
                                      : 0;
    if (position->it_state && !starts_block && !instruction->sets_flags)
        return true;
    if (position->it_state)
        fork_on_condition(walker, *position, machine);
    else if (walker_function_at(walker, next))
        control_jump(walker, *machine, address, next);
    else if (was || g_hash_table_contains(walker->labels, GUINT_TO_POINTER(next)))
        walker_go_to(walker, next, machine);
    else
        return true;
    return false;
}

static bool is_padding(const Image *image, uint32_t address)
{
    enum { NOP = 0xBF00, MOV_R8_R8 = 0x46C0, LLD_FILL = 0xD4D4 };
    uint16_t code = code_halfword(image, address);
    return image_is_code(image, address) &&
           (code == 0 || code == NOP || code == MOV_R8_R8 || code == LLD_FILL);
}

/* Code may end with a BKPT or an SVC. Anywhere else, data in its way is an instruction in hex. */
static bool follows_trap(const Image *image, uint32_t address)
{
    enum { MAX_PADDING = 16 };
    uint32_t last = address - 2;
    while (address - last < MAX_PADDING && is_padding(image, last))
        last -= 2;
    return code_halfword(image, last) >> 8 == THUMB_BKPT_HIGH_BYTE || thumb_is_svc(image, last);
}

static void run(Walker *walker, Position position, Machine machine)
{
    Binary *binary = walker->scope.binary;
    ThumbInstruction instruction;
    do {
        if (image_is_literal(binary->image, position.address) ||
            !thumb_fetch(binary->image, position.address, &instruction)) {
            if (!follows_trap(binary->image, position.address))
                walker_obstruct(walker, OBSTACLE_INSTRUCTION, position.address);
            return;
        }
        if (binary->steps_left == 0) {
            walker_obstruct(walker, OBSTACLE_TOO_LARGE, position.address);
            return;
        }
        binary->steps_left--;
        g_hash_table_add(walker->visited, GUINT_TO_POINTER(position.address));
        bool is_skipped = position.it_state && position.outcome == (position.it_state >> 4 & 1);
        if (!is_skipped && !control_step(walker, &machine, position.address, &instruction))
            return;
    } while (advance(walker, &position, &instruction, &machine));
}

static void settle(Walker *walker)
{
    for (Label *label; (label = g_queue_pop_head(&walker->queue));) {
        label->is_queued = false;
        run(walker, label->position, label->machine);
    }
}

/* The landing pads of C++ exceptions, and the labels of a computed goto. */
static void enter_unseen_code(Walker *walker, Range own)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (Sweep sweep = sweep_new(walker_image(walker), own);
         walker->unseen && sweep_next(&sweep);) {
        if (sweep.instruction.operation == THUMB_NOP || is_padding(sweep.image, sweep.address) ||
            g_hash_table_contains(walker->visited, GUINT_TO_POINTER(sweep.address)))
            continue;
        g_array_append_val(entries, sweep.address);
        walker_go_to(walker, sweep.address, &walker->unseen->machine);
        settle(walker);
    }
    /* That code may have led to more ways into it. */
    for (bool changed = walker->unseen; changed; settle(walker)) {
        for (guint i = 0; i < entries->len; i++)
            walker_go_to(walker, g_array_index(entries, uint32_t, i), &walker->unseen->machine);
        changed = walker->queue.length;
    }
}

/* So that a loop's paths meet at its head from the first round on. */
static void mark_branch_targets(Walker *walker, Range own)
{
    for (Sweep sweep = sweep_new(walker_image(walker), own); sweep_next(&sweep);)
        if (sweep.instruction.operation == THUMB_BRANCH ||
            sweep.instruction.operation == THUMB_BRANCH_IF)
            g_hash_table_insert(walker->labels, GUINT_TO_POINTER(sweep.instruction.immediate),
                                NULL);
}

static void follow(Binary *binary, Routine *routine)
{
    Walker walker = walker_new((Scope){ binary, routine });
    walker.routine_at = binary_routine;
    size_t count;
    const Symbol *functions = image_functions(binary->image, &count);
    const Symbol *function = walker_function_at(&walker, routine->entry);
    Range own = function ? sweep_own_range(binary->image, function - functions) : (Range){ 0 };
    mark_branch_targets(&walker, own);
    Machine machine = machine_at_entry();
    walker_go_to(&walker, routine->entry, &machine);
    settle(&walker);
    enter_unseen_code(&walker, own);

    if (routine->is_fragment && routine->is_presumed)
        walker_obstruct(&walker, OBSTACLE_UNBALANCED, routine->entry);
    /* What lies behind an obstacle may well return. */
    routine->returns |= routine->obstacle != OBSTACLE_NONE;
    if (walker.exit && routine->obstacle == OBSTACLE_NONE)
        routine->exit = g_memdup2(walker.exit->machine.registers, CPU_SP * sizeof(Term));
    routine->is_done = true;
    walker_clear(&walker);
}

const Routine *binary_routine(Binary *binary, uint32_t entry)
{
    Routine *routine = g_hash_table_lookup(binary->routines, GUINT_TO_POINTER(entry));
    if (routine) {
        routine->is_presumed |= !routine->is_done;
        return routine;
    }
    routine = g_new(Routine, 1);
    *routine = (Routine){ .entry = entry, .calls = g_array_new(FALSE, FALSE, sizeof(Call)) };
    g_hash_table_insert(binary->routines, GUINT_TO_POINTER(entry), routine);
    routine->is_presumed = binary->nesting == MAX_NESTING;
    if (routine->is_presumed) {
        g_queue_push_tail(&binary->postponed, routine);
        return routine;
    }
    binary->nesting++;
    follow(binary, routine);
    while (binary->nesting == 1 && binary->postponed.length)
        follow(binary, g_queue_pop_head(&binary->postponed));
    binary->nesting--;
    return routine;
}

static void routine_free(void *data)
{
    Routine *routine = data;
    g_array_unref(routine->calls);
    g_free(routine->exit);
    g_free(routine);
}

Binary *binary_new(const Image *image)
{
    Binary *binary = g_new(Binary, 1);
    *binary = (Binary){ .image = image,
                        .objects = objects_new(image),
                        .cells = cells_new(),
                        .routines = g_hash_table_new_full(NULL, NULL, NULL, routine_free),
                        .creations = g_array_new(FALSE, FALSE, sizeof(Creation)),
                        .registrations = g_array_new(FALSE, FALSE, sizeof(Registration)),
                        .literals = g_hash_table_new(NULL, NULL),
                        .anchors = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        .has_throws = throw_is_linked(image),
                        .library = library_new(image),
                        .steps_left = SPARE_STEPS };
    size_t count;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        binary->steps_left +=
            segments[i].executable * (size_t)segments[i].range.size * STEPS_PER_BYTE;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        binary_routine(binary, functions[i].range.address);
    return binary;
}

void binary_free(Binary *binary)
{
    library_free(binary->library);
    g_hash_table_unref(binary->anchors);
    g_hash_table_unref(binary->literals);
    g_array_unref(binary->creations);
    g_array_unref(binary->registrations);
    g_hash_table_unref(binary->routines);
    cells_free(binary->cells);
    objects_free(binary->objects);
    g_free(binary);
}
