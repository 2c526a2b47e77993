/* Carries ioctls from the clients of a usbfs node to whoever answers them. */
#pragma once

#include "usb/node.h"
#include "usb/usbfs_message.h"

/* A client is one open file, and is known by a number above 0. Both are called with `node_lock`. */
typedef struct {
    void (*answer)(void *data, int client, UsbfsMessage *message);
    void (*depart)(void *data, int client);
    void *data;
} UsbfsServer;

/* Serves while the main loop runs. */
void usbfs_server_start(UMockdevTestbed *testbed, const Node *node, UsbfsServer server);

/* Gives the LD_PRELOAD with which a program becomes a client. */
char *usbfs_server_preload(UMockdevTestbed *testbed);
