#include "probe/stlink/stlink.h"

#include <string.h>

bool stlink_finish(Stlink *probe, StlinkStatus *status, GError **error)
{
    *status = probe->status;
    probe->status = STLINK_OK;
    if (!probe->usb_error)
        return true;
    probe->recoveries++;
    g_propagate_error(error, g_steal_pointer(&probe->usb_error));
    return false;
}

bool stlink_is_bus_error(StlinkStatus status)
{
    return status == STLINK_AP_FAULT || status == STLINK_DP_FAULT || status == STLINK_FAULT ||
           status == STLINK_WRITE_DATA_ERROR || status == STLINK_STICKY_ERROR ||
           status == STLINK_UNKNOWN_ERROR;
}

bool stlink_is_wait(StlinkStatus status)
{
    return status == STLINK_AP_WAIT || status == STLINK_DP_WAIT;
}

static void send_bytes(Stlink *probe, const uint8_t *bytes, size_t size, size_t reply_size)
{
    if (stlink_is_ok(probe) &&
        !usb_pipe_send(probe->pipe, bytes, size, reply_size, &probe->usb_error))
        probe->status = STLINK_INVALID_REPLY;
}

void stlink_send(Stlink *probe, StlinkCommand command, const uint8_t *data, size_t size)
{
    send_bytes(probe, command.bytes, sizeof command.bytes, 0);
    if (size > 0)
        send_bytes(probe, data, size, 0);
}

void stlink_query(Stlink *probe, StlinkCommand command, size_t reply_size)
{
    const uint8_t *reply;
    size_t size;
    send_bytes(probe, command.bytes, sizeof command.bytes, reply_size);
    if (!stlink_is_ok(probe))
        return;
    if (!usb_pipe_receive(probe->pipe, &reply, &size, &probe->usb_error)) {
        probe->status = STLINK_INVALID_REPLY;
    } else if (size != reply_size) {
        /* Nothing in a reply says which command it answers. */
        usb_pipe_drain(probe->pipe);
        probe->status = STLINK_INVALID_REPLY;
    } else {
        memcpy(probe->reply, reply, size);
    }
}

uint32_t stlink_call(Stlink *probe, StlinkCommand command, size_t reply_size)
{
    stlink_query(probe, command, reply_size);
    if (stlink_is_ok(probe))
        probe->status = probe->reply[0];
    return stlink_is_ok(probe) && reply_size >= 8 ? little_endian_32(probe->reply + 4) : 0;
}

uint32_t stlink_read_register(Stlink *probe, unsigned port, unsigned offset)
{
    return stlink_call(probe, STLINK_COMMAND(STLINK_READ_REGISTER, LITTLE_ENDIAN_16(port), offset),
                       8);
}

void stlink_write_register(Stlink *probe, unsigned port, unsigned offset, uint32_t value)
{
    stlink_call(probe,
                STLINK_COMMAND(STLINK_WRITE_REGISTER, LITTLE_ENDIAN_16(port),
                               LITTLE_ENDIAN_16(offset), LITTLE_ENDIAN_32(value)),
                2);
}

void stlink_open_ap(Stlink *probe, unsigned ap)
{
    if (!probe->opens_aps || probe->open_aps >> ap & 1)
        return;
    stlink_call(probe, STLINK_COMMAND(STLINK_OPEN_AP, ap), 2);
    probe->open_aps |= (uint32_t)stlink_is_ok(probe) << ap;
}
