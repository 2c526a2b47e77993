#include "commands/trace/sites.h"

#include "elf/code.h"
#include "elf/source.h"
#include "elf/symbols.h"
#include "profile/namesakes.h"
#include "unwind/analysis/call_graph.h"

static const char *const ENTRY_HOOKS[] = { "__cyg_profile_func_enter", "__entry_hook" };
static const char *const EXIT_HOOKS[] = { "__cyg_profile_func_exit", "__exit_hook" };
static const char *const JUMPS[] = { "longjmp", "_longjmp", "siglongjmp", "__cxa_throw" };

enum { MAX_WORDS_IN_A_STEP = 4, MAX_CALL_DEPTH = 32 };

/* What a function calls. */
typedef struct {
    GArray *hook_calls; /* the addresses that its entry hooks return to */
    bool may_jump;
} Callees;

struct TraceSites {
    const Image *image;
    const Unwinder *unwinder;
    Symbolizer *symbolizer;
    GHashTable *functions;    /* a name to a GPtrArray of TracedFunction */
    GHashTable *functions_at; /* an address to one of those */
    GHashTable *sites;        /* an address, odd if it is the last byte of a call, to a Site */
    GHashTable *callees;      /* a Symbol to its Callees */
    bool can_jump;
    Snapshot snapshot;
    Stack stack;
};

static void site_free(void *data)
{
    Site *site = data;
    g_free(site->functions);
    g_free(site->has_hooks);
    g_free(site);
}

static void callees_free(void *data)
{
    g_array_unref(((Callees *)data)->hook_calls);
    g_free(data);
}

TraceSites *trace_sites_new(const Image *image, const Unwinder *unwinder, Symbolizer *symbolizer)
{
    TraceSites *sites = g_new0(TraceSites, 1);
    sites->image = image;
    sites->unwinder = unwinder;
    sites->symbolizer = symbolizer;
    sites->functions =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    sites->functions_at = g_hash_table_new(NULL, NULL);
    sites->sites = g_hash_table_new_full(NULL, NULL, NULL, site_free);
    sites->callees = g_hash_table_new_full(NULL, NULL, NULL, callees_free);
    for (size_t i = 0; i < G_N_ELEMENTS(JUMPS); i++)
        sites->can_jump |= image_find_symbol(image, JUMPS[i]) != NULL;
    return sites;
}

void trace_sites_free(TraceSites *sites)
{
    if (!sites)
        return;
    g_hash_table_unref(sites->functions);
    g_hash_table_unref(sites->functions_at);
    g_hash_table_unref(sites->sites);
    g_hash_table_unref(sites->callees);
    g_free(sites);
}

bool trace_sites_can_jump(const TraceSites *sites)
{
    return sites->can_jump;
}

/* `source` is the function that is inlined `level` deep at `address`. */
static const TracedFunction *intern(TraceSites *sites, const SourceFrame *source, uint32_t address,
                                    size_t level)
{
    const char *name = source->function ? source->function : "[unknown]";
    ProfileFrame identity = { .name = name,
                              .definition = image_definition_at(sites->image, address, level) };
    GPtrArray *namesakes = g_hash_table_lookup(sites->functions, name);
    if (!namesakes) {
        namesakes = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(sites->functions, (void *)(uintptr_t)name, namesakes);
    }
    for (guint i = 0; i < namesakes->len; i++) {
        const TracedFunction *known = namesakes->pdata[i];
        if (frames_share_function(&known->identity, &identity))
            return known;
    }
    TracedFunction *function = g_new(TracedFunction, 1);
    *function = (TracedFunction){ identity, address, .level = level };
    for (int inlined = false; inlined <= true; inlined++)
        function->frames[inlined] =
            symbolizer_call(sites->symbolizer, address, (TracedCall){ level, inlined });
    g_ptr_array_add(namesakes, function);
    return function;
}

const TracedFunction *trace_sites_function(TraceSites *sites, uint32_t address)
{
    void *key = GUINT_TO_POINTER(address & ~1u);
    const TracedFunction *function = g_hash_table_lookup(sites->functions_at, key);
    if (!function) {
        SourceFrame sources[SOURCE_MAX_FRAMES];
        size_t depth = image_source_at(sites->image, address & ~1u, sources);
        function = intern(sites, &sources[depth - 1], address & ~1u, 0);
        g_hash_table_insert(sites->functions_at, key, (void *)(uintptr_t)function);
    }
    return function;
}

/* Also a veneer that the linker has put before one of them. */
static bool is_one_of(const Symbol *function, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(function->raw_name, names[i]))
            return true;
    return false;
}

static const Callees *callees_of(TraceSites *sites, const Symbol *function, unsigned depth);

static bool leads_to_jump(TraceSites *sites, const Symbol *callee, unsigned depth)
{
    if (is_one_of(callee, JUMPS, G_N_ELEMENTS(JUMPS)))
        return true;
    if (!sites->can_jump || depth == MAX_CALL_DEPTH)
        return false;
    const Callees *callees = callees_of(sites, callee, depth + 1);
    return callees->may_jump && callees->hook_calls->len == 0;
}

