#include "output/wall_notes.h"

enum { MAX_NAMED = 5 };

/* With fewer samples, any task may be caught in the same place each time. */
static const double MIN_SAMPLES = 20;

/* NULL unless the stack is of a task that waits. */
static const char *waiting_task(const Profile *profile, const ProfileStack *stack)
{
    const ProfileFrame *root = profile_frame(profile, stack->frames[0]);
    const ProfileFrame *leaf = profile_frame(profile, stack->frames[stack->depth - 1]);
    return root->role == ROLE_TASK && leaf->role == ROLE_WAITING && !stack->truncated ? root->name
                                                                                      : NULL;
}

/* By StackId, so a wait on another line of the same function is another wait. */
static GPtrArray *find_still_tasks(const Profile *profile)
{
    g_autofree guint *stacks_with = g_new0(guint, profile_frame_count(profile));
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        for (size_t i = 0; i < stack->depth && stack->weight > 0; i++)
            stacks_with[stack->frames[i]]++;
    }
    GPtrArray *tasks = g_ptr_array_new();
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        const char *task = waiting_task(profile, stack);
        if (task && stacks_with[stack->frames[0]] == 1 && stack->weight >= MIN_SAMPLES)
            g_ptr_array_add(tasks, (void *)(uintptr_t)task);
    }
    return tasks;
}

void wall_notes_add(Table *table, const Profile *profile)
{
    table_caption(table, "100%% is the whole time of one task, so 200%% is two tasks throughout.");
    g_autoptr(GPtrArray) tasks = find_still_tasks(profile_unfiltered(profile));
    if (tasks->len == 0)
        return;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(tasks->len, MAX_NAMED); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", (const char *)tasks->pdata[i]);
    if (tasks->len > MAX_NAMED)
        g_string_append_printf(names, " and %u more", tasks->len - MAX_NAMED);
    table_caption(table, "Never seen to leave one wait: %s. `fpprof backtrace --tasks` tells why.",
                  names->str);
}
