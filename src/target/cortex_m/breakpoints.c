/* Breakpoints in the FPB, which change no code, and single steps. */
#include "target/cortex_m/internal.h"

/* SIGKILL leaves our breakpoints set. So that the next run can tell them from a debugger's, a spare
 * comparator, which is not enabled, holds a tag: a bit for each of ours, in its address field. */
enum {
    TAG_MAGIC = 0x2B5 << 19,
    TAG_UNIT_WAS_ENABLED = 1 << 18,
    TAG_SET_SHIFT = 2,
    TAG_FIELDS = TAG_UNIT_WAS_ENABLED | 0xFFFF << TAG_SET_SHIFT
};

enum { MAX_POLLS = 100 };

static uint32_t comparator_count(uint32_t control)
{
    return MIN((control >> 8 & 0x70) | (control >> 4 & 0xF), MAX_COMPARATORS);
}

static Access write_comparator(size_t index, uint32_t value)
{
    return access_write(FP_COMP0 + 4 * index, value);
}

/* Those that were in effect before we came belong to a debugger, or patch the firmware. */
static bool is_foreign(const Breakpoints *unit, size_t index)
{
    return unit->found_control & unit->found[index] & FP_ENABLE;
}

/* `control` comes out 0 if there is no unit that we know. */
static bool read_control(CortexM *core, uint32_t *control, GError **error)
{
    bool readable;
    if (!cortex_m_access(core, access_read(FP_CTRL, 1, control), &readable, error))
        return false;
    if (!readable || !comparator_count(*control) || *control >> FP_CTRL_REV_SHIFT > 1)
        *control = 0;
    return true;
}

static Access read_comparators(uint32_t control, uint32_t *values)
{
    return access_read(FP_COMP0, comparator_count(control), values);
}

static bool save_unit(CortexM *core, GError **error)
{
    Breakpoints *unit = &core->breakpoints;
    uint32_t control;
    if (!read_control(core, &control, error))
        return false;
    if (!control)
        return fail(error, FAILURE_TARGET,
                    "the core has no breakpoint unit that fpprof knows\n"
                    "hint: leave out --from and --until, or use --qemu");
    if (!cortex_m_access(core, read_comparators(control, unit->found), NULL, error))
        return false;
    unit->found_control = control;
    /* Enabling the unit would wake whatever has been left in it. */
    for (size_t i = 0; i < comparator_count(control); i++)
        if (unit->found[i] & FP_ENABLE && !is_foreign(unit, i) &&
            !cortex_m_access(core, write_comparator(i, 0), NULL, error))
            return false;
    return true;
}

static bool encode(const Breakpoints *unit, uint32_t address, uint32_t *value, GError **error)
{
    if (unit->found_control >> FP_CTRL_REV_SHIFT) {
        *value = address | FP_ENABLE;
        return true;
    }
    *value = (address & 2 ? FP_REV1_HIGH_HALF : FP_REV1_LOW_HALF) | (address & ~3u) | FP_ENABLE;
    return address < FP_REV1_END ||
           fail(error, FAILURE_INPUT,
                "it is at 0x%08x, and this core's breakpoints reach only below 0x%08x\n"
                "hint: choose a function that runs from flash",
                address, FP_REV1_END);
}

/* Without C_DEBUGEN a breakpoint is a fault. A halted core has it already. */
static bool allow_halting(CortexM *core, GError **error)
{
    uint32_t status;
    if (core->halted_by != HALTED_BY_NONE)
        return true;
    if (!cortex_m_access(core, access_read(DHCSR, 1, &status), NULL, error))
        return false;
    cortex_m_note_status(core, status);
    core->needs_restore = true;
    return status & DHCSR_C_DEBUGEN ||
           cortex_m_access(core, access_write(DHCSR, DHCSR_RESUME), NULL, error);
}

/* One that holds `value` already comes first: we could not step past it otherwise. */
static size_t choose_comparator(const Breakpoints *unit, uint32_t value)
{
    size_t chosen = MAX_COMPARATORS;
    for (size_t i = comparator_count(unit->found_control); i--;) {
        if (unit->ours[i] == value || (unit->found[i] == value && !unit->ours[i]))
            return i;
        if (!unit->ours[i] && !is_foreign(unit, i))
            chosen = i;
    }
    return chosen;
}

/* Adds a write of the tag to `batch`, if a comparator is spare. Returns how many it added. */
static size_t add_tag(Breakpoints *unit, Access *batch)
{
    uint32_t tag = TAG_MAGIC | (unit->found_control & FP_ENABLE ? TAG_UNIT_WAS_ENABLED : 0);
    size_t spare = MAX_COMPARATORS;
    for (size_t i = 0; i < comparator_count(unit->found_control); i++)
        if (!is_foreign(unit, i) && unit->ours[i])
            tag |= 1u << (TAG_SET_SHIFT + i);
        else if (!is_foreign(unit, i))
            spare = i;
    if (spare == MAX_COMPARATORS)
        return 0;
    unit->touched |= 1u << spare;
    *batch = write_comparator(spare, tag);
    return 1;
}

