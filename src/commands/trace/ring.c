#include "commands/trace/ring.h"

#include "elf/symbols.h"
#include "target/memory.h"

static const StubPart HOOKS = { "fpprof_trace_info", FPPROF_TRACE_VERSION, "fpprof_trace.c",
                                "compile with -finstrument-functions" };

enum { MAX_SLOTS = 1 << 20 };

#define MEMBER(ring, name) ((ring)->info.state + (uint32_t)offsetof(FpprofTrace, name))

bool trace_ring_is_linked(const Image *image)
{
    return image_find_symbol(image, HOOKS.symbol);
}

bool trace_ring_find(const Image *image, FpprofTraceInfo *info, GError **error)
{
    if (!stub_find(image, &HOOKS, info, sizeof *info, error))
        return false;
    uint64_t bytes = info->slot_count <= MAX_SLOTS ? info->slot_count * sizeof(FpprofSlot) : 0;
    return stub_check_ram(image, &HOOKS, info->state, sizeof(FpprofTrace), error) &&
           stub_check_ram(image, &HOOKS, info->slots, bytes, error);
}

static uint32_t slot_address(const TraceRing *ring, uint32_t index)
{
    return ring->info.slots + index % ring->info.slot_count * (uint32_t)sizeof(FpprofSlot);
}

/* One slot stays empty, or a full ring would look like an empty one. */
static uint32_t stop_address(const TraceRing *ring)
{
    if (ring->overwrites)
        return 0;
    return slot_address(ring, ring->tail + ring->info.slot_count - 1) +
           (uint32_t)offsetof(FpprofEvent, context);
}

bool trace_ring_open(TraceRing *ring, GError **error)
{
    FpprofTrace *settings = &ring->settings;
    ring->tail = ring->missed = 0;
    settings->stop = stop_address(ring);
    settings->next = ring->info.slots;
    /* As after a gap. */
    settings->expected = ring->info.state + 2;
    settings->reported = UINT32_MAX;
    if (!settings->task_variable)
        settings->task_variable = MEMBER(ring, task_variable);
    return trace_ring_close(ring, error) &&
           stub_write(ring->target, MEMBER(ring, stop), &settings->stop,
                      sizeof *settings - offsetof(FpprofTrace, stop), error) &&
           target_write_word(ring->target, MEMBER(ring, gate), ring->info.state, error);
}

static bool read_slots(TraceRing *ring, uint32_t end, GArray *slots, GError **error)
{
    uint32_t count = end - ring->tail;
    uint32_t address = slot_address(ring, ring->tail);
    g_array_set_size(slots, slots->len + count);
    ring->tail = end % ring->info.slot_count;
    return count == 0 ||
           stub_read(ring->target, address, &g_array_index(slots, FpprofSlot, slots->len - count),
                     count * sizeof(FpprofSlot), error);
}

bool trace_ring_drain(TraceRing *ring, GArray *slots, bool *is_open, GError **error)
{
    FpprofTrace state;
    if (!stub_read(ring->target, ring->info.state, &state, offsetof(FpprofTrace, reported), error))
        return false;
    uint32_t head = (state.next - ring->info.slots) / sizeof(FpprofSlot);
    *is_open = state.gate >> 8 == ring->info.state >> 8 && state.stop == ring->settings.stop &&
               state.task_variable == ring->settings.task_variable &&
               state.next == slot_address(ring, head);
    if (!*is_open)
        return true;
    ring->missed = state.missed;
    if (head == ring->tail)
        return true;
    if ((head < ring->tail && !read_slots(ring, ring->info.slot_count, slots, error)) ||
        !read_slots(ring, head, slots, error))
        return false;
    ring->settings.stop = stop_address(ring);
    return ring->overwrites ||
           target_write_word(ring->target, MEMBER(ring, stop), ring->settings.stop, error);
}

bool trace_ring_is_copying(const TraceRing *ring, bool *is_copying, GError **error)
{
    uint32_t tag;
    if (!stub_read(ring->target, slot_address(ring, ring->tail), &tag, sizeof tag, error))
        return false;
    *is_copying = tag == FPPROF_TAG_START || tag == FPPROF_TAG_SWITCH;
    return true;
}

bool trace_ring_update(const TraceRing *ring, GError **error)
{
    return stub_write(ring->target, MEMBER(ring, threads_use_psp), &ring->settings.threads_use_psp,
                      sizeof(FpprofTrace) - offsetof(FpprofTrace, threads_use_psp), error);
}

bool trace_ring_close(const TraceRing *ring, GError **error)
{
    return target_write_word(ring->target, MEMBER(ring, gate), 0, error);
}
