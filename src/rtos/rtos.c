#include "rtos/rtos.h"

#include "base/text.h"
#include "target/memory.h"

enum { MAX_WALKS = 8 };

void rtos_free(Rtos *rtos)
{
    g_free(rtos);
}

bool rtos_read_word(Target *target, uint32_t address, uint32_t *word, GError **error)
{
    bool readable;
    *word = 0;
    return !address || target_read_word(target, address, word, &readable, error);
}

uint32_t rtos_current_word(const Rtos *rtos, unsigned core)
{
    return rtos->current + (core < rtos->core_count ? 4 * core : 0);
}

static bool add_current_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    for (unsigned core = 0; core < rtos->core_count; core++) {
        uint32_t handle;
        if (!rtos_read_word(target, rtos_current_word(rtos, core), &handle, error))
            return false;
        if (handle)
            handles_add(handles, handle);
    }
    return true;
}

/* A task that moves to another list while they are walked is missed, but not every time. */
bool rtos_list_tasks(const Rtos *rtos, Target *target, GArray *handles, bool *is_complete,
                     GError **error)
{
    *is_complete = false;
    for (int walk = 0; walk < MAX_WALKS && !*is_complete; walk++) {
        uint32_t task_count;
        if (!rtos->ops->list_tasks(rtos, target, handles, error) ||
            !add_current_tasks(rtos, target, handles, error) ||
            !rtos_read_word(target, rtos->task_count, &task_count, error))
            return false;
        *is_complete = handles->len >= task_count;
    }
    return true;
}

void task_set_name(Task *task, const char *bytes, size_t size)
{
    g_autofree char *raw = g_strndup(bytes, size);
    g_autofree char *name = *raw ? text_printable(raw) : g_strdup_printf("0x%08x", task->handle);
    g_strlcpy(task->name, name, sizeof task->name);
    /* The copy may have stopped in the middle of a character. */
    const char *end;
    g_utf8_validate(task->name, -1, &end);
    task->name[end - task->name] = '\0';
}

bool handles_add(GArray *handles, uint32_t handle)
{
    for (guint i = 0; i < handles->len; i++)
        if (g_array_index(handles, uint32_t, i) == handle)
            return false;
    g_array_append_val(handles, handle);
    return true;
}

bool task_is_same(const Task *a, const Task *b)
{
    return a->handle == b->handle && a->stack_low == b->stack_low &&
           a->stack_high == b->stack_high && g_str_equal(a->name, b->name);
}
