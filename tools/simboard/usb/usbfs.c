#include "usb/usbfs.h"

#include <errno.h>
#include <linux/usb/ch9.h>
#include <linux/usbdevice_fs.h>
#include <sys/ioctl.h>

#include "usb/descriptors.h"

typedef struct {
    UsbDevice *device;
    UMockdevIoctlClient *client;
    UMockdevIoctlData *argument; /* What the ioctl's pointer points to. */
} Call;

static bool is_debug_interface(const UsbDevice *device, unsigned interface)
{
    return interface == descriptors_interface_number(&device->probe->usb);
}

static void drop_orphans(UsbDevice *device, GQueue *urbs, const void *departed)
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

static void on_departure(void *data, GObject *departed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    UsbDevice *device = data;
    drop_orphans(device, &device->reading, departed);
    drop_orphans(device, &device->finished, departed);
    if (device->owner == (void *)departed)
        device->owner = NULL;
}

/* A client that dies inside a call stays "connected": the sure sign is that umockdev frees it. */
static void on_arrival(G_GNUC_UNUSED UMockdevIoctlBase *handler, UMockdevIoctlClient *client,
                       UsbDevice *device)
{
    g_object_weak_ref(G_OBJECT(client), on_departure, device);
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
    call->device->owner = NULL;
    return 0;
}

static int name_driver(const Call *call)
{
    const UsbDevice *device = call->device;
    struct usbdevfs_getdriver *query = (void *)call->argument->data;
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
    const struct usbdevfs_ioctl *request = (void *)call->argument->data;
    return set_kernel_driver(call->device, request->ifno, request->ioctl_code == USBDEVFS_CONNECT);
}

static int detach_and_claim(const Call *call)
{
    const struct usbdevfs_disconnect_claim *request = (void *)call->argument->data;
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
    const struct usbdevfs_urb *header = (void *)call->argument->data;
    int refusal = check_endpoint(call, header);
    if (refusal)
        return refusal;
    UMockdevIoctlData *buffer = NULL;
    if (header->buffer_length) {
        buffer = umockdev_ioctl_data_resolve(call->argument, offsetof(struct usbdevfs_urb, buffer),
                                             header->buffer_length, NULL);
        if (!buffer)
            return -EFAULT;
    }
    Urb *urb = g_new(Urb, 1);
    *urb = (Urb){ call->client, g_object_ref(call->argument), buffer, NULL };
    usb_device_submit(call->device, urb);
    return 0;
}

static int reap(const Call *call)
{
    UsbDevice *device = call->device;
    for (GList *link = device->finished.head; link; link = link->next) {
        Urb *urb = link->data;
        if (urb->client == call->client) {
            umockdev_ioctl_data_set_ptr(call->argument, 0, urb->header);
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
    gulong address = *(const gulong *)umockdev_ioctl_client_get_arg(call->client)->data;
    for (GList *link = device->reading.head; link; link = link->next) {
        Urb *urb = link->data;
        if (urb->client == call->client && urb->header->client_addr == address) {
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
        return claim(call, *(const unsigned *)call->argument->data);
    case USBDEVFS_RELEASEINTERFACE:
        return release(call);
    case USBDEVFS_GETDRIVER:
        return name_driver(call);
    case USBDEVFS_IOCTL:
        return ask_driver(call);
    case USBDEVFS_DISCONNECT_CLAIM:
        return detach_and_claim(call);
    case USBDEVFS_GET_CAPABILITIES:
        *(uint32_t *)call->argument->data = USBDEVFS_CAP_ZERO_PACKET |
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

static gboolean on_ioctl(G_GNUC_UNUSED UMockdevIoctlBase *handler, UMockdevIoctlClient *client,
                         UsbDevice *device)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    unsigned request = umockdev_ioctl_client_get_request(client);
    g_autoptr(UMockdevIoctlData) argument = NULL;
    if (_IOC_SIZE(request))
        argument = umockdev_ioctl_data_resolve(umockdev_ioctl_client_get_arg(client), 0,
                                               _IOC_SIZE(request), NULL);
    Call call = { device, client, argument };
    int result = argument || !_IOC_SIZE(request) ? dispatch(&call, request) : -EFAULT;
    /* A usbfs node is writable when there is something to reap. */
    node_set_full(&device->node, g_queue_is_empty(&device->finished));
    node_complete(client, result);
    return true;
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
    UMockdevIoctlBase *handler = umockdev_ioctl_base_new();
    g_signal_connect(handler, "client-connected", G_CALLBACK(on_arrival), device);
    g_signal_connect(handler, "handle-ioctl", G_CALLBACK(on_ioctl), device);
    device->node = node_add(testbed, record, path, mode, handler);
    return device;
}
