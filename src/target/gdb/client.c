#include <stdlib.h>

#include "base/clock.h"
#include "target/gdb/internal.h"

enum { SIGNAL_TRAP = 5, GDB_EACCES = 13, LAST_CONSOLE_DESCRIPTOR = 2 };
enum { DEFAULT_PACKET_BYTES = 256, MAX_PACKET_BYTES = 16384, PACKET_OVERHEAD = 32 };
enum { MAX_DOCUMENT_BYTES = 1 << 20, MAX_PRINT_BYTES = 1 << 16, MAX_CORES = 64 };
static const double REPLY_TIMEOUT = 10;
static const double FIRST_RETRY_SECONDS = 0.5;
static const double MIN_RETRY_SECONDS = 0.02;

static bool is_coded(const GString *packet, const char *letters, uint8_t *code)
{
    return packet->str[0] && strchr(letters, packet->str[0]) &&
           gdb_hex_decode(packet->str + 1, code, 1);
}

/* Servers log in O packets, and some announce a stop that nobody is waiting for. */
static bool is_unsolicited(const GString *packet)
{
    uint8_t code;
    return g_str_equal(packet->str, "O") || is_coded(packet, "OST", &code);
}

static bool receive_reply(GdbClient *client, GError **error)
{
    double deadline = clock_now() + REPLY_TIMEOUT;
    do {
        if (!gdb_link_receive(client->link, deadline, client->reply, error))
            return false;
        if (!is_unsolicited(client->reply))
            return true;
    } while (clock_now() < deadline);
    return fail(error, FAILURE_TARGET, "no reply came in time");
}

bool gdb_request(GdbClient *client, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *request = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return gdb_link_send(client->link, request, error) && receive_reply(client, error);
}

bool gdb_expect_ok(const GdbClient *client, const char *what, GError **error)
{
    return g_str_equal(client->reply->str, "OK") ||
           fail(error, FAILURE_TARGET, "it refuses to %s (its reply is '%.20s')", what,
                client->reply->str);
}

/* Only the console exists: it takes output and gives no input. */
static bool perform_call(GdbClient *client, const char *call, long *result, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(call, ",", 4);
    uint32_t arguments[3] = { UINT32_MAX, 0, 0 };
    for (size_t i = 1; i < g_strv_length(fields); i++)
        arguments[i - 1] = (uint32_t)g_ascii_strtoull(fields[i], NULL, 16);
    *result = -1;
    if (arguments[0] > LAST_CONSOLE_DESCRIPTOR)
        return true;
    if (g_str_equal(fields[0], "Fisatty"))
        *result = 1;
    if (g_str_equal(fields[0], "Fread") || g_str_equal(fields[0], "Fclose"))
        *result = 0;
    if (!g_str_equal(fields[0], "Fwrite"))
        return true;
    size_t size = MIN(arguments[2], MAX_PRINT_BYTES);
    g_autofree char *text = g_malloc(size);
    bool readable;
    if (!gdb_client_read(client, arguments[1], text, size, &readable, error))
        return false;
    if (readable) {
        client->options.print(client->options.data, text, size);
        *result = (long)size;
    }
    return true;
}

/* The server waits for the result with the core stopped, and there it ignores an interrupt. */
static bool serve_call(GdbClient *client, bool then_stop, GError **error)
{
    long result;
    if (!perform_call(client, client->reply->str, &result, error))
        return false;
    char answer[32];
    g_snprintf(answer, sizeof answer, "F%s%lx,%x%s", result < 0 ? "-" : "", labs(result),
               result < 0 ? GDB_EACCES : 0, then_stop ? ",C" : "");
    return gdb_link_send(client->link, answer, error);
}

static bool select_core(GdbClient *client, GError **error)
{
    return !client->names_core || (gdb_request(client, error, "Hg%x", client->options.core + 1) &&
                                   gdb_expect_ok(client, "select the core", error));
}

static double retry_seconds(const GdbClient *client)
{
    double expected = MIN_RETRY_SECONDS + 4 * client->stop_seconds;
    return client->stop_seconds ? MIN(expected, REPLY_TIMEOUT / 4) : FIRST_RETRY_SECONDS;
}

static bool take_event(GdbClient *client, bool stopping, GError **error)
{
    GString *event = client->reply;
    if (!gdb_link_receive(client->link, clock_now() + REPLY_TIMEOUT, event, error))
        return false;
    uint8_t code;
    if (is_coded(event, "ST", &code)) {
        if (code != SIGNAL_TRAP && !stopping && client->duplicate_interrupt) {
            /* The server was slow, and had not dropped the first. */
            client->duplicate_interrupt = false;
            client->stop_seconds = retry_seconds(client);
            return gdb_client_continue(client, error);
        }
        client->state = code == SIGNAL_TRAP ? GDB_TRAPPED : GDB_STOPPED;
        return select_core(client, error);
    }
    if (event->str[0] == 'W') {
        client->state = GDB_EXITED;
        client->exit_status = (uint8_t)g_ascii_strtoull(event->str + 1, NULL, 16);
        return true;
    }
    if (event->str[0] == 'F')
        return serve_call(client, stopping || client->options.stop_after_calls, error);
    return event->str[0] == 'O' ||
           fail(error, FAILURE_TARGET, "it lost the core (its reply is '%.20s')", event->str);
}

