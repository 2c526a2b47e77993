#include "sample/planner/known_tasks.h"

#include <string.h>

/* Reading a longer one costs more than guards on its first words. */
enum { MAX_NAME_WORDS = 8 };

static Span name_to_read(const KnownTasks *known, const Task *task)
{
    uint32_t start = task->handle + known->name.address;
    Span name = { start & ~3u, (start % 4 + known->name.size + 3) / 4 };
    for (unsigned i = 0; known->name.size && i < task->identity.count; i++) {
        WordGuard word = task->identity.words[i];
        /* A task whose own name is empty goes by some other. */
        bool starts_name = word.address == name.address && word.value >> 8 * (start % 4) & 0xFF;
        if (starts_name && name.count <= MAX_NAME_WORDS && !task->is_permanent)
            return name;
    }
    return (Span){ 0 };
}

static bool is_same_entry(const KnownTask *a, const KnownTask *b)
{
    return a->task.handle == b->task.handle && a->name.count == b->name.count &&
           a->guarded.count == b->guarded.count &&
           memcmp(a->guarded.words, b->guarded.words, a->guarded.count * sizeof(WordGuard)) == 0;
}

KnownTask *known_tasks_add(KnownTasks *known, const Task *task, uint32_t pc)
{
    KnownTask fresh = { *task, .name = name_to_read(known, task), .last_seen = ++known->samples,
                        .last_pc = pc };
    for (unsigned i = 0; i < task->identity.count; i++)
        if (!span_contains(fresh.name, task->identity.words[i].address))
            fresh.guarded.words[fresh.guarded.count++] = task->identity.words[i];

    KnownTask *place = known->tasks;
    for (KnownTask *entry = known->tasks; entry < known->tasks + MAX_KNOWN_TASKS; entry++) {
        if (entry->last_seen && is_same_entry(entry, &fresh)) {
            place = entry;
            break;
        }
        place = entry->last_seen < place->last_seen ? entry : place;
    }
    *place = fresh;
    return place;
}

static bool copy_name(Span name, const Snapshot *snapshot, uint32_t words[MAX_NAME_WORDS])
{
    for (uint32_t i = 0; i < name.count; i++)
        if (!snapshot_word(snapshot, name.address + 4 * i, &words[i]))
            return false;
    return name.count > 0;
}

bool known_tasks_rename(const KnownTasks *known, KnownTask *entry, const Snapshot *snapshot)
{
    uint32_t words[MAX_NAME_WORDS];
    const char *text = (const char *)words + (entry->task.handle + known->name.address) % 4;
    if (!copy_name(entry->name, snapshot, words) || !*text)
        return false;
    task_set_name(&entry->task, text, known->name.size);
    return true;
}

Guess task_proof_guess(const TaskProof *proof, Span window)
{
    Guess guess = { .guard_count = proof->guard_count, .window = window, .name = proof->name };
    memcpy(guess.guards, proof->guards, proof->guard_count * sizeof(WordGuard));
    return guess;
}

TaskProof known_tasks_proof(const KnownTasks *known, KnownTask *entry)
{
    const Task *task = &entry->task;
    TaskProof proof = { .task = entry, .name = entry->name };
    if (task->has_stack_size)
        proof.stack = (Range){ task->stack_low, (task->stack_high & ~3u) - task->stack_low };
    if (task->is_permanent)
        return proof;
    proof.guards[proof.guard_count++] = (WordGuard){ known->current, task->handle };
    for (unsigned i = 0; i < entry->guarded.count; i++)
        proof.guards[proof.guard_count++] = entry->guarded.words[i];
    return proof;
}

/* Drops what `snapshot` has shown already. False if it shows that a guard does not hold. */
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
    uint32_t words[MAX_NAME_WORDS];
    if (copy_name(proof->name, snapshot, words))
        proof->name.count = 0;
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
