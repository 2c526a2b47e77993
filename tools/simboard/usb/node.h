/* A device node in umockdev's test bed, on which clients can sleep in poll() and need not spin. */
#pragma once

#include <stdbool.h>
#include <umockdev.h>

/* Held by whoever touches the board: umockdev serves hidraw from a thread of its own. */
extern GMutex node_lock;

/* A FIFO: when full it can be read and not written, and when empty the reverse. */
typedef struct {
    int fifo;
    bool full;
} Node;

/* Adds the devices that `record` describes in umockdev's format, with a node at `path`. */
Node node_add(UMockdevTestbed *testbed, const char *record, const char *path, int mode);
void node_set_full(Node *node, bool full);

/* Appends a line for a binary sysfs attribute to such a record. */
void node_append_attribute(GString *record, const char *name, const GByteArray *bytes);
