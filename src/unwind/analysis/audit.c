#include "unwind/analysis/audit.h"

#include "elf/code.h"
#include "unwind/analysis/callers.h"
#include "unwind/analysis/main_program.h"
#include "unwind/analysis/naked.h"
#include "unwind/walk.h"

struct Audit {
    GArray *gaps;  /* of Gap */
    GArray *naked; /* of InstrumentedNaked */
    FrameRecordCounts records;
    bool zeroes_r7;
};

/* What one function's rules add up to. */
typedef struct {
    Gap gap;
    unsigned calls;
    unsigned flags_anywhere;
    unsigned flags_at_every_call;
    unsigned flags_at_last_exit;
    bool is_root;
    bool is_reached;
    bool has_computed_jump;
    bool gap_may_last; /* it holds a loop or a sleep */
} RuleSummary;

/* A walk gets past these by knowing the function's origin, or its callers. */
static bool is_bridged(const Unwinder *unwinder, const Rule *rule, uint32_t address)
{
    const Origin *origin = origins_at(unwinder->origins, address);
    const CallNode *node = call_graph_node_at(unwinder->calls, address);
    if ((origin->is_handler || origin->is_start_up) && !origin->is_called)
        return true;
    if (origin->is_start_up && rule && rule->gap == GAP_SWITCHES_STACK)
        return true;
    if (!rule || rule->kind != RULE_NEVER_SAVED)
        return false;
    bool is_thread = origin->never_returns && !origin->is_called && !node->is_in_variable;
    return origin->is_start_up || is_thread ||
           (place_is_known(rule->caller[CPU_SP]) && callers_can_be_told(unwinder, node));
}

static GapCause find_cause(const Unwinder *unwinder, const Rule *rule, uint32_t address)
{
    const RuleTable *rules = unwinder->rules;
    const Origin *origin = origins_at(unwinder->origins, address);
    if (is_bridged(unwinder, rule, address))
        return GAP_NONE;
    if (!rule)
        return GAP_UNREACHED;
    if (rule->flags & RULE_AFTER_CONTROL &&
        !(rule->caller[CPU_LR].in_memory && origin->never_returns))
        return GAP_SWITCHES_STACK;
    if (rule->kind != RULE_CONDITIONAL)
        return rule->gap;
    GapCause cause = rule_table_get(rules, rule->if_true)->gap;
    return cause ? cause : rule_table_get(rules, rule->if_false)->gap;
}

/* Unreached code is mostly dead, so any other cause is more worth telling. */
static void note_gap(Gap *gap, GapCause cause, const Sweep *sweep)
{
    if (gap->affected++ == 0 || (gap->cause == GAP_UNREACHED && cause != GAP_UNREACHED)) {
        gap->cause = cause;
        gap->address = sweep->address;
    }
}

static bool is_filler(const ThumbInstruction *instruction)
{
    return instruction->operation == THUMB_NOP || instruction->operation == THUMB_TRAP;
}

static bool is_computed_jump(const ThumbInstruction *instruction)
{
    bool is_return = instruction->rn == CPU_LR || instruction->rn == CPU_SP;
    return instruction->operation == THUMB_TABLE_BRANCH ||
           (instruction->writes >> CPU_PC & 1 && !is_return);
}

/* A branch to itself is rather a trap for what cannot happen. */
static bool may_wait(const Sweep *sweep)
{
    const ThumbInstruction *instruction = &sweep->instruction;
    bool is_branch =
        instruction->operation == THUMB_BRANCH || instruction->operation == THUMB_BRANCH_IF;
    return sleep_starts_at(sweep->image, sweep->address) ||
           (is_branch && instruction->immediate < sweep->address &&
            range_contains(sweep->range, instruction->immediate));
}

static void summarize_instruction(RuleSummary *summary, const Unwinder *unwinder,
                                  const Sweep *sweep)
{
    const ThumbInstruction *instruction = &sweep->instruction;
    const RuleTable *rules = unwinder->rules;
    const Rule *rule = rule_table_at(rules, sweep->address);
    if (!rule && is_filler(instruction))
        return;
    summary->gap.total++;
    GapCause cause = find_cause(unwinder, rule, sweep->address);
    const Rule *call = rule_table_at(rules, sweep->address + instruction->length - 1);
    if (call && find_cause(unwinder, call, sweep->address)) {
        summary->gap.hides_callers = true;
        cause = cause ? cause : call->gap;
    }
    if (cause) {
        note_gap(&summary->gap, cause, sweep);
        summary->gap_may_last |= may_wait(sweep);
    }
    if (!rule)
        return;

    summary->is_reached = true;
    summary->has_computed_jump |= is_computed_jump(instruction);
    summary->is_root |= rule->kind == RULE_ROOT;
    summary->flags_anywhere |= rule->flags;
    if (call) {
        summary->calls++;
        summary->flags_at_every_call &= call->flags;
    }
    bool jumps_out = instruction->operation == THUMB_BRANCH
                         ? !range_contains(sweep->range, instruction->immediate)
                         : instruction->writes >> CPU_PC & 1;
    if (call || jumps_out)
        summary->flags_at_last_exit = rule->flags;
}