static const Callees *callees_of(TraceSites *sites, const Symbol *function, unsigned depth)
{
    Callees *callees = g_hash_table_lookup(sites->callees, function);
    if (callees)
        return callees;
    callees = g_new(Callees, 1);
    *callees = (Callees){ g_array_new(false, false, sizeof(uint32_t)), false };
    g_hash_table_insert(sites->callees, (void *)(uintptr_t)function, callees);

    const CallNode *node =
        call_graph_node_at(unwinder_call_graph(sites->unwinder), function->range.address);
    for (const GSList *link = node ? node->out : NULL; link; link = link->next) {
        const CallEdge *edge = link->data;
        const Symbol *callee = edge->to->function;
        if (!edge->is_direct || callee == function)
            continue;
        if (is_one_of(callee, ENTRY_HOOKS, G_N_ELEMENTS(ENTRY_HOOKS)))
            g_array_prepend_val(callees->hook_calls, edge->return_address);
        else if (!callees->may_jump)
            callees->may_jump = leads_to_jump(sites, callee, depth);
    }
    return callees;
}

/* A function has hooks here if it is the innermost at one of its holder's calls of the entry hook.
 * An inlined one may lack them although it has them elsewhere. */
static void find_hooks(TraceSites *sites, const GArray *calls, Site *site)
{
    for (size_t i = 0; i < calls->len; i++) {
        SourceFrame sources[SOURCE_MAX_FRAMES];
        uint32_t address = g_array_index(calls, uint32_t, i) - 1;
        size_t depth = image_source_at(sites->image, address, sources);
        const TracedFunction *hooked = intern(sites, &sources[0], address, depth - 1);
        for (size_t level = 0; level < site->depth; level++)
            site->has_hooks[level] |= site->functions[level] == hooked;
    }
}

static bool follows_exit_hook(const Image *image, uint32_t address)
{
    ThumbInstruction call;
    if (!thumb_fetch(image, address - 4, &call) || call.operation != THUMB_CALL)
        return false;
    const Symbol *callee = image_function_at(image, call.immediate);
    return callee && is_one_of(callee, EXIT_HOOKS, G_N_ELEMENTS(EXIT_HOOKS));
}

/* Asks the unwinder for one step on a made-up stack, on which every word returns to `pc`. */
static uint32_t measure_frame(TraceSites *sites, uint32_t pc)
{
    static const uint32_t sp = 8;
    Snapshot *snapshot = &sites->snapshot;
    const Stack *stack = &sites->stack;
    snapshot_clear(snapshot);
    registers_set(&snapshot->registers, CPU_PC, pc);
    registers_set(&snapshot->registers, CPU_SP, sp);
    for (int words = 0; words < MAX_WORDS_IN_A_STEP; words++) {
        unwinder_walk(sites->unwinder, snapshot, &sites->stack);
        if (stack->depth > 1)
            return stack->frames[1].sp - sp;
        if (stack->end != END_NEEDS_WORD)
            break;
        *snapshot_add(snapshot, (Span){ stack->missing, 1 }) = pc | 1;
    }
    return 0;
}

/* `inside` lies in the instruction of interest, and `pc` is where the frame is measured. */
static const Site *site_at(TraceSites *sites, uint32_t inside, uint32_t pc)
{
    Site *site = g_hash_table_lookup(sites->sites, GUINT_TO_POINTER(inside));
    const Symbol *holder = site ? NULL : image_function_at(sites->image, inside);
    if (!holder)
        return site;

    SourceFrame sources[SOURCE_MAX_FRAMES];
    const Callees *callees = callees_of(sites, holder, 0);
    const GArray *hook_calls = callees->hook_calls;
    site = g_new(Site, 1);
    site->depth = image_source_at(sites->image, inside, sources);
    site->functions = g_new(const TracedFunction *, site->depth);
    for (size_t i = 0; i < site->depth; i++)
        site->functions[i] = intern(sites, &sources[i], inside, site->depth - 1 - i);
    site->has_hooks = g_new0(bool, site->depth);
    find_hooks(sites, hook_calls, site);
    site->has_source = image_producer_at(sites->image, inside) != NULL;
    site->follows_call = thumb_call_ends_at(sites->image, pc);
    site->enters = hook_calls->len == 0 || g_array_index(hook_calls, uint32_t, 0) == pc;
    site->leaves = follows_exit_hook(sites->image, pc);
    site->may_jump = callees->may_jump;
    site->frame_size = measure_frame(sites, pc);
    g_hash_table_insert(sites->sites, GUINT_TO_POINTER(inside), site);
    return site;
}

const Site *trace_sites_call(TraceSites *sites, uint32_t address)
{
    return site_at(sites, (address & ~1u) - 1, address & ~1u);
}

const Site *trace_sites_instruction(TraceSites *sites, uint32_t address)
{
    return site_at(sites, address & ~1u, address & ~1u);
}
