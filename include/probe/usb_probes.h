/* Finds and opens the debug probes on USB that one of our drivers knows. */
#pragma once

#include "probe/bus.h"

typedef struct ProbeDriver ProbeDriver;

typedef struct {
    struct libusb_device *device;
    uint16_t vendor_id;
    uint16_t product_id;
    uint16_t firmware; /* bcdDevice */
    char *product;     /* printable, as `serial` and `selector` are; empty if there is none */
    char *serial;
    char *selector; /* names it to --probe: VID:PID[:SERIAL] */
    bool accessible;
    const ProbeDriver *driver;
    uint8_t interface;

    /* The driver fills these in. */
    const char *protocol;
    bool is_hid;
    uint8_t in_endpoint;
    uint8_t out_endpoint; /* 0 if requests go by control transfer */
    uint16_t packet_size;
    uint8_t raw_serial_size; /* unless 0, a serial number so long is raw bytes, shown in hex */
} UsbProbe;

/* A new array that owns its UsbProbes. */
GPtrArray *usb_probes_find(GError **error);

typedef struct {
    const char *selector; /* SERIAL or VID:PID[:SERIAL]; NULL if only one probe is attached */
    unsigned khz;         /* 0 for the fastest of the default clocks that reads back cleanly */
    /* The multidrop ports to look for, ending with 0. Each is silent until TARGETSEL selects it. */
    const uint32_t *targetsels;
    bool may_reset; /* the chip, if it lets no debugger in otherwise */
} UsbLinkOptions;

Link *usb_link_open(const UsbLinkOptions *options, GError **error);
