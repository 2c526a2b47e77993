#include "commands/stack/own_sp.h"

#include "rtos/status.h"

/* Where a core shows MSP or PSP, sp is one of them, so it comes last. */
static const CpuRegister POINTERS[] = { CPU_MSP, CPU_PSP, CPU_SP };

enum { MAX_CANDIDATES = CORES_MAX * G_N_ELEMENTS(POINTERS) };

/* The distinct stack pointers that lie above `low` and not above `high`, the lowest first. */
static size_t find_candidates(const HaltedCores *halted, uint32_t low, uint32_t high,
                              OwnSp *candidates)
{
    size_t count = 0;
    for (size_t core = 0; core < halted->cores->count; core++) {
        const Registers *registers = &halted->registers[core];
        for (size_t i = 0; i < G_N_ELEMENTS(POINTERS); i++) {
            uint32_t sp = registers->value[POINTERS[i]];
            bool is_new = registers_has(registers, POINTERS[i]) && sp > low && sp <= high;
            for (size_t j = 0; j < count; j++)
                is_new &= candidates[j].value != sp;
            if (!is_new)
                continue;
            size_t place = count++;
            for (; place > 0 && candidates[place - 1].value > sp; place--)
                candidates[place] = candidates[place - 1];
            bool is_inactive_psp = POINTERS[i] == CPU_PSP && sp != registers->value[CPU_SP];
            candidates[place] = (OwnSp){ sp, is_inactive_psp, false, POINTERS[i], core, { 0 } };
        }
    }
    return count;
}

static OwnSp find_in_registers(const HaltedCores *halted, StackUsage *usage)
{
    OwnSp candidates[MAX_CANDIDATES];
    size_t count = find_candidates(halted, usage->low, usage->high, candidates);
    if (count == 0) {
        stack_usage_defer(
            usage, "%s",
            registers_has(&halted->registers[0], CPU_PSP)
                ? "no MSP or PSP points into it; if another core uses it, add --core all"
                : "sp never pointed into it, and this target does not show MSP and PSP");
        return (OwnSp){ 0 };
    }
    /* Under a thread's stack may lie those of other threads, whose pointers nobody shows. */
    const OwnSp *lowest = &candidates[0];
    for (size_t i = 1; i < count; i++) {
        if (candidates[i].value < usage->high &&
            (lowest->source != CPU_MSP || candidates[i].core != lowest->core)) {
            stack_usage_exclude(
                usage, "it holds two stacks, at 0x%08x and 0x%08x; name each with --region",
                lowest->value, candidates[i].value);
            return (OwnSp){ 0 };
        }
    }
    return *lowest;
}

static Target *first_target(const HaltedCores *halted)
{
    return halted->cores->core[0].target;
}

/* The PSP is then stale, and every task's context is saved. */
static bool is_idle_in_handler(const HaltedCores *halted, uint32_t current)
{
    return rtos_idle_task_at(halted->rtos, halted->registers[0].value[CPU_PC], current);
}

/* Whether each of the kernel's current tasks is running on one of the halted cores. */
static bool look_for_kernel(HaltedCores *halted, const uint32_t *current, GError **error)
{
    const Rtos *rtos = halted->rtos;
    bool found = true;
    for (unsigned core = 0; core < rtos->core_count && found; core++) {
        Task task;
        OwnSp candidates[MAX_CANDIDATES];
        if (!rtos->ops->read_task(rtos, first_target(halted), current[core], &task, error))
            return false;
        /* A core that the kernel has given no task runs none. */
        found = (core > 0 && !current[core]) || is_idle_in_handler(halted, current[core]) ||
                (task.state != TASK_INVALID &&
                 find_candidates(halted, task.stack_low, task.stack_high, candidates) > 0);
    }
    halted->includes_kernel = found;
    return true;
}

static OwnSp choose_for_task(const HaltedCores *halted, StackUsage *usage, const Task *task,
                             bool is_current, bool is_psp_stale)
{
    OwnSp candidates[MAX_CANDIDATES];
    if (!is_psp_stale && find_candidates(halted, usage->low, usage->high, candidates) > 0) {
        OwnSp sp = candidates[0];
        if (sp.is_inactive_psp && stack_usage_holds(usage, task->saved_sp))
            sp.value = MIN(sp.value, task->saved_sp);
        return sp;
    }
    if (is_current)
        stack_usage_defer(usage, "its task is running, but no stack pointer was seen in it");
    else if (!stack_usage_holds(usage, task->saved_sp))
        stack_usage_defer(usage, "its task's saved sp, 0x%08x, is outside it", task->saved_sp);
    else
        return (OwnSp){ task->saved_sp, .is_saved = true };
    return (OwnSp){ 0 };
}

static bool find_for_task(HaltedCores *halted, StackUsage *usage, OwnSp *sp, GError **error)
{
    const Rtos *rtos = halted->rtos;
    Target *target = first_target(halted);
    if (rtos->core_count > halted->cores->count) {
        stack_usage_exclude(usage, "its task may run on any of %u cores; add --core all",
                            rtos->core_count);
        return true;
    }
    uint32_t current[CORES_MAX] = { 0 };
    bool is_current = false;
    for (unsigned core = 0; core < rtos->core_count; core++) {
        if (!rtos_read_word(target, rtos_current_word(rtos, core), &current[core], error))
            return false;
        is_current |= current[core] == usage->task.handle;
    }
    if (!halted->includes_kernel && !look_for_kernel(halted, current, error))
        return false;
    Task task;
    bool lives;
    if (!stack_usage_check_task(usage, rtos, target, &task, &lives, error))
        return false;
    TaskContext context = { .stack_in_use = task.saved_sp };
    if (lives && !is_current && !rtos_read_context(rtos, target, &task, &context, error))
        return false;
    task.saved_sp = context.stack_in_use;
    if (!halted->includes_kernel)
        stack_usage_defer(usage, "%s was not seen to run on this core", rtos->name);
    else if (!lives)
        stack_usage_defer(usage, "its task ended before it could be painted");
    else
        *sp = choose_for_task(halted, usage, &task, is_current,
                              is_idle_in_handler(halted, current[0]));
    sp->context = context.at_system_call.known ? context.at_system_call : context.registers;
    return true;
}

bool own_sp_find(HaltedCores *halted, StackUsage *usage, OwnSp *sp, GError **error)
{
    *sp = (OwnSp){ 0 };
    if (usage->task.state != TASK_INVALID)
        return find_for_task(halted, usage, sp, error);
    *sp = find_in_registers(halted, usage);
    return true;
}
