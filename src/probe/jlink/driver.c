/* Recognizes and opens J-Links, those on Nordic's and other vendors' boards too. */
#include "probe/driver.h"

#include "probe/jlink/jlink.h"

enum { SEGGER = 0x1366 };

/* A newer product id has a bit for each kind of interface. Some offer CMSIS-DAP alone. */
static bool speaks_jlink(const UsbProbe *probe)
{
    enum { FIRST_OLD_ID = 0x0101, LAST_OLD_ID = 0x0108, NEWER_ID = 0x1000, JLINK_BITS = 0x0030 };
    unsigned id = probe->product_id;
    return probe->vendor_id == SEGGER &&
           (id & NEWER_ID ? id & JLINK_BITS : id >= FIRST_OLD_ID && id <= LAST_OLD_ID);
}

static InterfaceRank rank_interface(G_GNUC_UNUSED UsbDevice *device, const UsbInterface *interface,
                                    UsbProbe *probe)
{
    if (!speaks_jlink(probe) || interface->bInterfaceClass != LIBUSB_CLASS_VENDOR_SPEC ||
        interface->bInterfaceSubClass != LIBUSB_CLASS_VENDOR_SPEC)
        return RANK_UNUSABLE;
    for (size_t i = 0; i < interface->bNumEndpoints; i++) {
        const struct libusb_endpoint_descriptor *endpoint = &interface->endpoint[i];
        if (endpoint->bEndpointAddress & LIBUSB_ENDPOINT_IN) {
            probe->in_endpoint = endpoint->bEndpointAddress;
            probe->packet_size = endpoint->wMaxPacketSize;
        } else {
            probe->out_endpoint = endpoint->bEndpointAddress;
        }
    }
    probe->protocol = "J-Link";
    bool is_usable = probe->in_endpoint && probe->out_endpoint && probe->packet_size;
    return is_usable ? RANK_VENDOR_PROTOCOL : RANK_UNUSABLE;
}

static Link *open_link(UsbPipe *pipe, const UsbLinkOptions *options, GError **error)
{
    static const SwdOps ops = { jlink_set_clock, jlink_send_bits, jlink_write_targetsel,
                                jlink_transfer,  jlink_measure,   jlink_close };
    Jlink *jlink = g_new0(Jlink, 1);
    jlink->swd = (Swd){ .ops = &ops, .name = usb_pipe_probe(pipe)->product, .is_blind = true };
    jlink->pipe = pipe;
    jlink->packets = jlink_packets_new();
    if (jlink_set_up(jlink, error))
        return swd_link_open(&jlink->swd, options, error);
    jlink_close(&jlink->swd);
    return NULL;
}

const ProbeDriver jlink_driver = { rank_interface, open_link };
