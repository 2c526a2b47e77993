/* The stacks of one firmware over one run: finding them, filling them and reading their high-water
 * marks. */
#pragma once

#include "commands/stack/usage.h"
#include "session/cores.h"
#include "unwind/unwind.h"

/* All that it points to must outlive the monitor. */
typedef struct {
    const Cores *cores;
    const Image *image;       /* may be NULL */
    const Unwinder *unwinder; /* that goes through interrupts */
    const Rtos *rtos;         /* may be NULL */
    GPtrArray *regions;       /* of StackUsage; if empty, stacks come from the ELF and the kernel */
    uint32_t pattern;
    bool repaint;    /* paint over a fill that is there already, and paint stacks whole */
    bool reads_once; /* the firmware will not be watched, so an earlier run's paint is wanted */
    bool is_gate;    /* a limit will be judged by the result */
    bool is_paced;   /* keep the halts to a small share of the time */
} StackMonitorSetup;

typedef struct StackMonitor StackMonitor;

StackMonitor *stack_monitor_new(const StackMonitorSetup *setup);
void stack_monitor_free(StackMonitor *monitor);

/* Fills each stack that can be filled. */
bool stack_monitor_begin(StackMonitor *monitor, GError **error);

/* Call it often while the firmware runs. Now and then it checks for new and short-lived tasks. */
bool stack_monitor_poll(StackMonitor *monitor, GError **error);

/* A ProfileListener's function, for a StackMonitor. The walk must go through interrupts. */
void stack_monitor_add_sample(void *data, const ProfileSample *named);

/* Reads the high-water marks for the last time. */
bool stack_monitor_end(StackMonitor *monitor, GError **error);

/* A new array of StackUsage, whose elements the monitor owns: the main stacks and then the tasks by
 * name, or else the regions. */
GPtrArray *stack_monitor_usages(const StackMonitor *monitor);

/* NULL, or why some stacks may be missing. */
const char *stack_monitor_caveat(const StackMonitor *monitor);
