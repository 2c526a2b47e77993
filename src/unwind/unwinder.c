/* Prepares the rules, and works out which registers they can need. */
#include "elf/rom.h"
#include "unwind/analysis/analysis.h"
#include "unwind/analysis/cfi_rules.h"
#include "unwind/walk.h"

static const RegisterSet ALWAYS_NEEDED = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_SP);
static const RegisterSet CALLEE_SAVED = 0x0FF0;
static const RegisterSet GENERAL = 0x1FFF;

/* The registers that `rule` reads, for itself and to hand on the `inherited` ones. */
static RegisterSet registers_read(const Rule *rule, RegisterSet inherited)
{
    RegisterSet registers = rule_registers(rule);
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        if (inherited & REGISTER_BIT(number))
            registers |= place_registers(rule->caller[number]);
    return registers;
}

static void find_registers(Unwinder *unwinder)
{
    const RuleTable *rules = unwinder->rules;
    /* An interrupted frame finds the other registers in the exception frame. */
    RegisterSet through_handlers = unwinder->options.through_interrupts ? CALLEE_SAVED : 0;
    RegisterSet for_arguments = unwinder->arguments ? arguments_registers(unwinder->arguments) : 0;
    unwinder->inherited |= for_arguments;
    unwinder->registers |= for_arguments;
    RegisterSet before;
    do {
        before = unwinder->inherited;
        for (RuleId id = 1; id <= rule_table_last_id(rules); id++) {
            const Rule *rule = rule_table_get(rules, id);
            RegisterSet read = registers_read(rule, before);
            unwinder->calls_out |= rule->flags & RULE_CALLS_OUT;
            unwinder->lends_stacks |= rule->flags & RULE_ON_OTHER_STACK;
            if (rule_table_serves_callers(rules, id))
                unwinder->inherited |= read & GENERAL;
            if (rule_table_serves_halts(rules, id)) {
                unwinder->inherited |= read & through_handlers;
                unwinder->registers |= read;
            }
        }
    } while (unwinder->inherited != before);
    unwinder->registers |= unwinder->calls_out ? REGISTER_BIT(CPU_LR) : 0;
}

static bool crosses_security(const CallGraph *calls)
{
    size_t count;
    const CallNode *nodes = call_graph_nodes(calls, &count);
    for (size_t i = 0; i < count; i++)
        if (nodes[i].crosses_security && nodes[i].function->file != ROM_FILE)
            return true;
    return false;
}

static void make_rules(Unwinder *unwinder)
{
    const Image *image = unwinder->image;
    unwinder->calls = call_graph_new(image);
    unwinder->origins = origins_new(image, unwinder->calls);
    unwinder->kernel = kernel_code_new(image, unwinder->calls);
    unwinder->rules = rule_table_new(image);
    if (unwinder->options.method == UNWIND_DWARF)
        cfi_rules_add_instructions(unwinder->rules, image);
    else
        analysis_add_rules(unwinder->rules, unwinder->calls, unwinder->origins, unwinder->kernel,
                           image);
    cfi_rules_add_calls(unwinder->rules, image);
    origins_settle(unwinder->origins);
    kernel_code_settle(unwinder->kernel);
    unwinder->lends_stacks = kernel_code_facts(unwinder->kernel)->has_system_calls;
    unwinder->calls_out = image_rom(image);
    unwinder->uses_trustzone = crosses_security(unwinder->calls);
}

static void init(Unwinder *unwinder, const Image *image, UnwindOptions options)
{
    *unwinder = (Unwinder){ .image = image, .options = options, .registers = ALWAYS_NEEDED };
    unwinder->outside = outside_code_new();
    if (options.method == UNWIND_FP) {
        unwinder->inherited = REGISTER_BIT(CPU_R7);
        unwinder->registers |= REGISTER_BIT(CPU_R7);
    }
    if (image) {
        make_rules(unwinder);
        find_registers(unwinder);
    }
}

static void clear(Unwinder *unwinder)
{
    outside_code_free(unwinder->outside);
    g_clear_pointer(&unwinder->arguments, arguments_free);
    g_clear_pointer(&unwinder->rules, rule_table_free);
    g_clear_pointer(&unwinder->kernel, kernel_code_free);
    g_clear_pointer(&unwinder->origins, origins_free);
    g_clear_pointer(&unwinder->calls, call_graph_free);
}

Unwinder *unwinder_new(const Image *image, UnwindOptions options)
{
    Unwinder *unwinder = g_new(Unwinder, 1);
    init(unwinder, image, options);
    return unwinder;
}

void unwinder_rebuild(Unwinder *unwinder)
{
    Arguments *arguments = g_steal_pointer(&unwinder->arguments);
    clear(unwinder);
    init(unwinder, unwinder->image, unwinder->options);
    unwinder->arguments = arguments;
    if (arguments)
        find_registers(unwinder);
}

void unwinder_free(Unwinder *unwinder)
{
    if (unwinder)
        clear(unwinder);
    g_free(unwinder);
}

void unwinder_watch_argument(Unwinder *unwinder, uint32_t entry)
{
    if (!unwinder->arguments)
        unwinder->arguments = arguments_new();
    arguments_add_function(unwinder->arguments, unwinder->image, entry);
    find_registers(unwinder);
}

const CallGraph *unwinder_call_graph(const Unwinder *unwinder)
{
    return unwinder->calls;
}

bool unwinder_stays_below_initial_sp(const Unwinder *unwinder)
{
    const VectorTable *vectors = unwinder->image ? image_file(unwinder->image, 0)->vectors : NULL;
    return !unwinder->lends_stacks &&
           (!vectors || origins_main_top(unwinder->origins, 0) == vectors->initial_sp);
}

RegisterSet unwinder_registers(const Unwinder *unwinder)
{
    return unwinder->registers;
}

static RegisterSet registers_of_choices(const Unwinder *unwinder, const Rule *rule)
{
    RegisterSet registers = registers_read(rule, unwinder->inherited);
    if (rule_is_choice(rule))
        registers |=
            registers_of_choices(unwinder, rule_table_get(unwinder->rules, rule->if_true)) |
            registers_of_choices(unwinder, rule_table_get(unwinder->rules, rule->if_false));
    return registers;
}

RegisterSet unwinder_registers_at(const Unwinder *unwinder, uint32_t pc)
{
    if (!unwinder->rules)
        return unwinder->registers;
    const Rule *rule = unwinder_rule_at(unwinder, pc & ~1u);
    if (!rule)
        return ALWAYS_NEEDED | (unwinder->calls_out ? REGISTER_BIT(CPU_LR) : 0);
    RegisterSet record = unwinder->options.method == UNWIND_FP ? REGISTER_BIT(CPU_R7) : 0;
    return ALWAYS_NEEDED | record | registers_of_choices(unwinder, rule);
}

const char *stack_end_describe(StackEnd end)
{
    static const char *const phrases[] = {
        [END_ROOT] = "reached the entry function",
        [END_INTERRUPT] = "reached an exception handler",
        [END_NEEDS_WORD] = "a word of the stack could not be read",
        [END_NEEDS_REGISTER] = "a register could not be read",
        [END_NO_RULE] = "no way to unwind from the last frame is known",
        [END_NEVER_SAVED] = "the last function did not save its return address",
        [END_BAD_FRAME] = "the stack holds no valid frame beyond the last one",
        [END_TOO_DEEP] = "the stack has too many frames",
    };
    return phrases[end];
}
