#include "unwind/analysis/analysis.h"

#include "unwind/analysis/flow_edges.h"
#include "unwind/analysis/jump_table.h"
#include "unwind/code_map.h"
#include "unwind/throw.h"

/* Callees are analysed first, by recursion. Deeper ones are taken to follow the usual convention.
 */
enum { MAX_NESTING = 256 };

/* Compiled code takes about one step for each byte. */
enum { STEPS_PER_BYTE = 32, SPARE_STEPS = 1 << 16 };

typedef struct {
    Summary summary;
    bool has_rules;
} Callee;

typedef struct {
    FlowHost host; /* first, so that it leads back here */
    RuleTable *table;
    CallGraph *calls;
    Origins *origins;
    KernelCode *kernel;
    GHashTable *callees; /* by entry address */
    GPtrArray *exits;    /* the FrameStates that summaries point to */
    unsigned nesting;
} Analysis;

/* What holds for all of one flow's rules. */
typedef struct {
    const Flow *flow;
    bool is_root;
    bool trusts_stack;
    bool is_switch_helper;
    bool throws;
} Setting;

static const Summary ORDINARY = { .returns = true, .clobbers = SCRATCH_REGISTERS };
static const Summary OUTSIDE = { .returns = true,
                                 .leaves_image = true,
                                 .clobbers = SCRATCH_REGISTERS };

static Rule root_rule(const FrameState *state)
{
    Rule rule = rule_new(RULE_ROOT);
    if (value_equal(state->registers[CPU_R7], (Value){ VALUE_CONSTANT, 0 }))
        rule.flags = RULE_R7_IS_ZERO;
    return rule;
}

static Rule rule_from_state(const Setting *setting, const FrameState *state)
{
    if (setting->is_root)
        return root_rule(state);
    Rule rule = frame_state_rule(state, setting->flow->written);
    /* Start-up code that takes a new stack for good has given up its callers. */
    if (rule.gap == GAP_SWITCHES_STACK && !setting->flow->summary.returns)
        return root_rule(state);
    if (!setting->trusts_stack) {
        rule.flags |= state->may_have_switched & SWITCHED_BY_CONTROL ? RULE_AFTER_CONTROL : 0;
        rule.flags |= state->may_have_switched & SWITCHED_BY_PSP ? RULE_AFTER_PSP : 0;
    }
    if (rule.kind == RULE_NEVER_SAVED && setting->is_switch_helper) {
        rule.kind = RULE_STEP;
        rule.gap = GAP_NONE;
        rule.flags |= RULE_SKIPS_TABLE;
        rule.caller[CPU_LR] = place_new(CPU_LR, 0, false);
    }
    return rule;
}

/* Asks for the flags only if no rule is right for both outcomes. */
static Rule rule_in_it_block(RuleTable *table, const Setting *setting, const FlowNode *if_true,
                             const FlowNode *if_false)
{
    FrameState either = if_true->state;
    frame_state_join(&either, &if_false->state);
    Rule first = rule_from_state(setting, &if_true->state);
    Rule second = rule_from_state(setting, &if_false->state);
    Rule both = rule_from_state(setting, &either);
    if ((rule_is_gap(&first) && rule_is_gap(&second)) || if_true->it_state != if_false->it_state ||
        (!rule_is_gap(&both) && place_equal(first.caller[CPU_SP], second.caller[CPU_SP])))
        return both;
    Rule rule = rule_new(RULE_CONDITIONAL);
    rule.condition = if_true->it_state >> 4 & 0xE;
    rule.if_true = rule_table_intern(table, &first);
    rule.if_false = rule_table_intern(table, &second);
    return rule;
}

static Rule rule_of_call(const Setting *setting, const FlowNode *node)
{
    FrameState state = node->state;
    frame_state_clobber(&state, node->callee->clobbers & SCRATCH_REGISTERS);
    Rule rule = rule_from_state(setting, &state);
    if (node->callee->leaves_image)
        rule.flags |= RULE_CALLS_OUT;
    if (setting->throws && throw_has_registers_at_top(&rule))
        rule.flags |= RULE_THROWS;
    return rule;
}

static void add_node_rules(Analysis *analysis, const Setting *setting, const FlowNode *node)
{
    RuleTable *table = analysis->table;
    if (node->is_call) {
        Rule rule = rule_of_call(setting, node);
        rule_table_merge(table, node->address + node->instruction.length - 1, &rule);
    }
    if (node->calls_back)
        return;
    const FlowNode *twin =
        node->it_state ? flow_node_at(setting->flow, node->address, !node->outcome) : NULL;
    if (twin && node->is_other)
        twin = twin->other;
    if (twin && !node->outcome)
        return;
    Rule rule = twin ? rule_in_it_block(table, setting, node, twin)
                     : rule_from_state(setting, &node->state);
    rule_table_merge(table, node->address, &rule);
}

