#include "unwind/walk.h"

bool walk_end(Walk *walk, StackEnd end)
{
    walk->stack->end = end;
    return false;
}

bool walk_end_at_root(Walk *walk, RootKind root)
{
    walk->stack->root = root;
    return walk_end(walk, END_ROOT);
}

static bool may_be_in_handler(const Walk *walk)
{
    return walk->in_thread != FACT_TRUE;
}

/* Whether a register that is still wanted was saved in an unread word that reading upwards from
 * `address` will not bring. */
static bool left_word_behind(const Walk *walk, uint32_t address)
{
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++) {
        Location location = walk->registers[number];
        uint32_t word;
        if (walk->wanted & REGISTER_BIT(number) && location.kind == LOCATION_MEMORY &&
            location.at != address && (location.at < address || walk->changed_stack) &&
            !snapshot_word(walk->snapshot, location.at, &word))
            return true;
    }
    return false;
}

static bool may_leave_stack(const Walk *walk, uint32_t address)
{
    const Unwinder *unwinder = walk->unwinder;
    bool is_on_another_stack = walk->changed_stack && (address < walk->sp || address >= walk->top);
    return unwinder->uses_trustzone || unwinder->lends_stacks || walk->is_tentative ||
           is_on_another_stack ||
           (unwinder->options.through_interrupts && may_be_in_handler(walk)) ||
           left_word_behind(walk, address);
}

static bool lack_word(Walk *walk, uint32_t address, bool may_leave)
{
    walk->stack->missing = address;
    walk->stack->may_leave_stack = may_leave;
    return walk_end(walk, END_NEEDS_WORD);
}

bool walk_system_word(Walk *walk, uint32_t address, uint32_t *word)
{
    return snapshot_word(walk->snapshot, address, word) || lack_word(walk, address, true);
}

/* Reads a word whose address has been checked, on this stack or an earlier one. */
static bool saved_word(Walk *walk, uint32_t address, uint32_t *word)
{
    return snapshot_word(walk->snapshot, address, word) ||
           lack_word(walk, address, may_leave_stack(walk, address));
}

bool walk_stack_word(Walk *walk, uint32_t address, uint32_t *word)
{
    if (address % 4 || address < walk->floor || address >= walk->top)
        return walk_end(walk, END_BAD_FRAME);
    if (!saved_word(walk, address, word))
        return false;
    walk->stack->extent = MAX(walk->stack->extent, address + 4);
    return true;
}

bool walk_core_register(Walk *walk, CpuRegister number, uint32_t *value)
{
    if (!registers_has(&walk->snapshot->registers, number)) {
        walk->stack->missing = number;
        return walk_end(walk, END_NEEDS_REGISTER);
    }
    *value = walk->snapshot->registers.value[number];
    return true;
}

bool walk_register(Walk *walk, CpuRegister number, uint32_t *value)
{
    Location location =
        number == CPU_SP ? (Location){ LOCATION_VALUE, walk->sp } : walk->registers[number];
    switch (location.kind) {
    case LOCATION_CORE:
        return walk_core_register(walk, location.at, value);
    case LOCATION_MEMORY:
        return saved_word(walk, location.at, value);
    case LOCATION_VALUE:
        *value = location.at;
        return true;
    default:
        return walk_end(walk, END_NO_RULE);
    }
}

/* No stack runs past the top of a main stack, which is often the end of RAM. */
static uint32_t find_top(const Unwinder *unwinder, uint32_t sp)
{
    const Image *image = unwinder->image;
    uint32_t top = MIN((uint64_t)sp + STACK_MAX_BYTES, UINT32_MAX & ~3u);
    for (size_t i = 0; image && i < image_file_count(image); i++) {
        uint32_t main_top = origins_main_top(unwinder->origins, i);
        if (main_top && main_top >= sp)
            return MIN(top, main_top);
    }
    return top;
}

void walk_enter_stack(Walk *walk, uint32_t sp)
{
    walk->changed_stack = walk->stack->depth > 0;
    walk->stack->extent = 0;
    walk->sp = walk->floor = sp;
    walk->top = find_top(walk->unwinder, sp);
}

bool walk_rise(Walk *walk, uint32_t sp)
{
    if (sp % 4 || sp < walk->sp || sp > walk->top)
        return walk_end(walk, END_BAD_FRAME);
    walk->sp = sp;
    walk->floor = MAX(walk->floor, sp);
    return true;
}

bool walk_add_frame(Walk *walk, FrameKind kind, uint32_t address, uint32_t exc_return)
{
    Stack *stack = walk->stack;
    if (stack->depth == STACK_MAX_FRAMES)
        return walk_end(walk, END_TOO_DEEP);
    bool knows_sp = kind != FRAME_CALLER || walk->unwinder->options.method != UNWIND_FP;
    stack->frames[stack->depth++] =
        (StackFrame){ kind, address & ~1u,        knows_sp ? walk->sp : 0, exc_return,
                      0,    walk->left_lent_stack };
    walk->left_lent_stack = false;
    return true;
}
