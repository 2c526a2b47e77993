#include "target/cortex_m/plan_batch.h"

#include <string.h>

/* After ACCESS_REGISTER has failed this many times in a row, registers are read through DCRSR. */
enum { MAX_REGISTER_READ_FAILURES = 2 };

static void add(PlanBatch *batch, Access access)
{
    batch->accesses[batch->count++] = access;
}

static void add_dhcsr_write(PlanBatch *batch, uint32_t value, uint32_t *timestamp)
{
    Access access = access_write(DHCSR, value);
    access.into = timestamp;
    add(batch, access);
}

/* The probe could wait for these bits with a match, but that would swallow S_RESET_ST. */
static void add_check(PlanBatch *batch, uint32_t expected)
{
    batch->expected[batch->check_count] = expected;
    add(batch, access_poll(DHCSR, batch->check_length, batch->checks[batch->check_count++]));
}

static bool bus_reads_register(const CortexM *core, CpuRegister number)
{
    return core->bus->traits.reads_registers && number <= CPU_PC &&
           core->register_read_failures < MAX_REGISTER_READ_FAILURES;
}

static void add_register(PlanBatch *batch, const CortexM *core, CpuRegister number)
{
    uint32_t *into = &batch->registers.value[number];
    batch->registers.known |= REGISTER_BIT(number);
    if (bus_reads_register(core, number)) {
        add(batch,
            (Access){ .kind = ACCESS_REGISTER, .address = number, .count = 1, .into = into });
        return;
    }
    add(batch, access_write(DCRSR, number));
    add_check(batch, DHCSR_S_HALT | DHCSR_S_REGRDY);
    add(batch, access_read(DCRDR, 1, into));
}

static void add_registers(PlanBatch *batch, const CortexM *core, RegisterSet registers)
{
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        if (registers & REGISTER_BIT(number) && number != CPU_SP && number != CPU_PC)
            add_register(batch, core, number);
    /* sp is last, so that it stays in DCRDR for the guards. Until a slow core has fetched it they
     * see pc, which is not on a stack, so a guard that holds needs no check of S_REGRDY. */
    if (registers & REGISTER_BIT(CPU_PC))
        add_register(batch, core, CPU_PC);
    if (batch->defers_sp)
        add(batch, access_write(DCRSR, CPU_SP));
    else if (registers & REGISTER_BIT(CPU_SP))
        add_register(batch, core, CPU_SP);
}

static bool is_guarded(const Guess *guess, Span span)
{
    for (size_t i = 0; guess && span.count == 1 && i < guess->guard_count; i++)
        if (guess->guards[i].address == span.address)
            return true;
    return false;
}

/* Leaves out those that a guard of `guess`, which may be NULL, has covered. */
static void add_spans(PlanBatch *batch, const Span *spans, size_t count, const Guess *guess,
                      Snapshot *snapshot)
{
    for (const Span *span = spans; span < spans + count; span++)
        if (span->count > 0 && !is_guarded(guess, *span))
            add(batch, access_read(span->address, span->count, snapshot_add(snapshot, *span)));
}

static void add_guess(PlanBatch *batch, const Guess *guess, GuessResult *result, Snapshot *snapshot)
{
    *result = (GuessResult){ .sp_held = !guess->sp_guard.mask };
    if (guess->sp_guard.mask)
        add(batch,
            access_match(DCRDR, guess->sp_guard.mask, guess->sp_guard.value, &result->sp_held));
    for (size_t i = 0; i < guess->guard_count; i++)
        add(batch, access_match(guess->guards[i].address, UINT32_MAX, guess->guards[i].value,
                                &result->guards_held[i]));
    result->words = snapshot->words + snapshot->word_count;
    add_spans(batch, (Span[]){ guess->window, guess->name }, 2, NULL, snapshot);
    add_spans(batch, batch->plan->spans, batch->plan->span_count, guess, snapshot);
    add_dhcsr_write(batch, DHCSR_RESUME, &result->resume_timestamp);
}

/* One check shows that the core has stayed halted, and that it has fetched a deferred sp. */
static void add_last_check(PlanBatch *batch)
{
    add_check(batch, DHCSR_S_HALT | (batch->defers_sp ? DHCSR_S_REGRDY : 0));
    if (!batch->defers_sp)
        return;
    batch->registers.known |= REGISTER_BIT(CPU_SP);
    add(batch, access_read(DCRDR, 1, &batch->registers.value[CPU_SP]));
}

/* Each guess has a section, and so has what follows them. Those behind one that held run too, but
 * cost no halt. Each reads the plan's spans itself, so that the first guard is next to DCRSR. */
static void add_guesses(PlanBatch *batch, Snapshot *snapshot)
{
    const Plan *plan = batch->plan;
    for (size_t i = 0; i < plan->guess_count; i++) {
        Access *first = &batch->accesses[batch->count];
        add_guess(batch, &plan->guesses[i], &batch->guesses[i], snapshot);
        first->starts_section = i > 0;
    }
    Access *first = &batch->accesses[batch->count];
    batch->fallback = snapshot->words + snapshot->word_count;
    add_spans(batch, plan->spans, plan->span_count, NULL, snapshot);
    add_spans(batch, plan->fallback, plan->fallback_count, NULL, snapshot);
    add_last_check(batch);
    first->starts_section = true;
}

static bool can_defer_sp(const PlanBatch *batch, const CortexM *core)
{
    if (!batch->resumes)
        return batch->plan->span_count > 0 && batch->plan->registers & REGISTER_BIT(CPU_SP) &&
               !bus_reads_register(core, CPU_SP);
    for (size_t i = 0; i < batch->guess_count; i++)
        if (!sp_guard_is_exact(batch->plan->guesses[i].sp_guard))
            return false;
    return batch->guess_count > 0 && core->padding == 0;
}

