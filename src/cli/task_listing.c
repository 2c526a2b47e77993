#include "cli/task_listing.h"

#include "cli/command.h"
#include "cli/object_names.h"
#include "sample/outside_reader.h"
#include "sample/waits/async_list.h"
#include "target/cache.h"

struct TaskListing {
    const Image *image;
    const Rtos *rtos; /* one of these two is NULL */
    AsyncTasks *async;
    const Unwinder *unwinder;
    MemoryCache *cache; /* of the core that is being read */
    unsigned core;
    TaskList *list;
    unsigned list_core;
};

static const struct {
    const char *key, *phrase;
} STATES[] = {
    [RUN_UNKNOWN] = { "unknown", "is between two states" },
    [RUN_RUNNING] = { "running", "is running" },
    [RUN_READY] = { "ready", "is ready" },
    [RUN_BLOCKED] = { "blocked", "is blocked" },
    [RUN_DELAYED] = { "delayed", "is delayed" },
    [RUN_SUSPENDED] = { "suspended", "is suspended" },
    [RUN_NOT_STARTED] = { "not started", "has not started" },
    [RUN_ENDED] = { "ended", "has ended" },
};

static const char *const WAIT_NAMES[] = {
    [WAIT_NONE] = "object",
    [WAIT_OTHER] = "object",
    [WAIT_MUTEX] = "mutex",
    [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_QUEUE] = "queue",
    [WAIT_EVENTS] = "event",
    [WAIT_NOTIFICATION] = "notification",
    [WAIT_MEMORY] = "pool",
    [WAIT_TASK] = "task",
};

static const TableColumn COLUMNS[] = {
    { "name", "Task", ALIGN_LEFT },
    { "handle", NULL, ALIGN_LEFT },
    { "priority", "Priority", ALIGN_RIGHT },
    { "state", "State", ALIGN_LEFT },
    { "waits_for", "Waits for", ALIGN_LEFT },
    { "complete", NULL, ALIGN_LEFT },
    { "end", NULL, ALIGN_LEFT },
    { "frames", "Stack", ALIGN_LEFT },
};

TaskListing *task_listing_new(const Image *image, const Rtos *rtos, const Unwinder *unwinder)
{
    AsyncTasks *async = rtos ? NULL : async_tasks_new(image);
    if (!rtos && !async)
        return NULL;
    TaskListing *listing = g_new(TaskListing, 1);
    *listing = (TaskListing){ .image = image, .rtos = rtos, .async = async, .unwinder = unwinder };
    return listing;
}

void task_listing_free(TaskListing *listing)
{
    memory_cache_free(listing->cache);
    task_list_free(listing->list);
    async_tasks_free(listing->async);
    g_free(listing);
}

static void add_to_dump(MemoryCache *cache, Dump *dump)
{
    Target *target = memory_cache_target(cache);
    g_autoptr(GArray) spans = memory_cache_spans(cache);
    /* The variables need regions too. */
    dump->has_tasks = dump->regions->len + spans->len < DUMP_MAX_REGIONS * 3 / 4;
    for (guint i = 0; dump->has_tasks && i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        uint32_t *words = g_new(uint32_t, span.count);
        bool readable;
        target->ops->read(target, span, words, &readable, NULL);
        dump_add(dump, span.address, g_bytes_new_take(words, sizeof *words * span.count));
    }
}

/* `backtrace` is NULL before the halt. */
static TaskList *read_list(const TaskListing *listing, const Backtrace *backtrace, GError **error)
{
    Target *target = memory_cache_target(listing->cache);
    const Stack *stack = backtrace ? &backtrace->stack : NULL;
    if (listing->async)
        return async_list_read(listing->async, AWAITS_IN_FULL, target, stack, error);
    return task_list_read(listing->rtos, target, listing->unwinder, listing->core, stack,
                          backtrace && registers_in_handler(&backtrace->dump->registers), error);
}

static bool read_during_halt(void *data, Backtrace *backtrace, GError **error)
{
    TaskListing *listing = data;
    if (!memory_cache_refresh(listing->cache, error))
        return false;
    g_autoptr(TaskList) list = read_list(listing, backtrace, error);
    if (!list)
        return false;
    add_to_dump(listing->cache, backtrace->dump);
    /* Only the halt of a core that runs the kernel makes its tasks stand still. */
    if (!listing->list || listing->list_core == listing->core ||
        (list->has_running && !listing->list->has_running)) {
        task_list_free(listing->list);
        listing->list = g_steal_pointer(&list);
        listing->list_core = listing->core;
    }
    return true;
}