bool cortex_m_breakpoint(Target *target, uint32_t address, bool set, GError **error)
{
    CortexM *core = (CortexM *)target;
    Breakpoints *unit = &core->breakpoints;
    uint32_t value;
    if ((!unit->found_control && !save_unit(core, error)) ||
        !encode(unit, address, &value, error) || (set && !allow_halting(core, error)))
        return false;
    size_t index = choose_comparator(unit, value);
    if (index == MAX_COMPARATORS)
        return fail(error, FAILURE_TARGET,
                    "all %u of the core's breakpoints are in use\n"
                    "hint: remove the debugger's breakpoints, or power-cycle the board",
                    comparator_count(unit->found_control));
    unit->ours[index] = set ? value : 0;
    unit->touched |= 1u << index;
    if (!set)
        return cortex_m_access(core, write_comparator(index, 0), NULL, error);
    Access batch[3];
    size_t count = add_tag(unit, batch);
    batch[count++] = write_comparator(index, value);
    /* The unit is enabled each time, since on some chips a reset turns it off. */
    batch[count++] = access_write(FP_CTRL, FP_CTRL_KEY | FP_ENABLE);
    return cortex_m_run_with_retry(core, batch, count, NULL, error);
}

bool cortex_m_restore_breakpoints(CortexM *core, GError **error)
{
    const Breakpoints *unit = &core->breakpoints;
    if (!unit->found_control)
        return true;
    Access batch[1 + MAX_COMPARATORS];
    size_t count = 0;
    batch[count++] = access_write(FP_CTRL, FP_CTRL_KEY | (unit->found_control & FP_ENABLE));
    for (size_t i = 0; i < comparator_count(unit->found_control); i++)
        if (unit->touched >> i & 1 || (unit->found[i] && !is_foreign(unit, i)))
            batch[count++] = write_comparator(i, unit->found[i]);
    return cortex_m_run_with_retry(core, batch, count, NULL, error);
}

static bool clear_tagged(CortexM *core, size_t tag_index, uint32_t *values, size_t count,
                         GError **error)
{
    uint32_t tag = values[tag_index];
    Access batch[MAX_COMPARATORS + 2];
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        if (tag >> (TAG_SET_SHIFT + i) & 1) {
            values[i] = 0;
            batch[length++] = write_comparator(i, 0);
        }
    }
    batch[length++] = write_comparator(tag_index, 0);
    if (!(tag & TAG_UNIT_WAS_ENABLED))
        batch[length++] = access_write(FP_CTRL, FP_CTRL_KEY);
    return cortex_m_run_with_retry(core, batch, length, NULL, error);
}

bool cortex_m_clear_stale_breakpoints(CortexM *core, GError **error)
{
    uint32_t control;
    uint32_t values[MAX_COMPARATORS];
    if (!read_control(core, &control, error))
        return false;
    if (!(control & FP_ENABLE))
        return true;
    if (!cortex_m_access(core, read_comparators(control, values), NULL, error))
        return false;
    size_t count = comparator_count(control);
    for (size_t i = 0; i < count; i++)
        if ((values[i] & ~TAG_FIELDS) == TAG_MAGIC && !clear_tagged(core, i, values, count, error))
            return false;
    for (size_t i = 0; i < count; i++)
        core->breakpoints.has_foreign |= values[i] & FP_ENABLE;
    return true;
}

static bool breaks_at(uint32_t control, uint32_t value, uint32_t address)
{
    if (control >> FP_CTRL_REV_SHIFT)
        return value == (address | FP_ENABLE);
    return value & (address & 2 ? FP_REV1_HIGH_HALF : FP_REV1_LOW_HALF) &&
           (value & (FP_REV1_END - 1)) == ((address & ~3u) | FP_ENABLE);
}

bool cortex_m_take_over(CortexM *core, GError **error)
{
    Breakpoints *unit = &core->breakpoints;
    /* A debugger or a step that was cut short may have left C_MASKINTS set. It can change only
     * during a halt, and a reset does not clear it. */
    if (!cortex_m_access(core, access_write(DHCSR, DHCSR_HALT), NULL, error))
        return false;
    if (!unit->has_foreign)
        return true;
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Outcome outcome = { 0 };
    uint32_t control;
    uint32_t values[MAX_COMPARATORS];
    if (!cortex_m_snapshot(&core->target, &(Plan){ .registers = REGISTER_BIT(CPU_PC) }, snapshot,
                           &outcome, error) ||
        !read_control(core, &control, error) ||
        (control && !cortex_m_access(core, read_comparators(control, values), NULL, error)))
        return false;
    for (size_t i = 0; outcome.result == PLAN_DONE && i < comparator_count(control); i++) {
        uint32_t pc = snapshot->registers.value[CPU_PC];
        /* It may be one that we have taken over, and would put back on exit. */
        if (is_foreign(unit, i) && breaks_at(control, unit->found[i], pc))
            unit->found[i] = 0;
        if (!unit->ours[i] && breaks_at(control, values[i], pc) &&
            !cortex_m_access(core, write_comparator(i, 0), NULL, error))
            return false;
    }
    return true;
}

/* C_MASKINTS may change only in a write that keeps a halted core halted. */
bool cortex_m_step(Target *target, GError **error)
{
    CortexM *core = (CortexM *)target;
    uint32_t status;
    const Access halt_masked = access_write(DHCSR, DHCSR_HALT | DHCSR_C_MASKINTS);
    const Access step[] = { halt_masked,
                            access_write(DHCSR, DHCSR_RESUME | DHCSR_C_MASKINTS | DHCSR_C_STEP),
                            access_read(DHCSR, 1, &status) };
    core->needs_restore = true;
    bool halted = false;
    for (int i = 0; i < MAX_POLLS && !halted; i++) {
        size_t first = i == 0 ? 0 : G_N_ELEMENTS(step) - 1;
        if (!cortex_m_run_with_retry(core, step + first, G_N_ELEMENTS(step) - first, NULL, error))
            return false;
        halted = cortex_m_note_status(core, status) == CORE_HALTED;
    }
    const Access unmask[] = { halt_masked, access_write(DHCSR, DHCSR_HALT) };
    return cortex_m_run_with_retry(core, unmask, G_N_ELEMENTS(unmask), NULL, error);
}
