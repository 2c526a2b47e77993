#include "rtos/awaits.h"

#include "target/memory.h"

/* Damaged memory or debug information can make a value seem to hold itself. */
enum { MAX_STEPS = 10000, MAX_SURVEY_STEPS = 200000, MAX_NESTING = 64 };

enum { STATE_SPAWNED = 1 << 0, STATE_RUN_QUEUED = 1 << 1 };

/* Something in the target's memory. `type` is NULL for nothing. */
typedef struct {
    const Type *type;
    uint32_t address;
} Object;

typedef struct {
    Target *target;
    GError **error;
    bool has_failed;
    bool is_damaged;
    unsigned steps_left;
    unsigned survey_steps; /* taken so far on its behalf */
    AwaitsDetail detail;
    AwaitingTask *result;
    GArray *surveyed; /* in place of `target`: gets a Span for each read, which gives 0 */
} Reader;

static const struct {
    const char *module;
    WaitKind wait;
} WAITS[] = {
    { "embassy_sync::mutex", WAIT_MUTEX },   { "embassy_sync::semaphore", WAIT_SEMAPHORE },
    { "embassy_sync::channel", WAIT_QUEUE }, { "embassy_sync::priority_channel", WAIT_QUEUE },
    { "embassy_sync::pipe", WAIT_QUEUE },    { "embassy_sync::signal", WAIT_EVENTS },
};

/* Of up to four bytes; 0 if it cannot be read. */
static uint32_t read_number(Reader *reader, uint32_t address, uint32_t size)
{
    uint32_t word = 0;
    bool readable = false;
    if (reader->surveyed)
        g_array_append_vals(reader->surveyed, &(Span){ address & ~3u, 1 }, 1);
    else if (!reader->has_failed && !is_device_address(address))
        reader->has_failed =
            !target_read_word(reader->target, address & ~3u, &word, &readable, reader->error);
    reader->is_damaged |= !readable;
    word = readable ? word >> 8 * (address % 4) : 0;
    return size < 4 ? word & ((1u << 8 * size) - 1) : word;
}

static bool take_step(Reader *reader)
{
    reader->is_damaged |= !reader->steps_left;
    return reader->steps_left && reader->steps_left--;
}

static Object member_of(Object object, const char *name)
{
    uint32_t offset = 0;
    const Type *type = type_member(object.type, name, &offset);
    return (Object){ type, object.address + offset };
}

static bool name_starts(const Type *type, const char *prefix)
{
    return type_name(type) && g_str_has_prefix(type_name(type), prefix);
}

static bool is_in_module(const Type *type, const char *module)
{
    g_autofree char *path = type_namespace(type);
    return g_str_has_prefix(path, module) && strchr(":", path[strlen(module)]);
}

static bool is_coroutine(const Type *type)
{
    return name_starts(type, "{async_");
}

/* What an enum or a coroutine holds now. Any other object stays as it is. */
static Object variant_of(Reader *reader, Object object, TypeMember *variant)
{
    TypeMember tag;
    *variant = (TypeMember){ .type = object.type };
    if (type_tag(object.type, &tag) &&
        !type_variant(object.type,
                      read_number(reader, object.address + tag.offset, type_size(tag.type)),
                      variant))
        variant->type = NULL;
    return (Object){ variant->type, object.address + variant->offset };
}

static Object pointee_of(Reader *reader, Object pointer)
{
    return (Object){ type_element(pointer.type), read_number(reader, pointer.address, 4) };
}

/* Sees through references, pins and cells. */
static Object unwrap(Reader *reader, Object object)
{
    static const char *const WRAPPERS[] = { "Pin<",         "UninitCell<",   "UnsafeCell<",
                                            "MaybeUninit<", "ManuallyDrop<", "MaybeDangling<" };
    while (take_step(reader)) {
        bool is_wrapper = false;
        for (size_t i = 0; i < G_N_ELEMENTS(WRAPPERS); i++)
            is_wrapper |= name_starts(object.type, WRAPPERS[i]);
        TypeMember inner = { 0 };
        for (size_t i = 0; is_wrapper && !type_size(inner.type); i++)
            is_wrapper = type_member_at(object.type, i, &inner);
        if (is_wrapper)
            object = (Object){ inner.type, object.address + inner.offset };
        else if (type_is_pointer(object.type))
            object = pointee_of(reader, object);
        else
            break;
    }
    return object;
}

/* Reads the tags and pointers on each way to a coroutine that an object can hold, in any variant.
 * Returns whether there may be one. */
static bool survey(Reader *reader, Object object, unsigned depth)
{
    if (depth == MAX_NESTING || !take_step(reader))
        return true;
    guint before = reader->surveyed->len;
    bool is_pin = name_starts(object.type, "Pin<");
    if (is_pin)
        object = unwrap(reader, object);
    TypeMember member;
    bool found = is_coroutine(object.type);
    bool (*part_at)(const Type *, size_t, TypeMember *) =
        type_tag(object.type, &member) ? type_variant_at : type_member_at;
    for (size_t i = 0; !is_pin && part_at(object.type, i, &member); i++) {
        Object part = { member.type, object.address + member.offset };
        bool is_awaited = g_strcmp0(member.name, "__awaitee") == 0;
        if (is_awaited)
            unwrap(reader, part);
        found |= survey(reader, part, depth + 1) || is_awaited;
    }
    variant_of(reader, object, &member);
    if (!found)
        g_array_set_size(reader->surveyed, before);
    return found;
}

