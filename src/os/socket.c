#include "os/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

#define LOOPBACK "127.0.0.1"

enum { BUFFER_SIZE = 16384, LONGEST_POLL_MS = 60000 };

struct Socket {
    int descriptor; /* never blocks */
    size_t start;   /* of the bytes in `buffer` that were received and not yet taken */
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

bool endpoint_find_free(Endpoint *endpoint, GError **error)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool found = descriptor >= 0 && bind(descriptor, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(descriptor, (struct sockaddr *)&address, &size) == 0;
    if (!found)
        error_set(error, FAILURE_TARGET, "cannot find a free port: %s", g_strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    *endpoint = (Endpoint){ .host = LOOPBACK, .port = ntohs(address.sin_port) };
    return found;
}

/* Looks at least once, so that a reply is not missed just because we were not scheduled. */
static bool await(int descriptor, short event, double deadline)
{
    for (;;) {
        double milliseconds = ceil((deadline - clock_now()) * 1000);
        struct pollfd request = { .fd = descriptor, .events = event };
        int ready = poll(&request, 1, (int)CLAMP(milliseconds, 0, LONGEST_POLL_MS));
        if (ready > 0)
            return true;
        if (ready == 0 ? clock_now() >= deadline : errno != EINTR)
            return false;
    }
}

static Socket *adopt(int descriptor)
{
    Socket *socket = g_new0(Socket, 1);
    socket->descriptor = descriptor;
    return socket;
}

/* Returns 0 or an errno value. */
static int connect_by(int descriptor, const struct addrinfo *address, double deadline)
{
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
        return errno;
    if (!await(descriptor, POLLOUT, deadline))
        return ETIMEDOUT;
    int cause = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof cause });
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return cause;
}

Socket *socket_connect(const Endpoint *endpoint, double timeout, GError **error)
{
    g_autofree char *port = g_strdup_printf("%u", endpoint->port);
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *addresses;
    int status = getaddrinfo(endpoint->host, port, &hints, &addresses);
    if (status) {
        error_set(error, FAILURE_TARGET, "%s", gai_strerror(status));
        return NULL;
    }
    Socket *connected = NULL;
    int cause = 0;
    for (const struct addrinfo *at = addresses; at && !connected; at = at->ai_next) {
        int descriptor = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        cause = descriptor < 0 ? errno : connect_by(descriptor, at, clock_now() + timeout);
        if (!cause)
            connected = adopt(descriptor);
        else if (descriptor >= 0)
            close(descriptor);
    }
    freeaddrinfo(addresses);
    if (!connected)
        error_set(error, FAILURE_TARGET, "%s", g_strerror(cause));
    return connected;
}

Socket *socket_pair(int *other, GError **error)
{
    int descriptors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, descriptors) < 0) {
        error_set(error, FAILURE_TARGET, "cannot make a socket: %s", g_strerror(errno));
        return NULL;
    }
    *other = descriptors[1];
    return adopt(descriptors[0]);
}

void socket_free(Socket *socket)
{
    if (socket)
        close(socket->descriptor);
    g_free(socket);
}

static bool worth_retrying(void)
{
    return errno == EAGAIN || errno == EINTR;
}

bool socket_send(Socket *socket, const void *data, size_t size, double deadline, GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent =
            send(socket->descriptor, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (!worth_retrying())
            return fail(error, FAILURE_TARGET, "the connection was lost (%s)", g_strerror(errno));
        else if (!await(socket->descriptor, POLLOUT, deadline))
            return fail(error, FAILURE_TARGET, "the other end has stopped reading");
    }
    return true;
}

bool socket_wait(Socket *socket, double deadline)
{
    return socket->start < socket->end || await(socket->descriptor, POLLIN, deadline);
}

/* Leaves at least one byte in the buffer. */
static bool fill(Socket *socket, double deadline, GError **error)
{
    while (socket->start == socket->end) {
        if (!await(socket->descriptor, POLLIN, deadline))
            return fail(error, FAILURE_TARGET, "no reply came in time");
        ssize_t received = recv(socket->descriptor, socket->buffer, BUFFER_SIZE, 0);
        if (received == 0)
            return fail(error, FAILURE_TARGET, "the connection was closed");
        if (received < 0 && !worth_retrying())
            return fail(error, FAILURE_TARGET, "the connection was lost (%s)", g_strerror(errno));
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
    shutdown(socket->descriptor, SHUT_WR);
    while (clock_now() < deadline && fill(socket, deadline, NULL))
        socket->start = socket->end;
}
