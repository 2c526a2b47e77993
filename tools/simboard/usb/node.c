#include "usb/node.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpu/give_up.h"

GMutex node_lock;

Node node_add(UMockdevTestbed *testbed, const char *record, const char *path, int mode)
{
    g_autoptr(GError) error = NULL;
    if (!umockdev_testbed_add_from_string(testbed, record, &error))
        give_up("umockdev: %s", error->message);

    g_autofree char *root = umockdev_testbed_get_root_dir(testbed);
    g_autofree char *file = g_build_filename(root, path, NULL);
    Node node = { -1, false };
    if (unlink(file) == 0 && mkfifo(file, S_IRUSR | S_IWUSR) == 0)
        node.fifo = open(file, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    /* With room for one page, a single byte fills it as far as poll() is concerned. */
    if (node.fifo < 0 || fcntl(node.fifo, F_SETPIPE_SZ, 1) < 0 || chmod(file, mode) < 0)
        give_up("cannot make %s: %s", file, g_strerror(errno));
    return node;
}

void node_set_full(Node *node, bool full)
{
    char byte = 0;
    if (full != node->full && (full ? write(node->fifo, &byte, 1) : read(node->fifo, &byte, 1)) < 0)
        give_up("cannot wake the probe's clients: %s", g_strerror(errno));
    node->full = full;
}

void node_append_attribute(GString *record, const char *name, const GByteArray *bytes)
{
    g_string_append_printf(record, "H: %s=", name);
    for (unsigned i = 0; i < bytes->len; i++)
        g_string_append_printf(record, "%02X", bytes->data[i]);
    g_string_append_c(record, '\n');
}