static bool may_hold_coroutine(Reader *reader, const Type *type)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    Reader surveyor = { .steps_left = MAX_SURVEY_STEPS - reader->survey_steps, .surveyed = spans };
    bool found = survey(&surveyor, (Object){ type, 0 }, 0);
    reader->survey_steps = MAX_SURVEY_STEPS - surveyor.steps_left;
    return found;
}

/* Returns whether to go on into the object's parts. */
typedef bool Visitor(Reader *reader, Object object, void *data);

/* Goes through what an object holds by value, as far as that is known to be initialized. */
static void visit_parts(Reader *reader, Object object, Visitor *visit, void *data, unsigned depth)
{
    TypeMember member;
    object = variant_of(reader, object, &member);
    for (size_t i = 0;
         depth < MAX_NESTING && take_step(reader) && type_member_at(object.type, i, &member); i++) {
        Object part = { member.type, object.address + member.offset };
        if (!name_starts(part.type, "MaybeUninit<") && visit(reader, part, data))
            visit_parts(reader, part, visit, data, depth + 1);
    }
}

typedef struct {
    Object found;
    unsigned count;
    const char *module;
} Search;

static bool find_coroutines(Reader *reader, Object object, void *data)
{
    Search *search = data;
    if (!is_coroutine(object.type) && !may_hold_coroutine(reader, object.type))
        return false;
    if (name_starts(object.type, "Pin<"))
        object = unwrap(reader, object);
    if (!is_coroutine(object.type))
        return true;
    search->found = object;
    search->count++;
    return false;
}

static bool find_reference(Reader *reader, Object object, void *data)
{
    Search *search = data;
    /* A closure may capture a reference by reference. */
    while (type_is_pointer(type_element(object.type)) && type_is_pointer(object.type) &&
           take_step(reader))
        object = pointee_of(reader, object);
    if (!search->count && type_is_pointer(object.type) &&
        is_in_module(type_element(object.type), search->module)) {
        search->found = pointee_of(reader, object);
        search->count++;
    }
    return !search->count;
}

static bool note_guards(Reader *reader, Object object, void *data G_GNUC_UNUSED)
{
    if (!name_starts(object.type, "MutexGuard<") ||
        !is_in_module(object.type, "embassy_sync::mutex"))
        return !is_coroutine(object.type);
    Object mutex = member_of(object, "mutex");
    if (type_is_pointer(mutex.type))
        handles_add(reader->result->locks, pointee_of(reader, mutex).address);
    return false;
}

/* The function in which a closure or a coroutine was written, or else the type's own path. */
static const char *path_of(const Type *type)
{
    g_autofree char *scopes = type_namespace(type);
    g_auto(GStrv) segments = g_strsplit(scopes, "::", -1);
    g_autoptr(GString) path = g_string_new(NULL);
    for (char **segment = segments; *segment; segment++)
        if (**segment != '{')
            g_string_append_printf(path, "%s%s", path->len ? "::" : "", *segment);
    const char *name = type_name(type) ? type_name(type) : "?";
    if (g_str_has_prefix(name, "{closure"))
        g_string_append(path, "::{{closure}}");
    else if (*name != '{')
        g_string_append_printf(path, "%s%.*s", path->len ? "::" : "", (int)strcspn(name, "<"),
                               name);
    return g_intern_string(path->str);
}

static void add_leaf(Reader *reader, Object future)
{
    TaskStatus *status = &reader->result->status;
    TypeMember closure;
    if (name_starts(future.type, "PollFn<") && type_member_at(future.type, 0, &closure))
        future = (Object){ closure.type, future.address + closure.offset };
    g_array_prepend_vals(reader->result->chain, &(SourceFrame){ .function = path_of(future.type) },
                         1);
    if (is_in_module(future.type, "embassy_time::timer"))
        status->state = RUN_DELAYED;
    for (size_t i = 0; reader->detail == AWAITS_IN_FULL && i < G_N_ELEMENTS(WAITS); i++) {
        Search search = { .module = WAITS[i].module };
        if (!is_in_module(future.type, search.module))
            continue;
        visit_parts(reader, future, find_reference, &search, 0);
        status->wait = WAITS[i].wait;
        status->object = search.found.address;
    }
}

/* Adds the `.await` at which a coroutine stands, and returns what that awaits. */
static Object add_await(Reader *reader, Object coroutine)
{
    TypeMember variant;
    Object state = variant_of(reader, coroutine, &variant);
    reader->is_damaged |= !state.type;
    if (!state.type)
        return state;
    SourceFrame frame = { path_of(coroutine.type), variant.file, variant.line, NULL };
    g_array_prepend_val(reader->result->chain, frame);
    if (reader->detail == AWAITS_IN_FULL && name_starts(state.type, "Suspend"))
        visit_parts(reader, state, note_guards, NULL, 0);
    return member_of(state, "__awaitee");
}

