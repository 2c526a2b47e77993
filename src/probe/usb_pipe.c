#include "probe/usb_pipe.h"

#include <libusb.h>
#include <string.h>

#include "base/clock.h"

enum { RING = USB_PIPE_MAX_DEPTH + 1, DRAIN_TIMEOUT_MS = 10, MAX_STALE_REPLIES = 256 };

enum { HID_SET_REPORT = 0x09, HID_OUTPUT_REPORT = 0x0200 };

static const double REPLY_TIMEOUT = 5;

typedef struct {
    struct libusb_transfer *transfer;
    int idle; /* libusb's flag for "completed" */
    bool has_reply;
    uint8_t buffer[LIBUSB_CONTROL_SETUP_SIZE + USB_PIPE_MAX_BYTES];
} Slot;

typedef struct {
    size_t oldest;
    size_t count;
    Slot slots[RING];
} Ring;

struct UsbPipe {
    UsbProbe *probe;
    libusb_device_handle *handle;
    size_t reply_size; /* the latest that was asked for */
    Ring requests;
    Ring replies;
};

static bool fail_usb(const UsbPipe *pipe, int status, GError **error)
{
    const char *name = pipe->probe->product;
    switch (status) {
    case LIBUSB_ERROR_ACCESS:
        return fail(error, FAILURE_TARGET,
                    "no permission to open the probe (%s)\n"
                    "hint: install fpprof's udev rules, then plug the probe in again",
                    name);
    case LIBUSB_ERROR_BUSY:
        return fail(error, FAILURE_TARGET,
                    "the probe (%s) is in use by another program\n"
                    "hint: close that program; if it is OpenOCD, go through it with --openocd 6666",
                    name);
    case LIBUSB_ERROR_NO_DEVICE:
        return fail(error, FAILURE_TARGET, "the probe (%s) was unplugged\nhint: check its cable",
                    name);
    case LIBUSB_ERROR_TIMEOUT:
        return fail(
            error, FAILURE_TARGET,
            "the probe (%s) does not answer\nhint: plug it in again, or update its firmware", name);
    default:
        return fail(error, FAILURE_TARGET,
                    "USB to the probe (%s) failed: %s\nhint: plug it in again", name,
                    libusb_strerror(status));
    }
}

static void LIBUSB_CALL note_completion(struct libusb_transfer *transfer)
{
    ((Slot *)transfer->user_data)->idle = true;
}

static Slot *ring_slot(Ring *ring, size_t age)
{
    return &ring->slots[(ring->oldest + age) % RING];
}

static Slot *ring_take(Ring *ring)
{
    Slot *slot = ring_slot(ring, 0);
    ring->oldest = (ring->oldest + 1) % RING;
    ring->count--;
    return slot;
}

static int ring_submit(Ring *ring)
{
    Slot *slot = ring_slot(ring, ring->count);
    int status = libusb_submit_transfer(slot->transfer);
    slot->idle = status != 0;
    ring->count += status == 0;
    return status;
}

static void fill_transfer(UsbPipe *pipe, Slot *slot, uint8_t endpoint, size_t size)
{
    libusb_fill_bulk_transfer(slot->transfer, pipe->handle, endpoint, slot->buffer, (int)size,
                              note_completion, slot, 0);
    if (pipe->probe->is_hid)
        slot->transfer->type = LIBUSB_TRANSFER_TYPE_INTERRUPT;
}

static int await(Slot *slot, double deadline)
{
    while (!slot->idle) {
        struct timeval timeout = { .tv_usec = 100000 };
        int status = libusb_handle_events_timeout_completed(NULL, &timeout, &slot->idle);
        if (status != 0 && status != LIBUSB_ERROR_INTERRUPTED)
            return status;
        if (!slot->idle && clock_now() > deadline)
            return LIBUSB_ERROR_TIMEOUT;
    }
    switch (slot->transfer->status) {
    case LIBUSB_TRANSFER_COMPLETED:
        return 0;
    case LIBUSB_TRANSFER_NO_DEVICE:
        return LIBUSB_ERROR_NO_DEVICE;
    default:
        return LIBUSB_ERROR_IO;
    }
}

static void ring_cancel(Ring *ring)
{
    /* The newest first, so that none overtakes one that was cancelled. */
    for (size_t age = ring->count; age-- > 0;)
        if (!ring_slot(ring, age)->idle)
            libusb_cancel_transfer(ring_slot(ring, age)->transfer);
    while (ring->count > 0)
        await(ring_take(ring), clock_now() + REPLY_TIMEOUT);
}

void usb_pipe_drain(UsbPipe *pipe)
{
    ring_cancel(&pipe->requests);
    ring_cancel(&pipe->replies);
    uint8_t stale[USB_PIPE_MAX_BYTES];
    int size = (int)MIN(MAX(pipe->reply_size, pipe->probe->packet_size), sizeof stale);
    int received;
    for (int i = 0; i < MAX_STALE_REPLIES; i++)
        if ((pipe->probe->is_hid ? libusb_interrupt_transfer : libusb_bulk_transfer)(
                pipe->handle, pipe->probe->in_endpoint, stale, size, &received, DRAIN_TIMEOUT_MS) !=
            0)
            break;
}

static bool drain_and_fail(UsbPipe *pipe, int status, GError **error)
{
    usb_pipe_drain(pipe);
    return fail_usb(pipe, status, error);
}

