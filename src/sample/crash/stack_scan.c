/* A live frame's unused words hold return addresses of earlier calls, and these can form a whole
 * chain. So each word that starts a chain of frames gives only a candidate. The true chain is one
 * of those that leave no more of the stack unexplained than their next call could have taken, and
 * a frame is certain if all of these have it. */
#include "sample/crash/stack_scan.h"

#include "elf/code.h"
#include "sample/crash/dump_memory.h"
#include "unwind/analysis/call_graph.h"

/* A return address is a frame's top word, or lies below the four that a variadic function adds. */
enum { MAX_RETURN_ADDRESS_DEPTH = 20, MAX_CANDIDATES = 256 };

enum { BL_BYTES = 4, BLX_BYTES = 2 };

static const uint64_t UNBOUNDED = UINT32_MAX;

typedef struct {
    const Dump *dump;
    const Image *image;
    const Unwinder *unwinder;
    const CallGraph *calls;
    uint64_t largest_pointed_leaf; /* the frame of any that a pointer may lead to */
    uint32_t floor;
    Snapshot snapshot;
    Stack chain;
} Scan;

static uint64_t frame_size(const CallNode *node)
{
    return node && node->has_frame_size ? node->frame_size : UNBOUNDED;
}

/* A function that calls nothing may keep its return address in lr, and leave no trace. */
static uint64_t leaf_size(const CallNode *node)
{
    bool calls = node->calls_unknown;
    for (const GSList *link = node->out; link; link = link->next)
        calls |= ((const CallEdge *)link->data)->kind == EDGE_CALL;
    return calls || !node->has_frame_size ? 0 : node->frame_size;
}

/* The most that a callee of `node` can take without leaving a return address. */
static uint64_t unmarked_below(const Scan *scan, const CallNode *node)
{
    uint64_t most = MAX_RETURN_ADDRESS_DEPTH;
    if (node->calls_unknown)
        most = MAX(most, scan->largest_pointed_leaf);
    for (const GSList *link = node->out; link; link = link->next) {
        const CallNode *callee = ((const CallEdge *)link->data)->to;
        most = MAX(most, callee->jumps_unknown ? scan->largest_pointed_leaf : 0);
        most = MAX(most, leaf_size(callee));
        for (const GSList *next = callee->out; next; next = next->next) {
            const CallEdge *edge = next->data;
            most = MAX(most, edge->kind == EDGE_JUMP ? leaf_size(edge->to) : 0);
        }
    }
    return most;
}

static bool is_vector(const Image *image, const CallNode *node)
{
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (size_t i = VECTOR_RESET; vectors && i < vectors->count; i++)
        if (vectors->handlers[i] == node->function->range.address)
            return true;
    return false;
}

static bool pointer_may_lead_to(const Scan *scan, const CallNode *node)
{
    for (const GSList *link = node->in; link; link = link->next)
        if (((const CallEdge *)link->data)->kind == EDGE_JUMP)
            return true;
    return node->is_address_taken && !is_vector(scan->image, node);
}

static bool follows_bl(const Image *image, uint32_t return_address)
{
    ThumbInstruction call;
    return thumb_fetch(image, (return_address & ~1u) - BL_BYTES, &call) &&
           call.operation == THUMB_CALL;
}

/* The most that the call before `return_address` can take before it leaves another one. */
static uint64_t reach_of_call(const Scan *scan, uint32_t return_address)
{
    size_t count;
    const CallNode *nodes = call_graph_nodes(scan->calls, &count);
    bool is_direct = follows_bl(scan->image, return_address);
    uint64_t most = 0;
    for (const CallNode *node = nodes; node < nodes + count; node++) {
        uint64_t reach = frame_size(node) + unmarked_below(scan, node);
        if (reach > most && call_graph_may_lead_to(scan->calls, return_address, node) &&
            (is_direct || pointer_may_lead_to(scan, node)))
            most = reach;
    }
    return most;
}

/* Whether a chain of frames starts with this one, and goes on to a root or as far as we look. */
static bool walk_chain(Scan *scan, uint32_t return_address, uint32_t sp)
{
    uint32_t address = return_address & ~1u;
    const Registers *core = &scan->dump->registers;
    Registers *registers = &scan->snapshot.registers;
    /* Only the other stack pointers are as they were. */
    *registers = *core;
    registers->known &= ~(REGISTER_BIT(CPU_XPSR + 1) - 1);
    registers_set(registers, CPU_PC,
                  address - (follows_bl(scan->image, address) ? BL_BYTES : BLX_BYTES));
    registers_set(registers, CPU_SP, sp);
    Stack *chain = &scan->chain;
    dump_walk(scan->dump, scan->unwinder, &scan->snapshot, chain);
    chain->frames[0].kind = FRAME_CALLER;
    chain->frames[0].address = address;
    return stack_is_complete(chain) || chain->end == END_TOO_DEEP ||
           (chain->end == END_NEEDS_WORD && chain->missing - sp > STACK_SCAN_MAX_BYTES / 2 &&
            chain->missing - sp < STACK_MAX_BYTES);
}

