#include "sample/sleep_detector.h"

#include "arm/debug_registers.h"
#include "elf/code.h"
#include "target/memory.h"

enum { MAX_EXTRA_POLLS = 64, HALTS_BETWEEN_SCR_READS = 64 };

typedef enum { PC_UNKNOWN, PC_UNREADABLE, PC_ORDINARY, PC_AFTER_SLEEP } PcKind;

struct SleepDetector {
    Target *target;
    const Image *image;
    GHashTable *pc_kinds; /* a pc outside the ELF, as in a ROM, to its PcKind */
    bool has_slept;       /* until then, a WFI may be skipped or return at once */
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
                                 .pc_kinds = g_hash_table_new(NULL, NULL),
                                 .has_slept = !can_poll(target) };
    return detector;
}

void sleep_detector_free(SleepDetector *detector)
{
    g_hash_table_unref(detector->pc_kinds);
    g_free(detector);
}

static uint32_t pc_of(HaltInfo halt)
{
    return halt.snapshot->registers.value[CPU_PC];
}

static bool was_in_handler(HaltInfo halt)
{
    for (size_t i = 0; i < halt.stack->depth; i++)
        if (halt.stack->frames[i].kind == FRAME_INTERRUPTED)
            return true;
    return halt.stack->end == END_INTERRUPT || registers_in_handler(&halt.snapshot->registers);
}

static PcKind classify_pc(const SleepDetector *detector, uint32_t pc)
{
    if (detector->image && image_is_code(detector->image, pc))
        return sleep_ends_at(detector->image, pc) ? PC_AFTER_SLEEP : PC_ORDINARY;
    return GPOINTER_TO_UINT(g_hash_table_lookup(detector->pc_kinds, GUINT_TO_POINTER(pc)));
}

/* Only the block of the pc itself is sure to be memory, and only where a core can execute. */
static uint32_t known_bytes_before(uint32_t pc)
{
    enum { MIN_MEMORY_SIZE = 256 };
    const uint32_t external_devices = 0xA0000000;
    return is_device_address(pc) || pc >= external_devices ? 0 : pc % MIN_MEMORY_SIZE & ~1u;
}

static bool read_code(SleepDetector *detector, uint32_t pc, GError **error)
{
    if (!detector->target->caps.sees_sleep || classify_pc(detector, pc) != PC_UNKNOWN)
        return true;
    uint16_t code[2] = { 0 };
    uint32_t size = MIN(known_bytes_before(pc), sizeof code);
    bool readable = false;
    if (size > 0 && !target_read_bytes(detector->target, pc - size,
                                       (char *)code + sizeof code - size, size, &readable, error))
        return false;
    PcKind kind = !readable                     ? PC_UNREADABLE
                  : thumb_ends_with_sleep(code) ? PC_AFTER_SLEEP
                                                : PC_ORDINARY;
    /* A bus that stops in sleep reads as zeros. */
    if (!readable || code[1])
        g_hash_table_insert(detector->pc_kinds, GUINT_TO_POINTER(pc), GUINT_TO_POINTER(kind));
    return true;
}

bool sleep_detector_read_code(SleepDetector *detector, HaltInfo halt, GError **error)
{
    bool can_wait = halt.before != CORE_SLEEPING && can_poll(detector->target);
    return can_wait || read_code(detector, pc_of(halt), error);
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

bool sleep_detector_update(SleepDetector *detector, HaltInfo halt, GError **error)
{
    if (!detector->target->caps.sees_sleep)
        return true;
    if (can_poll(detector->target) && !read_code(detector, pc_of(halt), error))
        return false;
    detector->has_slept |= halt.before == CORE_SLEEPING;
    if (classify_pc(detector, pc_of(halt)) == PC_AFTER_SLEEP)
        return poll_for_sleep(detector, error);
    if (detector->uses_sleep_on_exit || was_in_handler(halt))
        return true;
    bool may_sleep_on_exit =
        detector->halts++ % HALTS_BETWEEN_SCR_READS == 0 || halt.before == CORE_SLEEPING;
    return !may_sleep_on_exit || read_scr(detector, error);
}

Span sleep_detector_span(const SleepDetector *detector)
{
    return (Span){ SCR, detector->uses_sleep_on_exit };
}

/* With SLEEPONEXIT, the core sleeps wherever a handler would return to Thread mode. */
static bool slept_on_exit(const SleepDetector *detector, HaltInfo halt)
{
    uint32_t scr;
    return detector->uses_sleep_on_exit && !was_in_handler(halt) &&
           (!snapshot_word(halt.snapshot, SCR, &scr) || scr & SCR_SLEEPONEXIT);
}

static bool was_asleep(const SleepDetector *detector, HaltInfo halt)
{
    PcKind kind = classify_pc(detector, pc_of(halt));
    if (slept_on_exit(detector, halt))
        return true;
    if (kind == PC_AFTER_SLEEP && detector->has_slept)
        return true;
    return halt.before == CORE_SLEEPING &&
           (kind != PC_ORDINARY || sleep_starts_at(detector->image, pc_of(halt)));
}

CoreState sleep_detector_state(const SleepDetector *detector, HaltInfo halt)
{
    /* A simulator or a dump says how the core was at the halt itself. */
    if (!detector->target->caps.sees_sleep || core_is_stopped(halt.before))
        return halt.before;
    return was_asleep(detector, halt) ? CORE_SLEEPING : CORE_RUNNING;
}
