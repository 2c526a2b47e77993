#include "commands/trace/replay.h"

#include <math.h>

#include "elf/symbols.h"
#include "os/signals.h"
#include "target/memory.h"
#include "target/qemu/machine.h"

enum {
    /* A stack's copy is the fastest: 12 loads and stores for a slot, and a loop around them. */
    MIN_INSTRUCTIONS_PER_SLOT = 14,
    /* Half of what the ring is sure to have beside the largest copy. */
    SPARE_SLOTS = 8,
    /* From one reading of the clock to the next, in the call of an empty function. */
    HOOK_INSTRUCTIONS = 42,
    /* After so many without an event, a breakpoint costs less than more time slices. */
    MAX_IDLE_SLICES = 8,
    /* Start-up code that has called more hooks than this will not clear memory any more. */
    MAX_EARLY_EVENTS = 256
};

static const double MAX_RUN_SECONDS = 0.1;
static const uint32_t NOT_CLEARED = 0xFFFFFFFF;

static void add_function(GArray *addresses, const Image *image, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, name);
    if (symbol && symbol->is_function)
        g_array_append_val(addresses, symbol->range.address);
}

void trace_replay_init(TraceReplay *replay, TraceRing *ring, const Image *image)
{
    static const char *const HOOKS[] = { "__cyg_profile_func_enter", "__cyg_profile_func_exit",
                                         "__entry_hook", "__exit_hook" };
    *replay = (TraceReplay){ ring, .hooks = g_array_new(false, false, sizeof(uint32_t)) };
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++)
        add_function(replay->hooks, image, HOOKS[i]);
}

void trace_replay_clear(TraceReplay *replay)
{
    g_array_unref(replay->hooks);
}

static bool set_breakpoints(Target *target, const GArray *addresses, bool set, GError **error)
{
    for (size_t i = 0; i < addresses->len; i++)
        if (!target->ops->breakpoint(target, g_array_index(addresses, uint32_t, i), set, error))
            return false;
    return true;
}

/* Runs for a while, unless the core reaches one of `addresses` first. */
static bool run_to_any(Target *target, const GArray *addresses, double end, bool *reached,
                       GError **error)
{
    CoreState state;
    if (!set_breakpoints(target, addresses, true, error) ||
        !target_run_until(target, fmin(end, target_now(target) + MAX_RUN_SECONDS), error) ||
        !set_breakpoints(target, addresses, false, error) ||
        !target->ops->state(target, &state, error))
        return false;
    *reached = state == CORE_HALTED;
    return target->ops->resume(target, error);
}

static bool read_pc(Target *target, uint32_t *pc, GError **error)
{
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Plan plan = { .registers = REGISTER_BIT(CPU_PC), .resume = true };
    Outcome outcome = { 0 };
    bool done = target->ops->snapshot(target, &plan, snapshot, &outcome, error);
    *pc = snapshot->registers.value[CPU_PC];
    return done;
}

bool trace_replay_boot(TraceReplay *replay, const Cores *cores, const Image *image, double end,
                       uint64_t *lost, GError **error)
{
    Target *target = replay->ring->target;
    uint32_t sentinel_address = replay->ring->info.state + offsetof(FpprofTrace, missed);
    /* At a breakpoint, the recording skips to the next timer. Before `main` there seldom is one. */
    g_autoptr(GArray) stops = g_array_copy(replay->hooks);
    add_function(stops, image, "main");
    uint32_t main =
        stops->len > replay->hooks->len ? g_array_index(stops, uint32_t, stops->len - 1) : 0;
    if (!target_write_word(target, sentinel_address, NOT_CLEARED, error))
        return false;
    while (target_now(target) < end && !target->ended && !stop_requested()) {
        bool reached;
        uint32_t sentinel, pc;
        if (!run_to_any(target, stops, end, &reached, error) ||
            !halt_handler_check(cores->core[0].halt_handler, error))
            return false;
        if (!reached)
            continue;
        if (!stub_read(target, sentinel_address, &sentinel, sizeof sentinel, error) ||
            !read_pc(target, &pc, error))
            return false;
        if (sentinel != NOT_CLEARED || pc == main || *lost == MAX_EARLY_EVENTS)
            return true;
        ++*lost;
        if (!target->ops->step(target, error))
            return false;
    }
    return fail(
        error, FAILURE_NO_DATA,
        "no event was recorded, since the firmware reached neither `main` nor a hook\n"
        "hint: `fpprof backtrace` shows where it is; a slow start needs a longer --duration");
}

static bool time_instructions(Target *target, const TraceClock *clock, unsigned count,
                              uint64_t *ticks, GError **error)
{
    uint32_t from, to;
    double end = target_now(target) + (count - 0.5) / QEMU_INSTRUCTIONS_PER_SECOND;
    if (!stub_read(target, clock->counter, &from, sizeof from, error) ||
        !target_run_until(target, end, error) ||
        !stub_read(target, clock->counter, &to, sizeof to, error))
        return false;
    trace_clock_between(clock, from, to, 0, ticks);
    return true;
}

bool trace_replay_time_hook(TraceReplay *replay, const TraceClock *clock, uint64_t *ticks,
                            GError **error)
{
    Target *target = replay->ring->target;
    uint32_t before = replay->last_time;
    uint64_t first, second;
    *ticks = 0;
    if (clock->kind == CLOCK_FIRMWARE)
        return true;
    if (!stub_read(target, clock->counter, &replay->last_time, sizeof before, error))
        return false;
    if (replay->last_time == before)
        return true;
    /* Twice, since the core may sleep in one of them. */
    if (!time_instructions(target, clock, HOOK_INSTRUCTIONS, &first, error) ||
        !time_instructions(target, clock, HOOK_INSTRUCTIONS, &second, error))
        return false;
    *ticks = target->ended ? 0 : MIN(first, second);
    return true;
}

bool trace_replay_advance(TraceReplay *replay, double end, GError **error)
{
    const TraceRing *ring = replay->ring;
    Target *target = ring->target;
    replay->idle_slices = ring->tail == replay->last_tail ? replay->idle_slices + 1 : 0;
    replay->last_tail = ring->tail;
    bool is_copying, reached;
    if (!trace_ring_is_copying(ring, &is_copying, error))
        return false;
    if (replay->idle_slices > MAX_IDLE_SLICES && !is_copying) {
        if (!run_to_any(target, replay->hooks, end, &reached, error))
            return false;
        replay->idle_slices = reached ? 0 : replay->idle_slices;
        return true;
    }
    uint32_t slots =
        is_copying ? SPARE_SLOTS : MAX(ring->info.slot_count, 2 * SPARE_SLOTS) - SPARE_SLOTS;
    double slice = slots * MIN_INSTRUCTIONS_PER_SLOT / QEMU_INSTRUCTIONS_PER_SECOND;
    return target_run_until(target, fmin(end, target_now(target) + slice), error);
}
