#include "sample/planner/known_tasks.h"

#include <string.h>

static bool is_same_identity(const Task *a, const Task *b)
{
    return a->handle == b->handle && a->identity.count == b->identity.count &&
           memcmp(a->identity.words, b->identity.words, a->identity.count * sizeof(WordGuard)) == 0;
}

KnownTask *known_tasks_add(KnownTasks *known, const Task *task, uint32_t pc)
{
    KnownTask *place = known->tasks;
    for (KnownTask *entry = known->tasks; entry < known->tasks + MAX_KNOWN_TASKS; entry++) {
        if (entry->last_seen && is_same_identity(&entry->task, task)) {
            place = entry;
            break;
        }
        place = entry->last_seen < place->last_seen ? entry : place;
    }
    *place = (KnownTask){ *task, ++known->samples, pc };
    return place;
}

TaskProof known_tasks_proof(const KnownTasks *known, KnownTask *entry)
{
    const Task *task = &entry->task;
    TaskProof proof = { .task = entry };
    if (task->has_stack_size)
        proof.stack = (Range){ task->stack_low, (task->stack_high & ~3u) - task->stack_low };
    if (task->is_permanent)
        return proof;
    proof.guards[proof.guard_count++] = (WordGuard){ known->current, task->handle };
    for (unsigned i = 0; i < task->identity.count; i++)
        proof.guards[proof.guard_count++] = task->identity.words[i];
    return proof;
}

/* Drops the guards that `snapshot` shows to hold. False if it shows that one does not. */
static bool narrow(TaskProof *proof, const Snapshot *snapshot)
{
    size_t kept = 0;
    for (const WordGuard *guard = proof->guards; guard < proof->guards + proof->guard_count;
         guard++) {
        uint32_t word;
        if (!snapshot_word(snapshot, guard->address, &word))
            proof->guards[kept++] = *guard;
        else if (word != guard->value)
            return false;
    }
    proof->guard_count = kept;
    return true;
}

/* Tasks that take turns in one control block seldom run the same code. */
static bool is_likelier(const KnownTask *a, const KnownTask *b, uint32_t pc)
{
    int64_t lead = ABS((int64_t)b->last_pc - pc) - ABS((int64_t)a->last_pc - pc);
    return lead ? lead > 0 : a->last_seen > b->last_seen;
}

size_t known_tasks_candidates(KnownTasks *known, const Snapshot *snapshot, TaskProof *proofs)
{
    uint32_t pc = snapshot->registers.value[CPU_PC];
    uint32_t handle;
    if (!snapshot_word(snapshot, known->current, &handle))
        return 0;
    size_t count = 0;
    for (KnownTask *entry = known->tasks; entry < known->tasks + MAX_KNOWN_TASKS; entry++) {
        if (!entry->last_seen || entry->task.handle != handle)
            continue;
        TaskProof proof = known_tasks_proof(known, entry);
        if (!narrow(&proof, snapshot))
            continue;
        if (proof.guard_count == 0) {
            proofs[0] = proof;
            return 1;
        }
        size_t place = count;
        for (; place > 0 && is_likelier(entry, proofs[place - 1].task, pc); place--)
            if (place < PLAN_MAX_GUESSES)
                proofs[place] = proofs[place - 1];
        if (place < PLAN_MAX_GUESSES)
            proofs[place] = proof;
        count = MIN(count + 1, PLAN_MAX_GUESSES);
    }
    return count;
}

bool known_tasks_overlap(const KnownTasks *known, Span span)
{
    for (const KnownTask *entry = known->tasks; entry < known->tasks + MAX_KNOWN_TASKS; entry++)
        if (entry->task.has_stack_size && entry->task.stack_high > span.address &&
            entry->task.stack_low < span.address + 4 * span.count)
            return true;
    return false;
}