static RuleSummary summarize_function(const Unwinder *unwinder, const Symbol *function, Range range)
{
    RuleSummary summary = { .gap.function = function, .flags_at_every_call = ~0u };
    for (Sweep sweep = sweep_new(unwinder->image, range); sweep_next(&sweep);)
        summarize_instruction(&summary, unwinder, &sweep);
    bool is_dead_code =
        summary.gap.cause == GAP_UNREACHED && summary.is_reached && !summary.has_computed_jump;
    if (is_dead_code)
        summary.gap.affected = 0;
    return summary;
}

/* A kernel's first task or a context switch takes a few instructions, and cannot be written
 * without the gap. */
static bool is_brief_switch(const RuleSummary *summary)
{
    return summary->gap.cause == GAP_SWITCHES_STACK && !summary->gap.hides_callers &&
           !summary->gap_may_last;
}

static bool has_record(const RuleSummary *summary)
{
    return summary->flags_anywhere & RULE_HAS_RECORD;
}

static void count_record(FrameRecordCounts *counts, const RuleSummary *summary)
{
    const Symbol *function = summary->gap.function;
    if (has_record(summary)) {
        counts->with_record++;
        return;
    }
    if (summary->flags_anywhere & summary->flags_at_every_call & RULE_R7_IN_FRAME) {
        counts->misplaced++;
    } else if (summary->calls) {
        counts->without_record++;
    } else {
        return;
    }
    if (!counts->example || function->range.size > counts->example->range.size)
        counts->example = function;
}

static bool is_by_gcc_alone(const ImageFile *file)
{
    for (const char *const *producer = file->producers; *producer; producer++)
        if (!g_str_has_prefix(*producer, "GCC"))
            return false;
    return file->producers[0];
}

/* GCC's r7 is a record by chance, where a function has no locals and saves nothing else. */
static bool is_built_for_walk(const FrameRecordCounts *counts, const RuleSummary *main)
{
    if (counts->is_by_gcc_alone || counts->misplaced >= counts->with_record)
        return false;
    return main->calls ? has_record(main) : counts->with_record > counts->without_record;
}

Audit *audit_new(const Image *image)
{
    g_autoptr(Unwinder) unwinder = unwinder_new(image, (UnwindOptions){ .method = UNWIND_AUTO });
    Audit *audit = g_new(Audit, 1);
    *audit = (Audit){ .gaps = g_array_new(FALSE, FALSE, sizeof(Gap)),
                      .naked = naked_find_instrumented(image, unwinder->rules, unwinder->origins) };
    const Symbol *main_symbol = image_find_symbol(image, "main");
    RuleSummary main = { 0 };
    g_autofree bool *is_in_program = main_program_find(image, unwinder->calls, unwinder->origins);
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        RuleSummary summary =
            summarize_function(unwinder, &functions[i], sweep_own_range(image, i));
        uint32_t entry = functions[i].range.address;
        if (entry == image_file(image, 0)->entry)
            audit->zeroes_r7 = summary.flags_at_last_exit & RULE_R7_IS_ZERO;
        if (summary.is_root)
            continue;
        if (main_symbol && entry == main_symbol->range.address)
            main = summary;
        summary.gap.is_negligible = !is_in_program[i] || is_brief_switch(&summary);
        if (summary.gap.affected)
            g_array_append_val(audit->gaps, summary.gap);
        count_record(&audit->records, &summary);
    }
    audit->records.is_by_gcc_alone = is_by_gcc_alone(image_file(image, 0));
    audit->records.is_built_for_walk = is_built_for_walk(&audit->records, &main);
    return audit;
}

void audit_free(Audit *audit)
{
    g_array_unref(audit->gaps);
    g_array_unref(audit->naked);
    g_free(audit);
}

const Gap *audit_gaps(const Audit *audit, size_t *count)
{
    *count = audit->gaps->len;
    return (const Gap *)audit->gaps->data;
}

FrameRecordCounts audit_records(const Audit *audit)
{
    return audit->records;
}

bool audit_zeroes_r7(const Audit *audit)
{
    return audit->zeroes_r7;
}

const InstrumentedNaked *audit_instrumented_naked(const Audit *audit, size_t *count)
{
    *count = audit->naked->len;
    return (const InstrumentedNaked *)audit->naked->data;
}
