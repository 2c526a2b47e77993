#include "rtos/async.h"

#include "elf/code.h"
#include "elf/source.h"
#include "elf/symbols.h"

#define CLOSURE "::{{closure}}"

static const char EMBASSY_POLL[] = "embassy_executor::raw::TaskStorage::poll";

struct AsyncTasks {
    const Image *image;
    GPtrArray *tasks;
    bool is_rtic;
    Range rtic_idle;             /* the part of `main` that follows the start-up */
    const Symbol *idle_function; /* what that part calls, or NULL */
};

/* A function's path, the same under both of Rust's manglings and without generic arguments. */
static char *plain_path(const char *name)
{
    GString *path = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name + (*name == '<'); *at; at++) {
        if (*at == '<' && depth++ == 0 && g_str_has_suffix(path->str, "::"))
            g_string_truncate(path, path->len - 2);
        if (depth == 0 && *at != '>')
            g_string_append_c(path, *at);
        else if (depth > 0 && *at == '>' && at[-1] != '-')
            depth--;
    }
    g_string_replace(path, "::{closure#0}", CLOSURE, 0);
    return g_string_free(path, FALSE);
}

/* A new string with what lies between the two in `text`; NULL if it does not begin and end so. */
static char *between(const char *text, const char *prefix, const char *suffix)
{
    if (!text || !g_str_has_prefix(text, prefix) ||
        !g_str_has_suffix(text + strlen(prefix), suffix))
        return NULL;
    return g_strndup(text + strlen(prefix), strlen(text) - strlen(prefix) - strlen(suffix));
}

static const char *last_segment(const char *path)
{
    const char *colon = strrchr(path, ':');
    return colon ? colon + 1 : path;
}

/* The macros make names by wrapping the user's: with "__" and "_task", a::__b_task::c gives a::b.
 * NULL if no segment of `path` is such a name. */
static char *unwrap_path(const char *path, const char *prefix, const char *suffix)
{
    for (const char *start = path; *start; start += strspn(start, ":")) {
        g_autofree char *segment = g_strndup(start, strcspn(start, ":"));
        g_autofree char *name = between(segment, prefix, suffix);
        if (name)
            return g_strdup_printf("%.*s%s", (int)(start - path), path, name);
        start += strlen(segment);
    }
    return NULL;
}

static AsyncTask *find_task(const AsyncTasks *tasks, const char *path)
{
    for (size_t i = 0; i < tasks->tasks->len; i++)
        if (g_strcmp0(((AsyncTask *)tasks->tasks->pdata[i])->path, path) == 0)
            return tasks->tasks->pdata[i];
    return NULL;
}

/* Takes over `path`. */
static AsyncTask *add_task(AsyncTasks *tasks, char *path)
{
    AsyncTask *task = g_new(AsyncTask, 1);
    *task = (AsyncTask){ .path = path };
    g_ptr_array_add(tasks->tasks, task);
    return task;
}

static void free_task(void *data)
{
    AsyncTask *task = data;
    g_free(task->name);
    g_free(task->path);
    g_free(task);
}

static const Type *find_storage(const Image *image, const char *generic, const char *future)
{
    g_autofree char *name = g_strdup_printf("%s<%s>", generic, future);
    return image_find_type(image, name);
}

static bool pool_fits(Range pool, const Type *storage)
{
    return type_size(storage) && pool.size && pool.size % type_size(storage) == 0;
}