/* NULL unless the flow starts at a function's entry. */
static Origin *origin_of(const Analysis *analysis, const Flow *flow)
{
    return call_graph_pointee(analysis->calls, flow->entry | 1)
               ? origins_at(analysis->origins, flow->entry)
               : NULL;
}

static void add_edges(Analysis *analysis, const Flow *flow)
{
    Origin *origin = origin_of(analysis, flow);
    bool loses_caller = flow_edges_record(flow, analysis->calls, origin && origin->is_entry);
    if (origin)
        origin->loses_caller = loses_caller;
}

static void add_rules(Analysis *analysis, const Flow *flow)
{
    const Symbol *function = image_function_at(analysis->host.image, flow->entry);
    Origin *origin = origin_of(analysis, flow);
    if (origin)
        origin->never_returns = !flow->summary.returns;
    Setting setting = {
        .flow = flow,
        .is_root = origin && origin->is_entry,
        /* A handler always runs on the MSP, and a return shows that the frame stayed in reach. */
        .trusts_stack = flow->returns_after_switch || (origin && origin->is_handler),
        .is_switch_helper = jump_table_of_helper(function, 0).entry_size,
        .throws = throw_is_wrapper(function),
    };
    for (size_t i = 0; i < flow->nodes->len; i++)
        add_node_rules(analysis, &setting, flow->nodes->pdata[i]);
}

static void analyse(Analysis *analysis, Callee *callee, uint32_t entry, bool is_called)
{
    callee->has_rules = true; /* so that recursion ends here */
    analysis->nesting++;
    g_autoptr(Flow) flow = flow_new(&analysis->host, entry);
    analysis->nesting--;
    add_edges(analysis, flow);
    kernel_code_add_flow(analysis->kernel, flow);
    callee->summary = flow->summary;
    if (flow->summary.exit) {
        FrameState *exit = g_memdup2(flow->summary.exit, sizeof *exit);
        g_ptr_array_add(analysis->exits, exit);
        callee->summary.exit = exit;
    }
    /* Code that moves its caller's sp may be an epilogue, whose rules come from those who jump. */
    callee->has_rules = is_called || !flow->summary.exit;
    if (callee->has_rules && !flow->summary.is_fragment && !flow->is_cut_short)
        add_rules(analysis, flow);
}

static const Summary *summarize(FlowHost *host, uint32_t entry, bool is_called)
{
    Analysis *analysis = (Analysis *)host;
    if (!image_is_code(host->image, entry))
        return &OUTSIDE;
    Callee *callee = g_hash_table_lookup(analysis->callees, GUINT_TO_POINTER(entry));
    if (callee && (callee->has_rules || !is_called))
        return &callee->summary;
    if (analysis->nesting == MAX_NESTING)
        return &ORDINARY;
    if (!callee) {
        callee = g_new(Callee, 1);
        *callee = (Callee){ .summary = ORDINARY };
        g_hash_table_insert(analysis->callees, GUINT_TO_POINTER(entry), callee);
    }
    analyse(analysis, callee, entry, is_called);
    return &callee->summary;
}

static void note_case(FlowHost *host, uint32_t target, uint32_t return_address)
{
    rule_table_add_case(((Analysis *)host)->table, target, return_address);
}

static size_t count_code_bytes(const Image *image)
{
    size_t count, bytes = 0;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        bytes += segments[i].executable ? segments[i].range.size : 0;
    return MIN(bytes, CODE_MAP_MAX_BYTES);
}

void analysis_add_rules(RuleTable *table, CallGraph *calls, Origins *origins, KernelCode *kernel,
                        const Image *image)
{
    Analysis analysis = {
        .host = { .image = image,
                  .has_landing_pads = throw_is_linked(image),
                  .steps_left = STEPS_PER_BYTE * count_code_bytes(image) + SPARE_STEPS,
                  .summarize = summarize,
                  .note_case = note_case },
        .table = table,
        .calls = calls,
        .origins = origins,
        .kernel = kernel,
        .callees = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .exits = g_ptr_array_new_with_free_func(g_free),
    };
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        summarize(&analysis.host, functions[i].range.address, false);
    g_ptr_array_unref(analysis.exits);
    g_hash_table_unref(analysis.callees);
}