static int expect_reply(UsbPipe *pipe)
{
    fill_transfer(pipe, ring_slot(&pipe->replies, pipe->replies.count), pipe->probe->in_endpoint,
                  pipe->reply_size);
    return ring_submit(&pipe->replies);
}

bool usb_pipe_send(UsbPipe *pipe, const uint8_t *request, size_t size, size_t reply_size,
                   GError **error)
{
    const UsbProbe *probe = pipe->probe;
    Slot *slot = ring_slot(&pipe->requests, pipe->requests.count);
    size_t padded = probe->is_hid ? reply_size : size;
    uint8_t *payload = slot->buffer + (probe->out_endpoint ? 0 : LIBUSB_CONTROL_SETUP_SIZE);
    memcpy(payload, request, size);
    memset(payload + size, 0, padded - size);
    if (probe->out_endpoint) {
        fill_transfer(pipe, slot, probe->out_endpoint, padded);
    } else {
        libusb_fill_control_setup(slot->buffer,
                                  LIBUSB_REQUEST_TYPE_CLASS | LIBUSB_RECIPIENT_INTERFACE,
                                  HID_SET_REPORT, HID_OUTPUT_REPORT, probe->interface, padded);
        libusb_fill_control_transfer(slot->transfer, pipe->handle, slot->buffer, note_completion,
                                     slot, 0);
    }
    slot->has_reply = reply_size > 0;
    pipe->reply_size = slot->has_reply ? reply_size : pipe->reply_size;
    int status = ring_submit(&pipe->requests);
    if (status == 0 && slot->has_reply)
        status = expect_reply(pipe);
    return status == 0 || drain_and_fail(pipe, status, error);
}

bool usb_pipe_expect(UsbPipe *pipe, size_t size, GError **error)
{
    /* As if a request for it had gone out. */
    Slot *slot = ring_slot(&pipe->requests, pipe->requests.count++);
    slot->transfer->status = LIBUSB_TRANSFER_COMPLETED;
    slot->has_reply = true;
    pipe->reply_size = size;
    int status = expect_reply(pipe);
    return status == 0 || drain_and_fail(pipe, status, error);
}

bool usb_pipe_has_reply(UsbPipe *pipe, double timeout)
{
    return await(ring_slot(&pipe->replies, 0), clock_now() + timeout) != LIBUSB_ERROR_TIMEOUT;
}

bool usb_pipe_receive(UsbPipe *pipe, const uint8_t **reply, size_t *size, GError **error)
{
    double deadline = clock_now() + REPLY_TIMEOUT;
    int status;
    do
        status = await(ring_slot(&pipe->requests, 0), deadline);
    while (status == 0 && !ring_take(&pipe->requests)->has_reply);
    while (status == 0 && (status = await(ring_slot(&pipe->replies, 0), deadline)) == 0) {
        const Slot *slot = ring_take(&pipe->replies);
        *reply = slot->buffer;
        *size = slot->transfer->actual_length;
        if (*size > 0)
            return true;
        /* Some probes follow a full reply with an empty packet. */
        status = clock_now() > deadline ? LIBUSB_ERROR_TIMEOUT : expect_reply(pipe);
    }
    return drain_and_fail(pipe, status, error);
}

bool usb_pipe_reset(UsbPipe *pipe, GError **error)
{
    int status = libusb_reset_device(pipe->handle);
    return status == 0 || fail_usb(pipe, status, error);
}

static void ring_allocate(Ring *ring)
{
    for (size_t i = 0; i < RING; i++)
        ring->slots[i] = (Slot){ .transfer = libusb_alloc_transfer(0), .idle = true };
}

void usb_probe_free(void *data)
{
    UsbProbe *probe = data;
    libusb_unref_device(probe->device);
    libusb_exit(NULL);
    g_free(probe->product);
    g_free(probe->serial);
    g_free(probe->selector);
    g_free(probe);
}

const UsbProbe *usb_pipe_probe(const UsbPipe *pipe)
{
    return pipe->probe;
}

UsbPipe *usb_pipe_open(UsbProbe *probe, GError **error)
{
    UsbPipe *pipe = g_new0(UsbPipe, 1);
    pipe->probe = probe;
    int status = libusb_open(probe->device, &pipe->handle);
    if (status == 0 && probe->is_hid)
        libusb_set_auto_detach_kernel_driver(pipe->handle, true);
    if (status == 0)
        status = libusb_claim_interface(pipe->handle, probe->interface);
    if (status != 0) {
        fail_usb(pipe, status, error);
        libusb_close(pipe->handle);
        usb_probe_free(probe);
        g_free(pipe);
        return NULL;
    }
    ring_allocate(&pipe->requests);
    ring_allocate(&pipe->replies);
    usb_pipe_drain(pipe);
    return pipe;
}

void usb_pipe_close(UsbPipe *pipe)
{
    libusb_release_interface(pipe->handle, pipe->probe->interface);
    libusb_close(pipe->handle);
    for (size_t i = 0; i < RING; i++) {
        libusb_free_transfer(pipe->requests.slots[i].transfer);
        libusb_free_transfer(pipe->replies.slots[i].transfer);
    }
    usb_probe_free(pipe->probe);
    g_free(pipe);
}
