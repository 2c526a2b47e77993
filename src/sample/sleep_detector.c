#include "sample/sleep_detector.h"

#include "arm/debug_registers.h"
#include "elf/code.h"
#include "target/memory.h"

enum { MAX_EXTRA_POLLS = 64, HALTS_BETWEEN_SCR_READS = 64 };

typedef enum { SITE_UNKNOWN, SITE_UNREADABLE, SITE_ORDINARY, SITE_AFTER_SLEEP } Site;

struct SleepDetector {
    Target *target;
    const Image *image;
    GHashTable *sites; /* a pc outside the ELF, as in a ROM, to its Site */
    bool has_slept;    /* without which a WFI may be one that is skipped, or returns at once */
    bool uses_sleep_on_exit;
    unsigned extra_polls;
    uint64_t halts;
};

/* A GDB server cannot read DHCSR while the core runs. */
static bool can_poll(const Target *target)
{
    return target->caps.live_access;
}

SleepDetector *sleep_detector_new(Target *target, const Image *image)
{
    SleepDetector *detector = g_new(SleepDetector, 1);
    *detector = (SleepDetector){ .target = target,
                                 .image = image,
                                 .sites = g_hash_table_new(NULL, NULL),
                                 .has_slept = !can_poll(target) };
    return detector;
}

void sleep_detector_free(SleepDetector *detector)
{
    g_hash_table_unref(detector->sites);
    g_free(detector);
}

static uint32_t pc_of(HaltView halt)
{
    return halt.snapshot->registers.value[CPU_PC];
}

static bool was_in_handler(HaltView halt)
{
    for (size_t i = 0; i < halt.stack->depth; i++)
        if (halt.stack->frames[i].kind == FRAME_INTERRUPTED)
            return true;
    return halt.stack->end == END_INTERRUPT || registers_in_handler(&halt.snapshot->registers);
}

static Site site_at(const SleepDetector *detector, uint32_t pc)
{
    if (detector->image && image_is_code(detector->image, pc))
        return sleep_ends_at(detector->image, pc) ? SITE_AFTER_SLEEP : SITE_ORDINARY;
    return GPOINTER_TO_UINT(g_hash_table_lookup(detector->sites, GUINT_TO_POINTER(pc)));
}

bool sleep_detector_read_code(SleepDetector *detector, HaltView halt, GError **error)
{
    Target *target = detector->target;
    uint32_t pc = pc_of(halt);
    if (!target->caps.sees_sleep || site_at(detector, pc) != SITE_UNKNOWN ||
        is_device_address(pc - 4))
        return true;
    /* Apart, since the first may lie before the start of the memory. */
    uint16_t code[2] = { 0 };
    bool readable;
    if (!target_read_bytes(target, pc - 4, &code[0], sizeof code[0], &readable, error) ||
        !target_read_bytes(target, pc - 2, &code[1], sizeof code[1], &readable, error))
        return false;
    Site site = !readable                     ? SITE_UNREADABLE
                : thumb_ends_with_sleep(code) ? SITE_AFTER_SLEEP
                                              : SITE_ORDINARY;
    /* A bus that stops in sleep reads as zeros. */
    if (!readable || code[1])
        g_hash_table_insert(detector->sites, GUINT_TO_POINTER(pc), GUINT_TO_POINTER(site));
    return true;
}

static bool poll_for_sleep(SleepDetector *detector, GError **error)
{
    for (; !detector->has_slept && detector->extra_polls < MAX_EXTRA_POLLS;
         detector->extra_polls++) {
        CoreState state;
        if (!detector->target->ops->state(detector->target, &state, error))
            return false;
        detector->has_slept = state == CORE_SLEEPING;
    }
    return true;
}

static bool read_scr(SleepDetector *detector, GError **error)
{
    uint32_t scr;
    bool readable;
    if (!target_read_word(detector->target, SCR, &scr, &readable, error))
        return false;
    detector->uses_sleep_on_exit = readable && scr & SCR_SLEEPONEXIT;
    return true;
}

bool sleep_detector_learn(SleepDetector *detector, HaltView halt, GError **error)
{
    if (!detector->target->caps.sees_sleep)
        return true;
    detector->has_slept |= halt.before == CORE_SLEEPING;
    if (site_at(detector, pc_of(halt)) == SITE_AFTER_SLEEP)
        return poll_for_sleep(detector, error);
    if (detector->uses_sleep_on_exit || was_in_handler(halt))
        return true;
    bool may_sleep_on_exit = can_poll(detector->target)
                                 ? halt.before == CORE_SLEEPING
                                 : detector->halts++ % HALTS_BETWEEN_SCR_READS == 0;
    return !may_sleep_on_exit || read_scr(detector, error);
}

Span sleep_detector_span(const SleepDetector *detector)
{
    return (Span){ SCR, detector->uses_sleep_on_exit };
}

/* With SLEEPONEXIT, the core sleeps wherever a handler would return to Thread mode. */
static bool slept_on_exit(const SleepDetector *detector, HaltView halt)
{
    uint32_t scr;
    return detector->uses_sleep_on_exit && !was_in_handler(halt) &&
           (!snapshot_word(halt.snapshot, SCR, &scr) || scr & SCR_SLEEPONEXIT);
}

static bool was_asleep(const SleepDetector *detector, HaltView halt)
{
    Site site = site_at(detector, pc_of(halt));
    if (slept_on_exit(detector, halt))
        return true;
    if (site == SITE_AFTER_SLEEP && detector->has_slept)
        return true;
    return halt.before == CORE_SLEEPING &&
           (site != SITE_ORDINARY || sleep_starts_at(detector->image, pc_of(halt)));
}

CoreState sleep_detector_judge(const SleepDetector *detector, HaltView halt)
{
    /* A simulator or a dump says how the core was at the halt itself. */
    if (!detector->target->caps.sees_sleep || core_is_stopped(halt.before))
        return halt.before;
    return was_asleep(detector, halt) ? CORE_SLEEPING : CORE_RUNNING;
}
