/* Recognizes CMSIS-DAP probes by their strings, since they have no USB ids in common. */
#include "probe/driver.h"

#include <string.h>

#include "probe/cmsis_dap/dap.h"

/* The WCH-Link alone does not say what it is. */
enum { WCH_VENDOR = 0x1A86, WCH_LINK = 0x8012 };

/* Atmel's probes have reports of this size, whatever their endpoints say; but not its small two. */
enum { ATMEL_VENDOR = 0x03EB, ATMEL_REPORT = 512, ATMEL_MEDBG = 0x2145, ATMEL_NEDBG = 0x2175 };

static bool names_cmsis_dap(const char *text)
{
    return strstr(text, "CMSIS-DAP") || strstr(text, "CMSIS_DAP");
}

static bool endpoint_is(const struct libusb_endpoint_descriptor *endpoint, int type, int direction)
{
    return (endpoint->bmAttributes & LIBUSB_TRANSFER_TYPE_MASK) == type &&
           (endpoint->bEndpointAddress & LIBUSB_ENDPOINT_DIR_MASK) == direction;
}

static bool fit_bulk(const UsbInterface *interface, UsbProbe *probe)
{
    const struct libusb_endpoint_descriptor *endpoints = interface->endpoint;
    /* Serial ports and disks have the same endpoints. KitProg3 leaves the class at 0. */
    if ((interface->bInterfaceClass != LIBUSB_CLASS_VENDOR_SPEC && interface->bInterfaceClass) ||
        interface->bNumEndpoints < 2 ||
        !endpoint_is(&endpoints[0], LIBUSB_TRANSFER_TYPE_BULK, LIBUSB_ENDPOINT_OUT) ||
        !endpoint_is(&endpoints[1], LIBUSB_TRANSFER_TYPE_BULK, LIBUSB_ENDPOINT_IN))
        return false;
    probe->out_endpoint = endpoints[0].bEndpointAddress;
    probe->in_endpoint = endpoints[1].bEndpointAddress;
    probe->packet_size = endpoints[1].wMaxPacketSize;
    return true;
}

static bool fit_hid(const UsbInterface *interface, UsbProbe *probe)
{
    /* Subclass 1 is a keyboard or a mouse. */
    if (interface->bInterfaceClass != LIBUSB_CLASS_HID || interface->bInterfaceSubClass)
        return false;
    for (size_t i = 0; i < interface->bNumEndpoints; i++) {
        const struct libusb_endpoint_descriptor *endpoint = &interface->endpoint[i];
        if (endpoint_is(endpoint, LIBUSB_TRANSFER_TYPE_INTERRUPT, LIBUSB_ENDPOINT_OUT))
            probe->out_endpoint = endpoint->bEndpointAddress;
        if (endpoint_is(endpoint, LIBUSB_TRANSFER_TYPE_INTERRUPT, LIBUSB_ENDPOINT_IN)) {
            probe->in_endpoint = endpoint->bEndpointAddress;
            probe->packet_size = endpoint->wMaxPacketSize;
        }
    }
    probe->is_hid = true;
    return probe->in_endpoint;
}

static InterfaceRank rank_interface(UsbDevice *device, const UsbInterface *interface,
                                    UsbProbe *probe)
{
    if (!fit_bulk(interface, probe) && !fit_hid(interface, probe))
        return RANK_UNUSABLE;
    bool has_long_reports = probe->is_hid && probe->vendor_id == ATMEL_VENDOR &&
                            probe->product_id != ATMEL_MEDBG && probe->product_id != ATMEL_NEDBG;
    probe->packet_size =
        has_long_reports ? ATMEL_REPORT : CLAMP(probe->packet_size, DAP_MIN_PACKET, DAP_MAX_PACKET);
    probe->protocol = probe->is_hid ? "CMSIS-DAP v1" : "CMSIS-DAP v2";
    g_autofree char *name = usb_interface_name(device, interface);
    g_autofree char *product = usb_product_name(device);
    if (names_cmsis_dap(name))
        return probe->is_hid ? RANK_HID : RANK_BULK;
    /* A vendor's interface that does not name the protocol may well speak another. */
    if (names_cmsis_dap(product) ||
        (probe->vendor_id == WCH_VENDOR && probe->product_id == WCH_LINK))
        return probe->is_hid ? RANK_UNNAMED_HID : RANK_UNNAMED_BULK;
    return RANK_UNUSABLE;
}

static Link *open_link(UsbPipe *pipe, const UsbLinkOptions *options, GError **error)
{
    Swd *swd = dap_open(pipe, error);
    return swd ? swd_link_open(swd, options, error) : NULL;
}

const ProbeDriver cmsis_dap_driver = { rank_interface, open_link };
