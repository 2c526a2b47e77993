/* Goes from frame to frame by the rule for each. */
#include "elf/code.h"
#include "elf/rom.h"
#include "unwind/analysis/callers.h"
#include "unwind/analysis/frame_step.h"
#include "unwind/boundary.h"
#include "unwind/kernel_steps.h"
#include "unwind/roots.h"
#include "unwind/throw.h"

static bool condition_holds(unsigned condition, uint32_t xpsr)
{
    bool n = xpsr >> 31 & 1;
    bool z = xpsr >> 30 & 1;
    bool c = xpsr >> 29 & 1;
    bool v = xpsr >> 28 & 1;
    const bool outcomes[] = { z, c, n, v, c && !z, n == v, n == v && !z, true };
    return outcomes[condition / 2] != condition % 2;
}

static bool settle_condition(Walk *walk, const Rule **rule)
{
    uint32_t xpsr;
    if ((*rule)->kind != RULE_CONDITIONAL)
        return true;
    if (!walk_register(walk, CPU_XPSR, &xpsr))
        return false;
    RuleId id = condition_holds((*rule)->condition, xpsr) ? (*rule)->if_true : (*rule)->if_false;
    *rule = rule_table_get(walk->unwinder->rules, id);
    return true;
}

static bool is_rom_start_up(const Walk *walk, uint32_t address)
{
    return rom_is_start_up(image_rom(walk->unwinder->image), address);
}

static bool was_launched_by_rom(const Walk *walk, uint32_t lr)
{
    return lr & 1 && is_rom_start_up(walk, lr - 2) && walk_follows_call(walk, lr);
}

/* Only for a place that the core runs or will return to, which must therefore be memory. */
static void ask_for_code(Walk *walk, uint32_t position)
{
    if (walk->unwinder->options.method == UNWIND_AUTO &&
        image_may_be_rom(walk->unwinder->image, position))
        walk->stack->outside = position;
}

/* A function that never returns may have junk in lr, and so may any once it has crashed. */
static bool will_return(const Walk *walk)
{
    for (size_t i = 0; i < walk->stack->depth; i++)
        if (walk->stack->frames[i].kind == FRAME_INTERRUPTED)
            return false;
    return !walk_last_origin(walk).never_returns;
}

/* A kernel that runs a system call on a stack of its own has it return to an SVC. */
static bool returns_to_kernel(const Walk *walk, uint32_t lr)
{
    const Unwinder *unwinder = walk->unwinder;
    return unwinder->lends_stacks && !walk_last_origin(walk).never_returns &&
           kernel_code_is_exit(unwinder->kernel, call_graph_pointee(unwinder->calls, lr | 1));
}

static bool add_caller(Walk *walk, uint32_t return_address)
{
    if (was_launched_by_rom(walk, return_address))
        return walk_end_at_root(walk, ROOT_NEW_STACK);
    uint32_t start_up = root_start_up_caller(walk, return_address);
    if (start_up)
        return walk_add_frame(walk, FRAME_CALLER, start_up, 0);
    bool is_valid = return_address & 1;
    if (walk->unwinder->image) {
        if (returns_to_kernel(walk, return_address))
            return kernel_leave_system_call(walk);
        RootKind root = root_by_return_address(walk, return_address);
        if (root)
            return walk_end_at_root(walk, root);
        is_valid = walk_may_return_to(walk, return_address, walk_last_node(walk));
        if (!is_valid && return_address & 1 && will_return(walk))
            ask_for_code(walk, return_address - 2);
    }
    return is_valid ? walk_add_frame(walk, FRAME_CALLER, return_address, 0)
                    : walk_end(walk, END_BAD_FRAME);
}

/* SG marks a call from Non-secure code by clearing bit 0 of lr. */
static bool is_non_secure_call(const Walk *walk, uint32_t lr)
{
    return walk->unwinder->uses_trustzone && lr % 2 == 0 && walk_follows_call(walk, lr);
}

/* A core that is about to execute SG has not changed state yet. */
static bool is_secure_frame(const Walk *walk)
{
    const StackFrame *frame = walk_last_frame(walk);
    ThumbInstruction next;
    const CallNode *node = walk_last_node(walk);
    if (!node || !node->crosses_security)
        return false;
    return frame->kind == FRAME_CALLER ||
           !thumb_fetch(walk->unwinder->image, frame->address, &next) || !next.crosses_security ||
           next.operation != THUMB_OTHER;
}

