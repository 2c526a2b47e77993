/* A driver for one kind of USB probe. Each is a folder here and a row in usb_probes.c. */
#pragma once

#include <libusb.h>

#include "probe/usb_pipe.h"

/* A device that is being examined. It is opened only if a driver asks for one of its strings. */
typedef struct UsbDevice UsbDevice;
typedef struct libusb_interface_descriptor UsbInterface;

/* New printable strings; empty if there is none. */
char *usb_product_name(UsbDevice *device);
char *usb_interface_name(UsbDevice *device, const UsbInterface *interface);

/* Of all drivers and interfaces of a device, the highest wins. */
typedef enum {
    RANK_UNUSABLE,
    RANK_UNNAMED_BULK, /* only the device, and not the interface, names the protocol */
    RANK_UNNAMED_HID,
    RANK_HID,
    RANK_VENDOR_PROTOCOL, /* over bulk, it has shorter halts than a report each millisecond */
    RANK_BULK
} InterfaceRank;

struct ProbeDriver {
    /* If the driver can use `interface`, it fills in its part of `probe`, whose ids are set. */
    InterfaceRank (*rank)(UsbDevice *device, const UsbInterface *interface, UsbProbe *probe);
    /* Connects to the chip. Takes `pipe`, even if it fails. */
    Link *(*open)(UsbPipe *pipe, const UsbLinkOptions *options, GError **error);
};

extern const ProbeDriver cmsis_dap_driver;
extern const ProbeDriver stlink_driver;
extern const ProbeDriver jlink_driver;
