#include "probe/usb_probes.h"

#include <string.h>

#include "base/text.h"
#include "probe/driver.h"

static const ProbeDriver *const DRIVERS[] = { &cmsis_dap_driver, &stlink_driver, &jlink_driver };

static const char OTHER_TARGETS[] =
    "for another kind of probe use --openocd, --openocd-config or --gdb; with no board, --qemu";

enum { MAX_STRING = 256, MAX_HUB_DEPTH = 7 };

struct UsbDevice {
    libusb_device *device;
    struct libusb_device_descriptor descriptor;
    libusb_device_handle *handle;
    bool tried_to_open;
};

/* Linux shows the strings of a device that we may not open. */
static char *read_sysfs(libusb_device *device, const char *suffix)
{
    uint8_t ports[MAX_HUB_DEPTH];
    int depth = libusb_get_port_numbers(device, ports, MAX_HUB_DEPTH);
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "/sys/bus/usb/devices/%u", libusb_get_bus_number(device));
    for (int i = 0; i < depth; i++)
        g_string_append_printf(path, "%c%u", i ? '.' : '-', ports[i]);
    g_string_append(path, suffix);
    g_autofree char *text = NULL;
    return text_printable(g_file_get_contents(path->str, &text, NULL, NULL) ? g_strchomp(text)
                                                                            : "");
}

static char *read_string(UsbDevice *device, uint8_t index, const char *sysfs_suffix)
{
    if (!device->tried_to_open && libusb_open(device->device, &device->handle) != 0)
        device->handle = NULL;
    device->tried_to_open = true;
    if (!device->handle)
        return read_sysfs(device->device, sysfs_suffix);
    unsigned char text[MAX_STRING] = "";
    if (index && libusb_get_string_descriptor_ascii(device->handle, index, text, sizeof text) < 0)
        text[0] = '\0';
    return text_printable((const char *)text);
}

char *usb_product_name(UsbDevice *device)
{
    return read_string(device, device->descriptor.iProduct, "/product");
}

char *usb_interface_name(UsbDevice *device, const UsbInterface *interface)
{
    g_autofree char *suffix = g_strdup_printf(":1.%u/interface", interface->bInterfaceNumber);
    return read_string(device, interface->iInterface, suffix);
}

static char *read_serial(UsbDevice *device, size_t raw_size)
{
    enum { US_ENGLISH = 0x0409 };
    uint8_t index = device->descriptor.iSerialNumber, descriptor[MAX_STRING - 1];
    if (!raw_size || !index || !device->handle ||
        libusb_get_string_descriptor(device->handle, index, US_ENGLISH, descriptor,
                                     sizeof descriptor) != (int)(2 + 2 * raw_size))
        return read_string(device, index, "/serial");
    GString *serial = g_string_new(NULL);
    for (size_t i = 1; i <= raw_size; i++)
        g_string_append_printf(serial, "%02X", descriptor[2 * i]);
    return g_string_free(serial, false);
}

static bool find_driver(UsbDevice *device, UsbProbe *best)
{
    struct libusb_config_descriptor *config;
    if (libusb_get_config_descriptor(device->device, 0, &config) != 0)
        return false;
    InterfaceRank best_rank = RANK_UNUSABLE;
    for (size_t i = 0; i < config->bNumInterfaces; i++) {
        const UsbInterface *interface = config->interface[i].altsetting;
        for (size_t j = 0; j < G_N_ELEMENTS(DRIVERS) && config->interface[i].num_altsetting; j++) {
            UsbProbe probe = { .vendor_id = device->descriptor.idVendor,
                               .product_id = device->descriptor.idProduct,
                               .firmware = device->descriptor.bcdDevice,
                               .driver = DRIVERS[j],
                               .interface = interface->bInterfaceNumber };
            InterfaceRank rank = probe.driver->rank(device, interface, &probe);
            if (rank > best_rank) {
                best_rank = rank;
                *best = probe;
            }
        }
    }
    libusb_free_config_descriptor(config);
    return best_rank != RANK_UNUSABLE;
}

