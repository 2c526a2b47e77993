#include "unwind/analysis/return_path.h"

enum { MAX_STEPS = 512, MAX_HELPER_STEPS = 16 };

typedef struct {
    uint32_t address;
    FrameState state;
} Path;

typedef struct {
    const Image *image;
    InstructionFetcher *fetch;
    void *data;
    GQueue paths;
    GHashTable *visited;
    bool is_incomplete; /* some path could not be followed to its end */
} Search;

/* Paths past a call come last, since other code may follow a call that never returns. */
static void add_path(Search *search, Path path, bool after_call)
{
    (after_call ? g_queue_push_tail : g_queue_push_head)(&search->paths,
                                                         g_memdup2(&path, sizeof path));
}

/* Whether the next instruction certainly runs after it. */
static bool is_straight(const ThumbInstruction *instruction)
{
    ThumbOperation operation = instruction->operation;
    return !thumb_is_call(instruction) && !(instruction->writes >> CPU_PC & 1) &&
           operation != THUMB_BRANCH && operation != THUMB_BRANCH_IF && operation != THUMB_IT &&
           operation != THUMB_TABLE_BRANCH && operation != THUMB_UNKNOWN && operation != THUMB_TRAP;
}

/* A short helper with no branches may push or pop for its caller. Other callees are taken to follow
 * the usual convention. */
static void pass_call(const Search *search, const ThumbInstruction *call, FrameState *state)
{
    FrameState inside = *state;
    frame_state_clobber(&inside, 1u << CPU_LR);
    ThumbInstruction next = *call;
    uint32_t address = call->immediate;
    for (int i = 0; call->operation == THUMB_CALL && i < MAX_HELPER_STEPS; i++) {
        if (!search->fetch(search->data, address, &next) || !is_straight(&next))
            break;
        frame_state_execute(&inside, &next, address, search->image);
        address += next.length;
    }
    if (next.operation == THUMB_ADD_IMMEDIATE && next.rd == CPU_PC && next.rn == CPU_LR)
        *state = inside;
    else
        frame_state_clobber(state, SCRATCH_REGISTERS);
}

/* Where `value`, which `number` holds for the caller, is at the start of the path. */
static Place place_of(Value value, unsigned number, int32_t frame_size)
{
    if (value.base == VALUE_CALLER_WORD && (int32_t)value.offset < frame_size)
        return place_new(BASE_CFA, (int32_t)value.offset - frame_size, true);
    return value_is_entry(value, number) ? place_new(number, 0, false) : PLACE_LOST;
}

/* False unless a jump to `pc` is a return. */
static bool make_rule(const FrameState *state, Value pc, Rule *rule)
{
    Value sp = state->registers[CPU_SP];
    int32_t frame_size = (int32_t)sp.offset;
    if (sp.base != CPU_SP || frame_size < -4 * MAX_HELPER_STEPS || frame_size > PLACE_MAX_OFFSET ||
        state->may_have_switched)
        return false;
    *rule = rule_new(RULE_STEP);
    for (unsigned number = 0; number < CPU_SP; number++)
        rule->caller[number] = place_of(state->registers[number], number, frame_size);
    rule->caller[CPU_SP] = place_new(CPU_SP, frame_size, false);
    rule->caller[CPU_LR] = place_of(pc, CPU_LR, frame_size);
    return place_is_known(rule->caller[CPU_LR]);
}

/* Takes no conditional branch, but notes each. Returns whether it came to a return. */
static bool follow(Search *search, Path path, Rule *rule)
{
    bool may_be_conditional = false;
    while (g_hash_table_add(search->visited, GUINT_TO_POINTER(path.address))) {
        ThumbInstruction instruction;
        if (g_hash_table_size(search->visited) > MAX_STEPS ||
            !search->fetch(search->data, path.address, &instruction)) {
            search->is_incomplete = true;
            return false;
        }
        Value pc = frame_state_execute(&path.state, &instruction, path.address, search->image);
        ThumbOperation operation = instruction.operation;
        path.address += instruction.length;
        may_be_conditional |= operation == THUMB_IT;
        if (thumb_is_call(&instruction)) {
            pass_call(search, &instruction, &path.state);
            add_path(search, path, true);
            return false;
        }
        if (operation == THUMB_BRANCH_IF) {
            add_path(search, (Path){ instruction.immediate, path.state }, false);
        } else if (operation == THUMB_BRANCH) {
            search->is_incomplete |= may_be_conditional;
            path.address = instruction.immediate;
        } else if (operation != THUMB_IT && !is_straight(&instruction)) {
            search->is_incomplete = true;
            return instruction.writes >> CPU_PC & 1 && make_rule(&path.state, pc, rule);
        }
    }
    return false;
}

Rule return_path_rule(const Image *image, uint32_t address, bool after_call,
                      InstructionFetcher *fetch, void *data)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    Search search = { image, fetch, data, G_QUEUE_INIT, visited, false };
    Path start = { address, frame_state_at_entry() };
    frame_state_clobber(&start.state, after_call ? SCRATCH_REGISTERS : 0);
    add_path(&search, start, after_call);
    Rule rule;
    bool is_found = false;
    while (!is_found && search.paths.length) {
        g_autofree Path *path = g_queue_pop_head(&search.paths);
        is_found = follow(&search, *path, &rule);
    }
    g_queue_clear_full(&search.paths, g_free);
    return is_found ? rule : rule_new(search.is_incomplete ? RULE_UNKNOWN : RULE_ROOT);
}
