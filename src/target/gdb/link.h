/* The packets of GDB's remote protocol: framing, checksums, acknowledgements and encodings. */
#pragma once

#include "os/socket.h"

typedef struct GdbLink GdbLink;

/* Takes over `socket`. */
GdbLink *gdb_link_new(Socket *socket);

/* Lets the server act on all that was sent, and hangs up. */
void gdb_link_free(GdbLink *link);

/* Once both sides have agreed to it. */
void gdb_link_stop_acknowledging(GdbLink *link);

/* `text` must hold none of the characters $ # } and *. */
bool gdb_link_send(GdbLink *link, const char *text, GError **error);

/* Asks a running core to stop. */
bool gdb_link_interrupt(GdbLink *link, GError **error);

/* Skips to the start of a packet. If there is none by `deadline`, `begun` is false. */
bool gdb_link_await(GdbLink *link, double deadline, bool *begun, GError **error);

/* Replaces `packet` with the next packet's decoded content. */
bool gdb_link_receive(GdbLink *link, double deadline, GString *packet, GError **error);

/* False unless `hex` starts with `size` pairs of hex digits. */
bool gdb_hex_decode(const char *hex, void *bytes, size_t size);
void gdb_hex_append(GString *text, const void *bytes, size_t size);
