#include "usb/usbfs.h"

#include <errno.h>
#include <linux/usb/ch9.h>
#include <linux/usbdevice_fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "usb/descriptors.h"
#include "usb/usbfs_server.h"

typedef struct {
    UsbDevice *device;
    int client;
    UsbfsMessage *message;
} Call;

static bool is_debug_interface(const UsbDevice *device, unsigned interface)
{
    return interface == descriptors_interface_number(&device->probe->usb);
}

static void drop_orphans(UsbDevice *device, GQueue *urbs, int departed)
{
    for (GList *link = urbs->head, *next = NULL; link; link = next) {
        Urb *urb = link->data;
        next = link->next;
        if (urb->client == departed) {
            g_queue_delete_link(urbs, link);
            usb_device_free_urb(device, urb);
        }
    }
}

static void depart(void *data, int client)
{
    UsbDevice *device = data;
    drop_orphans(device, &device->reading, client);
    drop_orphans(device, &device->finished, client);
    if (device->owner == client)
        device->owner = 0;
}

/* The kernel's serial driver holds the other interfaces. */
static int claim(const Call *call, unsigned interface)
{
    UsbDevice *device = call->device;
    if (!is_debug_interface(device, interface) || device->has_kernel_driver ||
        (device->owner && device->owner != call->client))
        return -EBUSY;
    device->owner = call->client;
    return 0;
}

static int release(const Call *call)
{
    if (call->device->owner != call->client)
        return -EINVAL;
    call->device->owner = 0;
    return 0;
}

static int name_driver(const Call *call)
{
    const UsbDevice *device = call->device;
    struct usbdevfs_getdriver *query = &call->message->argument.driver;
    const char *name = !is_debug_interface(device, query->interface) ? "cdc_acm"
                       : device->has_kernel_driver                   ? "usbhid"
                       : device->owner                               ? "usbfs"
                                                                     : NULL;
    if (!name)
        return -ENODATA;
    g_strlcpy(query->driver, name, sizeof query->driver);
    return 0;
}

static int set_kernel_driver(UsbDevice *device, unsigned interface, bool attached)
{
    if (!is_debug_interface(device, interface)) {
        record_violation(device->probe->board->record, "the probe's serial port taken over");
        return -EINVAL;
    }
    if (device->owner)
        return -EBUSY;
    bool before = device->has_kernel_driver;
    device->has_kernel_driver = attached && device->probe->usb.link != LINK_BULK;
    return before == device->has_kernel_driver ? -ENODATA : attached;
}

static int ask_driver(const Call *call)
{
    const struct usbdevfs_ioctl *request = &call->message->argument.driver_request;
    return set_kernel_driver(call->device, request->ifno, request->ioctl_code == USBDEVFS_CONNECT);
}

static int detach_and_claim(const Call *call)
{
    const struct usbdevfs_disconnect_claim *request = &call->message->argument.claim;
    set_kernel_driver(call->device, request->interface, false);
    return claim(call, request->interface);
}

static int check_endpoint(const Call *call, const struct usbdevfs_urb *header)
{
    const UsbIdentity *usb = &call->device->probe->usb;
    if (header->type == USBDEVFS_URB_TYPE_CONTROL)
        return header->buffer_length < (int)sizeof(struct usb_ctrlrequest) ? -EINVAL : 0;
    if (header->endpoint != usb->endpoint_in &&
        (header->endpoint != usb->endpoint_out || usb->link == LINK_HID_WITHOUT_OUT))
        return -ENOENT;
    if (header->type == USBDEVFS_URB_TYPE_INTERRUPT && usb->link == LINK_BULK)
        return -EINVAL;
    return claim(call, descriptors_interface_number(usb));
}

static int submit(const Call *call)
{
    UsbfsMessage *message = call->message;
    size_t size = message->data_size;
    message->data_size = 0;
    int refusal = check_endpoint(call, &message->argument.urb);
    if (refusal)
        return refusal;
    Urb *urb = g_new0(Urb, 1);
    urb->client = call->client;
    urb->address = message->pointer;
    urb->buffer = g_memdup2(message->data, size);
    urb->header = message->argument.urb;
    usb_device_submit(call->device, urb);
    return 0;
}

/* A buffer that was only sent may be read-only, so it does not go back. */
static void give_back(const Urb *urb, UsbfsMessage *message)
{
    const struct usbdevfs_urb *header = &urb->header;
    message->pointer = urb->address;
    message->argument.urb = *header;
    message->data_size = header->type == USBDEVFS_URB_TYPE_CONTROL ? header->buffer_length
                         : header->endpoint & USB_DIR_IN           ? header->actual_length
                                                                   : 0;
    if (message->data_size)
        memcpy(message->data, urb->buffer, message->data_size);
}

static int reap(const Call *call)
{
    UsbDevice *device = call->device;
    for (GList *link = device->finished.head; link; link = link->next) {
        Urb *urb = link->data;
        if (urb->client == call->client) {
            give_back(urb, call->message);
            g_queue_delete_link(&device->finished, link);
            usb_device_free_urb(device, urb);
            return 0;
        }
    }
    return device->probe->board->unplugged ? -ENODEV : -EAGAIN;
}

