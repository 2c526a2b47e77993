#include "unwind/analysis/path_summary.h"

#include "elf/code.h"
#include "elf/symbols.h"

enum { MAX_INSTRUCTIONS = 4096, MAX_CALL_DEPTH = 4, MAX_BYTES_AFTER_MASKING = 48 };

typedef struct {
    const Image *image;
    unsigned *budget;
    unsigned depth;
    GArray *pending; /* of addresses */
    PathSummary paths;
} Search;

static PathSummary search_from(const Image *image, uint32_t start, unsigned *budget,
                               unsigned depth);

static bool is_entry(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    return function && function->range.address == address;
}

/* Compilers put data or the next function behind a call that they know never comes back. */
static bool code_follows_call(const Image *image, uint32_t return_address)
{
    return image_function_at(image, return_address) == image_function_at(image, return_address - 2);
}

static void note_effects(PathSummary *paths, const ThumbInstruction *instruction, uint16_t code)
{
    bool is_indexed_store = instruction->operation == THUMB_OTHER && instruction->reads &&
                            !instruction->writes && !instruction->sets_flags;
    paths->stores |= instruction->operation == THUMB_STORE || is_indexed_store ||
                     (code & THUMB_CPS_MASK) == THUMB_CPSIE || (code & THUMB_MSR_MASK) == THUMB_MSR;
    paths->calls |= thumb_is_call(instruction) || instruction->operation == THUMB_TRAP ||
                    code == THUMB_SEMIHOSTING_BKPT || code >> 8 == THUMB_SVC_HIGH_BYTE;
}

static bool is_return(const ThumbInstruction *instruction)
{
    return instruction->writes & REGISTER_BIT(CPU_PC) &&
           (instruction->rn == CPU_LR || instruction->rn == CPU_SP);
}

static void go_to(Search *search, uint32_t address)
{
    g_array_append_val(search->pending, address);
}

/* Any instruction of an IT block may be skipped, so the one behind the block can be reached. */
static void skip_it_block(Search *search, uint32_t address, uint32_t it_state)
{
    ThumbInstruction instruction;
    for (; it_state & 0xF && thumb_fetch(search->image, address, &instruction); it_state <<= 1)
        address += instruction.length;
    go_to(search, address);
}

static bool callee_never_returns(const Search *search, const ThumbInstruction *call)
{
    /* A large callee must not use up what the caller needs. */
    unsigned share = *search->budget / 8, left = share;
    bool never_returns =
        call->operation == THUMB_CALL && search->depth < MAX_CALL_DEPTH &&
        search_from(search->image, call->immediate, &left, search->depth + 1).never_returns;
    *search->budget -= share - left;
    return never_returns;
}

/* Queues the instruction's successors. False if it may return, or jump anywhere. */
static bool follow(Search *search, uint32_t address)
{
    ThumbInstruction instruction;
    if (image_is_literal(search->image, address) ||
        !thumb_fetch(search->image, address, &instruction))
        return false;
    uint32_t next = address + instruction.length;
    note_effects(&search->paths, &instruction, code_halfword(search->image, address));
    search->paths.sleeps |= sleep_starts_at(search->image, address);
    search->paths.enters_function |= is_entry(search->image, address);
    switch (instruction.operation) {
    case THUMB_UNKNOWN:
    case THUMB_TABLE_BRANCH:
        return false;
    case THUMB_TRAP:
        return true;
    case THUMB_BRANCH:
        go_to(search, instruction.immediate);
        return true;
    case THUMB_BRANCH_IF:
        go_to(search, instruction.immediate);
        break;
    case THUMB_IT:
        skip_it_block(search, next, instruction.immediate);
        break;
    case THUMB_CALL:
    case THUMB_CALL_REGISTER:
        if (callee_never_returns(search, &instruction))
            return true;
        if (!code_follows_call(search->image, next))
            return false;
        break;
    default:
        break;
    }
    go_to(search, next);
    search->paths.may_return = is_return(&instruction);
    return !(instruction.writes & REGISTER_BIT(CPU_PC));
}

static PathSummary search_from(const Image *image, uint32_t start, unsigned *budget, unsigned depth)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    Search search = { image, budget, depth, pending, { .never_returns = true } };
    go_to(&search, start);
    for (guint i = 0; i < pending->len; i++) {
        uint32_t address = g_array_index(pending, uint32_t, i);
        if (!g_hash_table_add(seen, GUINT_TO_POINTER(address)))
            continue;
        if (*budget == 0)
            return (PathSummary){ 0 };
        --*budget;
        if (!follow(&search, address))
            return (PathSummary){ .may_return = search.paths.may_return };
    }
    return search.paths;
}

PathSummary path_summary_at(const Image *image, uint32_t address)
{
    unsigned budget = MAX_INSTRUCTIONS;
    return search_from(image, address, &budget, 0);
}

PathSummary path_summary_after_call(const Image *image, uint32_t return_address)
{
    return code_follows_call(image, return_address) ? path_summary_at(image, return_address)
                                                    : (PathSummary){ 0 };
}

static bool writes_mask_register(const Sweep *sweep)
{
    unsigned number = code_halfword(sweep->image, sweep->address + 2) & 0xFF;
    return (code_halfword(sweep->image, sweep->address) & THUMB_MSR_MASK) == THUMB_MSR &&
           number >= SYSM_PRIMASK && number <= SYSM_FAULTMASK;
}

/* The instruction that masks interrupts on the straight way to `address`, or 0. */
static uint32_t find_masking(const Image *image, Range function, uint32_t address)
{
    uint32_t masking = 0, nonzero = 0; /* a bit for each register that is known not to be 0 */
    for (Sweep sweep = sweep_new(image, function); sweep_next(&sweep) && sweep.address < address;) {
        const ThumbInstruction *instruction = &sweep.instruction;
        uint16_t code = code_halfword(image, sweep.address);
        nonzero &= ~instruction->writes;
        if (instruction->operation == THUMB_CONSTANT && instruction->immediate)
            nonzero |= REGISTER_BIT(instruction->rd);
        if ((code & THUMB_CPS_MASK) == THUMB_CPSID)
            masking = sweep.address;
        else if (writes_mask_register(&sweep))
            masking = nonzero & REGISTER_BIT(code & ~THUMB_MSR_MASK) ? sweep.address : 0;
        else if ((code & THUMB_CPS_MASK) == THUMB_CPSIE || instruction->operation == THUMB_BRANCH ||
                 thumb_is_call(instruction) || instruction->writes & REGISTER_BIT(CPU_PC))
            masking = 0;
    }
    return masking;
}

bool loop_has_interrupts_masked(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    uint32_t masking = function ? find_masking(image, function->range, address) : 0;
    if (!masking || address - masking > MAX_BYTES_AFTER_MASKING)
        return false;
    /* A compiler may let an assertion and an idle loop share their last instruction. */
    Range masked = { masking + 2, address - masking };
    for (Sweep sweep = sweep_new(image, function->range); sweep_next(&sweep);) {
        ThumbOperation operation = sweep.instruction.operation;
        bool is_in_loop = sweep.address - masking <= MAX_BYTES_AFTER_MASKING;
        if ((operation == THUMB_BRANCH || operation == THUMB_BRANCH_IF) && !is_in_loop &&
            range_contains(masked, sweep.instruction.immediate))
            return false;
    }
    return true;
}
