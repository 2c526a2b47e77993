#include "usb/usbfs_server.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "cpu/give_up.h"

extern const char usbfs_library[], usbfs_library_end[];

static gboolean on_message(int client, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    static UsbfsMessage message;
    const UsbfsServer *server = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    if (recv(client, &message, sizeof message, 0) > 0) {
        server->answer(server->data, client, &message);
        if (send(client, &message, usbfs_message_size(&message), MSG_NOSIGNAL) > 0)
            return G_SOURCE_CONTINUE;
    }
    server->depart(server->data, client);
    close(client);
    return G_SOURCE_REMOVE;
}

static gboolean on_connection(int listener, G_GNUC_UNUSED GIOCondition condition, void *server)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (client >= 0)
        g_unix_fd_add(client, G_IO_IN | G_IO_HUP, on_message, server);
    return G_SOURCE_CONTINUE;
}

void usbfs_server_start(UMockdevTestbed *testbed, const Node *node, UsbfsServer server)
{
    g_autofree char *root = umockdev_testbed_get_root_dir(testbed);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct stat file;
    if (fstat(node->fifo, &file) < 0)
        give_up("cannot serve usbfs: %s", g_strerror(errno));
    g_snprintf(address.sun_path, sizeof address.sun_path, USBFS_SOCKET_FORMAT, root,
               (uintmax_t)file.st_ino);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        give_up("cannot listen at %s: %s", address.sun_path, g_strerror(errno));
    g_unix_fd_add(listener, G_IO_IN, on_connection, g_memdup2(&server, sizeof server));
}

char *usbfs_server_preload(UMockdevTestbed *testbed)
{
    g_autofree char *root = umockdev_testbed_get_root_dir(testbed);
    g_autofree char *path = g_build_filename(root, "usbfs.so", NULL);
    g_autoptr(GError) error = NULL;
    size_t size = (uintptr_t)usbfs_library_end - (uintptr_t)usbfs_library;
    if (!g_file_set_contents_full(path, usbfs_library, size, 0, 0644, &error))
        give_up("%s", error->message);
    return g_strconcat(path, ":libumockdev-preload.so.0", NULL);
}
