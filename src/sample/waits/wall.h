/* --wall: gives each sample of a core the tasks that were not running.
 *
 * They are read just before the halt, in one batch whose length does not depend on what the
 * firmware is doing, so that neither it nor the halt favours any moment. Only what cannot be read
 * that way is read during the halt. */
#pragma once

#include "sample/collector.h"

/* What a halt found. */
typedef struct {
    const Task *task; /* whose stack the core was on, or NULL */
    uint32_t current; /* the kernel's current handle */
    bool in_handler;
} Running;

typedef struct Wall Wall;

/* `collector` has a kernel, and must outlive the result. */
Wall *wall_new(Collector *collector, GError **error);
void wall_free(Wall *wall);

/* The steps of a sample, in order. The second is needed only if `needs_halt`. */
bool wall_read_before_halt(Wall *wall, bool *needs_halt, GError **error);
bool wall_read_during_halt(Wall *wall, Running running, GError **error);
bool wall_emit(Wall *wall, Running running, double time, GError **error);