static bool has_frame(const Stack *stack, const StackFrame *wanted)
{
    for (const StackFrame *frame = stack->frames; frame < stack->frames + stack->depth; frame++)
        if (frame->address == wanted->address && frame->sp == wanted->sp)
            return true;
    return false;
}

/* Chains that meet go on together. */
static void keep_shared(Stack *outer, const Stack *chain)
{
    size_t first = 0;
    while (first < outer->depth && !has_frame(chain, &outer->frames[first]))
        first++;
    outer->depth -= first;
    memmove(outer->frames, outer->frames + first, outer->depth * sizeof *outer->frames);
}

/* The first function of a stack may have called a leaf, and then no chain is the true one. */
static bool may_all_be_stale(const Scan *scan, const Stack *chain)
{
    const StackFrame *root = &chain->frames[chain->depth - 1];
    const CallNode *node = call_graph_node_at(scan->calls, root->address - 1);
    return stack_is_complete(chain) && node && root->sp >= scan->floor &&
           root->sp - scan->floor <= unmarked_below(scan, node) &&
           unmarked_below(scan, node) > MAX_RETURN_ADDRESS_DEPTH;
}

static void weigh_chain(Scan *scan, uint64_t reach, StackScan *found, Stack *outer)
{
    const Stack *chain = &scan->chain;
    uint32_t sp = chain->frames[0].sp;
    if (found->lowest_sp) {
        keep_shared(outer, chain);
        return;
    }
    *found = (StackScan){ sp, sp - scan->floor <= reach && reach < UNBOUNDED };
    /* The frames further down have been damaged, so the search begins here. */
    if (sp - scan->floor > reach)
        scan->floor = sp - 4;
    *outer = *chain;
    if (may_all_be_stale(scan, chain))
        outer->depth = 0;
}

static void try_chains(Scan *scan, StackScan *found, Stack *outer)
{
    g_autoptr(GHashTable) reaches = g_hash_table_new(NULL, NULL);
    unsigned candidates = 0;
    uint32_t start = scan->floor, word;
    for (uint32_t at = start; at - start < STACK_SCAN_MAX_BYTES; at += 4) {
        if (!dump_words(scan->dump, (Span){ at, 1 }, &word))
            return;
        if (!(word & 1) || !thumb_call_ends_at(scan->image, word & ~1u))
            continue;
        void *key = GUINT_TO_POINTER(word), *reach;
        if (!g_hash_table_lookup_extended(reaches, key, NULL, &reach)) {
            reach = GUINT_TO_POINTER(MIN(reach_of_call(scan, word), UNBOUNDED));
            g_hash_table_insert(reaches, key, reach);
        }
        for (uint32_t sp = at + 4; sp - at <= MAX_RETURN_ADDRESS_DEPTH; sp += 4) {
            bool is_near = sp - scan->floor <= GPOINTER_TO_UINT(reach);
            if ((found->lowest_sp && !is_near) || !walk_chain(scan, word, sp))
                continue;
            weigh_chain(scan, GPOINTER_TO_UINT(reach), found, outer);
            if (++candidates == MAX_CANDIDATES)
                outer->depth = 0;
            if (!outer->depth)
                return;
        }
    }
}

StackScan stack_scan(const Dump *dump, const Image *image, const Unwinder *unwinder, uint32_t floor,
                     Stack *outer)
{
    g_autofree Scan *scan = g_new0(Scan, 1);
    scan->dump = dump;
    scan->image = image;
    scan->unwinder = unwinder;
    scan->calls = unwinder_call_graph(unwinder);
    scan->floor = floor;
    size_t count;
    const CallNode *nodes = call_graph_nodes(scan->calls, &count);
    for (const CallNode *node = nodes; node < nodes + count; node++)
        if (node->is_address_taken)
            scan->largest_pointed_leaf = MAX(scan->largest_pointed_leaf, leaf_size(node));
    StackScan found = { 0 };
    outer->depth = 0;
    try_chains(scan, &found, outer);
    return found;
}