static void follow_chain(Reader *reader, Object future)
{
    while ((future = unwrap(reader, future)).type && take_step(reader)) {
        if (is_coroutine(future.type)) {
            future = add_await(reader, future);
            continue;
        }
        /* A timeout or a select around one `async fn` has a chain still. One around two has not. */
        Search search = { 0 };
        if (may_hold_coroutine(reader, future.type))
            visit_parts(reader, future, find_coroutines, &search, 0);
        if (search.count != 1) {
            add_leaf(reader, future);
            return;
        }
        reader->result->status.has_timeout |= name_starts(future.type, "TimeoutFuture<");
        future = search.found;
    }
}

static bool read_flag(Reader *reader, Object flag)
{
    return flag.type && read_number(reader, flag.address, 1);
}

/* RTIC has two flags, and so has embassy on cores with atomic instructions. */
static unsigned read_state(Reader *reader, Object storage)
{
    Object state = member_of(member_of(storage, "raw"), "state");
    Object spawned = state.type ? member_of(state, "spawned") : member_of(storage, "running");
    Object queued = state.type ? member_of(state, "run_queued") : member_of(storage, "pending");
    reader->is_damaged |= !state.type && !spawned.type;
    if (!spawned.type)
        return read_number(reader, state.address, 1);
    return (read_flag(reader, spawned) ? STATE_SPAWNED : 0) |
           (read_flag(reader, queued) ? STATE_RUN_QUEUED : 0);
}

static Object future_of(Reader *reader, Object storage)
{
    Object future = member_of(storage, "future");
    return unwrap(reader, future.type ? future : member_of(storage, "task"));
}

static void read_task(Reader *reader, Object storage)
{
    TaskStatus *status = &reader->result->status;
    Object future = future_of(reader, storage);
    unsigned state = read_state(reader, storage);
    if (!(state & STATE_SPAWNED)) {
        TypeMember variant;
        bool has_returned = name_starts(variant_of(reader, future, &variant).type, "Returned");
        status->state = has_returned ? RUN_ENDED : RUN_NOT_STARTED;
        return;
    }
    *status = (TaskStatus){ .state = RUN_BLOCKED, .wait = WAIT_OTHER };
    bool knows_state = !reader->is_damaged;
    follow_chain(reader, future);
    if (reader->detail == AWAITS_CHAIN_ONLY && knows_state && reader->is_damaged) {
        g_array_set_size(reader->result->chain, 0);
        reader->is_damaged = false;
    }
    if (state & STATE_RUN_QUEUED)
        *status = (TaskStatus){ .state = RUN_READY };
}

AwaitingTask *awaiting_task_read(const AsyncTasks *tasks, const AsyncTask *task, uint32_t handle,
                                 AwaitsDetail detail, Target *target, GError **error)
{
    g_autoptr(AwaitingTask) result = g_new(AwaitingTask, 1);
    *result = (AwaitingTask){ .task = { .handle = handle, .state = TASK_LISTED },
                              .chain = g_array_new(FALSE, FALSE, sizeof(SourceFrame)),
                              .locks = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
    g_autofree char *name = async_instance_name(tasks, task, handle);
    task_set_name(&result->task, name, strlen(name));
    Reader reader = { .target = target,
                      .error = error,
                      .steps_left = MAX_STEPS,
                      .detail = detail,
                      .result = result };
    read_task(&reader, (Object){ task->storage, handle });
    if (reader.is_damaged)
        result->status = (TaskStatus){ .state = RUN_UNKNOWN };
    /* The macro has renamed the task's own function. */
    for (guint i = 0; i < result->chain->len; i++) {
        SourceFrame *frame = &g_array_index(result->chain, SourceFrame, i);
        if (g_str_has_suffix(frame->function, "_task_inner_function"))
            frame->function = g_intern_string(task->path);
    }
    return reader.has_failed ? NULL : g_steal_pointer(&result);
}

void awaits_add_deciding_words(const AsyncTask *task, uint32_t handle, GArray *spans)
{
    g_autoptr(GArray) surveyed = g_array_new(FALSE, FALSE, sizeof(Span));
    Reader reader = { .steps_left = MAX_SURVEY_STEPS, .surveyed = surveyed };
    Object storage = { task->storage, handle };
    read_state(&reader, storage);
    survey(&reader, future_of(&reader, storage), 0);
    /* The others are behind pointers, whose values a survey lacks. */
    for (guint i = 0; i < surveyed->len; i++)
        if (g_array_index(surveyed, Span, i).address - handle < type_size(task->storage))
            g_array_append_val(spans, g_array_index(surveyed, Span, i));
}

void awaiting_task_free(AwaitingTask *task)
{
    if (!task)
        return;
    g_array_unref(task->chain);
    g_array_unref(task->locks);
    g_free(task);
}
