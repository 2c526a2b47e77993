/*
 * Optional firmware for fpprof, for any Cortex-M, with GCC or Clang. Each part is one .c file
 * that works alone. README.md has the details.
 *
 * The first half is what firmware calls. The second is what the parts share with the host.
 */
#ifndef FPPROF_H
#define FPPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A stack protector would put its canary into the caller's frame, if the function is naked. */
#if defined(__clang__) || __GNUC__ >= 11
#define FPPROF_UNTRACED __attribute__((no_instrument_function, no_stack_protector))
#else
#define FPPROF_UNTRACED __attribute__((no_instrument_function, optimize("no-stack-protector")))
#endif
#define FPPROF_NAKED __attribute__((naked, noinline)) FPPROF_UNTRACED

/* As the first line of a reset handler written in C, ends the chain of frame records there. It
 * serves code that keeps frame pointers, where r7 points at the handler's own record. */
#ifdef __clang__
#define FPPROF_END_FRAME_CHAIN() (*(void *volatile *)__builtin_frame_address(0) = 0)
#else
#define FPPROF_END_FRAME_CHAIN() ((void)0)
#endif

/*
 * fpprof_backtrace.c. These follow frame records, which Clang and rustc make and GCC does not.
 * They store return addresses, innermost first and without the Thumb bit, and return how many.
 * A walk ends at the root, at an exception handler, or at a record that cannot be right.
 */

/* The first address lies in the function that calls this. */
size_t fpprof_backtrace(uintptr_t *addresses, size_t capacity);

/* Starts at `frame`, a value of r7. The first address lies in the caller of its function. */
size_t fpprof_backtrace_from(const void *frame, uintptr_t *addresses, size_t capacity);

/* The same for a stack that only the caller knows. Reads nothing outside it. */
size_t fpprof_backtrace_within(const void *frame, const void *stack, size_t stack_bytes,
                               uintptr_t *addresses, size_t capacity);

/* Where the calling function returns to (0), where its caller does (1), and so on; else 0. */
uintptr_t fpprof_caller(unsigned level);

/* fpprof_paint.c. Fills the unused main stack. It runs by itself, as the first constructor. */
void fpprof_paint_stack(void);

/* fpprof_sampler.c. An exception handler: put it in a free vector, and never call it. */
void fpprof_sample_handler(void);

/* Defines the handler `name`, such as PendSV_Handler, as a jump to fpprof_sample_handler. */
#define FPPROF_SAMPLER_VECTOR(name)                   \
    FPPROF_C_LINKAGE FPPROF_NAKED void name(void)     \
    {                                                 \
        __asm__("   ldr r0, =fpprof_sample_handler\n" \
                "   bx r0\n"                          \
                "   .ltorg\n");                       \
    }

#ifdef __cplusplus
#define FPPROF_C_LINKAGE extern "C"
#else
#define FPPROF_C_LINKAGE
#endif

/* fpprof_trace.c. The hooks of -finstrument-functions, and those of TI's compiler. */
/* NOLINTBEGIN(*-reserved-identifier) */
FPPROF_UNTRACED void __cyg_profile_func_enter(void *function, void *call_site);
FPPROF_UNTRACED void __cyg_profile_func_exit(void *function, void *call_site);
FPPROF_UNTRACED void __entry_hook(void (*function)(void));
FPPROF_UNTRACED void __exit_hook(void (*function)(void));
/* NOLINTEND(*-reserved-identifier) */

/* Define this to time calls with a clock of your own. It counts up, and interrupts are masked. */
FPPROF_UNTRACED uint32_t fpprof_trace_clock(void);

/*
 * Shared with the host. Every member is a word, so both sides lay these out alike. A layout never
 * changes: a new one gets a new version, which is the first word of the symbol that the host
 * looks for.
 */

enum { FPPROF_PAINT_VERSION = 1, FPPROF_SAMPLER_VERSION = 1, FPPROF_TRACE_VERSION = 1 };

#define FPPROF_PAINT_PATTERN 0xDEADBEEFu

/* The variable `fpprof_paint`. All zero until the stack has been painted. */
typedef struct {
    uint32_t version;
    uint32_t pattern;
    uint32_t low, high; /* the words from `low` up to, but without, `high` were filled */
} FpprofPaint;

/* Memory that may be copied: the first range that holds a stack pointer says how far. */
typedef struct {
    uint32_t low, high;
} FpprofRange;

enum {
    FPPROF_RANGE_COUNT = 12,
    /* Outside every range a copy ends at a multiple of this, since no memory ends elsewhere. */
    FPPROF_MEMORY_GRAIN = 1024
};

/* The constant `fpprof_sampler_info`. */
typedef struct {
    uint32_t version;
    uint32_t handler;
    uint32_t state;    /* the address of an FpprofSampler */
    uint32_t copy;     /* that of the copied words: the main stack's, then the process stack's */
    uint32_t capacity; /* in words */
} FpprofSamplerInfo;

enum { FPPROF_NAME_WORDS = 8 };