static bool return_to(Walk *walk, uint32_t lr)
{
    if (lr == LR_AT_RESET)
        return walk_end_at_root(walk, root_by_stack(walk));
    if (is_exc_return(lr))
        return boundary_leave_handler(walk, lr, lr % 2 == 0 && is_secure_frame(walk));
    if (is_fnc_return(lr)) {
        if (!walk->unwinder->uses_trustzone)
            return walk_end(walk, END_NO_RULE);
        return boundary_return_to_secure(walk, lr, &lr) && add_caller(walk, lr);
    }
    if (is_non_secure_call(walk, lr))
        return boundary_return_to_non_secure(walk) && add_caller(walk, lr | 1);
    return add_caller(walk, lr);
}

static bool follow_rule(Walk *walk, const Rule *rule)
{
    uint32_t lr = 0;
    if (rule->flags & RULE_THROWS) {
        if (!throw_find_return_address(walk, walk->sp + rule->caller[CPU_SP].offset, &lr))
            return false;
        if (!lr)
            return throw_step_from_rewritten(walk, rule);
    }
    if (!walk_apply_rule(walk, rule, &lr))
        return false;
    if (!(rule->flags & RULE_SKIPS_TABLE))
        return return_to(walk, lr);
    lr = rule_table_find_switch(walk->unwinder->rules, lr & ~1u);
    return lr ? walk_add_frame(walk, FRAME_CALLER, lr, 0) : walk_end(walk, END_NEVER_SAVED);
}

static bool step_by_record(Walk *walk)
{
    Rule record = rule_new(RULE_STEP);
    record.caller[CPU_SP] = place_new(CPU_R7, 8, false);
    record.caller[CPU_LR] = place_new(BASE_CFA, -4, true);
    record.caller[CPU_R7] = place_new(BASE_CFA, -8, true);
    uint32_t r7;
    if (!walk_register(walk, CPU_R7, &r7))
        return false;
    if (r7 == 0 && !walk->unwinder->image)
        return walk_end_at_root(walk, ROOT_THREAD);
    return follow_rule(walk, &record);
}

/* The compiler's helpers, such as division, are assembly to which no option gives a record. */
static bool is_in_helper(const Walk *walk)
{
    const CallNode *node = walk_last_node(walk);
    return node && g_str_has_prefix(node->function->raw_name, "__aeabi_");
}

/* The r7 walk needs a record in each caller. Where the core stopped there may be none, in a leaf,
 * a prologue or an epilogue, but there sp and lr are at hand. A helper counts as part of a leaf. */
static bool step_by_rule(Walk *walk, const Rule *rule)
{
    if (walk->unwinder->options.method != UNWIND_FP)
        return follow_rule(walk, rule);
    if (rule->flags & RULE_HAS_RECORD)
        return step_by_record(walk);
    bool needs_record = walk_last_frame(walk)->kind == FRAME_CALLER && !is_in_helper(walk);
    return needs_record ? walk_end(walk, END_NO_RULE) : follow_rule(walk, rule);
}

/* The frame does not say who called, but the way into its function may. */
static bool step_by_origin(Walk *walk, const Rule *rule)
{
    Origin origin = walk_last_origin(walk);
    bool is_lost = rule->kind == RULE_NEVER_SAVED;
    if (origin.is_handler && !origin.is_called && !walk->unwinder->options.through_interrupts)
        return walk_end(walk, END_INTERRUPT);
    if (is_lost && origin.is_handler && !origin.is_called && walk_last_role(walk).sets_psp &&
        !walk->unwinder->uses_trustzone)
        return walk_leave_frame(walk, rule) && kernel_leave_context_switch(walk);
    if (is_lost && origin.sole_caller && (origin.never_returns || origin.is_start_up)) {
        uint32_t lr = origin.sole_caller;
        return walk_apply_rule(walk, rule, &lr) && walk_add_frame(walk, FRAME_CALLER, lr, 0);
    }
    RootKind root = root_by_origin(walk, rule);
    if (root == ROOT_THREAD)
        return root_confirm_thread(walk, rule);
    if (root)
        return walk_end_at_root(walk, root);
    return is_lost ? callers_step(walk, rule) : walk_end(walk, END_NO_RULE);
}