/* The type of the future that a poll function is for; NULL if nothing says. */
static char *future_of(const Image *image, const Symbol *poll)
{
    SourceFrame frames[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(image, poll->range.address, frames);
    char *future = between(frames[count - 1].declared_as, "poll<", ">");
    return future ? future
                  : between(symbol_name(image, poll), "<embassy_executor::raw::TaskStorage<",
                            ">>::poll");
}

static void add_polled_task(AsyncTasks *tasks, const Symbol *poll)
{
    g_autofree char *future = future_of(tasks->image, poll);
    if (!future)
        return;
    /* A task may also return another function's future, or be spawned without the macro. */
    char *path = unwrap_path(future, "__", "_task");
    if (!path) {
        path = plain_path(future);
        char *unnamed = strstr(path, "::{");
        if (unnamed)
            *unnamed = '\0';
    }
    AsyncTask *task = add_task(tasks, path);
    task->poll = poll->range.address;
    task->storage = find_storage(tasks->image, "TaskStorage", future);
}

/* The one task without a pool that `pool` can be for; NULL if there are none or several. */
static AsyncTask *sole_task_for(const AsyncTasks *tasks, Range pool)
{
    AsyncTask *found = NULL;
    for (size_t i = 0; i < tasks->tasks->len; i++) {
        AsyncTask *task = tasks->tasks->pdata[i];
        g_autofree char *own_pool = g_strconcat(task->path, "::POOL", NULL);
        if (task->pool.size || !pool_fits(pool, task->storage) ||
            image_find_symbol(tasks->image, own_pool))
            continue;
        if (found)
            return NULL;
        found = task;
    }
    return found;
}

/* For a pool whose name no poll function has. NULL if it is no task's. */
static AsyncTask *find_task_of_pool(AsyncTasks *tasks, const char *path, Range pool)
{
    const char *name = last_segment(path);
    g_autofree char *future =
        g_strdup_printf("%.*s__%s_task::__%s_task_inner_function::{async_fn_env#0}",
                        (int)(name - path), path, name, name);
    const Type *storage = find_storage(tasks->image, "TaskStorage", future);
    AsyncTask *task = storage ? add_task(tasks, NULL) : sole_task_for(tasks, pool);
    if (!task)
        return NULL;
    task->storage = storage ? storage : task->storage;
    g_free(task->path);
    task->path = g_strdup(path);
    return task;
}

static void add_pool(AsyncTasks *tasks, const Symbol *pool)
{
    g_autofree char *path = between(symbol_name(tasks->image, pool), "", "::POOL");
    if (!path)
        return;
    AsyncTask *task = find_task(tasks, path);
    task = task ? task : find_task_of_pool(tasks, path, pool->range);
    if (task && pool_fits(pool->range, task->storage))
        task->pool = pool->range;
}

static void note_shared_polls(const AsyncTasks *tasks)
{
    for (size_t i = 0; i < tasks->tasks->len; i++) {
        const AsyncTask *merged = tasks->tasks->pdata[i];
        for (size_t j = 0; j < tasks->tasks->len && !merged->poll; j++) {
            AsyncTask *task = tasks->tasks->pdata[j];
            task->may_share_poll |= type_size(task->storage) == type_size(merged->storage);
        }
    }
}

static bool find_embassy(AsyncTasks *tasks)
{
    size_t count;
    bool is_found = false;
    const Symbol *symbols = image_functions(tasks->image, &count);
    for (const Symbol *function = symbols; function < symbols + count; function++) {
        if (!strstr(function->raw_name, "TaskStorage"))
            continue;
        g_autofree char *path = plain_path(symbol_name(tasks->image, function));
        if (g_str_equal(path, EMBASSY_POLL)) {
            is_found = true;
            add_polled_task(tasks, function);
        }
    }
    symbols = image_symbols(tasks->image, &count);
    for (const Symbol *symbol = symbols; is_found && symbol < symbols + count; symbol++)
        if (!symbol->is_function && strstr(symbol->raw_name, "4POOL"))
            add_pool(tasks, symbol);
    note_shared_polls(tasks);
    return is_found;
}

/* RTIC's `main` calls `init` through one function, and then is the idle loop or calls it. */
static void find_rtic_idle(AsyncTasks *tasks, uint32_t init)
{
    const Image *image = tasks->image;
    const Symbol *entry = image_find_symbol(image, "main");
    if (!entry)
        return;
    for (Sweep sweep = sweep_new(image, entry->range); sweep_next(&sweep);) {
        if (sweep.instruction.operation != THUMB_CALL)
            continue;
        uint32_t callee = sweep.instruction.immediate & ~1u;
        uint32_t next = sweep.address + sweep.instruction.length;
        SourceFrame frames[SOURCE_MAX_FRAMES];
        if (callee == init)
            tasks->rtic_idle = (Range){ next, (uint32_t)(range_end(entry->range) - next) };
        else if (tasks->rtic_idle.size && image_source_at(image, sweep.address, frames) == 1 &&
                 frames[0].line)
            tasks->idle_function = image_function_at(image, callee);
    }
}

/* Up to RTIC 2.3.1, the symbol is only a pointer to the executor. */
static void add_rtic_executor(const Image *image, AsyncTask *task, Range executor)
{
    g_autofree char *future = g_strconcat(task->path, "::{async_fn_env#0}", NULL);
    task->storage = find_storage(image, "AsyncTaskExecutor", future);
    if (type_size(task->storage) == executor.size)
        task->pool = executor;
}

static bool find_rtic(AsyncTasks *tasks)
{
    size_t count;
    const Symbol *symbols = image_symbols(tasks->image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!strstr(symbol->raw_name, "__rtic_"))
            continue;
        g_autofree char *name = plain_path(symbol_name(tasks->image, symbol));
        char *path = unwrap_path(name, "__rtic_internal_", "_EXEC");
        if (path)
            add_rtic_executor(tasks->image, add_task(tasks, path), symbol->range);
        if (g_str_has_suffix(name, "::__rtic_init_resources"))
            find_rtic_idle(tasks, symbol->range.address);
    }
    return tasks->tasks->len || tasks->rtic_idle.size;
}

static void name_task(const AsyncTasks *tasks, AsyncTask *task)
{
    const char *name = last_segment(task->path);
    /* That name is the executor's own wait's. */
    bool is_taken = g_str_equal(name, "idle");
    for (size_t i = 0; i < tasks->tasks->len; i++) {
        const AsyncTask *other = tasks->tasks->pdata[i];
        is_taken |= other != task && g_str_equal(last_segment(other->path), name);
    }
    GString *shown = g_string_new(is_taken ? task->path : name);
    g_string_replace(shown, "__embassy_main", "main", 0);
    task->name = g_string_free(shown, FALSE);
}

