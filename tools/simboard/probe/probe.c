#include "probe/probe.h"

#include <string.h>

#include "cpu/give_up.h"

static const ProbeKind *const kinds[] = {
    &cmsis_dap_kind,
    &stlink_kind,
    &jlink_kind,
};

static Probe *create(const char *name)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const ProbeKind *const *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        for (size_t i = 0; (*kind)->name_at(i); i++) {
            g_string_append_printf(known, " %s", (*kind)->name_at(i));
            if (!g_str_equal((*kind)->name_at(i), name))
                continue;
            Probe *probe = (*kind)->create(i);
            probe->kind = *kind;
            return probe;
        }
    }
    give_up("there is no probe called %s; there are:%s", name, known->str);
}

Probe *probe_new(const char *name, unsigned position, Board *board)
{
    Probe *probe = create(name);
    if (!probe->shares_serial)
        probe->serial =
            g_strdup_printf("%s%04u", probe->serial ? probe->serial : "SIM", position + 1);
    probe->board = board;
    probe->wired = position == 0;
    return probe;
}

unsigned probe_endpoint_size(const Probe *probe)
{
    if (probe->usb.link != LINK_BULK)
        return probe->usb.report_size;
    return probe->usb.high_speed ? 512 : 64;
}

Reply *probe_reply(Probe *probe, const uint8_t *bytes, size_t size)
{
    Reply *reply = g_malloc(sizeof(Reply) + size);
    bool fills_packet = size && size % probe_endpoint_size(probe) == 0;
    *reply = (Reply){ size, 0, fills_packet ? END_UNMARKED : END_SHORT_PACKET, probe->waits + 1 };
    memcpy(reply->bytes, bytes, size);
    g_queue_push_tail(&probe->replies, reply);
    probe->in_flight++;
    return reply;
}

Reply *probe_fetch(Probe *probe)
{
    return g_queue_pop_head(&probe->replies);
}

void probe_retire(Probe *probe, Reply *reply)
{
    probe->waits = MAX(probe->waits, reply->waits);
    probe->in_flight--;
    g_free(reply);
}

Timing probe_stream_timing(const Probe *probe)
{
    enum { CLOCKS_PER_TRANSFER = 46, FULL_SPEED_MAX_KHZ = 10000, HIGH_SPEED_MAX_KHZ = 20000 };
    /* No faster than the CMSIS-DAP probes are taken to be. */
    bool fast = probe->usb.high_speed;
    unsigned khz = MIN(probe->khz, fast ? HIGH_SPEED_MAX_KHZ : FULL_SPEED_MAX_KHZ);
    return (Timing){ fast ? 125 : 370, fast ? 5 : 40, CLOCKS_PER_TRANSFER * 1000.0 / khz };
}

void probe_begin_message(Probe *probe, size_t bytes_out, size_t bytes_in)
{
    size_t size = probe_endpoint_size(probe);
    size_t packets = (bytes_out + size - 1) / size + (bytes_in + size - 1) / size;
    board_begin_packet(probe->board, probe->waits);
    probe->board->record->traffic.packets += MAX(packets, 1) - 1;
}

double timing_microseconds(Timing timing, Traffic traffic)
{
    return timing.wait * traffic.waits + timing.packet * traffic.packets +
           timing.transfer * traffic.transfers;
}