static int discard(const Call *call)
{
    UsbDevice *device = call->device;
    for (GList *link = device->reading.head; link; link = link->next) {
        Urb *urb = link->data;
        if (urb->client == call->client && urb->address == call->message->pointer) {
            g_queue_delete_link(&device->reading, link);
            usb_device_finish(device, urb, -ENOENT, 0);
            return 0;
        }
    }
    return -EINVAL;
}

static int dispatch(const Call *call, unsigned request)
{
    if (request == USBDEVFS_REAPURBNDELAY)
        return reap(call);
    if (call->device->probe->board->unplugged)
        return -ENODEV;
    switch (request) {
    case USBDEVFS_SUBMITURB:
        return submit(call);
    case USBDEVFS_DISCARDURB:
        return discard(call);
    case USBDEVFS_CLAIMINTERFACE:
        return claim(call, call->message->argument.number);
    case USBDEVFS_RELEASEINTERFACE:
        return release(call);
    case USBDEVFS_GETDRIVER:
        return name_driver(call);
    case USBDEVFS_IOCTL:
        return ask_driver(call);
    case USBDEVFS_DISCONNECT_CLAIM:
        return detach_and_claim(call);
    case USBDEVFS_GET_CAPABILITIES:
        call->message->argument.number = USBDEVFS_CAP_ZERO_PACKET |
                                         USBDEVFS_CAP_NO_PACKET_SIZE_LIM |
                                         USBDEVFS_CAP_REAP_AFTER_DISCONNECT;
        return 0;
    case USBDEVFS_RESET:
        call->device->probe->needs_reset = false;
        return 0;
    case USBDEVFS_SETCONFIGURATION:
        return -EBUSY;
    case USBDEVFS_CLEAR_HALT:
    case USBDEVFS_SETINTERFACE:
        return 0;
    default:
        return -ENOTTY;
    }
}

static void answer(void *data, int client, UsbfsMessage *message)
{
    UsbDevice *device = data;
    message->result = dispatch(&(Call){ device, client, message }, message->request);
    /* A usbfs node is writable when there is something to reap. */
    node_set_full(&device->node, g_queue_is_empty(&device->finished));
}

static char *describe(const UsbDevice *device, unsigned address, const char *path)
{
    enum { USB_MAJOR = 189 };
    const Probe *probe = device->probe;
    const UsbIdentity *usb = &probe->usb;
    g_autofree char *serial = g_convert(probe->serial, -1, "UTF-8", "LATIN1", NULL, NULL, NULL);
    GString *record = g_string_new(NULL);
    g_string_printf(record,
                    "P: %s\nN: %s=00\nE: DEVNAME=%s\nE: SUBSYSTEM=usb\nE: DEVTYPE=usb_device\n"
                    "A: dev=%u:%u\\n\nA: busnum=1\\n\nA: devnum=%u\\n\nA: speed=%u\\n\n"
                    "A: bConfigurationValue=1\\n\nA: idVendor=%04x\\n\nA: idProduct=%04x\\n\n"
                    "A: bcdDevice=%04x\\n\nA: manufacturer=simboard\\n\nA: product=%s\\n\n"
                    "A: serial=%s\\n\n",
                    device->sysfs_path, path + strlen("/dev/"), path, USB_MAJOR, address - 1,
                    address, usb->high_speed ? 480 : 12, usb->vendor_id, usb->product_id,
                    usb->release, usb->product, serial);
    g_autoptr(GByteArray) descriptors = descriptors_get(probe, USB_DT_DEVICE, 0);
    g_autoptr(GByteArray) configuration = descriptors_get(probe, USB_DT_CONFIG, 0);
    g_byte_array_append(descriptors, configuration->data, configuration->len);
    node_append_attribute(record, "descriptors", descriptors);

    unsigned interface = descriptors_interface_number(usb);
    g_string_append_printf(record,
                           "\nP: %s\nE: SUBSYSTEM=usb\nE: DEVTYPE=usb_interface\n"
                           "A: bInterfaceNumber=%02x\\n\nA: interface=%s\\n\n",
                           device->interface_path, interface, usb->interface);
    return g_string_free(record, false);
}

UsbDevice *usbfs_plug(UMockdevTestbed *testbed, Probe *probe, unsigned index, int mode)
{
    unsigned port = index + 1, address = index + 2;
    UsbDevice *device = g_new0(UsbDevice, 1);
    device->probe = probe;
    device->sysfs_path = g_strdup_printf("/devices/usb1/1-%u", port);
    device->interface_path = g_strdup_printf("%s/1-%u:1.%u", device->sysfs_path, port,
                                             descriptors_interface_number(&probe->usb));
    device->has_kernel_driver = probe->usb.link != LINK_BULK;

    g_autofree char *path = g_strdup_printf("/dev/bus/usb/001/%03u", address);
    g_autofree char *record = describe(device, address, path);
    device->node = node_add(testbed, record, path, mode);
    usbfs_server_start(testbed, &device->node, (UsbfsServer){ answer, depart, device });
    return device;
}