/* The check for a reset can wait until the core runs again. */
static void add_plain_resume(PlanBatch *batch)
{
    add_dhcsr_write(batch, DHCSR_RESUME, &batch->resume_timestamp);
    add_check(batch, 0);
}

void plan_batch_build(PlanBatch *batch, CortexM *core, const Plan *plan, Snapshot *snapshot)
{
    bool may_resume = core->halted_by != HALTED_BY_OTHER;
    batch->plan = plan;
    batch->count = batch->check_count = 0;
    batch->check_length = core->padding + 1;
    batch->registers.known = 0;
    batch->halts = core->halted_by == HALTED_BY_NONE;
    batch->guess_count = may_resume ? plan->guess_count : 0;
    batch->resumes = may_resume && (plan->resume || plan->guess_count > 0);
    batch->defers_sp = can_defer_sp(batch, core);

    if (batch->halts) {
        /* Halting wakes the core and ends a lockup, so DHCSR is read first. */
        add(batch, access_read(DHCSR, 1, &batch->status_before));
        add_dhcsr_write(batch, DHCSR_HALT, &core->halt_timestamp);
        add_check(batch, DHCSR_S_HALT);
    }
    add_registers(batch, core, plan->registers & core->registers);
    batch->spans_before = snapshot->span_count;
    if (batch->guess_count > 0) {
        add_guesses(batch, snapshot);
        return;
    }
    add_spans(batch, plan->spans, plan->span_count, NULL, snapshot);
    if (batch->resumes)
        add_plain_resume(batch);
    else if (plan->span_count > 0 || batch->check_count == 0)
        add_last_check(batch);
}

static size_t guards_held(const PlanBatch *batch, size_t index)
{
    size_t count = 0;
    while (count < batch->plan->guesses[index].guard_count &&
           batch->guesses[index].guards_held[count])
        count++;
    return count;
}

/* `guess_count` if there is none. */
static size_t first_guess_held(const PlanBatch *batch)
{
    size_t index = 0;
    while (index < batch->guess_count &&
           !(batch->guesses[index].sp_held &&
             guards_held(batch, index) == batch->plan->guesses[index].guard_count))
        index++;
    return index;
}

bool plan_batch_resumed(const PlanBatch *batch, uint32_t *timestamp)
{
    size_t held = first_guess_held(batch);
    if (held == batch->guess_count && (held > 0 || !batch->resumes))
        return false;
    *timestamp =
        held < batch->guess_count ? batch->guesses[held].resume_timestamp : batch->resume_timestamp;
    return true;
}

BatchValidity plan_batch_check(const PlanBatch *batch, size_t done, CortexM *core)
{
    BatchValidity validity = BATCH_VALID;
    bool guessed = first_guess_held(batch) < batch->guess_count;
    size_t check = 0;
    for (const Access *access = batch->accesses; access < batch->accesses + done; access++) {
        if (access->kind != ACCESS_POLL)
            continue;
        bool follows_resume = guessed && check + 1 == batch->check_count;
        uint32_t expected = follows_resume ? 0 : batch->expected[check];
        check++;
        for (size_t i = 0; i < access->count; i++) {
            uint32_t status = access->into[i];
            cortex_m_note_status(core, status);
            /* With C_HALT set, a core that still runs is only slow to stop. */
            if (status & DHCSR_S_RESET_ST ||
                (expected && !(status & (DHCSR_S_HALT | DHCSR_C_HALT))))
                validity = BATCH_HALT_LOST;
        }
        if (expected & ~access->into[access->count - 1])
            validity = MAX(validity, BATCH_NOT_READY);
    }
    return validity;
}

/* Takes what add_spans() read to `words`, which lie in the snapshot already, at or above their new
 * place. Returns their end. */
static const uint32_t *keep_spans(const Span *spans, size_t count, const Guess *guess,
                                  const uint32_t *words, Snapshot *snapshot)
{
    for (const Span *span = spans; span < spans + count; span++) {
        if (span->count > 0 && !is_guarded(guess, *span)) {
            memmove(snapshot_add(snapshot, *span), words, span->count * sizeof *words);
            words += span->count;
        }
    }
    return words;
}

static void collect_guesses(const PlanBatch *batch, Snapshot *snapshot)
{
    const Plan *plan = batch->plan;
    size_t held = first_guess_held(batch);
    bool guessed = held < batch->guess_count;
    const Guess *guess = guessed ? &plan->guesses[held] : NULL;
    const uint32_t *words = batch->fallback;
    snapshot_truncate(snapshot, batch->spans_before);
    if (guess)
        words = keep_spans((Span[]){ guess->window, guess->name }, 2, NULL,
                           batch->guesses[held].words, snapshot);
    words = keep_spans(plan->spans, plan->span_count, guess, words, snapshot);
    if (!guess)
        keep_spans(plan->fallback, plan->fallback_count, NULL, words, snapshot);
    for (size_t index = 0; index < held + guessed; index++) {
        const WordGuard *guards = plan->guesses[index].guards;
        for (size_t i = 0, count = guards_held(batch, index); i < count; i++)
            *snapshot_add(snapshot, (Span){ guards[i].address, 1 }) = guards[i].value;
    }
    if (batch->defers_sp && guess)
        registers_set(&snapshot->registers, CPU_SP, guess->sp_guard.value);
}

void plan_batch_collect(const PlanBatch *batch, Snapshot *snapshot)
{
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        if (registers_has(&batch->registers, number))
            registers_set(&snapshot->registers, number, batch->registers.value[number]);
    if (batch->guess_count > 0)
        collect_guesses(batch, snapshot);
}
