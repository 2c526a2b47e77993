/* Prints as JSON what a part of the unwinder makes of a file, for tests to compare with others:
 *
 *   inspect code ELF    each instruction, decoded
 *   inspect calls ELF   where the analysis and the compiler's CFI disagree about a call
 *   inspect graph ELF   each function's frame size, and whom it calls
 *   inspect audit ELF   the audit's findings */
#include <jansson.h>

#include "elf/code.h"
#include "unwind/analysis/analysis.h"
#include "unwind/analysis/audit.h"
#include "unwind/analysis/cfi_rules.h"
#include "unwind/unwind.h"

static const char *const OPERATIONS[] = {
    [THUMB_UNKNOWN] = "unknown",
    [THUMB_OTHER] = "other",
    [THUMB_NOP] = "nop",
    [THUMB_CONSTANT] = "constant",
    [THUMB_MOVE_TOP] = "move top",
    [THUMB_ADD_IMMEDIATE] = "add immediate",
    [THUMB_ADD] = "add",
    [THUMB_SUBTRACT] = "subtract",
    [THUMB_SHIFT_LEFT] = "shift left",
    [THUMB_NEGATE] = "negate",
    [THUMB_LOAD] = "load",
    [THUMB_STORE] = "store",
    [THUMB_LOAD_INDEXED] = "load indexed",
    [THUMB_IT] = "it",
    [THUMB_BRANCH] = "branch",
    [THUMB_BRANCH_IF] = "branch if",
    [THUMB_TABLE_BRANCH] = "table branch",
    [THUMB_CALL] = "call",
    [THUMB_CALL_REGISTER] = "call register",
    [THUMB_SELECT_STACK] = "select stack",
    [THUMB_SET_PSP] = "other",
    [THUMB_TRAP] = "trap",
};

static void print_instruction(const Sweep *sweep)
{
    const ThumbInstruction *instruction = &sweep->instruction;
    printf("[%u, %u, \"%s\", %u, %u, %u, %u, %d, %d, [", sweep->address, instruction->length,
           OPERATIONS[instruction->operation], instruction->writes, instruction->reads,
           instruction->rn, instruction->immediate, instruction->writeback,
           instruction->sets_flags);
    for (unsigned i = 0; i < instruction->count; i++)
        printf("%s%u", i ? ", " : "", instruction->list[i]);
    puts("]]");
}

/* A line for each instruction. */
static void print_code(const Image *image)
{
    size_t count;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        for (Sweep sweep = sweep_new(image, segments[i].range); sweep_next(&sweep);)
            print_instruction(&sweep);
}

/* Where r7 is a frame pointer the two count from different registers, but find the same slots. */
static bool agree(const Rule *analysed, const Rule *described)
{
    Place cfa = analysed->caller[CPU_SP];
    return place_equal(analysed->caller[CPU_LR], described->caller[CPU_LR]) &&
           (cfa.base != described->caller[CPU_SP].base ||
            place_equal(cfa, described->caller[CPU_SP]));
}

static void print_calls(const Image *image)
{
    RuleTable *analysed = rule_table_new(image), *described = rule_table_new(image);
    g_autoptr(CallGraph) calls = call_graph_new(image);
    Origins *origins = origins_new(image, calls);
    KernelCode *kernel = kernel_code_new(image, calls);
    analysis_add_rules(analysed, calls, origins, kernel, image);
    kernel_code_free(kernel);
    cfi_rules_add_calls(described, image);
    json_t *differing = json_array(), *missing = json_array();
    int compared = 0;
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        for (Sweep sweep = sweep_new(image, sweep_own_range(image, i)); sweep_next(&sweep);) {
            uint32_t last_byte = sweep.address + sweep.instruction.length - 1;
            const Rule *ours = rule_table_at(analysed, last_byte);
            const Rule *theirs = rule_table_at(described, last_byte);
            bool is_long_jump = sweep.instruction.operation == THUMB_CALL &&
                                range_contains(sweep.range, sweep.instruction.immediate);
            if (!theirs || theirs->kind != RULE_STEP || is_long_jump)
                continue;
            compared++;
            if (!ours || !agree(ours, theirs))
                json_array_append_new(
                    ours && ours->kind == RULE_STEP ? differing : missing,
                    json_sprintf("%s %08x", functions[i].raw_name, sweep.address));
        }
    }
    json_auto_t *result =
        json_pack("{si so so}", "compared", compared, "differing", differing, "missing", missing);
    json_dumpf(result, stdout, 0);
    origins_free(origins);
    rule_table_free(described);
    rule_table_free(analysed);
}

static void print_graph(const Image *image)
{
    g_autoptr(Unwinder) unwinder = unwinder_new(image, (UnwindOptions){ 0 });
    size_t count;
    const CallNode *nodes = call_graph_nodes(unwinder_call_graph(unwinder), &count);
    json_auto_t *result = json_object();
    for (const CallNode *node = nodes; node < nodes + count; node++) {
        json_t *callees = json_array();
        for (const GSList *link = node->out; link; link = link->next) {
            const CallEdge *edge = link->data;
            json_array_append_new(callees, json_string(edge->to->function->raw_name));
        }
        json_t *size = node->has_frame_size ? json_integer(node->frame_size) : json_null();
        json_object_set_new(result, node->function->raw_name,
                            json_pack("{so so}", "frame_size", size, "callees", callees));
    }
    json_dumpf(result, stdout, 0);
}

static json_t *describe_gaps(const Image *image, const Audit *audit)
{
    size_t count;
    const Gap *gaps = audit_gaps(audit, &count);
    json_t *result = json_object();
    for (const Gap *gap = gaps; gap < gaps + count; gap++)
        json_object_set_new(result, symbol_name(image, gap->function),
                            json_pack("{ss sI si si sb}", "cause", gap_cause_describe(gap->cause),
                                      "address", (json_int_t)gap->address, "affected",
                                      gap->affected, "total", gap->total, "hides_callers",
                                      gap->hides_callers));
    return result;
}

static json_t *describe_naked(const Image *image, const Audit *audit)
{
    size_t count;
    const InstrumentedNaked *naked = audit_instrumented_naked(audit, &count);
    json_t *result = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(
            result, symbol_name(image, naked[i].function),
            json_string(naked[i].kind == INSTRUMENTED_BY_HOOK ? "hook" : "counter"));
    return result;
}

static void print_audit(const Image *image)
{
    g_autoptr(Audit) audit = audit_new(image);
    json_auto_t *result =
        json_pack("{so so sb sb}", "gaps", describe_gaps(image, audit), "naked",
                  describe_naked(image, audit), "zeroes_r7", audit_zeroes_r7(audit),
                  "is_built_for_walk", audit_records(audit).is_built_for_walk);
    json_dumpf(result, stdout, 0);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = argc > 2 ? image_open((const char *const *)argv + 2, &error) : NULL;
    if (!image) {
        g_printerr("inspect: %s\n",
                   error ? error->message : "give code, calls, graph or audit, and an ELF");
        return 2;
    }
    if (g_str_equal(argv[1], "code"))
        print_code(image);
    else if (g_str_equal(argv[1], "calls"))
        print_calls(image);
    else if (g_str_equal(argv[1], "graph"))
        print_graph(image);
    else
        print_audit(image);
    return 0;
}
