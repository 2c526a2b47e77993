#include "os/child.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum { TAIL_BYTES = 2048, POLL_MICROSECONDS = 2000, KILLED_BY_SIGNAL = 128 };
static const double GRACE_SECONDS = 2;

struct Child {
    pid_t pid; /* also its process group */
    bool ended;
    int status;
    int output;      /* never blocks */
    int finish[2];   /* a pipe that is closed to end `reader` */
    GThread *reader; /* keeps the program from blocking on a full pipe */
    GMutex lock;     /* over reading `output` into `tail` */
    GString *tail;
};

/* Takes in what the program has written. False at the end of its output. */
static bool read_output(Child *child)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&child->lock);
    char bytes[1 << 16]; /* all that a pipe holds */
    ssize_t size = read(child->output, bytes, sizeof bytes);
    g_string_append_len(child->tail, bytes, MAX(size, 0));
    if (child->tail->len > TAIL_BYTES) {
        const char *cut = child->tail->str + child->tail->len - TAIL_BYTES;
        const char *line_end = memchr(cut, '\n', TAIL_BYTES - 1);
        g_string_erase(child->tail, 0, (line_end ? line_end + 1 : cut) - child->tail->str);
    }
    return size != 0;
}

static void *keep_reading(void *data)
{
    Child *child = data;
    GPollFD watched[] = { { child->output, G_IO_IN, 0 }, { child->finish[0], G_IO_IN, 0 } };
    do
        g_poll(watched, G_N_ELEMENTS(watched), -1);
    while (read_output(child) && !watched[1].revents);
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

static bool spawn(const char *const *argv, const int *descriptors, size_t count, int output,
                  pid_t *pid, GError **error)
{
    g_autofree int *numbers = g_new(int, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = CHILD_FIRST_DESCRIPTOR + (int)i;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, detach,
            GINT_TO_POINTER(getpid()), -1, output, output, descriptors, numbers, count, pid, NULL,
            NULL, NULL, &cause))
        return fail(error, FAILURE_TARGET, "cannot start %s: %s", argv[0],
                    cause->code == G_SPAWN_ERROR_NOENT ? "it is not in PATH" : cause->message);
    return true;
}

static void close_all(const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

Child *child_start(const char *const *argv, const int *descriptors, size_t count, GError **error)
{
    int output[2] = { -1, -1 };
    int finish[2] = { -1, -1 };
    pid_t pid = 0;
    bool started = pipe2(output, O_CLOEXEC) == 0 && pipe2(finish, O_CLOEXEC) == 0
                       ? spawn(argv, descriptors, count, output[1], &pid, error)
                       : fail(error, FAILURE_TARGET, "cannot make a pipe: %s", g_strerror(errno));
    close_all(descriptors, count);
    if (!started) {
        close_all(output, 2);
        close_all(finish, 2);
        return NULL;
    }
    close(output[1]);
    g_unix_set_fd_nonblocking(output[0], TRUE, NULL);
    Child *child = g_new(Child, 1);
    *child = (Child){ .pid = pid, .output = output[0], .finish = { finish[0], finish[1] } };
    child->tail = g_string_new(NULL);
    g_mutex_init(&child->lock);
    child->reader = g_thread_new("child output", keep_reading, child);
    return child;
}

bool child_wait(Child *child, double seconds)
{
    double deadline = clock_now() + seconds;
    while (!child->ended) {
        child->ended = waitpid(child->pid, &child->status, WNOHANG) != 0;
        if (child->ended || clock_now() >= deadline)
            break;
        g_usleep(POLL_MICROSECONDS);
    }
    return child->ended;
}

int child_exit_status(const Child *child)
{
    return WIFSIGNALED(child->status) ? KILLED_BY_SIGNAL + WTERMSIG(child->status)
                                      : WEXITSTATUS(child->status);
}

char *child_output(Child *child)
{
    read_output(child);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&child->lock);
    return g_strchomp(g_utf8_make_valid(child->tail->str, (gssize)child->tail->len));
}

void child_free(Child *child)
{
    if (!child)
        return;
    static const int signals[] = { SIGTERM, SIGKILL };
    for (size_t i = 0; i < G_N_ELEMENTS(signals) && child_is_alive(child); i++) {
        kill(-child->pid, signals[i]);
        child_wait(child, GRACE_SECONDS);
    }
    close(child->finish[1]);
    g_thread_join(child->reader);
    close(child->finish[0]);
    close(child->output);
    g_mutex_clear(&child->lock);
    g_string_free(child->tail, TRUE);
    g_free(child);
}
