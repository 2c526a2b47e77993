#include "soc/rp_timer.h"

enum {
    TIMEHR = 0x08,
    TIMELR = 0x0C,
    ALARM0 = 0x10,
    ARMED = 0x20,
    TIMERAWH = 0x24,
    TIMERAWL = 0x28,
};

/* From the chip's `timer_interrupts`. */
enum { INTR = 0x0, INTE = 0x4, INTF = 0x8, INTS = 0xC };

static uint64_t microseconds(const RpTimer *timer)
{
    return timer->cycles / timer->rp->megahertz;
}

void rp_timer_advance(RpTimer *timer, uint64_t cycles)
{
    uint32_t before = microseconds(timer);
    timer->cycles += cycles;
    uint32_t elapsed = microseconds(timer) - before;
    for (unsigned i = 0; i < RP_TIMER_ALARMS; i++) {
        uint32_t due = timer->alarms[i] - before <= elapsed ? timer->armed & 1u << i : 0;
        timer->fired |= due;
        timer->armed &= ~due;
    }
}

uint32_t rp_timer_interrupts(const RpTimer *timer)
{
    return (timer->fired & timer->enabled) | timer->forced;
}

static uint32_t read_interrupts(const RpTimer *timer, uint32_t offset)
{
    const uint32_t registers[] = { timer->fired, timer->enabled, timer->forced,
                                   rp_timer_interrupts(timer) };
    return offset <= INTS ? registers[offset / 4] : 0;
}

static bool is_alarm(uint32_t offset)
{
    return offset >= ALARM0 && offset < ARMED;
}

uint32_t rp_timer_read(RpTimer *timer, uint32_t offset)
{
    switch (offset) {
    case TIMEHR:
        return timer->latched_high;
    case TIMELR:
        timer->latched_high = microseconds(timer) >> 32;
        return microseconds(timer);
    case ARMED:
        return timer->armed;
    case TIMERAWH:
        return microseconds(timer) >> 32;
    case TIMERAWL:
        return microseconds(timer);
    default:
        return is_alarm(offset) ? timer->alarms[(offset - ALARM0) / 4]
                                : read_interrupts(timer, offset - timer->rp->timer_interrupts);
    }
}

void rp_timer_write(RpTimer *timer, uint32_t offset, uint32_t value)
{
    uint32_t bits = value & ((1u << RP_TIMER_ALARMS) - 1);
    uint32_t interrupts = timer->rp->timer_interrupts;
    if (is_alarm(offset)) {
        timer->alarms[(offset - ALARM0) / 4] = value;
        timer->armed |= 1u << (offset - ALARM0) / 4;
    } else if (offset == ARMED) {
        timer->armed &= ~bits;
    } else if (offset == interrupts + INTR) {
        timer->fired &= ~bits;
    } else if (offset == interrupts + INTE) {
        timer->enabled = bits;
    } else if (offset == interrupts + INTF) {
        timer->forced = bits;
    }
}
