/* A probe on the USB bus: its endpoints, and the transfers that clients have submitted to them. */
#pragma once

#include <linux/usbdevice_fs.h>

#include "probe/probe.h"
#include "usb/node.h"

typedef struct {
    int client;
    void *address; /* In the client. */
    uint8_t *buffer;
    Reply *reply;
    struct usbdevfs_urb header;
} Urb;

typedef struct {
    Probe *probe;
    char *sysfs_path, *interface_path;
    Node node;
    int owner; /* The client that has the debug interface, or 0. */
    bool has_kernel_driver;
    GQueue reading, finished; /* Urb */
    bool owes_zlp;
} UsbDevice;

/* Bytes on their way to the probe. */
void usb_device_receive(UsbDevice *device, const uint8_t *bytes, size_t size, bool adds_zlp);

/* Takes over `urb`, and finishes it now or when there is something to read. */
void usb_device_submit(UsbDevice *device, Urb *urb);
void usb_device_finish(UsbDevice *device, Urb *urb, int status, size_t size);
void usb_device_free_urb(UsbDevice *device, Urb *urb);
