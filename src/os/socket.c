#include "os/socket.h"

#include <errno.h>
#include <gio/gio.h>
#include <gio/gnetworking.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "os/signal_mask.h"

#define LOOPBACK "127.0.0.1"

enum { BUFFER_SIZE = 16384, MAX_POLL_MS = 60000 };

struct Socket {
    GSocket *stream; /* never blocks */
    size_t start;    /* of the bytes in `buffer` that were received and not yet taken */
    size_t end;
    char buffer[BUFFER_SIZE];
};

bool endpoint_parse(const char *option, const char *text, Endpoint *endpoint, GError **error)
{
    const char *colon = strrchr(text, ':');
    const char *host = text;
    size_t length = colon ? (size_t)(colon - text) : 0;
    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        host++;
        length -= 2;
    }
    guint64 port;
    if (length >= sizeof endpoint->host ||
        !g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 1, UINT16_MAX, &port, NULL))
        return fail(error, FAILURE_INPUT,
                    "%s cannot be '%s'\nhint: give PORT or HOST:PORT, with a port from 1 to 65535",
                    option, text);
    *endpoint = (Endpoint){ .host = LOOPBACK, .port = (uint16_t)port };
    if (length)
        g_strlcpy(endpoint->host, host, length + 1);
    return true;
}

static GSocket *new_tcp_socket(GSocketAddress *address, GError **cause)
{
    return g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                        G_SOCKET_PROTOCOL_TCP, cause);
}

bool endpoint_find_free(Endpoint *endpoint, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string(LOOPBACK, 0);
    g_autoptr(GSocket) socket = new_tcp_socket(any, &cause);
    if (!socket || !g_socket_bind(socket, any, FALSE, &cause))
        return fail(error, FAILURE_TARGET, "cannot find a free port: %s", cause->message);
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(socket, NULL);
    *endpoint = (Endpoint){ LOOPBACK, g_inet_socket_address_get_port((GInetSocketAddress *)bound) };
    return true;
}

static Socket *wrap(GSocket *stream)
{
    Socket *socket = g_new0(Socket, 1);
    socket->stream = stream;
    g_socket_set_timeout(stream, 0);
    g_socket_set_blocking(stream, FALSE);
    return socket;
}

static Socket *connect_to(GSocketAddress *address, double timeout, GError **cause)
{
    g_clear_error(cause);
    g_autoptr(GSocket) stream = new_tcp_socket(address, cause);
    if (!stream)
        return NULL;
    g_socket_set_timeout(stream, (guint)ceil(timeout));
    g_socket_set_option(stream, IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    return g_socket_connect(stream, address, NULL, cause) ? wrap(g_steal_pointer(&stream)) : NULL;
}

Socket *socket_connect(const Endpoint *endpoint, double timeout, GError **error)
{
    g_autoptr(GSocketConnectable) host = g_network_address_new(endpoint->host, endpoint->port);
    g_autoptr(GSocketAddressEnumerator) addresses = g_socket_connectable_enumerate(host);
    g_autoptr(GError) cause = NULL;
    /* GIO starts threads to resolve a name. */
    sigset_t mask = signals_block();
    GSocketAddress *address = g_socket_address_enumerator_next(addresses, NULL, &cause);
    signals_unblock(&mask);
    while (address) {
        Socket *socket = connect_to(address, timeout, &cause);
        g_object_unref(address);
        if (socket)
            return socket;
        address = g_socket_address_enumerator_next(addresses, NULL, NULL);
    }
    error_set(error, FAILURE_TARGET, "%s", cause->message);
    return NULL;
}

bool socket_pair_for_child(int *one, int *other, GError **error)
{
    int descriptors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, descriptors) < 0)
        return fail(error, FAILURE_TARGET, "cannot make a socket: %s", g_strerror(errno));
    *one = descriptors[0];
    *other = descriptors[1];
    return true;
}

Socket *socket_pair(int *other, GError **error)
{
    int ours;
    return socket_pair_for_child(&ours, other, error) ? wrap(g_socket_new_from_fd(ours, NULL))
                                                      : NULL;
}

void socket_free(Socket *socket)
{
    if (socket)
        g_object_unref(socket->stream);
    g_free(socket);
}

/* Polls at least once, so that a reply is not missed just because we were not scheduled. */
static bool await(Socket *socket, GIOCondition event, double deadline)
{
    do {
        double milliseconds = CLAMP(ceil((deadline - clock_now()) * 1000), 0, MAX_POLL_MS);
        if (g_socket_condition_timed_wait(socket->stream, event, (gint64)milliseconds * 1000, NULL,
                                          NULL))
            return true;
    } while (clock_now() < deadline);
    return false;
}

/* For a send or a receive that has failed: true if it need only be retried. */
static bool may_retry(const GError *cause, GError **error)
{
    return cause->code == G_IO_ERROR_WOULD_BLOCK ||
           fail(error, FAILURE_TARGET, "the connection was lost (%s)", cause->message);
}

bool socket_send(Socket *socket, const void *data, size_t size, double deadline, GError **error)
{
    for (size_t done = 0; done < size;) {
        g_autoptr(GError) cause = NULL;
        gssize sent =
            g_socket_send(socket->stream, (const char *)data + done, size - done, NULL, &cause);
        if (sent >= 0)
            done += (size_t)sent;
        else if (!may_retry(cause, error))
            return false;
        else if (!await(socket, G_IO_OUT, deadline))
            return fail(error, FAILURE_TARGET, "the other end has stopped reading");
    }
    return true;
}

bool socket_wait(Socket *socket, double deadline)
{
    return socket->start < socket->end || await(socket, G_IO_IN, deadline);
}

/* Leaves at least one byte in the buffer. */
static bool fill(Socket *socket, double deadline, GError **error)
{
    while (socket->start == socket->end) {
        if (!await(socket, G_IO_IN, deadline))
            return fail(error, FAILURE_TARGET, "no reply came in time");
        g_autoptr(GError) cause = NULL;
        gssize received =
            g_socket_receive(socket->stream, socket->buffer, BUFFER_SIZE, NULL, &cause);
        if (received == 0)
            return fail(error, FAILURE_TARGET, "the connection was closed");
        if (received < 0 && !may_retry(cause, error))
            return false;
        socket->start = 0;
        socket->end = (size_t)MAX(received, 0);
    }
    return true;
}

bool socket_receive_byte(Socket *socket, double deadline, char *byte, GError **error)
{
    if (!fill(socket, deadline, error))
        return false;
    *byte = socket->buffer[socket->start++];
    return true;
}

bool socket_receive_until(Socket *socket, char terminator, size_t limit, double deadline,
                          GString *text, GError **error)
{
    g_string_truncate(text, 0);
    while (fill(socket, deadline, error)) {
        const char *start = socket->buffer + socket->start;
        const char *found = memchr(start, terminator, socket->end - socket->start);
        size_t length = found ? (size_t)(found - start) : socket->end - socket->start;
        if (length > limit - text->len)
            return fail(error, FAILURE_TARGET, "a reply is longer than %zu bytes", limit);
        g_string_append_len(text, start, (gssize)length);
        socket->start += length + (found != NULL);
        if (found)
            return true;
    }
    return false;
}

void socket_finish(Socket *socket, double deadline)
{
    g_socket_shutdown(socket->stream, FALSE, TRUE, NULL);
    while (clock_now() < deadline && fill(socket, deadline, NULL))
        socket->start = socket->end;
}
