#include "os/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARRAY_BYTES = 1 << 30 };

typedef enum { SEND, RECEIVE } Direction;

static bool transfer(int socket, Direction direction, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        char *rest = (char *)bytes + done;
        ssize_t moved = direction == SEND ? send(socket, rest, size - done, MSG_NOSIGNAL)
                                          : recv(socket, rest, size - done, 0);
        if (moved > 0)
            done += moved;
        else if (moved == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool transfer_arrays(const Worker *worker, Direction direction, GArray **arrays)
{
    for (size_t i = 0; i < worker->array_count; i++) {
        uint32_t length = arrays[i]->len;
        if (!transfer(worker->socket, direction, &length, sizeof length))
            return false;
        uint64_t size = (uint64_t)length * g_array_get_element_size(arrays[i]);
        if (size > MAX_ARRAY_BYTES ||
            !transfer(worker->socket, direction, g_array_set_size(arrays[i], length)->data, size))
            return false;
    }
    return true;
}

static void empty_arrays(const Worker *worker, GArray **arrays)
{
    for (size_t i = 0; i < worker->array_count; i++)
        g_array_set_size(arrays[i], 0);
}

/* The worker holds no probe or pipe open and leaves no message or core file. It outlives Ctrl-C,
 * after which the samples must still be symbolized. */
static void detach(Worker *worker)
{
    worker->socket = dup2(worker->socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPROF);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGPROF, SIG_DFL);
}

G_GNUC_NORETURN static void run(Worker *worker, GArray **arrays)
{
    detach(worker);
    uint32_t request;
    while (transfer(worker->socket, RECEIVE, &request, sizeof request)) {
        setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = worker->cpu_seconds }, NULL);
        worker->serve(worker->data, request, arrays);
        if (!transfer_arrays(worker, SEND, arrays))
            break;
        empty_arrays(worker, arrays);
    }
    _exit(0);
}

static bool start(Worker *worker, GArray **arrays)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    GPid process = fork();
    if (process == 0) {
        worker->socket = ends[1];
        run(worker, arrays);
    }
    close(ends[1]);
    if (process < 0) {
        close(ends[0]);
        return false;
    }
    worker->process = process;
    worker->socket = ends[0];
    return true;
}

bool worker_ask(Worker *worker, uint32_t request, GArray **arrays)
{
    if (!worker->process && !start(worker, arrays))
        return false;
    if (transfer(worker->socket, SEND, &request, sizeof request) &&
        transfer_arrays(worker, RECEIVE, arrays))
        return true;
    worker_stop(worker);
    empty_arrays(worker, arrays);
    return false;
}

void worker_stop(Worker *worker)
{
    if (!worker->process)
        return;
    kill(worker->process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(worker->process, NULL, 0));
    close(worker->socket);
    worker->process = 0;
}