/* The right rule of the two always fits, so if only one does, that is it. */
static bool settle_either(Walk *walk, const Rule **rule)
{
    if ((*rule)->kind != RULE_EITHER)
        return true;
    const Rule *first = rule_table_get(walk->unwinder->rules, (*rule)->if_true);
    const Rule *second = rule_table_get(walk->unwinder->rules, (*rule)->if_false);
    bool first_fits, second_fits;
    if (!walk_try_rule(walk, first, walk_last_node(walk), &first_fits) ||
        !walk_try_rule(walk, second, walk_last_node(walk), &second_fits))
        return false;
    *rule = first_fits ? first : second;
    return first_fits != second_fits || walk_end(walk, END_NO_RULE);
}

/* Code that sets the PSP on the main stack is taken to run on the MSP, unless start-up left that.
 */
static bool may_have_switched(const Walk *walk, const Rule *rule)
{
    const Unwinder *unwinder = walk->unwinder;
    return rule->flags & RULE_AFTER_CONTROL ||
           (rule->flags & RULE_AFTER_PSP && (kernel_code_facts(unwinder->kernel)->starts_on_psp ||
                                             origins_is_task_stack(unwinder->origins, walk->sp)));
}

/* The stack is still the same if the return address is where the function saved it. */
static bool step_after_switch(Walk *walk, const Rule *rule)
{
    bool is_saved = rule->kind == RULE_STEP && rule->caller[CPU_LR].in_memory &&
                    rule->caller[CPU_SP].base == CPU_SP;
    bool is_in_place = false;
    if (is_saved && !walk_try_rule(walk, rule, walk_last_node(walk), &is_in_place))
        return false;
    if (is_in_place)
        return step_by_rule(walk, rule);
    Origin origin = walk_last_origin(walk);
    if (is_saved && origin.never_returns && !origin.is_handler)
        return walk_end_at_root(walk, ROOT_NEW_STACK);
    Rule gap = rule_new_gap(GAP_SWITCHES_STACK);
    gap.flags = rule->flags;
    return step_by_origin(walk, &gap);
}

/* Whether the last frame was interrupted right where a call through a register landed, as a NULL
 * pointer's is. Nothing has been pushed since. Returns false if the walk cannot tell yet. */
static bool find_call_just_made(Walk *walk, uint32_t *lr, bool *is_found)
{
    enum { BLX_LENGTH = 2 };
    const StackFrame *frame = walk_last_frame(walk);
    ThumbInstruction call;
    uint32_t target;
    *is_found = false;
    if (frame->kind != FRAME_INTERRUPTED)
        return true;
    if (!walk_register(walk, CPU_LR, lr))
        return false;
    if (!walk_rule_of_call(walk, *lr) ||
        !thumb_fetch(walk->unwinder->image, (*lr & ~1u) - BLX_LENGTH, &call) ||
        call.operation != THUMB_CALL_REGISTER || walk->registers[call.rn].kind == LOCATION_LOST)
        return true;
    if (!walk_register(walk, call.rn, &target))
        return false;
    *is_found = (target & ~1u) == frame->address;
    return true;
}

/* Code outside the image, such as an unknown boot ROM, may have pushed anything. But while lr
 * points behind a call that is known to leave the image, that is its caller. */
static bool step_from_outside(Walk *walk)
{
    const StackFrame *frame = walk_last_frame(walk);
    if (frame->kind == FRAME_CALLER || image_is_code(walk->unwinder->image, frame->address))
        return walk_end(walk, END_NO_RULE);
    if (frame->kind == FRAME_HALTED)
        ask_for_code(walk, frame->address);
    uint32_t lr;
    bool was_just_called;
    if (!find_call_just_made(walk, &lr, &was_just_called))
        return false;
    if (was_just_called) {
        walk->registers[CPU_LR].kind = LOCATION_LOST;
        return add_caller(walk, lr);
    }
    if (!walk->unwinder->calls_out)
        return walk_end(walk, END_NO_RULE);
    if (!walk_register(walk, CPU_LR, &lr))
        return false;
    const Rule *call = walk_rule_of_call(walk, lr);
    walk->sp = 0;
    if (call && call->flags & RULE_CALLS_OUT && !walk_add_frame(walk, FRAME_CALLER, lr, 0))
        return false;
    return walk_end(walk, END_NO_RULE);
}

