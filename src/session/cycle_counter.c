#include "session/cycle_counter.h"

#include "arm/debug_registers.h"
#include "base/clock.h"
#include "target/memory.h"

/* Far from the 0 with which firmware starts the counter, so that we notice if it does. */
static const uint32_t FIRST_VALUE = 0x80000000;
static const double MAX_CLOCK_HZ = 2e9;

/* A register that cannot be read counts as 0, like one that does not exist. */
static bool read_register(const CycleCounter *counter, uint32_t address, uint32_t *word,
                          GError **error)
{
    bool readable;
    if (!target_read_word(counter->target, address, word, &readable, error))
        return false;
    *word = readable ? *word : 0;
    return true;
}

/* The firmware may be using the other fields. `changed` is only ever set. */
static bool put_bit(const CycleCounter *counter, uint32_t address, uint32_t bit, bool set,
                    bool *changed, GError **error)
{
    uint32_t word;
    bool readable;
    if (!target_read_word(counter->target, address, &word, &readable, error))
        return false;
    if (!readable || (bool)(word & bit) == set)
        return true;
    *changed = true;
    return target_write_word(counter->target, address, word ^ bit, error);
}

static bool unlock(const CycleCounter *counter, GError **error)
{
    uint32_t status;
    return read_register(counter, DWT_LSR, &status, error) &&
           (!(status & DWT_LSR_LOCKED) ||
            target_write_word(counter->target, DWT_LAR, DWT_LAR_KEY, error));
}

/* Armv6-M has no counter and no bit that says so, but there the enable does not stick. */
static bool enable(CycleCounter *counter, GError **error)
{
    uint32_t control;
    if (!put_bit(counter, DEMCR, DEMCR_TRCENA, true, &counter->started_trace, error) ||
        !read_register(counter, DWT_CTRL, &control, error))
        return false;
    if (!(control & (DWT_CTRL_NOCYCCNT | DWT_CTRL_CYCCNTENA)) &&
        !(unlock(counter, error) &&
          put_bit(counter, DWT_CTRL, DWT_CTRL_CYCCNTENA, true, &counter->started_counter, error) &&
          read_register(counter, DWT_CTRL, &control, error)))
        return false;
    counter->exists = (control & (DWT_CTRL_NOCYCCNT | DWT_CTRL_CYCCNTENA)) == DWT_CTRL_CYCCNTENA;
    return true;
}

static bool read_counter(CycleCounter *counter, GError **error)
{
    counter->read_at = clock_now();
    return read_register(counter, DWT_CYCCNT, &counter->last, error);
}

bool cycle_counter_start(CycleCounter *counter, Target *target, GError **error)
{
    *counter = (CycleCounter){ .target = target };
    if (!put_bit(counter, DEMCR, DEMCR_TRCENA, true, &counter->started_trace, error) ||
        !read_register(counter, DWT_CYCCNT, &counter->found_value, error) ||
        !enable(counter, error))
        return false;
    if (counter->exists && counter->started_counter &&
        !target_write_word(target, DWT_CYCCNT, FIRST_VALUE, error))
        return false;
    return read_counter(counter, error);
}

bool cycle_counter_restart(CycleCounter *counter, GError **error)
{
    return !counter->exists || (enable(counter, error) && read_counter(counter, error));
}

bool cycle_counter_read(CycleCounter *counter, GError **error)
{
    uint32_t before = counter->last;
    double since = counter->read_at;
    if (!read_counter(counter, error))
        return false;
    uint32_t cycles = counter->last - before;
    if (cycles > (clock_now() - since) * MAX_CLOCK_HZ)
        counter->jumps++;
    else
        counter->cycles += cycles;
    return true;
}

bool cycle_counter_stop(CycleCounter *counter, GError **error)
{
    if (counter->exists && !cycle_counter_read(counter, error))
        return false;
    if (counter->jumps)
        return true;
    bool changed;
    if (counter->exists && counter->started_counter &&
        !(put_bit(counter, DWT_CTRL, DWT_CTRL_CYCCNTENA, false, &changed, error) &&
          target_write_word(counter->target, DWT_CYCCNT, counter->found_value, error)))
        return false;
    return !counter->started_trace || put_bit(counter, DEMCR, DEMCR_TRCENA, false, &changed, error);
}