bool task_listing_prepare(TaskListing *listing, Target *target, unsigned core, BacktraceHook *hook,
                          GError **error)
{
    memory_cache_free(listing->cache);
    listing->cache = memory_cache_new(target);
    listing->core = core;
    *hook = (BacktraceHook){ read_during_halt, listing };
    /* Other targets would halt for each read. */
    if (!target->caps.live_access)
        return true;
    g_autoptr(TaskList) list = read_list(listing, NULL, error);
    for (guint i = 0; list && i < list->tasks->len; i++)
        outside_reader_learn(target, listing->unwinder,
                             &((ListedTask *)list->tasks->pdata[i])->stack);
    return list;
}

typedef struct {
    const TaskListing *listing;
    const TaskList *list;
    GHashTable *object_names; /* by ListedTask */
    GString *text;
    Table *table;
} Writer;

static bool name_objects(Writer *writer, Target *target, GError **error)
{
    g_autoptr(ObjectNames) names = object_names_new(writer->listing->image, writer->list, target);
    for (guint i = 0; i < writer->list->tasks->len; i++) {
        ListedTask *listed = g_ptr_array_index(writer->list->tasks, i);
        const TaskStatus *status = &listed->status;
        if (status->state != RUN_BLOCKED || !status->object)
            continue;
        const ListedTask *joined =
            status->wait == WAIT_TASK ? task_list_blocker(writer->list, listed) : NULL;
        char *name = joined ? g_strdup(joined->task.name)
                            : object_names_find(names, status->object, status->object_name, error);
        if (!name)
            return false;
        g_hash_table_insert(writer->object_names, listed, name);
    }
    return true;
}

/* A new string, or NULL. A task that is deleted does not give its mutexes back. */
static char *name_owner(const Writer *writer, const TaskStatus *status)
{
    const ListedTask *owner = task_list_find(writer->list, status->owner);
    if (owner)
        return g_strdup(owner->task.name);
    return status->owner ? g_strdup_printf("an unlisted task at 0x%08x", status->owner) : NULL;
}

static char *describe_wait(const Writer *writer, const ListedTask *listed)
{
    const TaskStatus *status = &listed->status;
    const char *name = g_hash_table_lookup(writer->object_names, listed);
    g_autofree char *owner = name_owner(writer, status);
    const char *kind = WAIT_NAMES[status->wait];
    GString *text = g_string_new(NULL);
    if (name)
        g_string_printf(text, "the %s %s", kind, name);
    else
        g_string_printf(text, "%s %s", strchr("aeiou", *kind) ? "an" : "a", kind);
    if (owner)
        g_string_append_printf(text, ", held by %s", owner);
    if (status->has_timeout)
        g_string_append(text, ", with a timeout");
    return g_string_free(text, FALSE);
}

static json_t *wait_to_json(const Writer *writer, const ListedTask *listed)
{
    const TaskStatus *status = &listed->status;
    g_autofree char *owner = name_owner(writer, status);
    return json_pack("{ss ss? so ss? sb}", "kind", WAIT_NAMES[status->wait], "name",
                     g_hash_table_lookup(writer->object_names, listed), "address",
                     status->object ? json_integer(status->object) : json_null(), "owner", owner,
                     "timeout", status->has_timeout);
}

static char *describe_end(const ListedTask *listed)
{
    if (listed->awaits)
        return g_strdup(listed->awaits->len ? "reached the task's function" : "it is not spawned");
    if (listed->stack.depth > 0)
        return stack_listing_describe_end(&listed->stack);
    if (listed->status.state == RUN_ENDED)
        return g_strdup("it has no stack any more");
    return g_strdup(listed->status.state == RUN_RUNNING ? "its registers are in a core"
                                                        : "it has no valid saved context");
}

static char *join_functions(const json_t *frames)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(frames); i++)
        g_string_append_printf(
            text, "%s%s", i ? ", " : "",
            json_string_value(json_object_get(json_array_get(frames, i), "function")));
    return g_string_free(text, FALSE);
}

