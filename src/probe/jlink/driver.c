/* Recognizes and opens J-Links, those on Nordic's and other vendors' boards too. */
#include "probe/driver.h"

#include "probe/jlink/jlink.h"

enum { SEGGER = 0x1366, MIN_TARGET_MILLIVOLTS = 1000 };

/* The product id only lists a device's interfaces, so we go by those. */
static int rank_interface(G_GNUC_UNUSED UsbDevice *device, const UsbInterface *interface,
                          UsbProbe *probe)
{
    if (probe->vendor_id != SEGGER || interface->bInterfaceClass != LIBUSB_CLASS_VENDOR_SPEC ||
        interface->bInterfaceSubClass != LIBUSB_CLASS_VENDOR_SPEC)
        return 0;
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
    /* The lowest rank: CMSIS-DAP, if the device has it too, gives shorter halts. */
    return probe->in_endpoint && probe->out_endpoint && probe->packet_size;
}

static Link *open_link(UsbPipe *pipe, const UsbLinkOptions *options, GError **error)
{
    static const SwdOps ops = { jlink_set_clock, jlink_send_bits, jlink_write_targetsel,
                                jlink_transfer,  jlink_measure,   jlink_close };
    Jlink *jlink = g_new0(Jlink, 1);
    jlink->swd = (Swd){ .ops = &ops, .name = usb_pipe_probe(pipe)->product, .is_blind = true };
    jlink->pipe = pipe;
    jlink->packets = jlink_packets_new();
    uint32_t millivolts;
    if (!jlink_set_up(jlink, &millivolts, error)) {
        jlink_close(&jlink->swd);
        return NULL;
    }
    Link *link = swd_link_open(&jlink->swd, options, error);
    if (!link && millivolts < MIN_TARGET_MILLIVOLTS) {
        g_clear_error(error);
        error_set(error, FAILURE_TARGET,
                  "no target answers, and the J-Link measures %.1f V on VTref\n"
                  "hint: switch the board on, and wire its supply to VTref (pin 1)",
                  millivolts / 1000.0);
    }
    return link;
}

const ProbeDriver jlink_driver = { rank_interface, open_link };
