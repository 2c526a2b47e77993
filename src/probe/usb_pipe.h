/* Requests to one probe and its replies, in order and several at a time, over bulk or HID. */
#pragma once

#include "probe/usb_probes.h"

enum { USB_PIPE_MAX_DEPTH = 16, USB_PIPE_MAX_BYTES = 8192 };

typedef struct UsbPipe UsbPipe;

/* Frees a UsbProbe, and its references to the device and to libusb's default context. */
void usb_probe_free(void *data);

/* Claims the interface, and discards what an earlier client left unread. Takes `probe`, even if
 * it fails. */
UsbPipe *usb_pipe_open(UsbProbe *probe, GError **error);
void usb_pipe_close(UsbPipe *pipe);

const UsbProbe *usb_pipe_probe(const UsbPipe *pipe);

/* Does not wait. `reply_size` is 0 if there is no reply, and otherwise no more than a full one,
 * since most probes do not mark its end; over HID it is the size of both reports. At most
 * USB_PIPE_MAX_DEPTH requests may be outstanding. */
bool usb_pipe_send(UsbPipe *pipe, const uint8_t *request, size_t size, size_t reply_size,
                   GError **error);

/* Borrows the oldest outstanding reply until the next call. After a failure nothing is outstanding.
 */
bool usb_pipe_receive(UsbPipe *pipe, const uint8_t **reply, size_t *size, GError **error);

/* Asks for up to `size` more bytes with no request, for a reply that comes in parts. They count as
 * a reply of their own. */
bool usb_pipe_expect(UsbPipe *pipe, size_t size, GError **error);

/* Whether the oldest outstanding reply, or a failure, arrives within that many seconds. */
bool usb_pipe_has_reply(UsbPipe *pipe, double timeout);

/* Resets the device, which stays open. Nothing may be outstanding. */
bool usb_pipe_reset(UsbPipe *pipe, GError **error);

/* Cancels what is outstanding, and discards every reply that is on its way. */
void usb_pipe_drain(UsbPipe *pipe);