static void add_task(Writer *writer, const ListedTask *listed)
{
    const TaskStatus *status = &listed->status;
    bool is_blocked = status->state == RUN_BLOCKED;
    bool complete = stack_is_complete(&listed->stack) || status->state == RUN_ENDED;
    g_autofree char *wait = is_blocked ? describe_wait(writer, listed) : g_strdup("");
    g_autofree char *end = describe_end(listed);
    g_autoptr(StackListing) stack = stack_listing_new(writer->listing->image);
    stack_listing_add_thread(stack, &listed->stack);
    if (listed->awaits)
        stack_listing_add_awaits(stack, listed->awaits);
    bool has_priority = writer->listing->rtos;
    g_autofree char *priority = g_strdup_printf(" (priority %d)", status->priority);
    g_string_append_printf(writer->text, "\nTask %s%s %s%s%s.\n%s-- %s%s\n", listed->task.name,
                           has_priority ? priority : "", STATES[status->state].phrase,
                           is_blocked ? " on " : "", wait, stack_listing_text(stack),
                           complete ? "" : "[truncated] ", end);

    json_t *frames = stack_listing_frames(stack);
    g_autofree char *functions = join_functions(frames);
    Table *table = writer->table;
    table_text(table, listed->task.name);
    table_integer(table, listed->task.handle);
    if (has_priority)
        table_integer(table, status->priority);
    else
        table_text(table, NULL);
    table_text(table, STATES[status->state].key);
    table_cell(table, is_blocked ? wait_to_json(writer, listed) : json_null(), "%s", wait);
    table_cell(table, json_boolean(complete), "%s", "");
    table_text(table, end);
    table_cell(table, frames, "%s%s", functions, complete ? "" : " [truncated]");
}

static bool cycle_has_timeout(const TaskList *list, const ListedTask *head)
{
    const ListedTask *listed = head;
    do {
        if (listed->status.has_timeout)
            return true;
        listed = task_list_blocker(list, listed);
    } while (listed != head);
    return false;
}

/* Returns a new object. */
static json_t *add_deadlock(Writer *writer, const ListedTask *head)
{
    g_autoptr(GString) cycle = g_string_new(NULL);
    json_t *tasks = json_array();
    bool has_timeout = cycle_has_timeout(writer->list, head);
    const ListedTask *listed = head;
    do {
        g_autofree char *wait = describe_wait(writer, listed);
        g_string_append_printf(cycle, "%s%s waits for %s", cycle->len ? "; " : "",
                               listed->task.name, wait);
        json_array_append_new(tasks, json_string(listed->task.name));
        listed = task_list_blocker(writer->list, listed);
    } while (listed != head);
    const char *title = has_timeout ? "Deadlock until a timeout" : "Deadlock";
    g_string_append_printf(writer->text, "\n%s: %s.\n", title, cycle->str);
    table_caption(writer->table, "%s: %s.", title, cycle->str);
    return json_pack("{so sb}", "tasks", tasks, "timeout", has_timeout);
}

static void warn_of_missing_tasks(const Rtos *rtos, const TaskList *list)
{
    if (!rtos && !list->is_complete)
        command_warn("some async tasks are missing, since the ELF does not show where they are\n"
                     "hint: set `debug = 2` in Cargo's profile; it takes embassy-executor 0.8 or "
                     "later, or an RTIC after 2.3.1");
    if (!rtos)
        return;
    if (list->tasks->len == 0)
        command_warn("%s has no tasks yet\nhint: let it run first, as with --after 1s", rtos->name);
    else if (!list->is_complete || rtos->list_hint)
        command_warn("some of %s's tasks may be missing\nhint: %s", rtos->name,
                     rtos->list_hint ? rtos->list_hint
                                     : "its lists were changing or are damaged; try again");
}

bool task_listing_add_to(const TaskListing *listing, Target *target, StackListing *output,
                         GError **error)
{
    const TaskList *list = listing->list;
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GString) text = g_string_new(NULL);
    Writer writer = { listing, list, names, text, NULL };
    if (!name_objects(&writer, target, error))
        return false;
    writer.table = table_new("tasks", COLUMNS, G_N_ELEMENTS(COLUMNS));
    json_t *deadlocks = json_array();
    for (guint i = 0; i < list->tasks->len; i++)
        add_task(&writer, list->tasks->pdata[i]);
    for (guint i = 0; i < list->tasks->len; i++)
        if (task_list_heads_deadlock(list, list->tasks->pdata[i]))
            json_array_append_new(deadlocks, add_deadlock(&writer, list->tasks->pdata[i]));
    table_set(writer.table, "deadlocks", deadlocks);
    stack_listing_append(output, text->str, writer.table);
    warn_of_missing_tasks(listing->rtos, list);
    return true;
}

bool task_listing_has_deadlock(const TaskListing *listing)
{
    const TaskList *list = listing->list;
    for (guint i = 0; i < list->tasks->len; i++)
        if (task_list_heads_deadlock(list, list->tasks->pdata[i]) &&
            !cycle_has_timeout(list, list->tasks->pdata[i]))
            return true;
    return false;
}