typedef struct {
    uint32_t key;           /* this structure's address, while a host is listening */
    uint32_t both_stacks;   /* whether to copy the process stack under an interrupted handler too */
    uint32_t task_variable; /* the address of the kernel's pointer to the running task, or 0 */
    uint32_t name_offset;   /* of the task's name from that pointer; a multiple of 4 */
    FpprofRange ranges[FPPROF_RANGE_COUNT];
} FpprofSamplerSettings;

typedef struct {
    uint32_t answer; /* the request that the rest belongs to; written last */
    uint32_t r4_to_r11[8];
    uint32_t exc_return;
    uint32_t msp, psp; /* as the handler found them */
    uint32_t main_words, process_words;
    uint32_t task;
    uint32_t name[FPPROF_NAME_WORDS]; /* since the task may be gone by the time that it is read */
} FpprofSample;

typedef struct {
    FpprofSamplerSettings settings; /* from the host */
    uint32_t request;               /* from the host: any value but `sample.answer` asks for one */
    FpprofSample sample;
} FpprofSampler;

/* The constant `fpprof_trace_info`. */
typedef struct {
    uint32_t version;
    uint32_t state; /* the address of an FpprofTrace */
    uint32_t slots; /* that of a ring of FpprofSlots */
    uint32_t slot_count;
    uint32_t clock, default_clock; /* equal unless the firmware has a clock of its own */
    uint32_t calibration;          /* the empty function whose call shows what a hook costs */
} FpprofTraceInfo;

/* A hook's call. */
typedef struct {
    uint32_t function;  /* with the Thumb bit on entry, and without it on exit */
    uint32_t call_site; /* 0 or, on exit, anything if the compiler gives none */
    uint32_t sp, lr;    /* as the hook found them */
    uint32_t context;   /* IPSR in the low half, and CONTROL in the byte above */
    uint32_t time;
} FpprofEvent;

/* Comes before the first event after a gap, and the first of another task. The slots after it
 * hold `words` words. If `stack` is the event's sp, they are an FpprofSavedRegisters and then the
 * stack. Otherwise a handler is being entered, and they are the process stack that it interrupted.
 */
typedef struct {
    uint32_t tag;    /* FPPROF_TAG_SWITCH or FPPROF_TAG_START */
    uint32_t missed; /* as in FpprofTrace */
    uint32_t task;   /* the value of the task variable */
    uint32_t words;  /* 0 if the host has seen this stack since the last gap */
    uint32_t stack;
    uint32_t time; /* of the event, whose own is later by the time that this record took */
} FpprofContext;

#define FPPROF_TAG_PADDING 0xFFFFFF00u
#define FPPROF_TAG_START 0xFFFFFF01u
#define FPPROF_TAG_SWITCH 0xFFFFFF02u

typedef struct {
    uint32_t r7, r8, r9, r10, r11;
    uint32_t unused;
    uint32_t r4, r5, r6;
    uint32_t lr;
} FpprofSavedRegisters;

typedef union {
    FpprofEvent event;
    FpprofContext context;
    uint32_t words[6];
} FpprofSlot;

enum { FPPROF_KNOWN_TASK_COUNT = 8 };

/* The host fills this in while `gate` is 0. After that it writes only `stop` and the last two. */
typedef struct {
    uint32_t
        gate; /* this structure's address lets hooks in; a hook spoils its low byte meanwhile */
    uint32_t stop; /* the address of `event.context` in the first slot that must not be filled */
    uint32_t task_variable;  /* the address of a word that changes when tasks are switched */
    uint32_t expected;       /* 1 + the task whose events need no FpprofContext first */
    uint32_t counter;        /* the address that the default clock reads */
    uint32_t next;           /* the address of the slot to fill next */
    uint32_t missed;         /* the events that were not recorded */
    uint32_t reported;       /* `missed` in the latest FpprofContext */
    uint32_t handlers_known; /* whether a stack has been copied since the last gap */
    uint32_t known_count;    /* the tasks whose stacks have */
    uint32_t known[FPPROF_KNOWN_TASK_COUNT];
    uint32_t threads_use_psp; /* so a handler's stack does not lead on into the thread's */
    FpprofRange ranges[FPPROF_RANGE_COUNT];
} FpprofTrace;

/* The number of words from `sp` upwards that may be copied, up to `limit`. */
FPPROF_UNTRACED static inline uint32_t fpprof_words_above(const volatile FpprofRange *ranges,
                                                          uint32_t sp, uint32_t limit)
{
    uint32_t end = ((sp - 1) | (FPPROF_MEMORY_GRAIN - 1)) + 1;
    for (const volatile FpprofRange *range = ranges; range < ranges + FPPROF_RANGE_COUNT; range++) {
        uint32_t high = range->high; /* once, since the host may be changing it */
        if (sp <= high && sp >= range->low) {
            end = high;
            break;
        }
    }
    return (end - sp) / 4 < limit ? (end - sp) / 4 : limit;
}

#ifdef __cplusplus
}
#endif

#endif
