#include "commands/trace/clock.h"

#include "arm/debug_registers.h"
#include "target/memory.h"

static const uint64_t FULL_PERIOD = (uint64_t)1 << 32;

/* The firmware's own setting is used as it is. */
static bool start_systick(TraceClock *clock, Target *target, GError **error)
{
    uint32_t control;
    if (!stub_read(target, SYST_CSR, &control, sizeof control, error))
        return false;
    if (control & (SYST_CSR_ENABLE | SYST_CSR_TICKINT))
        return true;
    clock->started_systick = true;
    return target_write_word(target, SYST_RVR, SYST_RVR_MAX, error) &&
           target_write_word(target, SYST_CSR, SYST_CSR_ENABLE | SYST_CSR_CLKSOURCE, error);
}

bool trace_clock_restart(TraceClock *clock, Target *target, GError **error)
{
    if (clock->kind == CLOCK_SYSTICK)
        return start_systick(clock, target, error) && trace_clock_update(clock, target, error);
    return clock->kind != CLOCK_CYCCNT || cycle_counter_restart(&clock->cycles, error);
}

/* The hooks would fault at a bad address, and the firmware with them. */
static bool check_counter(Target *target, uint32_t counter, GError **error)
{
    uint32_t value;
    bool readable = false;
    if (counter % 4 == 0 && !target_read_word(target, counter, &value, &readable, error))
        return false;
    return readable || fail(error, FAILURE_INPUT,
                            "--counter: the target has no word at 0x%08x\n"
                            "hint: give the address of a timer's count register",
                            counter);
}

bool trace_clock_start(TraceClock *clock, Target *target, const FpprofTraceInfo *info,
                       uint32_t counter, unsigned bits, GError **error)
{
    *clock = (TraceClock){ .kind = CLOCK_FIRMWARE, .counter = counter, .period = 1ull << bits };
    if (info->clock != info->default_clock)
        return true;
    clock->kind = CLOCK_COUNTER;
    if (counter)
        return check_counter(target, counter, error);
    if (!cycle_counter_start(&clock->cycles, target, error))
        return false;
    clock->kind = clock->cycles.exists ? CLOCK_CYCCNT : CLOCK_SYSTICK;
    clock->counter = clock->cycles.exists ? DWT_CYCCNT : SYST_CVR;
    clock->period = FULL_PERIOD;
    return clock->cycles.exists || trace_clock_restart(clock, target, error);
}

bool trace_clock_update(TraceClock *clock, Target *target, GError **error)
{
    uint32_t reload;
    if (clock->kind != CLOCK_SYSTICK)
        return clock->kind != CLOCK_CYCCNT || cycle_counter_read(&clock->cycles, error);
    if (!stub_read(target, SYST_RVR, &reload, sizeof reload, error))
        return false;
    clock->period = (reload & SYST_RVR_MAX) + 1;
    return true;
}

static bool stop_systick(Target *target, GError **error)
{
    uint32_t registers[2];
    if (!stub_read(target, SYST_CSR, registers, sizeof registers, error))
        return false;
    bool is_still_ours = !(registers[0] & SYST_CSR_TICKINT) && registers[1] == SYST_RVR_MAX;
    return !is_still_ours || target_write_word(target, SYST_CSR, 0, error);
}

bool trace_clock_stop(TraceClock *clock, Target *target, GError **error)
{
    return (!clock->started_systick || stop_systick(target, error)) &&
           (!clock->cycles.target || cycle_counter_stop(&clock->cycles, error));
}

bool trace_clock_between(const TraceClock *clock, uint32_t from, uint32_t to, uint64_t estimate,
                         uint64_t *ticks)
{
    uint64_t period = clock->period;
    uint64_t forward = (to % period + period - from % period) % period;
    *ticks = clock->kind == CLOCK_SYSTICK ? (period - forward) % period : forward;
    if (period < FULL_PERIOD)
        return true;
    if (estimate + period / 2 < *ticks)
        return false;
    *ticks += (estimate + period / 2 - *ticks) / period * period;
    return true;
}
