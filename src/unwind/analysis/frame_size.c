#include "unwind/analysis/frame_size.h"

#include "elf/code.h"
#include "elf/rom.h"
#include "elf/symbols.h"
#include "unwind/walk.h"

static bool size_by_rule(const Rule *rule, uint32_t *bytes)
{
    if (!rule || (rule->kind != RULE_STEP && rule->kind != RULE_NEVER_SAVED))
        return false;
    Place cfa = rule->caller[CPU_SP];
    *bytes = MAX(cfa.offset, 0);
    return cfa.base == CPU_SP && !cfa.in_memory;
}

bool unwinder_frame_size(const Unwinder *unwinder, const StackFrame *frame, uint32_t *bytes)
{
    uint32_t position = frame->address - (frame->kind == FRAME_CALLER);
    return unwinder->rules && size_by_rule(rule_table_at(unwinder->rules, position), bytes);
}

FrameSizes unwinder_frame_sizes(const Unwinder *unwinder)
{
    FrameSizes sizes = { .some_vary = !unwinder->rules };
    for (RuleId id = 1; unwinder->rules && id <= rule_table_last_id(unwinder->rules); id++) {
        const Rule *rule = rule_table_get(unwinder->rules, id);
        uint32_t bytes;
        if (size_by_rule(rule, &bytes))
            sizes.largest = MAX(sizes.largest, bytes);
        else
            sizes.some_vary |= rule->kind == RULE_STEP;
    }
    return sizes;
}

/* Depths that are not numbers of bytes. Sums with UNBOUNDED stay above any real depth. */
enum { UNVISITED = 0, NO_SWITCH = -1, UNBOUNDED = 1 << 30 };

typedef struct {
    const Unwinder *unwinder;
    const Symbol *functions;
    int64_t *depths; /* by function: one more than its depth, or NO_SWITCH */
} Search;

static int64_t bytes_pushed(const ThumbInstruction *instruction)
{
    switch (instruction->operation) {
    case THUMB_STORE:
        return instruction->rn == CPU_SP ? MAX(-instruction->writeback, 0) : 0;
    case THUMB_ADD_IMMEDIATE:
        return instruction->rd == CPU_SP && instruction->rn == CPU_SP
                   ? MAX(-(int64_t)(int32_t)instruction->immediate, 0)
                   : 0;
    case THUMB_ADD:
    case THUMB_SUBTRACT:
        return instruction->rd == CPU_SP ? UNBOUNDED : 0;
    default:
        return 0;
    }
}

static int64_t search_function(Search *search, const Symbol *function, unsigned level);

static int64_t search_instruction(Search *search, const Symbol *function,
                                  const ThumbInstruction *instruction, unsigned level)
{
    ThumbOperation operation = instruction->operation;
    if (operation == THUMB_SELECT_STACK)
        return 0;
    if (operation != THUMB_CALL && operation != THUMB_BRANCH && operation != THUMB_BRANCH_IF)
        return NO_SWITCH;
    const Symbol *callee = image_function_at(search->unwinder->image, instruction->immediate);
    return callee && callee != function && level < STACK_MAX_FRAMES
               ? search_function(search, callee, level + 1)
               : NO_SWITCH;
}

static int64_t search_function(Search *search, const Symbol *function, unsigned level)
{
    const Image *image = search->unwinder->image;
    size_t index = function - search->functions;
    int64_t *known = &search->depths[index];
    if (*known != UNVISITED)
        return *known == NO_SWITCH ? NO_SWITCH : *known - 1;
    *known = NO_SWITCH;
    int64_t deepest = NO_SWITCH;
    int64_t pushed = 0; /* stands in where no rule has a size, as in the entry function */
    for (Sweep sweep = sweep_new(image, sweep_own_range(image, index)); sweep_next(&sweep);) {
        pushed += bytes_pushed(&sweep.instruction);
        int64_t below = search_instruction(search, function, &sweep.instruction, level);
        if (below == NO_SWITCH)
            continue;
        uint32_t own;
        bool is_ruled = size_by_rule(rule_table_at(search->unwinder->rules, sweep.address), &own);
        deepest = MAX(deepest, below + (is_ruled ? own : pushed));
    }
    *known = deepest == NO_SWITCH ? NO_SWITCH : deepest + 1;
    return deepest;
}

bool unwinder_depth_at_stack_switch(const Unwinder *unwinder, uint32_t function, uint32_t *bytes)
{
    const Symbol *start = unwinder->rules ? image_function_at(unwinder->image, function) : NULL;
    if (!start)
        return false;
    size_t count;
    const Symbol *functions = image_functions(unwinder->image, &count);
    g_autofree int64_t *depths = g_new0(int64_t, count);
    int64_t depth = search_function(&(Search){ unwinder, functions, depths }, start, 0);
    if (depth == NO_SWITCH || depth >= UNBOUNDED)
        return false;
    *bytes = depth;
    return true;
}

static bool writes_msp(const Sweep *sweep)
{
    enum { SYSM_OFFSET = 2, SYSM_MSP = 8 };
    uint8_t sysm;
    return sweep->instruction.operation == THUMB_SELECT_STACK &&
           image_read(sweep->image, sweep->address + SYSM_OFFSET, &sysm, 1) && sysm == SYSM_MSP;
}

bool image_resets_msp(const Image *image)
{
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (functions[i].file == ROM_FILE ||
            functions[i].range.address == image_file(image, functions[i].file)->entry)
            continue;
        for (Sweep sweep = sweep_new(image, sweep_own_range(image, i)); sweep_next(&sweep);)
            if (writes_msp(&sweep))
                return true;
    }
    return false;
}
