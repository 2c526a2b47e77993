#include "sample/handler_exit.h"

#include "arm/exception.h"
#include "elf/code.h"

enum { MAX_EXPLORED = 4096, MAX_STEPS = 10000 };

/* Four instructions after an IT may be conditional, of which three come before the last. */
enum { MAX_IT_DISTANCE = 2 + 3 * 4 };

static bool may_be_conditional(const Image *image, uint32_t address)
{
    for (uint32_t distance = 2; distance <= MAX_IT_DISTANCE; distance += 2)
        if (thumb_decode(0, code_halfword(image, address - distance), 0).operation == THUMB_IT)
            return true;
    return false;
}

static bool is_entry(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    return function && function->range.address == address;
}

/* Where the instruction at `address` can lead, with calls taken as one step. False if only running
 * it can tell. */
static bool find_successors(const Image *image, uint32_t address, Entries *successors)
{
    ThumbInstruction instruction;
    if (!thumb_fetch(image, address, &instruction))
        return false;
    ThumbOperation operation = instruction.operation;
    uint32_t next = address + instruction.length;
    bool has_next = !image_is_literal(image, next);
    /* Armv6-M's switches call a helper that returns beyond their table, and its far jumps are BL.
     */
    if (thumb_is_call(&instruction)
            ? !has_next
            : operation == THUMB_UNKNOWN || operation == THUMB_TABLE_BRANCH ||
                  instruction.writes & 1 << CPU_PC)
        return false;
    *successors = (Entries){ 0 };
    if (operation == THUMB_BRANCH || operation == THUMB_BRANCH_IF ||
        (operation == THUMB_CALL && !is_entry(image, instruction.immediate)))
        entries_add(successors, instruction.immediate);
    if (operation == THUMB_BRANCH ? has_next && may_be_conditional(image, address)
                                  : operation != THUMB_TRAP)
        entries_add(successors, next);
    return true;
}

static gint compare_addresses(gconstpointer a, gconstpointer b)
{
    return (a > b) - (a < b);
}

/* Explores the paths from `pc`, lowest address first so that they join again, and keeps the last
 * frontier that was small enough. With few returns and indirect jumps, those are the frontier. */
static void find_stops(const Image *image, uint32_t pc, Entries *stops)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GTree) pending = g_tree_new(compare_addresses);
    Entries ends = { .name = stops->name };
    g_hash_table_add(seen, GUINT_TO_POINTER(pc));
    g_tree_insert(pending, GUINT_TO_POINTER(pc), NULL);
    while (g_tree_nnodes(pending) && ends.count <= MAX_STOPS &&
           g_hash_table_size(seen) < MAX_EXPLORED) {
        void *address = g_tree_node_key(g_tree_node_first(pending));
        Entries next = { 0 };
        g_tree_remove(pending, address);
        if (!find_successors(image, GPOINTER_TO_UINT(address), &next))
            entries_add(&ends, GPOINTER_TO_UINT(address));
        for (size_t i = 0; i < next.count; i++)
            if (g_hash_table_add(seen, GUINT_TO_POINTER(next.address[i])))
                g_tree_insert(pending, GUINT_TO_POINTER(next.address[i]), NULL);
        if (ends.count + g_tree_nnodes(pending) > MAX_STOPS)
            continue;
        *stops = ends;
        for (GTreeNode *node = g_tree_node_first(pending); node; node = g_tree_node_next(node))
            entries_add(stops, GPOINTER_TO_UINT(g_tree_node_key(node)));
    }
}

static unsigned exception_of(const Registers *registers)
{
    return registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
}

static bool is_preempted(const RunningHandler *handler, const Registers *registers)
{
    unsigned exception = exception_of(registers);
    return exception && exception != handler->exception && registers->value[CPU_SP] < handler->sp;
}

/* After a step from `pc` in the handler: whether the same exception has been taken again. */
static bool has_restarted(const RunningHandler *handler, uint32_t pc, const Registers *registers)
{
    const uint32_t *after = registers->value;
    ThumbInstruction stepped;
    if (after[CPU_SP] < handler->sp || !is_exc_return(after[CPU_LR]) ||
        !thumb_fetch(handler->image, pc, &stepped))
        return false;
    return entries_contain(handler->entries, after[CPU_PC]) ||
           (thumb_is_return(&stepped) && after[CPU_PC] != pc + stepped.length &&
            after[CPU_PC] != pc);
}

bool handler_follow(const RunningHandler *handler, EntryBreakpoint *breakpoint,
                    Registers *registers, Entries *stops, bool *has_returned, GError **error)
{
    *has_returned = false;
    for (int steps = 0; steps < MAX_STEPS && !*has_returned && !breakpoint->target->ended;
         steps++) {
        uint32_t pc = registers->value[CPU_PC];
        bool is_own = exception_of(registers) == handler->exception;
        if (is_own && find_successors(handler->image, pc, &(Entries){ 0 })) {
            find_stops(handler->image, pc, stops);
            return true;
        }
        if (!entry_breakpoint_step(breakpoint, registers, error))
            return false;
        *has_returned = exception_of(registers) == handler->exception
                            ? is_own && has_restarted(handler, pc, registers)
                            : !is_preempted(handler, registers);
    }
    stops->count = 0;
    return true;
}
