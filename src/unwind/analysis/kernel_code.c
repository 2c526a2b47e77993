#include "unwind/analysis/kernel_code.h"

#include "arm/exception.h"
#include "unwind/analysis/flow.h"

enum { ARGUMENT_REGISTERS = 4, MAX_TABLE_WORDS = 1024 };

typedef enum {
    BUILDS_FRAME = 1 << 0, /* makes up an exception frame, which is how a thread starts */
    LEAVES_SIGHT = 1 << 1  /* by an SVC, or through a pointer */
} Ability;

typedef struct {
    KernelRole role;
    unsigned abilities;       /* its own, and once settled also those of what it calls */
    bool is_known_to_builder; /* a function that builds frames has its address */
    uint32_t argument_call;   /* the return address of its call of an argument, if it is endless */
} Function;

/* A function's address in an argument register at a call or a jump. */
typedef struct {
    const CallNode *pointee, *receiver;
} Handover;

struct KernelCode {
    const Image *image;
    const CallGraph *graph;
    const CallNode *nodes;
    size_t count;
    Function *functions; /* parallel to `nodes` */
    GArray *handovers;
    KernelFacts facts;
};

KernelCode *kernel_code_new(const Image *image, const CallGraph *graph)
{
    KernelCode *kernel = g_new(KernelCode, 1);
    *kernel = (KernelCode){ .image = image,
                            .graph = graph,
                            .handovers = g_array_new(FALSE, FALSE, sizeof(Handover)) };
    kernel->nodes = call_graph_nodes(graph, &kernel->count);
    kernel->functions = g_new0(Function, kernel->count + 1);
    return kernel;
}

void kernel_code_free(KernelCode *kernel)
{
    g_array_unref(kernel->handovers);
    g_free(kernel->functions);
    g_free(kernel);
}

static Function *function_of(const KernelCode *kernel, const CallNode *node)
{
    return &kernel->functions[node - kernel->nodes];
}

static const CallNode *pointee_of(const KernelCode *kernel, Value value)
{
    return value.base == VALUE_CONSTANT ? call_graph_pointee(kernel->graph, value.offset) : NULL;
}

static void note_arguments(KernelCode *kernel, const FrameState *state, uint32_t target)
{
    for (unsigned number = 0; number < ARGUMENT_REGISTERS; number++) {
        const CallNode *pointee = pointee_of(kernel, state->registers[number]);
        Handover handover = { pointee, pointee ? call_graph_node_at(kernel->graph, target) : NULL };
        if (handover.receiver)
            g_array_append_val(kernel->handovers, handover);
    }
}

static void note_table_of_hooks(KernelCode *kernel, uint32_t table)
{
    uint32_t word;
    for (uint32_t i = 0; i < MAX_TABLE_WORDS && image_read(kernel->image, table + 4 * i, &word, 4);
         i++) {
        const CallNode *hook = call_graph_pointee(kernel->graph, GUINT32_FROM_LE(word));
        if (hook)
            function_of(kernel, hook)->role.use = POINTER_HOOK;
        else if (word)
            return;
    }
}

static void note_call(KernelCode *kernel, Function *function, const Flow *flow,
                      const FlowNode *node)
{
    const ThumbInstruction *call = &node->instruction;
    Value target = call->operation == THUMB_CALL
                       ? (Value){ VALUE_CONSTANT, call->immediate }
                       : frame_state_read(&node->state, call->rn, node->address);
    if (target.base == VALUE_CONSTANT)
        note_arguments(kernel, &node->state, target.offset);
    else if (target.base == VALUE_TABLE_WORD)
        note_table_of_hooks(kernel, target.offset);
    else if (target.base < ARGUMENT_REGISTERS && !flow->summary.returns)
        function->argument_call = node->address + call->length;
}

/* A new thread's xPSR has the Thumb bit, and at most some flags. */
static bool stores_first_xpsr(const FlowNode *node)
{
    const uint32_t flags = 0xF0000000;
    const ThumbInstruction *store = &node->instruction;
    for (unsigned i = 0; store->operation == THUMB_STORE && i < store->count; i++) {
        Value value = frame_state_read(&node->state, store->list[i], node->address);
        if (value.base == VALUE_CONSTANT && (value.offset & ~flags) == XPSR_THUMB_STATE)
            return true;
    }
    return false;
}

static void note_builders_pointers(KernelCode *kernel, const FlowNode *node)
{
    for (unsigned number = 0; number < CPU_SP; number++) {
        const CallNode *pointee = pointee_of(kernel, node->state.registers[number]);
        if (pointee)
            function_of(kernel, pointee)->is_known_to_builder = true;
    }
}

static void note_svc_variable(KernelCode *kernel, const FlowNode *node)
{
    KernelFacts *facts = &kernel->facts;
    const ThumbInstruction *load = &node->instruction;
    if (load->operation != THUMB_LOAD || load->rn == CPU_PC ||
        node->state.registers[load->rn].base != VALUE_CONSTANT)
        return;
    for (unsigned i = 0; i < load->count; i++) {
        uint32_t address = node->state.registers[load->rn].offset + load->immediate + 4 * i;
        if (facts->svc_variable_count < MAX_SVC_VARIABLES && address % 4 == 0 &&
            image_ram_at(kernel->image, address))
            facts->svc_variables[facts->svc_variable_count++] = address;
    }
}

