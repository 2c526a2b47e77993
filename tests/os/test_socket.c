#include "../harness/unit.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/child.h"
#include "os/socket.h"

static const double TIMEOUT = 60;

static void endpoints_parse(void **state)
{
    static const struct {
        const char *text;
        const char *host; /* NULL if refused */
        uint16_t port;
    } cases[] = {
        { "3333", "127.0.0.1", 3333 },
        { ":1234", "127.0.0.1", 1234 },
        { "lab:1", "lab", 1 },
        { "[::1]:65535", "::1", 65535 },
        { "", NULL, 0 },
        { "lab", NULL, 0 },
        { "lab:", NULL, 0 },
        { "0", NULL, 0 },
        { "65536", NULL, 0 },
        { "-1", NULL, 0 },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Endpoint got;
        bool parsed = endpoint_parse("--gdb", cases[i].text, &got, NULL);
        if (parsed != (cases[i].host != NULL) ||
            (parsed && (!g_str_equal(got.host, cases[i].host) || got.port != cases[i].port)))
            fail_msg("'%s' was misread", cases[i].text);
    }
}

static void replies_are_split_and_bounded(void **state)
{
    static const struct {
        const char *sent;
        bool closed;
        const char *second; /* the second reply, or part of the error */
    } cases[] = {
        { "one\ntwo\nthree", false, "two" },
        { "one\ntw", false, "in time" },
        { "one\ntw", true, "closed" },
        { "one\nmuch too long\n", false, "longer than 8" },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int other;
        g_autoptr(Socket) socket = socket_pair(&other, NULL);
        assert_true(write(other, cases[i].sent, strlen(cases[i].sent)) > 0);
        if (cases[i].closed)
            close(other);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GError) error = NULL;
        assert_true(socket_receive_until(socket, '\n', 8, clock_now(), text, NULL));
        assert_string_equal(text->str, "one");
        socket_receive_until(socket, '\n', 8, clock_now(), text, &error);
        assert_non_null(strstr(error ? error->message : text->str, cases[i].second));
        if (!cases[i].closed)
            close(other);
    }
}

static void a_child_leaves_its_status_and_last_lines(void **state)
{
    (void)state;
    const char *argv[] = { "sh", "-c", "seq 100000; echo last >&2; exit 7", NULL };
    g_autoptr(Child) child = child_start(argv, NULL, 0, NULL);
    assert_true(child_wait(child, TIMEOUT));
    assert_int_equal(child_exit_status(child), 7);
    g_autofree char *output = child_output(child);
    assert_true(g_str_has_prefix(output, "99"));
    assert_true(g_str_has_suffix(output, "\n100000\nlast"));
}

static void a_child_inherits_a_socket_and_is_stopped(void **state)
{
    (void)state;
    int other;
    g_autoptr(Socket) socket = socket_pair(&other, NULL);
    const char *argv[] = { "sh", "-c", "echo $$ >&3; exec sleep 1000", NULL };
    Child *child = child_start(argv, &other, 1, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    assert_true(socket_receive_until(socket, '\n', 16, clock_now() + TIMEOUT, text, NULL));
    pid_t pid = (pid_t)g_ascii_strtoll(text->str, NULL, 10);
    assert_int_equal(getpgid(pid), pid);
    child_free(child);
    assert_int_equal(getpgid(pid), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_parse),
        cmocka_unit_test(replies_are_split_and_bounded),
        cmocka_unit_test(a_child_leaves_its_status_and_last_lines),
        cmocka_unit_test(a_child_inherits_a_socket_and_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
