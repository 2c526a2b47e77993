/* An RP chip's microsecond timer, whose four alarms are interrupts 0 to 3. */
#pragma once

#include "soc/family.h"

enum { RP_TIMER_SIZE = 0x1000, RP_TIMER_ALARMS = 4 };

/* All zero but for `rp` after a reset. */
typedef struct {
    const RaspberryPi *rp;
    uint64_t cycles;
    uint32_t latched_high;
    uint32_t alarms[RP_TIMER_ALARMS];
    uint32_t armed, fired, enabled, forced; /* A bit for each alarm. */
} RpTimer;

void rp_timer_advance(RpTimer *timer, uint64_t cycles);
uint32_t rp_timer_read(RpTimer *timer, uint32_t offset);
void rp_timer_write(RpTimer *timer, uint32_t offset, uint32_t value);
uint32_t rp_timer_interrupts(const RpTimer *timer);
