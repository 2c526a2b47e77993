#include "usb/hidraw.h"

#include <errno.h>
#include <linux/hid.h>
#include <linux/usb/ch9.h>
#include <string.h>

#include "cpu/give_up.h"
#include "usb/descriptors.h"

typedef struct {
    UsbDevice *device;
    Node node;
} Hidraw;

/* A negative `result` is an errno. */
static gboolean finish(Hidraw *hidraw, UMockdevIoctlClient *client, long result)
{
    node_set_full(&hidraw->node, !g_queue_is_empty(&hidraw->device->probe->replies));
    umockdev_ioctl_client_complete(client, MAX(result, -1), result < 0 ? -result : 0);
    return true;
}

/* hidapi asks only for the size of the report descriptor, to see that the device is there. */
static gboolean on_ioctl(G_GNUC_UNUSED UMockdevIoctlBase *handler, UMockdevIoctlClient *client,
                         Hidraw *hidraw)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    return finish(hidraw, client, 0);
}

/* The first byte is a report id, which the kernel does not send. */
static gboolean on_write(G_GNUC_UNUSED UMockdevIoctlBase *handler, UMockdevIoctlClient *client,
                         Hidraw *hidraw)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    const UMockdevIoctlData *buffer = umockdev_ioctl_client_get_arg(client);
    if (buffer->data_len < 2)
        return finish(hidraw, client, -EINVAL);
    usb_device_receive(hidraw->device, buffer->data + 1, buffer->data_len - 1, false);
    return finish(hidraw, client, buffer->data_len);
}

static gboolean on_read(G_GNUC_UNUSED UMockdevIoctlBase *handler, UMockdevIoctlClient *client,
                        Hidraw *hidraw)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    const UMockdevIoctlData *buffer = umockdev_ioctl_client_get_arg(client);
    Reply *reply = probe_fetch(hidraw->device->probe);
    if (!reply)
        return finish(hidraw, client, -EAGAIN);
    size_t size = MIN(reply->size, (size_t)buffer->data_len);
    memcpy(buffer->data, reply->bytes, size);
    probe_retire(hidraw->device->probe, reply);
    return finish(hidraw, client, size);
}

static char *describe(const UsbDevice *device, unsigned index)
{
    enum { HIDRAW_MAJOR = 240 };
    const UsbIdentity *usb = &device->probe->usb;
    g_autofree char *parent = g_strdup_printf("%s/0003:%04X:%04X.%04X", device->interface_path,
                                              usb->vendor_id, usb->product_id, index + 1);
    GString *record = g_string_new(NULL);
    g_string_printf(record,
                    "P: %s/hidraw/hidraw%u\nN: hidraw%u=00\nE: DEVNAME=/dev/hidraw%u\n"
                    "E: SUBSYSTEM=hidraw\nA: dev=%u:%u\\n\nL: device=../..\n\n",
                    parent, index, index, index, HIDRAW_MAJOR, index);
    g_string_append_printf(record,
                           "P: %s\nE: SUBSYSTEM=hid\nE: HID_ID=0003:%08X:%08X\nE: HID_NAME=%s\n"
                           "E: HID_UNIQ=%s\n",
                           parent, usb->vendor_id, usb->product_id, usb->product,
                           device->probe->serial);
    g_autoptr(GByteArray) report = descriptors_get(device->probe, HID_DT_REPORT, 0);
    node_append_attribute(record, "report_descriptor", report);
    return g_string_free(record, false);
}

void hidraw_bind(UMockdevTestbed *testbed, UsbDevice *device, unsigned index, int mode)
{
    Hidraw *hidraw = g_new0(Hidraw, 1);
    hidraw->device = device;
    UMockdevIoctlBase *handler = umockdev_ioctl_base_new();
    g_signal_connect(handler, "handle-ioctl", G_CALLBACK(on_ioctl), hidraw);
    g_signal_connect(handler, "handle-write", G_CALLBACK(on_write), hidraw);
    g_signal_connect(handler, "handle-read", G_CALLBACK(on_read), hidraw);

    g_autofree char *path = g_strdup_printf("/dev/hidraw%u", index);
    g_autofree char *record = describe(device, index);
    hidraw->node = node_add(testbed, record, path, mode);
    g_autoptr(GError) error = NULL;
    if (!umockdev_testbed_attach_ioctl(testbed, path, handler, &error))
        give_up("umockdev: %s", error->message);
}
