#include "os/child.h"

#include <gio/gio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/signal_mask.h"

enum { TAIL_BYTES = 2048, PIPE_BYTES = 1 << 16, POLL_MICROSECONDS = 2000, KILLED_BY_SIGNAL = 128 };
/* Generous, since QEMU completes its recording as it exits, also on a busy host. */
static const double KILL_TIMEOUT = 20;

struct Child {
    GSubprocess *process;
    GThread *reader; /* keeps the program from blocking on a full pipe, and owns `tail` meanwhile */
    GCancellable *stop_reader;
    GString *tail;
};

/* False if nothing came. */
static bool read_output(Child *child, bool wait)
{
    char bytes[PIPE_BYTES];
    gssize size =
        g_pollable_stream_read(g_subprocess_get_stdout_pipe(child->process), bytes, sizeof bytes,
                               wait, wait ? child->stop_reader : NULL, NULL);
    g_string_append_len(child->tail, bytes, MAX(size, 0));
    if (child->tail->len > TAIL_BYTES) {
        const char *cut = child->tail->str + child->tail->len - TAIL_BYTES;
        const char *line_end = memchr(cut, '\n', TAIL_BYTES - 1);
        g_string_erase(child->tail, 0, (line_end ? line_end + 1 : cut) - child->tail->str);
    }
    return size > 0;
}

static void *keep_reading(void *child)
{
    while (read_output(child, true))
        continue;
    return NULL;
}

/* Runs in the new process, before exec. */
static void detach(void *parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != GPOINTER_TO_INT(parent))
        _exit(1);
}

Child *child_start(const char *const *argv, const int *descriptors, size_t count, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_subprocess_launcher_set_child_setup(launcher, detach, GINT_TO_POINTER(getpid()), NULL);
    for (size_t i = 0; i < count; i++)
        g_subprocess_launcher_take_fd(launcher, descriptors[i], CHILD_FIRST_DESCRIPTOR + (int)i);
    g_autoptr(GError) cause = NULL;
    GSubprocess *process = g_subprocess_launcher_spawnv(launcher, argv, &cause);
    if (!process) {
        error_set(error, FAILURE_TARGET, "cannot start %s: %s", argv[0],
                  cause->code == G_SPAWN_ERROR_NOENT ? "it is not in PATH" : cause->message);
        return NULL;
    }
    Child *child = g_new(Child, 1);
    *child = (Child){ process, .stop_reader = g_cancellable_new(), .tail = g_string_new(NULL) };
    sigset_t mask = signals_block();
    child->reader = g_thread_new("child output", keep_reading, child);
    signals_unblock(&mask);
    return child;
}

bool child_wait(Child *child, double seconds)
{
    double deadline = clock_now() + seconds;
    while (g_subprocess_get_identifier(child->process)) {
        if (clock_now() >= deadline)
            return false;
        g_usleep(POLL_MICROSECONDS);
    }
    return true;
}

int child_exit_status(const Child *child)
{
    return g_subprocess_get_if_signaled(child->process)
               ? KILLED_BY_SIGNAL + g_subprocess_get_term_sig(child->process)
               : g_subprocess_get_exit_status(child->process);
}

static void stop_reading(Child *child)
{
    g_cancellable_cancel(child->stop_reader);
    g_clear_pointer(&child->reader, g_thread_join);
}

char *child_output(Child *child)
{
    stop_reading(child);
    read_output(child, false);
    return g_strchomp(g_utf8_make_valid(child->tail->str, (gssize)child->tail->len));
}

/* Signals its process group, if it still runs. */
static void terminate(Child *child, int signal)
{
    const char *pid = g_subprocess_get_identifier(child->process);
    if (pid)
        kill(-(pid_t)g_ascii_strtoll(pid, NULL, 10), signal);
    child_wait(child, KILL_TIMEOUT);
}

void child_free(Child *child)
{
    if (!child)
        return;
    terminate(child, SIGTERM);
    terminate(child, SIGKILL);
    stop_reading(child);
    g_object_unref(child->stop_reader);
    g_object_unref(child->process);
    g_string_free(child->tail, TRUE);
    g_free(child);
}
