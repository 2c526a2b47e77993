/* Loaded into the board's clients, to take their usbfs ioctls there in one round trip each.
 * umockdev makes one for every pointer, and would take most of a test's time. */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "usb/usbfs_message.h"

enum { MAX_FILES = 1024 };

static int sockets[MAX_FILES]; /* By the file descriptor of the node; 0 until its first ioctl. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static UsbfsMessage message;

static bool connect_node(int fd)
{
    struct stat node;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (fstat(fd, &node) < 0)
        return false;
    snprintf(address.sun_path, sizeof address.sun_path, USBFS_SOCKET_FORMAT, getenv("UMOCKDEV_DIR"),
             (uintmax_t)node.st_ino);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(connection, (const struct sockaddr *)&address, sizeof address) < 0) {
        close(connection);
        return false;
    }
    sockets[fd] = connection;
    return true;
}

static bool exchange(int connection)
{
    size_t size = usbfs_message_size(&message);
    return TEMP_FAILURE_RETRY(send(connection, &message, size, MSG_NOSIGNAL)) > 0 &&
           TEMP_FAILURE_RETRY(recv(connection, &message, sizeof message, 0)) > 0;
}

static bool attach_buffer(const struct usbdevfs_urb *urb)
{
    if ((size_t)urb->buffer_length > sizeof message.data)
        return false;
    message.data_size = urb->buffer_length;
    if (message.data_size)
        memcpy(message.data, urb->buffer, message.data_size);
    return true;
}

static struct usbdevfs_urb *complete_urb(void)
{
    struct usbdevfs_urb *urb = message.pointer;
    urb->status = message.argument.urb.status;
    urb->actual_length = message.argument.urb.actual_length;
    if (message.data_size)
        memcpy(urb->buffer, message.data, message.data_size);
    return urb;
}

static int forward(int fd, unsigned request, void *pointer)
{
    size_t size = _IOC_SIZE(request);
    if (size > sizeof message.argument || !(sockets[fd] || connect_node(fd)))
        return -ENOTTY;
    message.request = request;
    message.pointer = pointer;
    message.data_size = 0;
    if (size)
        memcpy(&message.argument, pointer, size);
    if (request == USBDEVFS_SUBMITURB && !attach_buffer(pointer))
        return -ENOMEM;
    if (!exchange(sockets[fd]))
        return -ENODEV;
    if (request == USBDEVFS_REAPURBNDELAY && message.result == 0)
        *(void **)pointer = complete_urb();
    else if (request == USBDEVFS_GETDRIVER || request == USBDEVFS_GET_CAPABILITIES)
        memcpy(pointer, &message.argument, size);
    return message.result;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *pointer = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != _IOC_TYPE(USBDEVFS_RESET) || (unsigned)fd >= MAX_FILES) {
        typeof(ioctl) *next = dlsym(RTLD_NEXT, "ioctl");
        return next(fd, request, pointer);
    }
    pthread_mutex_lock(&lock);
    int result = forward(fd, request, pointer);
    pthread_mutex_unlock(&lock);
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

int close(int fd)
{
    static typeof(close) *next;
    if (!next)
        next = dlsym(RTLD_NEXT, "close");
    if ((unsigned)fd < MAX_FILES && sockets[fd]) {
        next(sockets[fd]);
        sockets[fd] = 0;
    }
    return next(fd);
}