/* A core that waits for its launch is in the ROM's start-up code, or in a leaf that this called. */
static bool step_from_unlisted_rom(Walk *walk)
{
    uint32_t lr = 0;
    if (walk_last_frame(walk)->kind != FRAME_CALLER && !walk_register(walk, CPU_LR, &lr))
        return false;
    return is_rom_start_up(walk, frame_position(walk_last_frame(walk))) ||
                   was_launched_by_rom(walk, lr)
               ? walk_end_at_root(walk, ROOT_NEW_STACK)
               : walk_end(walk, END_NO_RULE);
}

/* Outside code that never returns has launched a core if it called the firmware on a stack of its
 * own. On the main stack, the firmware may have called it first. */
static bool step_from_endless_outside(Walk *walk)
{
    const StackFrame *callee = walk_last_frame(walk) - 1;
    return image_is_code(walk->unwinder->image, frame_position(callee)) &&
                   origins_is_task_stack(walk->unwinder->origins, walk->sp - 1)
               ? walk_end_at_root(walk, ROOT_NEW_STACK)
               : walk_end(walk, END_NO_RULE);
}

static bool step(Walk *walk)
{
    if (!walk->unwinder->image)
        return step_by_record(walk);
    if (walk->unwinder->options.method == UNWIND_DWARF && walk_last_origin(walk).is_entry)
        return walk_end_at_root(walk, ROOT_RESET);
    if (walk->unwinder->lends_stacks &&
        kernel_code_is_exit(walk->unwinder->kernel, walk_last_node(walk)))
        return kernel_leave_system_call(walk);
    const Rule *rule = walk_rule_at(walk, frame_position(walk_last_frame(walk)));
    if (!rule && rom_name_at(image_rom(walk->unwinder->image), walk_last_frame(walk)->address))
        return step_from_unlisted_rom(walk);
    if (!rule)
        return step_from_outside(walk);
    if (rule->kind == RULE_ROOT &&
        !image_is_code(walk->unwinder->image, frame_position(walk_last_frame(walk))))
        return step_from_endless_outside(walk);
    if (!settle_condition(walk, &rule) || !settle_either(walk, &rule))
        return false;
    if (rule->kind == RULE_ROOT)
        return walk_end_at_root(walk,
                                walk_last_origin(walk).is_start_up ? ROOT_RESET : ROOT_NEW_STACK);
    if (may_have_switched(walk, rule))
        return step_after_switch(walk, rule);
    return rule->kind == RULE_STEP ? step_by_rule(walk, rule) : step_by_origin(walk, rule);
}

static bool note_argument(Walk *walk)
{
    const Arguments *arguments = walk->unwinder->arguments;
    const StackFrame *frame = walk_last_frame(walk);
    Place place;
    if (!arguments || walk->met_watched_function ||
        !arguments_find(arguments, frame_position(frame), &place))
        return true;
    walk->met_watched_function = true;
    if (place.in_memory)
        return !frame->sp ||
               walk_stack_word(walk, frame->sp + place.offset, &walk->stack->argument);
    bool is_at_hand = place_registers(place) & walk->unwinder->inherited &&
                      walk->registers[place.base].kind != LOCATION_LOST;
    return !is_at_hand || walk_register(walk, place.base, &walk->stack->argument);
}

void walk_to_end(Walk *walk)
{
    while (note_argument(walk) && step(walk))
        continue;
}

static bool start(Walk *walk)
{
    const Registers *core = &walk->snapshot->registers;
    if (registers_has(core, CPU_XPSR))
        walk->in_thread = core->value[CPU_XPSR] & XPSR_EXCEPTION_MASK ? FACT_FALSE : FACT_TRUE;
    for (unsigned number = 0; number < G_N_ELEMENTS(walk->registers); number++)
        walk->registers[number] = (Location){ LOCATION_CORE, number };

    uint32_t pc;
    uint32_t sp;
    if (!walk_core_register(walk, CPU_PC, &pc))
        return false;
    bool has_sp = walk_core_register(walk, CPU_SP, &sp);
    if (has_sp)
        walk_enter_stack(walk, sp);
    return walk_add_frame(walk, FRAME_HALTED, pc, 0) && has_sp;
}

void unwinder_walk(const Unwinder *unwinder, const Snapshot *snapshot, Stack *stack)
{
    memset(stack, 0, offsetof(Stack, frames));
    Walk walk = { .unwinder = unwinder, .snapshot = snapshot, .stack = stack };
    if (start(&walk))
        walk_to_end(&walk);
}
