/* Packets to and from one probe, several at a time. Each request has one reply, in order. */
#pragma once

#include "probe/usb_probes.h"

enum { USB_PIPE_MAX_DEPTH = 16, USB_PIPE_MAX_PACKET = 1024 };

typedef struct UsbPipe UsbPipe;

/* Claims the interface, and throws away what an earlier client left unread. Both arguments must
 * outlive the result. */
UsbPipe *usb_pipe_open(libusb_context *context, const UsbProbe *probe, GError **error);
void usb_pipe_close(UsbPipe *pipe);

/* Given the packet size that the probe claims, returns the one that is safe to use. */
size_t usb_pipe_agree_size(UsbPipe *pipe, size_t claimed);

/* Does not wait for the reply. At most USB_PIPE_MAX_DEPTH may be outstanding. */
bool usb_pipe_send(UsbPipe *pipe, const uint8_t *request, size_t size, GError **error);

/* Lends the oldest outstanding reply until the next call. A HID probe's is padded. After a failure
 * nothing is outstanding. */
bool usb_pipe_receive(UsbPipe *pipe, const uint8_t **reply, size_t *size, GError **error);

/* Gives up on what is outstanding, and throws away every reply that is on its way. */
void usb_pipe_drain(UsbPipe *pipe);
