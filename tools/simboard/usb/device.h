/* A probe on the USB bus: its endpoints, and the transfers that clients have submitted to them. */
#pragma once

#include "probe/probe.h"
#include "usb/node.h"

typedef struct {
    UMockdevIoctlClient *client;
    UMockdevIoctlData *header, *buffer; /* Of the client's URB; `buffer` is NULL if it is empty. */
    Reply *reply;
} Urb;

typedef struct {
    Probe *probe;
    char *sysfs_path, *interface_path;
    Node node;
    UMockdevIoctlClient *owner; /* Of the debug interface. */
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
