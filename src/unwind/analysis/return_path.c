#include "unwind/analysis/return_path.h"

enum { MAX_STEPS = 512 };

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
    if (after_call)
        frame_state_clobber(&path.state, SCRATCH_REGISTERS);
    (after_call ? g_queue_push_tail : g_queue_push_head)(&search->paths,
                                                         g_memdup2(&path, sizeof path));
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
    if (sp.base != CPU_SP || frame_size < 0 || frame_size > PLACE_MAX_OFFSET ||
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
            add_path(search, path, true);
            return false;
        }
        if (operation == THUMB_BRANCH_IF) {
            add_path(search, (Path){ instruction.immediate, path.state }, false);
        } else if (operation == THUMB_BRANCH) {
            search->is_incomplete |= may_be_conditional;
            path.address = instruction.immediate;
        } else if (instruction.writes >> CPU_PC & 1 || operation == THUMB_TABLE_BRANCH ||
                   operation == THUMB_UNKNOWN || operation == THUMB_TRAP) {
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
    add_path(&search, (Path){ address, frame_state_at_entry() }, after_call);
    Rule rule;
    bool is_found = false;
    while (!is_found && search.paths.length) {
        g_autofree Path *path = g_queue_pop_head(&search.paths);
        is_found = follow(&search, *path, &rule);
    }
    g_queue_clear_full(&search.paths, g_free);
    return is_found ? rule : rule_new(search.is_incomplete ? RULE_UNKNOWN : RULE_ROOT);
}