static bool wait_for_stop(GdbClient *client, double deadline, bool stopping, GError **error)
{
    for (bool begun = true; begun && client->state == GDB_RUNNING;) {
        if (!gdb_link_await(client->link, deadline, &begun, error) ||
            (begun && !take_event(client, stopping, error)))
            return false;
        if (clock_now() >= deadline)
            break;
    }
    return true;
}

bool gdb_client_wait(GdbClient *client, double deadline, GError **error)
{
    return wait_for_stop(client, deadline, false, error);
}

static bool expect_stop(GdbClient *client, GError **error)
{
    return wait_for_stop(client, clock_now() + REPLY_TIMEOUT, true, error) &&
           (client->state != GDB_RUNNING || fail(error, FAILURE_TARGET, "the core does not stop"));
}

/* pyOCD and others drop an interrupt that comes right behind a `c`, so it is sent until it works.
 */
static bool interrupt(GdbClient *client, GError **error)
{
    double deadline = clock_now() + REPLY_TIMEOUT;
    for (double timeout = retry_seconds(client); clock_now() < deadline; timeout *= 2) {
        double sent = clock_now();
        /* If the server has just exited this fails, and its last packet says why. */
        gdb_link_interrupt(client->link, NULL);
        if (!wait_for_stop(client, MIN(sent + timeout, deadline), true, error))
            return false;
        if (client->state != GDB_RUNNING) {
            client->stop_seconds = MAX(client->stop_seconds, clock_now() - sent);
            return true;
        }
        /* OpenOCD, if it was only slow, acts on the second at the next `c`. QEMU forgets it. */
        client->duplicate_interrupt = !client->is_qemu;
    }
    return fail(error, FAILURE_TARGET, "the core does not stop");
}

bool gdb_client_stop(GdbClient *client, GError **error)
{
    return wait_for_stop(client, 0, false, error) &&
           (client->state != GDB_RUNNING || interrupt(client, error));
}

bool gdb_client_ask_to_stop(GdbClient *client, GError **error)
{
    return gdb_link_interrupt(client->link, error);
}

/* Sends a request whose answer is a stop. */
static bool start(GdbClient *client, const char *request, GError **error)
{
    client->state = GDB_RUNNING;
    return gdb_link_send(client->link, request, error);
}

bool gdb_client_continue(GdbClient *client, GError **error)
{
    return start(client, "c", error);
}

bool gdb_client_step(GdbClient *client, GError **error)
{
    if (client->names_core && !gdb_request(client, error, "Hc%x", client->options.core + 1))
        return false;
    return start(client, "s", error) && expect_stop(client, error) &&
           (!client->names_core || gdb_request(client, error, "Hc-1"));
}

bool gdb_client_is_qemu(const GdbClient *client)
{
    return client->is_qemu;
}

bool gdb_client_release(GdbClient *client, GError **error)
{
    /* OpenOCD leaves the core halted on a detach; QEMU needs one to forget its client. */
    if (!client->is_qemu)
        return gdb_client_continue(client, error);
    client->state = GDB_RUNNING;
    /* Once a GDB has been attached, QEMU wants the number of the process. It ignores it otherwise.
     */
    return gdb_request(client, error, "D;1") && gdb_expect_ok(client, "detach", error);
}

bool gdb_client_reset(GdbClient *client, GError **error)
{
    const char *command = client->is_qemu ? "system_reset" : "reset halt";
    g_autoptr(GString) hex = g_string_new(NULL);
    gdb_hex_append(hex, command, strlen(command));
    /* Some servers answer with the command's output in place of "OK". */
    return gdb_request(client, error, "qRcmd,%s", hex->str) &&
           ((client->reply->len && client->reply->len % 2 == 0) ||
            gdb_expect_ok(client, "reset the target", error));
}

bool gdb_client_breakpoint(GdbClient *client, uint32_t address, bool set, GError **error)
{
    /* Type 1 is a hardware breakpoint, which works in flash and changes no code. */
    return gdb_request(client, error, "%c1,%x,2", set ? 'Z' : 'z', address) &&
           gdb_expect_ok(client, set ? "set a breakpoint" : "remove a breakpoint", error);
}

bool gdb_client_is_asleep(GdbClient *client, bool *asleep, GError **error)
{
    *asleep = false;
    if (!client->is_qemu)
        return true;
    if (!gdb_request(client, error, "qThreadExtraInfo,%x", client->options.core + 1))
        return false;
    char text[128] = "";
    gdb_hex_decode(client->reply->str, text, sizeof text - 1);
    *asleep = strstr(text, "[halted");
    return true;
}

