/* One usbfs ioctl, or its answer, between preload/usbfs.c in a client and usb/usbfs.c. */
#pragma once

#include <linux/usbdevice_fs.h>
#include <stddef.h>
#include <stdint.h>

/* In the test bed's folder, by the inode of the device's node. */
#define USBFS_SOCKET_FORMAT "%s/usbfs-%ju"

enum { USBFS_MAX_TRANSFER = 1 << 17 };

typedef struct {
    unsigned request;
    int result;    /* Negative for an errno. */
    void *pointer; /* The client's argument; in the answer to a reap, its URB. */
    union {
        unsigned number;
        struct usbdevfs_getdriver driver;
        struct usbdevfs_ioctl driver_request;
        struct usbdevfs_disconnect_claim claim;
        struct usbdevfs_urb urb;
        /* NOLINTNEXTLINE(clang-diagnostic-gnu-variable-sized*): no URB is isochronous. */
    } argument; /* What `pointer` points to. */
    size_t data_size;
    uint8_t data[USBFS_MAX_TRANSFER]; /* The URB's buffer. */
} UsbfsMessage;

static inline size_t usbfs_message_size(const UsbfsMessage *message)
{
    return offsetof(UsbfsMessage, data) + message->data_size;
}
