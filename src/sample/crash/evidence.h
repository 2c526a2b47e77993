/* What one stack says about whether the firmware has crashed. */
#pragma once

#include "unwind/unwind.h"

/* From the weakest to the strongest. */
typedef enum {
    CRASH_NONE,
    CRASH_IN_FAULT,     /* a fault handler, which may yet return */
    CRASH_IF_ALONE,     /* an empty loop in code that should return; fatal with no interrupts on */
    CRASH_NO_RETURN,    /* a fault or panic handler that cannot return, but may reset the chip */
    CRASH_ENDLESS_LOOP, /* such a handler, or any other, in a loop that does nothing */
} CrashLevel;

typedef struct {
    CrashLevel level;
    unsigned exception;   /* that the code is handling, or 0 */
    const char *function; /* a thread's panic handler, or its loop; borrowed from the image */
    uint32_t interrupted; /* the address at which the exception struck, or 0 */
} CrashEvidence;

/* `exception` is the active one, or 0 in Thread mode. `image` may be NULL. */
CrashEvidence crash_find(const Image *image, const StackFrame *frames, size_t depth,
                         unsigned exception);

/* A new phrase, such as "it is stuck in HardFault". */
char *crash_describe(CrashEvidence evidence);
