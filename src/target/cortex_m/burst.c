#include "target/cortex_m/burst.h"

/* After this many failures of the bus's own way to read registers, we use DCRSR. */
enum { MAX_REGISTER_FAILS = 2 };

static void add(Burst *burst, Access access)
{
    burst->accesses[burst->count++] = access;
}

static void add_timed_write(Burst *burst, uint32_t value, uint32_t *timestamp)
{
    Access access = access_write(DHCSR, value);
    access.into = timestamp;
    add(burst, access);
}

/* The probe could wait for these bits with a match, but that would swallow S_RESET_ST. */
static void add_check(Burst *burst, uint32_t expected)
{
    burst->expected[burst->check_count] = expected;
    add(burst, access_poll(DHCSR, burst->check_length, burst->checks[burst->check_count++]));
}

static void add_register(Burst *burst, const CortexM *core, CpuRegister number)
{
    uint32_t *into = &burst->registers.value[number];
    burst->registers.known |= REGISTER_BIT(number);
    if (core->bus->traits.reads_registers && number <= CPU_PC &&
        core->register_fails < MAX_REGISTER_FAILS) {
        add(burst,
            (Access){ .kind = ACCESS_REGISTER, .address = number, .count = 1, .into = into });
        return;
    }
    add(burst, access_write(DCRSR, number));
    add_check(burst, DHCSR_S_HALT | DHCSR_S_REGRDY);
    add(burst, access_read(DCRDR, 1, into));
}

static void add_registers(Burst *burst, const CortexM *core, RegisterSet registers)
{
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        if (registers & REGISTER_BIT(number) && number != CPU_SP)
            add_register(burst, core, number);
    /* Last, so that it stays in DCRDR for the guard. */
    if (registers & REGISTER_BIT(CPU_SP))
        add_register(burst, core, CPU_SP);
}

static void add_guarded_resume(Burst *burst, const Plan *plan)
{
    for (size_t i = 0; i < plan->guard_count; i++)
        add(burst, access_match(plan->guards[i].address, UINT32_MAX, plan->guards[i].value));
    /* It follows the guards, which read the stack too, and so is checked only if they hold. */
    add_check(burst, DHCSR_S_HALT);
    if (plan->sp_guard.mask)
        add(burst, access_match(DCRDR, plan->sp_guard.mask, plan->sp_guard.value));
    add_timed_write(burst, DHCSR_RESUME, &burst->resume_timestamp);
}

/* Where each access is a round trip, the check for a reset can wait until the core runs again. */
static void add_plain_resume(Burst *burst)
{
    add_timed_write(burst, DHCSR_RESUME, &burst->resume_timestamp);
    add_check(burst, 0);
}

void burst_build(Burst *burst, CortexM *core, const Plan *plan, Snapshot *snapshot)
{
    bool has_guards = plan->guard_count > 0 || plan->sp_guard.mask;
    burst->count = burst->check_count = 0;
    burst->check_length = core->padding + 1;
    burst->registers.known = 0;
    burst->halts = core->halted_by == HALTED_BY_NONE;
    burst->resumes = plan->resume && core->halted_by != HALTED_BY_OTHER &&
                     (core->bus->traits.matches || !has_guards);

    if (burst->halts) {
        /* Halting wakes the core and ends a lockup, so both are looked for first. */
        add(burst, access_read(DHCSR, 1, &burst->status_before));
        add_timed_write(burst, DHCSR_HALT, &core->halt_timestamp);
        add_check(burst, DHCSR_S_HALT);
    }
    add_registers(burst, core, plan->registers & core->registers);
    for (size_t i = 0; i < plan->span_count; i++) {
        Span span = plan->spans[i];
        add(burst, access_read(span.address, span.count, snapshot_add(snapshot, span)));
    }
    burst->first_guard = burst->count;
    if (burst->resumes && core->bus->traits.matches)
        add_guarded_resume(burst, plan);
    else if (burst->resumes)
        add_plain_resume(burst);
    else if (plan->span_count > 0 || burst->check_count == 0)
        add_check(burst, DHCSR_S_HALT);
}

BurstValidity burst_check(const Burst *burst, size_t done, CortexM *core)
{
    BurstValidity validity = BURST_VALID;
    const uint32_t *expected = burst->expected;
    for (const Access *access = burst->accesses; access < burst->accesses + done; access++) {
        if (access->kind != ACCESS_POLL)
            continue;
        for (size_t i = 0; i < access->count; i++) {
            uint32_t status = access->into[i];
            cortex_m_note_status(core, status);
            /* With C_HALT set, a core that still runs is only slow to stop. */
            if (status & DHCSR_S_RESET_ST ||
                (*expected && !(status & (DHCSR_S_HALT | DHCSR_C_HALT))))
                validity = BURST_HALT_LOST;
        }
        if (*expected++ & ~access->into[access->count - 1])
            validity = MAX(validity, BURST_NOT_READY);
    }
    return validity;
}

void burst_collect(const Burst *burst, const Plan *plan, size_t done, Snapshot *snapshot)
{
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        if (registers_has(&burst->registers, number))
            registers_set(&snapshot->registers, number, burst->registers.value[number]);
    for (size_t i = 0; burst->resumes && i < MIN(plan->guard_count, done - burst->first_guard); i++)
        *snapshot_add(snapshot, (Span){ plan->guards[i].address, 1 }) = plan->guards[i].value;
}