static void add_if_probe(GPtrArray *probes, UsbDevice *device)
{
    UsbProbe probe;
    if (libusb_get_device_descriptor(device->device, &device->descriptor) == 0 &&
        find_driver(device, &probe)) {
        probe.device = libusb_ref_device(device->device);
        probe.product = usb_product_name(device);
        probe.serial = read_serial(device, probe.raw_serial_size);
        probe.selector = g_strdup_printf("%04x:%04x%s%s", probe.vendor_id, probe.product_id,
                                         *probe.serial ? ":" : "", probe.serial);
        probe.accessible = device->handle;
        /* A reference to libusb's default context, which must outlive the device. */
        libusb_init(NULL);
        g_ptr_array_add(probes, g_memdup2(&probe, sizeof probe));
    }
    libusb_close(device->handle);
}

GPtrArray *usb_probes_find(GError **error)
{
    libusb_device **devices = NULL;
    int status = libusb_init(NULL);
    ssize_t count = status == 0 ? libusb_get_device_list(NULL, &devices) : status;
    GPtrArray *probes = devices ? g_ptr_array_new_with_free_func(usb_probe_free) : NULL;
    if (!devices)
        error_set(error, FAILURE_TARGET,
                  "cannot look for probes on USB: %s\n"
                  "hint: a container needs /dev/bus/usb passed in; %s",
                  libusb_strerror((int)count), OTHER_TARGETS);
    for (ssize_t i = 0; devices && i < count; i++)
        add_if_probe(probes, &(UsbDevice){ .device = devices[i] });
    libusb_free_device_list(devices, true);
    if (status == 0)
        libusb_exit(NULL);
    return probes;
}

/* A J-Link's label and SEGGER's tools leave out the zeros that pad its serial number on USB. */
static bool is_same_serial(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a + strspn(a, "0"), b + strspn(b, "0")) == 0;
}

static bool is_selected(const UsbProbe *probe, const char *selector)
{
    g_autofree char *ids = g_strndup(probe->selector, strlen("vvvv:pppp"));
    return !selector || is_same_serial(selector, probe->serial) ||
           g_ascii_strcasecmp(selector, ids) == 0 ||
           g_ascii_strcasecmp(selector, probe->selector) == 0;
}

/* Takes the one probe that `selector` names out of `probes`. */
static UsbProbe *choose(GPtrArray *probes, const char *selector, GError **error)
{
    guint chosen = 0;
    size_t matches = 0;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < probes->len; i++) {
        const UsbProbe *probe = probes->pdata[i];
        g_string_append_printf(list, "\n  %s  %s", probe->selector, probe->product);
        if (is_selected(probe, selector)) {
            chosen = i;
            matches++;
        }
    }
    if (probes->len == 0)
        error_set(error, FAILURE_TARGET,
                  "no debug probe is attached\nhint: plug in a CMSIS-DAP probe, an ST-Link or a "
                  "J-Link; %s",
                  OTHER_TARGETS);
    else if (matches == 0)
        error_set(error, FAILURE_TARGET,
                  "no probe matches '%s'; these are attached:%s\n"
                  "hint: give --probe a SERIAL or a VID:PID[:SERIAL] from this list",
                  selector, list->str);
    else if (matches > 1)
        error_set(error, FAILURE_INPUT,
                  "several probes are attached:%s\nhint: choose one with --probe SERIAL; %s",
                  list->str, OTHER_TARGETS);
    return matches == 1 ? g_ptr_array_steal_index(probes, chosen) : NULL;
}

Link *usb_link_open(const UsbLinkOptions *options, GError **error)
{
    g_autoptr(GPtrArray) probes = usb_probes_find(error);
    UsbProbe *probe = probes ? choose(probes, options->selector, error) : NULL;
    UsbPipe *pipe = probe ? usb_pipe_open(probe, error) : NULL;
    return pipe ? probe->driver->open(pipe, options, error) : NULL;
}