static bool fetch_document(void *data, const char *name, GString *xml, GError **error)
{
    GdbClient *client = data;
    const GString *reply = client->reply;
    do {
        if (!gdb_request(client, error, "qXfer:features:read:%s:%zx,%zx", name, xml->len,
                         client->max_transfer))
            return false;
        if (reply->str[0] != 'l' && (reply->str[0] != 'm' || reply->len == 1))
            return fail(error, FAILURE_TARGET, "the reply for %.40s is '%.20s'", name, reply->str);
        g_string_append_len(xml, reply->str + 1, (gssize)reply->len - 1);
        if (xml->len > MAX_DOCUMENT_BYTES)
            return fail(error, FAILURE_TARGET, "%.40s does not end", name);
    } while (reply->str[0] == 'm');
    return true;
}

static bool negotiate_features(GdbClient *client, bool *has_description, GError **error)
{
    if (!gdb_request(client, error, "qSupported:xmlRegisters=arm"))
        return false;
    const char *features = client->reply->str;
    const char *stated = strstr(features, "PacketSize=");
    guint64 size = stated ? g_ascii_strtoull(strchr(stated, '=') + 1, NULL, 16) : 0;
    size = size > 2 * PACKET_OVERHEAD ? MIN(size, MAX_PACKET_BYTES) : DEFAULT_PACKET_BYTES;
    client->max_transfer = (size - PACKET_OVERHEAD) / 8 * 4; /* whole words, in hex */
    *has_description = strstr(features, "qXfer:features:read+");
    if (!strstr(features, "QStartNoAckMode+"))
        return true;
    if (!gdb_request(client, error, "QStartNoAckMode"))
        return false;
    if (g_str_equal(client->reply->str, "OK"))
        gdb_link_stop_acknowledging(client->link);
    return true;
}

static bool read_layout(GdbClient *client, bool has_description, GError **error)
{
    if (has_description)
        client->layout = gdb_layout_fetch(fetch_document, client, error);
    else if (gdb_request(client, error, "g"))
        client->layout = gdb_layout_guess(client->reply->len / 2);
    return client->layout;
}

/* Threads numbered 1, 2, 3 are cores. An RTOS's tasks go by the addresses of their blocks. */
static bool count_cores(GdbClient *client, unsigned *count, GError **error)
{
    *count = 0;
    bool in_order = true;
    for (const char *request = "qfThreadInfo"; in_order; request = "qsThreadInfo") {
        if (!gdb_request(client, error, "%s", request))
            return false;
        if (client->reply->str[0] != 'm' || client->reply->len == 1)
            break;
        g_auto(GStrv) threads = g_strsplit(client->reply->str + 1, ",", -1);
        for (char **id = threads; *id && in_order; id++)
            in_order = g_ascii_strtoull(*id, NULL, 16) == ++*count && *count <= MAX_CORES;
    }
    *count = in_order ? MAX(*count, 1) : 1;
    return true;
}

static bool find_core(GdbClient *client, GError **error)
{
    unsigned count;
    if (!count_cores(client, &count, error))
        return false;
    if (client->options.core >= count)
        return fail(error, FAILURE_INPUT,
                    "it has no core %u, since it shows %u\n"
                    "hint: some servers give each core a port of its own",
                    client->options.core, count);
    client->names_core = count > 1;
    return select_core(client, error);
}

static bool handshake(GdbClient *client, GError **error)
{
    bool has_description;
    if (!negotiate_features(client, &has_description, error) ||
        !gdb_request(client, error, "qqemu.sstepbits"))
        return false;
    client->is_qemu = g_str_has_prefix(client->reply->str, "ENABLE=");
    if (!start(client, "?", error) || !expect_stop(client, error))
        return false;
    if (client->state == GDB_EXITED)
        return fail(error, FAILURE_TARGET, "it has no core to debug");
    client->state = GDB_STOPPED;
    return read_layout(client, has_description, error) && find_core(client, error);
}

GdbClient *gdb_client_new(Socket *socket, GdbClientOptions options, GError **error)
{
    GdbClient *client = g_new(GdbClient, 1);
    *client = (GdbClient){
        .options = options,
        .link = gdb_link_new(socket),
        .reply = g_string_new(NULL),
        .max_transfer = 4,
        .state = GDB_RUNNING,
    };
    if (handshake(client, error))
        return client;
    if (client->state == GDB_STOPPED)
        gdb_client_release(client, NULL);
    gdb_client_free(client);
    return NULL;
}

void gdb_client_free(GdbClient *client)
{
    if (!client)
        return;
    /* A duplicate interrupt must not stop the core after we have left. */
    if (client->duplicate_interrupt)
        gdb_client_wait(client, clock_now() + MAX(FIRST_RETRY_SECONDS, retry_seconds(client)),
                        NULL);
    gdb_link_free(client->link);
    gdb_layout_free(client->layout);
    g_string_free(client->reply, TRUE);
    g_free(client);
}

GdbState gdb_client_state(const GdbClient *client)
{
    return client->state;
}

int gdb_client_exit_status(const GdbClient *client)
{
    return client->exit_status;
}
