/* Buffered stream sockets to servers that may be slow, gone or wrong. Signals interrupt nothing.
 * Failures are FAILURE_TARGET and give only the cause, to which the caller adds who and why. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
    char host[256];
    uint16_t port;
} Endpoint;

/* Parses `[HOST:]PORT`, where HOST defaults to 127.0.0.1 and an IPv6 address stands in brackets.
 * Fails with FAILURE_INPUT, naming `option`. */
bool endpoint_parse(const char *option, const char *text, Endpoint *endpoint, GError **error);

/* A loopback endpoint on which nothing listened a moment ago. */
bool endpoint_find_free(Endpoint *endpoint, GError **error);

typedef struct Socket Socket;

/* Connects, with TCP_NODELAY. */
Socket *socket_connect(const Endpoint *endpoint, double timeout, GError **error);

/* A connected pair of Unix sockets: ours, and in `other` a descriptor for a child to inherit. */
Socket *socket_pair(int *other, GError **error);

/* The same, with both ends for the child. */
bool socket_pair_for_child(int *one, int *other, GError **error);

void socket_free(Socket *socket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Socket, socket_free)

/* Each `deadline` is a time on clock_now(). */

bool socket_send(Socket *socket, const void *data, size_t size, double deadline, GError **error);

/* Whether receiving would find a byte, or the end of the stream, by `deadline`. */
bool socket_wait(Socket *socket, double deadline);

bool socket_receive_byte(Socket *socket, double deadline, char *byte, GError **error);

/* Replaces `text` with all that comes before the next `terminator`, which is consumed. Fails if
 * that is more than `limit` bytes. */
bool socket_receive_until(Socket *socket, char terminator, size_t limit, double deadline,
                          GString *text, GError **error);

/* Sends the end of the stream, and discards what arrives until the other side does the same. A
 * plain close with unread data would reset the connection, and could lose what we sent last. */
void socket_finish(Socket *socket, double deadline);
