#include "usb/descriptors.h"

#include <linux/hid.h>
#include <linux/usb/ch9.h>
#include <string.h>

#define WORD(value) (uint8_t)(value), (uint8_t)((value) >> 8)
#define APPEND(array, ...) \
    g_byte_array_append(array, (const uint8_t[]){ __VA_ARGS__ }, sizeof(uint8_t[]){ __VA_ARGS__ })

enum { LANGUAGES, MANUFACTURER, PRODUCT, SERIAL, INTERFACE, SERIAL_PORT, SPARE_HID };

unsigned descriptors_interface_number(const UsbIdentity *usb)
{
    return usb->has_serial_port_first ? 2 : 0;
}

static void add_device(GByteArray *bytes, const UsbIdentity *usb)
{
    APPEND(bytes, USB_DT_DEVICE_SIZE, USB_DT_DEVICE, WORD(0x0200), 0, 0, 0, 64,
           WORD(usb->vendor_id), WORD(usb->product_id), WORD(usb->release), MANUFACTURER, PRODUCT,
           SERIAL, 1);
}

/* Vendor-defined input and output reports, each a whole packet. */
static void add_report(GByteArray *bytes, const UsbIdentity *usb)
{
    APPEND(bytes, 0x06, WORD(0xFF00), 0x09, 1, 0xA1, 1, 0x15, 0, 0x26, WORD(0xFF), 0x75, 8, 0x96,
           WORD(usb->report_size), 0x09, 1, 0x81, 2, 0x09, 1, 0x91, 2, 0xC0);
}

static void add_interface(GByteArray *bytes, unsigned number, unsigned endpoints, unsigned class,
                          unsigned name)
{
    APPEND(bytes, USB_DT_INTERFACE_SIZE, USB_DT_INTERFACE, number, 0, endpoints, class, 0, 0, name);
}

static void add_endpoint(GByteArray *bytes, unsigned address, unsigned type, unsigned size)
{
    APPEND(bytes, USB_DT_ENDPOINT_SIZE, USB_DT_ENDPOINT, address, type, WORD(size), 1);
}

/* Its data interface has two bulk endpoints and the right words in its name. */
static void add_serial_port(GByteArray *bytes, unsigned number, unsigned size)
{
    add_interface(bytes, number, 1, USB_CLASS_COMM, SERIAL_PORT);
    add_endpoint(bytes, 0x86, USB_ENDPOINT_XFER_INT, 8);
    add_interface(bytes, number + 1, 2, USB_CLASS_CDC_DATA, SERIAL_PORT);
    add_endpoint(bytes, 0x07, USB_ENDPOINT_XFER_BULK, size);
    add_endpoint(bytes, 0x87, USB_ENDPOINT_XFER_BULK, size);
}

static void add_bulk_interface(GByteArray *bytes, const UsbIdentity *usb, unsigned size)
{
    APPEND(bytes, USB_DT_INTERFACE_SIZE, USB_DT_INTERFACE, descriptors_interface_number(usb), 0,
           usb->endpoint_trace ? 3 : 2, usb->has_class_zero ? 0 : USB_CLASS_VENDOR_SPEC,
           usb->subclass, usb->subclass, INTERFACE);
    uint8_t endpoints[] = { usb->endpoint_out, usb->endpoint_in };
    add_endpoint(bytes, endpoints[usb->lists_in_first], USB_ENDPOINT_XFER_BULK, size);
    add_endpoint(bytes, endpoints[!usb->lists_in_first], USB_ENDPOINT_XFER_BULK, size);
    if (usb->endpoint_trace)
        add_endpoint(bytes, usb->endpoint_trace, USB_ENDPOINT_XFER_BULK, size);
}

static void add_hid_interface(GByteArray *bytes, const UsbIdentity *usb)
{
    unsigned number = descriptors_interface_number(usb), size = usb->report_size;
    g_autoptr(GByteArray) report = g_byte_array_new();
    add_report(report, usb);
    add_interface(bytes, number, usb->link == LINK_HID ? 2 : 1, USB_CLASS_HID, INTERFACE);
    APPEND(bytes, 9, HID_DT_HID, WORD(0x0111), 0, 1, HID_DT_REPORT, WORD(report->len));
    add_endpoint(bytes, usb->endpoint_in, USB_ENDPOINT_XFER_INT, size);
    if (usb->link == LINK_HID)
        add_endpoint(bytes, usb->endpoint_out, USB_ENDPOINT_XFER_INT, size);
}

static void add_configuration(GByteArray *bytes, const UsbIdentity *usb)
{
    unsigned bulk_size = usb->high_speed ? 512 : 64;
    g_autoptr(GByteArray) interfaces = g_byte_array_new();
    if (usb->has_serial_port_first)
        add_serial_port(interfaces, 0, bulk_size);
    if (usb->link == LINK_BULK)
        add_bulk_interface(interfaces, usb, bulk_size);
    else
        add_hid_interface(interfaces, usb);
    if (!usb->has_serial_port_first)
        add_serial_port(interfaces, 1, bulk_size);
    if (usb->also_lists_hid) {
        add_interface(interfaces, 3, 1, USB_CLASS_HID, SPARE_HID);
        add_endpoint(interfaces, 0x85, USB_ENDPOINT_XFER_INT, 64);
    }
    APPEND(bytes, USB_DT_CONFIG_SIZE, USB_DT_CONFIG, WORD(USB_DT_CONFIG_SIZE + interfaces->len),
           3 + usb->also_lists_hid, 1, 0, USB_CONFIG_ATT_ONE, 50);
    g_byte_array_append(bytes, interfaces->data, interfaces->len);
}

static void add_string(GByteArray *bytes, const Probe *probe, unsigned index)
{
    const UsbIdentity *usb = &probe->usb;
    const char *strings[] = {
        [MANUFACTURER] = "simboard",
        [PRODUCT] = usb->product,
        [SERIAL] = probe->serial,
        [INTERFACE] = usb->interface,
        [SERIAL_PORT] = usb->has_serial_port_first ? "CMSIS-DAP serial port" : "Serial port",
        [SPARE_HID] = "CMSIS-DAP",
    };
    if (index == LANGUAGES) {
        APPEND(bytes, 4, USB_DT_STRING, WORD(0x0409));
    } else if (index < G_N_ELEMENTS(strings)) {
        APPEND(bytes, 2 + 2 * strlen(strings[index]), USB_DT_STRING);
        for (const char *letter = strings[index]; *letter; letter++)
            APPEND(bytes, *letter, 0);
    }
}

GByteArray *descriptors_get(const Probe *probe, unsigned type, unsigned index)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    if (type == USB_DT_DEVICE)
        add_device(bytes, &probe->usb);
    else if (type == USB_DT_CONFIG)
        add_configuration(bytes, &probe->usb);
    else if (type == USB_DT_STRING)
        add_string(bytes, probe, index);
    else if (type == HID_DT_REPORT && probe->usb.link != LINK_BULK)
        add_report(bytes, &probe->usb);
    return bytes->len ? g_steal_pointer(&bytes) : NULL;
}