static bool is_for_coprocessor(const KernelCode *kernel, const FlowNode *node)
{
    enum { COPROCESSOR_BITS = 0xEC00 };
    return node->instruction.length == 4 &&
           (code_halfword(kernel->image, node->address) & COPROCESSOR_BITS) == COPROCESSOR_BITS;
}

static bool is_vector(const KernelCode *kernel, uint32_t entry, size_t number)
{
    const VectorTable *vectors = image_file(kernel->image, 0)->vectors;
    return vectors && number < vectors->count && (vectors->handlers[number] & ~1u) == entry;
}

void kernel_code_add_flow(KernelCode *kernel, const Flow *flow)
{
    const CallNode *owner = call_graph_node_at(kernel->graph, flow->entry);
    if (!owner)
        return;
    Function *function = function_of(kernel, owner);
    bool selects_stack = false;
    for (size_t i = 0; i < flow->nodes->len; i++) {
        const FlowNode *node = flow->nodes->pdata[i];
        ThumbOperation operation = node->instruction.operation;
        function->role.has_svc |=
            operation == THUMB_OTHER && thumb_is_svc(kernel->image, node->address);
        function->role.sets_psp |= operation == THUMB_SET_PSP;
        function->abilities |= stores_first_xpsr(node) ? BUILDS_FRAME : 0;
        kernel->facts.uses_coprocessor |= is_for_coprocessor(kernel, node);
        selects_stack |= operation == THUMB_SELECT_STACK;
        if (node->is_call)
            note_call(kernel, function, flow, node);
    }
    for (size_t i = 0; i < flow->jumps->len; i++) {
        const FlowJump *jump = &g_array_index(flow->jumps, FlowJump, i);
        note_arguments(kernel, &jump->state, jump->target);
    }

    bool sets_psp = function->role.sets_psp;
    kernel->facts.starts_on_psp |=
        sets_psp && selects_stack && is_vector(kernel, flow->entry, VECTOR_RESET);
    bool serves_calls = sets_psp && is_vector(kernel, flow->entry, EXCEPTION_SVCALL);
    for (size_t i = 0; i < flow->nodes->len; i++) {
        if (function->abilities & BUILDS_FRAME)
            note_builders_pointers(kernel, flow->nodes->pdata[i]);
        if (serves_calls)
            note_svc_variable(kernel, flow->nodes->pdata[i]);
    }
}

static void pass_abilities_to_callers(KernelCode *kernel)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(const CallNode *));
    for (const CallNode *node = kernel->nodes; node < kernel->nodes + kernel->count; node++) {
        Function *function = function_of(kernel, node);
        if (node->calls_unknown || node->jumps_unknown || function->role.has_svc)
            function->abilities |= LEAVES_SIGHT;
        g_array_append_val(pending, node);
    }
    for (size_t i = 0; i < pending->len; i++) {
        const CallNode *node = g_array_index(pending, const CallNode *, i);
        unsigned abilities = function_of(kernel, node)->abilities;
        for (const GSList *link = node->in; link; link = link->next) {
            const CallEdge *edge = link->data;
            Function *caller = function_of(kernel, edge->from);
            if (abilities & ~caller->abilities)
                g_array_append_val(pending, edge->from);
            caller->abilities |= abilities;
        }
    }
}

static void find_pointer_uses(KernelCode *kernel)
{
    for (size_t i = 0; i < kernel->handovers->len; i++) {
        Handover handover = g_array_index(kernel->handovers, Handover, i);
        const Function *receiver = function_of(kernel, handover.receiver);
        PointerUse *use = &function_of(kernel, handover.pointee)->role.use;
        if (receiver->abilities & BUILDS_FRAME || receiver->role.has_svc)
            *use = POINTER_THREAD;
        else if (!receiver->abilities && *use == POINTER_UNKNOWN)
            *use = POINTER_HOOK;
    }
}

void kernel_code_settle(KernelCode *kernel)
{
    pass_abilities_to_callers(kernel);
    find_pointer_uses(kernel);
    size_t wrappers = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        Function *function = &kernel->functions[i];
        function->role.is_wrapper = function->is_known_to_builder && function->argument_call;
        if (function->role.is_wrapper)
            kernel->facts.wrapper_call = wrappers++ ? 0 : function->argument_call;
        kernel->facts.has_system_calls |= kernel_code_is_exit(kernel, &kernel->nodes[i]);
    }
}

const KernelFacts *kernel_code_facts(const KernelCode *kernel)
{
    return &kernel->facts;
}

KernelRole kernel_code_role(const KernelCode *kernel, const CallNode *function)
{
    return function ? function_of(kernel, function)->role : (KernelRole){ 0 };
}

bool kernel_code_is_exit(const KernelCode *kernel, const CallNode *function)
{
    return function && !function->in && function->is_address_taken &&
           thumb_is_svc(kernel->image, function->function->range.address);
}
