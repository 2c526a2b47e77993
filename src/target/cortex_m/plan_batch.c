#include "target/cortex_m/plan_batch.h"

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

static void add_register(PlanBatch *batch, const CortexM *core, CpuRegister number)
{
    uint32_t *into = &batch->registers.value[number];
    batch->registers.known |= REGISTER_BIT(number);
    if (core->bus->traits.reads_registers && number <= CPU_PC &&
        core->register_read_failures < MAX_REGISTER_READ_FAILURES) {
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
        if (registers & REGISTER_BIT(number) && number != CPU_SP)
            add_register(batch, core, number);
    /* Last, so that it stays in DCRDR for the guard. */
    if (registers & REGISTER_BIT(CPU_SP))
        add_register(batch, core, CPU_SP);
}

static void add_guarded_resume(PlanBatch *batch, const Plan *plan)
{
    for (size_t i = 0; i < plan->guard_count; i++)
        add(batch, access_match(plan->guards[i].address, UINT32_MAX, plan->guards[i].value));
    /* It follows the guards, which read the stack too, and so is checked only if they hold. */
    add_check(batch, DHCSR_S_HALT);
    if (plan->sp_guard.mask)
        add(batch, access_match(DCRDR, plan->sp_guard.mask, plan->sp_guard.value));
    add_dhcsr_write(batch, DHCSR_RESUME, &batch->resume_timestamp);
}

/* Where each access is a round trip, the check for a reset can wait until the core runs again. */
static void add_plain_resume(PlanBatch *batch)
{
    add_dhcsr_write(batch, DHCSR_RESUME, &batch->resume_timestamp);
    add_check(batch, 0);
}

void plan_batch_build(PlanBatch *batch, CortexM *core, const Plan *plan, Snapshot *snapshot)
{
    bool has_guards = plan->guard_count > 0 || plan->sp_guard.mask;
    batch->count = batch->check_count = 0;
    batch->check_length = core->padding + 1;
    batch->registers.known = 0;
    batch->halts = core->halted_by == HALTED_BY_NONE;
    batch->resumes = plan->resume && core->halted_by != HALTED_BY_OTHER &&
                     (core->bus->traits.matches || !has_guards);

    if (batch->halts) {
        /* Halting wakes the core and ends a lockup, so DHCSR is read first. */
        add(batch, access_read(DHCSR, 1, &batch->status_before));
        add_dhcsr_write(batch, DHCSR_HALT, &core->halt_timestamp);
        add_check(batch, DHCSR_S_HALT);
    }
    add_registers(batch, core, plan->registers & core->registers);
    for (size_t i = 0; i < plan->span_count; i++) {
        Span span = plan->spans[i];
        add(batch, access_read(span.address, span.count, snapshot_add(snapshot, span)));
    }
    batch->first_guard = batch->count;
    if (batch->resumes && core->bus->traits.matches)
        add_guarded_resume(batch, plan);
    else if (batch->resumes)
        add_plain_resume(batch);
    else if (plan->span_count > 0 || batch->check_count == 0)
        add_check(batch, DHCSR_S_HALT);
}

BatchValidity plan_batch_check(const PlanBatch *batch, size_t done, CortexM *core)
{
    BatchValidity validity = BATCH_VALID;
    const uint32_t *expected = batch->expected;
    for (const Access *access = batch->accesses; access < batch->accesses + done; access++) {
        if (access->kind != ACCESS_POLL)
            continue;
        for (size_t i = 0; i < access->count; i++) {
            uint32_t status = access->into[i];
            cortex_m_note_status(core, status);
            /* With C_HALT set, a core that still runs is only slow to stop. */
            if (status & DHCSR_S_RESET_ST ||
                (*expected && !(status & (DHCSR_S_HALT | DHCSR_C_HALT))))
                validity = BATCH_HALT_LOST;
        }
        if (*expected++ & ~access->into[access->count - 1])
            validity = MAX(validity, BATCH_NOT_READY);
    }
    return validity;
}

void plan_batch_collect(const PlanBatch *batch, const Plan *plan, size_t done, Snapshot *snapshot)
{
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        if (registers_has(&batch->registers, number))
            registers_set(&snapshot->registers, number, batch->registers.value[number]);
    for (size_t i = 0; batch->resumes && i < MIN(plan->guard_count, done - batch->first_guard); i++)
        *snapshot_add(snapshot, (Span){ plan->guards[i].address, 1 }) = plan->guards[i].value;
}
