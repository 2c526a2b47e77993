#include "probe/openocd/server.h"

#include <string.h>

#include "base/clock.h"
#include "os/child.h"
#include "os/signals.h"

enum { TERMINATOR = 0x1A, MAX_REPLY_BYTES = 4 << 20 };

static const double CONNECT_TIMEOUT = 5;
static const double START_TIMEOUT = 60;
static const double REPLY_TIMEOUT = 30;
static const double POLL_INTERVAL = 0.01;

struct OpenocdServer {
    Child *child; /* NULL if it is not ours */
    Socket *socket;
    GString *request;
    GString *reply;
};

static bool fail_server(OpenocdServer *server, const char *what, const GError *cause,
                        GError **error)
{
    if (!server->child || !child_wait(server->child, 0.5))
        return fail(error, FAILURE_TARGET,
                    "%s: %s\nhint: check that OpenOCD is running, that this is its Tcl port (6666 "
                    "as a rule), and what its log says",
                    what, cause->message);
    g_autofree char *output = child_output(server->child);
    return fail(error, FAILURE_TARGET,
                "OpenOCD ended with status %d, after saying:\n%s\n"
                "hint: check the probe, and that openocd works with these same files and commands",
                child_exit_status(server->child), output);
}

const char *openocd_server_try(OpenocdServer *server, const char *script, bool *succeeded,
                               GError **error)
{
    if (!server->socket) {
        error_set(error, FAILURE_TARGET, "the connection to OpenOCD is lost");
        return NULL;
    }
    /* The wire has no status, and an error's text may be empty. `apply` keeps variables local. */
    g_string_printf(
        server->request,
        "apply {{} {set failed [expr {[catch {%s} text] != 0}]; return $failed$text}}%c", script,
        TERMINATOR);
    double deadline = clock_now() + REPLY_TIMEOUT;
    g_autoptr(GError) cause = NULL;
    GString *reply = server->reply;
    if (socket_send(server->socket, server->request->str, server->request->len, deadline, &cause) &&
        socket_receive_until(server->socket, TERMINATOR, MAX_REPLY_BYTES, deadline, reply,
                             &cause) &&
        (reply->str[0] == '0' || reply->str[0] == '1' ||
         fail(&cause, FAILURE_TARGET, "its reply is not Tcl's"))) {
        *succeeded = reply->str[0] == '0';
        return reply->str + 1;
    }
    /* A late reply would be taken for that of the next script. */
    g_clear_pointer(&server->socket, socket_free);
    fail_server(server, "lost OpenOCD", cause, error);
    return NULL;
}

const char *openocd_server_run(OpenocdServer *server, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *script = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bool succeeded;
    const char *result = openocd_server_try(server, script, &succeeded, error);
    if (!result || succeeded)
        return result;
    error_set(error, FAILURE_TARGET, "OpenOCD refused `%s`: %.200s\nhint: see its log", script,
              result);
    return NULL;
}

static Child *start_child(const char *const *arguments, uint16_t port, GError **error)
{
    /* Any free port for GDB, since with none some builds crash at `smp off`. */
    g_autofree char *ports =
        g_strdup_printf("bindto 127.0.0.1; gdb_port 0; telnet_port disabled; tcl_port %u", port);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "openocd");
    g_strv_builder_add(builder, "-c");
    g_strv_builder_add(builder, ports);
    for (const char *const *argument = arguments; *argument; argument++)
        g_strv_builder_add(builder, *argument);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GError) cause = NULL;
    Child *child = child_start((const char *const *)argv, NULL, 0, &cause);
    if (!child)
        error_set(error, FAILURE_TARGET, "%s\nhint: install OpenOCD 0.12 or later, on the PATH",
                  cause->message);
    return child;
}

static bool start(OpenocdServer *server, const char *const *arguments, GError **error)
{
    Endpoint endpoint;
    if (!endpoint_find_free(&endpoint, error))
        return false;
    server->child = start_child(arguments, endpoint.port, error);
    if (!server->child)
        return false;
    g_autoptr(GError) cause = NULL;
    double deadline = clock_now() + START_TIMEOUT;
    do {
        g_clear_error(&cause);
        server->socket = socket_connect(&endpoint, CONNECT_TIMEOUT, &cause);
    } while (!server->socket && !child_wait(server->child, POLL_INTERVAL) && !stop_requested() &&
             clock_now() < deadline);
    return server->socket || fail_server(server, "OpenOCD did not open its Tcl port", cause, error);
}

static bool connect_to(OpenocdServer *server, const Endpoint *endpoint, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *what =
        g_strdup_printf("cannot reach OpenOCD at %s:%u", endpoint->host, endpoint->port);
    server->socket = socket_connect(endpoint, CONNECT_TIMEOUT, &cause);
    return server->socket || fail_server(server, what, cause, error);
}

OpenocdServer *openocd_server_open(const OpenocdOptions *options, GError **error)
{
    OpenocdServer *server = g_new(OpenocdServer, 1);
    *server = (OpenocdServer){ .request = g_string_new(NULL), .reply = g_string_new(NULL) };
    if (options->arguments ? start(server, options->arguments, error)
                           : connect_to(server, &options->endpoint, error))
        return server;
    openocd_server_close(server);
    return NULL;
}

void openocd_server_close(OpenocdServer *server)
{
    g_clear_pointer(&server->socket, socket_free);
    g_clear_pointer(&server->child, child_free);
    g_string_free(server->request, true);
    g_string_free(server->reply, true);
    g_free(server);
}