AsyncTasks *async_tasks_new(const Image *image)
{
    if (!image)
        return NULL;
    g_autoptr(AsyncTasks) tasks = g_new0(AsyncTasks, 1);
    tasks->image = image;
    tasks->tasks = g_ptr_array_new_with_free_func(free_task);
    if (!find_embassy(tasks) && !(tasks->is_rtic = find_rtic(tasks)))
        return NULL;
    for (size_t i = 0; i < tasks->tasks->len; i++)
        name_task(tasks, tasks->tasks->pdata[i]);
    return g_steal_pointer(&tasks);
}

void async_tasks_free(AsyncTasks *tasks)
{
    if (tasks)
        g_ptr_array_unref(tasks->tasks);
    g_free(tasks);
}

const AsyncTask *async_task_at(const AsyncTasks *tasks, size_t index)
{
    return index < tasks->tasks->len ? tasks->tasks->pdata[index] : NULL;
}

static const AsyncTask *task_polled_at(const AsyncTasks *tasks, uint32_t address)
{
    const Symbol *function = image_function_at(tasks->image, address);
    const AsyncTask *task;
    for (size_t i = 0; (task = async_task_at(tasks, i)); i++)
        if (function && task->poll == function->range.address)
            break;
    return task;
}

static AsyncCode embassy_code(const AsyncTasks *tasks, const char *path, uint32_t address)
{
    if (g_str_equal(path, EMBASSY_POLL))
        return (AsyncCode){ ASYNC_TASK, task_polled_at(tasks, address) };
    g_autofree char *body = between(path, "", "_task_inner_function" CLOSURE);
    g_autofree char *task_path = body ? unwrap_path(body, "__", "_task") : NULL;
    const AsyncTask *task = task_path ? find_task(tasks, task_path) : NULL;
    if (task)
        return (AsyncCode){ ASYNC_TASK, task };
    if (g_str_equal(path, "embassy_executor::raw::SyncExecutor::poll" CLOSURE))
        return (AsyncCode){ .kind = ASYNC_DISPATCH };
    /* The crates for some chips have executors of their own. */
    bool is_executor =
        g_str_has_prefix(path, "embassy_") &&
        (g_str_has_suffix(path, "Executor::run") || g_str_has_suffix(path, "Executor::poll"));
    return (AsyncCode){ .kind = is_executor ? ASYNC_WAIT : ASYNC_OTHER };
}

/* A task that is defined outside the `app` module has only its name in common with its executor. */
static AsyncCode rtic_code(const AsyncTasks *tasks, const char *path, const char *declared_as)
{
    g_autofree char *function = between(path, "", CLOSURE);
    bool is_async = declared_as && g_str_has_prefix(declared_as, "{async_fn#");
    const AsyncTask *task;
    for (size_t i = 0; function && (task = async_task_at(tasks, i)); i++)
        if (g_str_equal(function, task->path) ||
            (is_async && g_str_equal(last_segment(function), last_segment(task->path))))
            return (AsyncCode){ ASYNC_TASK, task };
    return (AsyncCode){ .kind = ASYNC_OTHER };
}

AsyncCode async_code_at(const AsyncTasks *tasks, uint32_t address)
{
    bool is_idle = range_contains(tasks->rtic_idle, address) ||
                   (tasks->idle_function && range_contains(tasks->idle_function->range, address));
    AsyncCode code = { .kind = is_idle ? ASYNC_WAIT : ASYNC_OTHER };
    bool follows_run = false;
    SourceFrame frames[SOURCE_MAX_FRAMES];
    for (size_t i = image_source_at(tasks->image, address, frames);
         i-- > 0 && frames[i].function && code.kind != ASYNC_TASK;) {
        g_autofree char *path = plain_path(frames[i].function);
        AsyncCode inner = tasks->is_rtic ? rtic_code(tasks, path, frames[i].declared_as)
                                         : embassy_code(tasks, path, address);
        if (inner.kind != ASYNC_OTHER)
            code = inner;
        else if (follows_run && g_str_has_suffix(path, CLOSURE))
            code.kind = ASYNC_DISPATCH;
        follows_run = inner.kind == ASYNC_WAIT && g_str_has_suffix(path, "::run");
    }
    return code;
}

static bool is_pooled(const AsyncTask *task)
{
    return task->pool.size > type_size(task->storage);
}

bool async_task_needs_argument(const AsyncTask *task)
{
    return task->may_share_poll || is_pooled(task);
}

char *async_instance_name(const AsyncTasks *tasks, const AsyncTask *task, uint32_t argument)
{
    const AsyncTask *owner;
    for (size_t i = 0; task && (owner = async_task_at(tasks, i)); i++) {
        uint32_t offset = argument - owner->pool.address, size = type_size(owner->storage);
        if ((owner == task || (task->may_share_poll && owner->may_share_poll)) &&
            offset < owner->pool.size && offset % size == 0)
            return is_pooled(owner) ? g_strdup_printf("%s#%u", owner->name, offset / size)
                                    : g_strdup(owner->name);
    }
    return g_strdup(task && !task->may_share_poll ? task->name : "?");
}
