#include "unwind/bound/bound.h"

#include "base/error.h"
#include "elf/main_stacks.h"
#include "unwind/bound/nesting.h"
#include "unwind/bound/routine.h"
#include "unwind/bound/tasks.h"

/* What a kernel can save of a task: r4 to r11, EXC_RETURN and two words more, and s16 to s31. */
enum { CORE_CONTEXT_BYTES = 44, FLOAT_CONTEXT_BYTES = 64 };

/* Kernels start a task up to this far below the top of its stack, to align sp. */
enum { TOP_ALIGNMENT_BYTES = 8 };

typedef struct {
    Edges edges;
    Bounds *bounds;
} Work;

static void path_step_clear(void *step)
{
    g_free(((PathStep *)step)->name);
}

static void function_bound_clear(void *function)
{
    g_free(((FunctionBound *)function)->name);
}

static void stack_bound_clear(void *data)
{
    StackBound *stack = data;
    g_free(stack->name);
    g_free(stack->task);
    g_array_unref(stack->path);
    g_ptr_array_unref(stack->unresolved);
}

static GArray *array_new(guint element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, FALSE, element_size);
    g_array_set_clear_func(array, clear);
    return array;
}

static void add_new_sentences(GPtrArray *sentences, const GPtrArray *more)
{
    for (guint i = 0; i < more->len; i++)
        if (!g_ptr_array_find_with_equal_func(sentences, more->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(sentences, g_strdup(more->pdata[i]));
}

static StackBound stack_new(BoundKind kind, const char *name, uint32_t size)
{
    return (StackBound){ .kind = kind,
                         .name = g_strdup(name),
                         .size = size,
                         .path = array_new(sizeof(PathStep), path_step_clear),
                         .unresolved = g_ptr_array_new_with_free_func(g_free) };
}

static void wanted_clear(void *claim)
{
    g_free(((Claim *)claim)->function);
}

static void want(GArray *wanted, ClaimKind kind, const char *function)
{
    for (guint i = 0; i < wanted->len; i++) {
        const Claim *known = &g_array_index(wanted, Claim, i);
        if (known->kind == kind && g_str_equal(known->function, function))
            return;
    }
    g_array_append_val(wanted, ((Claim){ .kind = kind, .function = g_strdup(function) }));
}

static void add_wanted(GArray *wanted, const Node *node)
{
    if (node->wants_outside)
        want(wanted, CLAIM_DEPTH, OUTSIDE_NAME);
    for (unsigned rest = node->wanted; rest; rest &= rest - 1)
        want(wanted, __builtin_ctz(rest), node->name);
}

static void add_code(Work *work, StackBound *stack, const Node *node)
{
    g_autoptr(GPtrArray) reach = graph_reach(node);
    for (guint i = 0; i < reach->len; i++) {
        add_new_sentences(stack->unresolved, ((const Node *)reach->pdata[i])->unresolved);
        add_new_sentences(work->bounds->assumptions, ((const Node *)reach->pdata[i])->assumptions);
        add_wanted(work->bounds->wanted, reach->pdata[i]);
    }
    if (node->bound == NO_BOUND)
        stack->bound = NO_BOUND;
    else
        graph_add_path(node, stack->path);
}

static void add_exception_frame(const Work *work, StackBound *stack)
{
    path_add(stack->path, g_strdup("[interrupt]"), exception_frame_bytes(work->edges.binary));
}

static void add_handler(Work *work, StackBound *stack, const Node *handler)
{
    add_exception_frame(work, stack);
    add_code(work, stack, handler);
}

/* GCC splits `f` into `f` and `f.part.0`, which show under one name. */
static bool is_part_of(const Image *image, const PathStep *part, const PathStep *whole)
{
    const Symbol *function = part->is_function ? image_function_at(image, part->entry) : NULL;
    return function && strstr(function->raw_name, ".part.") && g_str_equal(part->name, whole->name);
}

static void join_parts(const Image *image, GArray *path)
{
    for (guint i = path->len; i-- > 1;) {
        PathStep *step = &g_array_index(path, PathStep, i);
        if (is_part_of(image, step, step - 1)) {
            step[-1].bytes += step->bytes;
            g_array_remove_index(path, i);
        }
    }
}

static void finish_stack(Work *work, StackBound stack)
{
    join_parts(work->edges.binary->image, stack.path);
    if (stack.bound == NO_BOUND)
        g_array_set_size(stack.path, 0);
    for (guint i = 0; i < stack.path->len; i++)
        stack.bound += g_array_index(stack.path, PathStep, i).bytes;
    g_array_append_val(work->bounds->stacks, stack);
}

static uint32_t main_stack_size(const Image *image, const char *name)
{
    MainStack stacks[MAX_MAIN_STACKS];
    for (size_t i = main_stacks_find(image, stacks); i-- > 0;)
        if (g_str_equal(stacks[i].name, name) && stacks[i].low &&
            main_stack_is_in_one_memory(image, stacks[i]))
            return stacks[i].high - stacks[i].low;
    return 0;
}

static void add_main_stack(Work *work, const char *name, uint32_t size, const Node *entry)
{
    StackBound stack =
        stack_new(BOUND_MAIN, name, size ? size : main_stack_size(work->edges.binary->image, name));
    add_code(work, &stack, entry);
    g_autoptr(GPtrArray) handlers = nesting_worst(&work->edges);
    for (guint i = 0; i < handlers->len; i++)
        add_handler(work, &stack, handlers->pdata[i]);
    /* One that is left out for a deeper one with no bound has its reasons too. */
    g_autoptr(GPtrArray) all = nesting_handlers(&work->edges);
    for (guint i = 0; i < all->len; i++)
        if (((const Node *)all->pdata[i])->bound == NO_BOUND)
            add_code(work, &stack, all->pdata[i]);
    finish_stack(work, stack);
}

static uint32_t context_bytes(const Binary *binary)
{
    uint32_t most = CORE_CONTEXT_BYTES + binary->has_fpu * FLOAT_CONTEXT_BYTES;
    return MAX(binary->saved_context, binary->lends_psp ? most : 0);
}

/* Handlers run on the main stack, so a task has only the first one's frame. */
static void add_task(Work *work, const TaskRoot *root)
{
    const Binary *binary = work->edges.binary;
    StackBound stack = stack_new(BOUND_TASK, root->entry->name, root->size);
    stack.task = g_strdup(root->name);
    add_code(work, &stack, root->root);
    add_exception_frame(work, &stack);
    path_add(stack.path, g_strdup("[context]"), context_bytes(binary) + TOP_ALIGNMENT_BYTES);
    finish_stack(work, stack);
}

static void add_stacks(Work *work, const GArray *tasks)
{
    const Image *image = work->edges.binary->image;
    const Node *reset =
        edges_node(&work->edges, image_file(image, 0)->vectors->handlers[VECTOR_RESET]);
    /* Zephyr starts on the stack of its interrupts, and its main is a task. */
    add_main_stack(work, main_stack_size(image, "interrupts") ? "interrupts" : "main", 0, reset);
    for (guint i = 0; i < tasks->len; i++) {
        const TaskRoot *root = &g_array_index(tasks, TaskRoot, i);
        if (root->is_core)
            add_main_stack(work, "core1", root->size, root->root);
        else
            add_task(work, root);
    }
    g_autoptr(GPtrArray) handlers = nesting_handlers(&work->edges);
    for (guint i = 0; i < handlers->len; i++) {
        const Node *handler = handlers->pdata[i];
        StackBound stack = stack_new(BOUND_HANDLER, handler->name, 0);
        add_handler(work, &stack, handler);
        finish_stack(work, stack);
    }
}

static void add_functions(Work *work)
{
    for (guint i = 0; i < work->edges.outside->index; i++) {
        const Node *node = work->edges.graph->pdata[i];
        const Routine *routine = binary_routine(work->edges.binary, node->entry);
        FunctionBound function = { g_strdup(node->name), node->entry,
                                   routine->obstacle == OBSTACLE_NONE ? routine->frame : NO_BOUND,
                                   node->bound };
        g_array_append_val(work->bounds->functions, function);
    }
}

Bounds *bounds_new(const Image *image, const BoundSetup *setup, GError **error)
{
    if (!image_file(image, 0)->vectors) {
        error_set(error, FAILURE_INPUT,
                  "%s has no vector table, so its entry and its handlers are unknown\n"
                  "hint: name the linked firmware first",
                  image_file(image, 0)->path);
        return NULL;
    }
    Work work = { 0 };
    if (edges_build(&work.edges, image, setup, error)) {
        work.bounds = g_new(Bounds, 1);
        *work.bounds = (Bounds){ array_new(sizeof(StackBound), stack_bound_clear),
                                 array_new(sizeof(FunctionBound), function_bound_clear),
                                 g_ptr_array_new_with_free_func(g_free),
                                 g_ptr_array_new_with_free_func(g_free),
                                 array_new(sizeof(Claim), wanted_clear) };
        g_autoptr(GArray) tasks = tasks_find(&work.edges, work.bounds->unlisted);
        graph_solve(work.edges.graph);
        g_ptr_array_add(work.bounds->assumptions, nesting_assumption(&work.edges));
        add_stacks(&work, tasks);
        add_functions(&work);
    }
    edges_clear(&work.edges);
    return work.bounds;
}

void bounds_free(Bounds *bounds)
{
    g_array_unref(bounds->stacks);
    g_array_unref(bounds->functions);
    g_ptr_array_unref(bounds->assumptions);
    g_ptr_array_unref(bounds->unlisted);
    g_array_unref(bounds->wanted);
    g_free(bounds);
}
