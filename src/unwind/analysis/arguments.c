#include "unwind/analysis/arguments.h"

enum { MAX_STEPS = 1 << 20 };

/* A FrameState follows only callee-saved registers into the frame, so the argument poses as one. */
enum { STAND_IN = 11 };

struct Arguments {
    GHashTable *places; /* the address of each halfword, to a Place */
    RegisterSet registers;
};

Arguments *arguments_new(void)
{
    Arguments *arguments = g_new0(Arguments, 1);
    arguments->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return arguments;
}

void arguments_free(Arguments *arguments)
{
    g_hash_table_unref(arguments->places);
    g_free(arguments);
}

typedef struct {
    Summary summary;
    FrameState exit;
} Callee;

typedef struct {
    FlowHost host;
    GHashTable *callees; /* an entry to a Callee; NULL while the flow is a callee's own */
} Host;

static const Summary BY_CONVENTION = { .returns = true, .clobbers = SCRATCH_REGISTERS };

/* Without LTO, the argument passes through small functions that only return it in r0 or r1. */
static Callee *study_callee(FlowHost host, uint32_t entry)
{
    host.at_entry = NULL;
    Host inner = { .host = host };
    g_autoptr(Flow) flow = flow_new(&inner.host, entry);
    Callee *callee = g_new(Callee, 1);
    *callee = (Callee){ BY_CONVENTION, frame_state_at_entry() };
    frame_state_clobber(&callee->exit, SCRATCH_REGISTERS);
    callee->summary.returns = flow->summary.returns;
    for (unsigned number = 0; number < 2 && flow->exits.is_set && !flow->summary.is_opaque;
         number++) {
        if (value_is_entry(flow->exits.state.registers[number], 0)) {
            callee->exit.registers[number] = flow->exits.state.registers[number];
            callee->summary.exit = &callee->exit;
        }
    }
    return callee;
}

static const Summary *summarize(FlowHost *host, uint32_t entry, bool is_called)
{
    GHashTable *callees = ((Host *)host)->callees;
    if (!callees || !is_called || !image_is_code(host->image, entry))
        return &BY_CONVENTION;
    if (!g_hash_table_contains(callees, GUINT_TO_POINTER(entry)))
        g_hash_table_insert(callees, GUINT_TO_POINTER(entry), study_callee(*host, entry));
    return &((Callee *)g_hash_table_lookup(callees, GUINT_TO_POINTER(entry)))->summary;
}

static void ignore_case(FlowHost *host G_GNUC_UNUSED, uint32_t target G_GNUC_UNUSED,
                        uint32_t return_address G_GNUC_UNUSED)
{
}

/* The frame comes first, since a sample reads it anyway. */
Place arguments_place(const FlowNode *node)
{
    static const uint8_t BY_PREFERENCE[] = { 4, 5, 6, 7, 8, 9, 10, 11, 0, 1, 2, 3, CPU_R12 };
    const FrameState *state = &node->state;
    Value copy = state->saved[STAND_IN], sp = state->registers[CPU_SP];
    if (value_is_on_stack(copy) && copy.base == sp.base)
        return place_new(CPU_SP, (int32_t)(copy.offset - sp.offset), true);
    for (size_t i = 0; i < G_N_ELEMENTS(BY_PREFERENCE); i++) {
        unsigned number = BY_PREFERENCE[i];
        if (value_is_entry(state->registers[number], STAND_IN) &&
            !(node->is_call && SCRATCH_REGISTERS >> number & 1))
            return place_new(number, 0, false);
    }
    return PLACE_LOST;
}

static void add_place(Arguments *arguments, uint32_t address, Place place)
{
    Place *known = g_hash_table_lookup(arguments->places, GUINT_TO_POINTER(address));
    if (!known)
        g_hash_table_insert(arguments->places, GUINT_TO_POINTER(address),
                            g_memdup2(&place, sizeof place));
    else if (!place_equal(*known, place))
        *known = PLACE_LOST;
}

Flow *arguments_follow(const Image *image, uint32_t entry, unsigned number)
{
    FrameState at_entry = frame_state_at_entry();
    at_entry.registers[number] = at_entry.registers[STAND_IN];
    frame_state_clobber(&at_entry, 1u << STAND_IN);
    g_autoptr(GHashTable) callees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Host host = { { .image = image,
                    .at_entry = &at_entry,
                    .steps_left = MAX_STEPS,
                    .summarize = summarize,
                    .note_case = ignore_case },
                  callees };
    Flow *flow = flow_new(&host.host, entry);
    flow->host = NULL;
    return flow;
}

void arguments_add_function(Arguments *arguments, const Image *image, uint32_t entry)
{
    g_autoptr(Flow) flow = arguments_follow(image, entry, 0);
    const Symbol *function = image_function_at(image, entry);
    RegisterSet anywhere = 0;
    bool is_ever_stored = false;
    for (size_t i = 0; i < flow->nodes->len; i++) {
        const FlowNode *node = flow->nodes->pdata[i];
        Place place = flow->is_cut_short ? PLACE_LOST : arguments_place(node);
        for (unsigned offset = 0; offset < node->instruction.length; offset += 2)
            if (range_contains(function->range, node->address))
                add_place(arguments, node->address + offset, place);
        is_ever_stored |= place.in_memory;
        RegisterSet holder = place.in_memory ? 0 : place_registers(place);
        anywhere |= holder;
        arguments->registers |= node->is_call ? holder : 0;
    }
    RegisterSet lasting = anywhere & ~SCRATCH_REGISTERS;
    arguments->registers |= is_ever_stored ? 0 : lasting ? lasting : anywhere;
}

bool arguments_find(const Arguments *arguments, uint32_t position, Place *place)
{
    const Place *known = g_hash_table_lookup(arguments->places, GUINT_TO_POINTER(position & ~1u));
    if (known)
        *place = *known;
    return known;
}

RegisterSet arguments_registers(const Arguments *arguments)
{
    return arguments->registers;
}
