#include "usb/device.h"

#include <errno.h>
#include <linux/hid.h>
#include <linux/usb/ch9.h>
#include <string.h>

#include "usb/descriptors.h"

void usb_device_finish(UsbDevice *device, Urb *urb, int status, size_t size)
{
    urb->header.status = status;
    urb->header.actual_length = size;
    g_queue_push_tail(&device->finished, urb);
}

void usb_device_free_urb(UsbDevice *device, Urb *urb)
{
    if (urb->reply)
        probe_retire(device->probe, urb->reply);
    g_free(urb->buffer);
    g_free(urb);
}

void usb_device_receive(UsbDevice *device, const uint8_t *bytes, size_t size, bool adds_zlp)
{
    Probe *probe = device->probe;
    if (!probe->needs_reset)
        probe->kind->receive(probe, bytes, size,
                             size == 0 || size % probe_endpoint_size(probe) || adds_zlp);
}

static void deliver(UsbDevice *device, Urb *urb)
{
    Probe *probe = device->probe;
    Reply *reply = g_queue_peek_head(&probe->replies);
    size_t room = urb->header.buffer_length, left = reply->size - reply->fetched;
    size_t size = MIN(room, left);
    if (size)
        memcpy(urb->buffer, reply->bytes + reply->fetched, size);
    reply->fetched += size;
    bool overflows = left > room && room % probe_endpoint_size(probe);
    if (left <= room || overflows)
        urb->reply = probe_fetch(probe);
    if (reply->end == END_UNMARKED && room > left)
        record_violation(probe->board->record,
                         "a read of %zu bytes, which a full reply of %zu never ends", room, size);
    device->owes_zlp = reply->end == END_EMPTY_PACKET && room == left;
    usb_device_finish(device, urb, overflows ? -EOVERFLOW : 0, size);
}

static void serve_readers(UsbDevice *device)
{
    while (!g_queue_is_empty(&device->reading)) {
        if (device->probe->board->unplugged) {
            usb_device_finish(device, g_queue_pop_head(&device->reading), -ESHUTDOWN, 0);
        } else if (device->owes_zlp) {
            device->owes_zlp = false;
            usb_device_finish(device, g_queue_pop_head(&device->reading), 0, 0);
        } else if (!g_queue_is_empty(&device->probe->replies)) {
            deliver(device, g_queue_pop_head(&device->reading));
        } else {
            return;
        }
    }
}

static bool is_output_report(const UsbIdentity *usb, const struct usb_ctrlrequest *setup)
{
    enum { OUTPUT_REPORT_0 = 0x0200 };
    return usb->link != LINK_BULK &&
           setup->bRequestType == (USB_TYPE_CLASS | USB_RECIP_INTERFACE) &&
           setup->bRequest == HID_REQ_SET_REPORT && setup->wValue == OUTPUT_REPORT_0 &&
           setup->wIndex == descriptors_interface_number(usb);
}

static void control(UsbDevice *device, Urb *urb)
{
    const struct usb_ctrlrequest *setup = (const struct usb_ctrlrequest *)urb->buffer;
    uint8_t *data = urb->buffer + sizeof *setup;
    if (is_output_report(&device->probe->usb, setup)) {
        usb_device_receive(device, data, setup->wLength, false);
        usb_device_finish(device, urb, 0, setup->wLength);
        return;
    }
    g_autoptr(GByteArray) answer = NULL;
    if (setup->bRequestType & USB_DIR_IN && setup->bRequest == USB_REQ_GET_DESCRIPTOR)
        answer = descriptors_get(device->probe, setup->wValue >> 8, setup->wValue & 0xFF);
    size_t size = answer ? MIN(answer->len, setup->wLength) : 0;
    if (answer)
        memcpy(data, answer->data, size);
    usb_device_finish(device, urb, answer ? 0 : -EPIPE, size);
}

void usb_device_submit(UsbDevice *device, Urb *urb)
{
    const struct usbdevfs_urb *header = &urb->header;
    if (header->type == USBDEVFS_URB_TYPE_CONTROL) {
        control(device, urb);
    } else if (header->endpoint == device->probe->usb.endpoint_in) {
        g_queue_push_tail(&device->reading, urb);
    } else {
        usb_device_receive(device, urb->buffer, header->buffer_length,
                           header->flags & USBDEVFS_URB_ZERO_PACKET);
        usb_device_finish(device, urb, 0, header->buffer_length);
    }
    serve_readers(device);
}
