#include "os/signals.h"

#include <math.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* A signal may land on another thread, or just before the sleep, and so not cut it short. */
static const double MAX_SLEEP_SECONDS = 0.05;

typedef enum { LEAVE, IGNORE, STOP, STOP_IF_SENT, SUSPEND, CONTINUE } Disposition;

typedef struct {
    const SuspendHook *hook;
    void *data;
} Hook;

static volatile sig_atomic_t stop_wanted;
static volatile sig_atomic_t suspend_wanted;
static bool catching;
static struct sigaction inherited[NSIG];
static GSList *hooks;
static double suspended_seconds;

static Disposition disposition_of(int number)
{
    switch (number) {
    case SIGKILL:
    case SIGSTOP:
    case SIGCHLD:
    case SIGURG:
    case SIGWINCH:
        return LEAVE;
    case SIGPIPE:
    case SIGXFSZ:
    case SIGTTOU: /* caught, it would make a background job retry its write for ever */
        return IGNORE;
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
    case SIGSYS:
    case SIGTRAP:
        return STOP_IF_SENT;
    case SIGTSTP:
    case SIGTTIN:
        return SUSPEND;
    case SIGCONT:
        return CONTINUE;
    default:
        return STOP;
    }
}

static bool was_sent(const siginfo_t *info)
{
    return (info->si_code == SI_USER || info->si_code == SI_QUEUE) && info->si_pid != getpid();
}

static void handle_signal(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
    Disposition disposition = disposition_of(number);
    if (disposition == SUSPEND || disposition == CONTINUE) {
        suspend_wanted = disposition == SUSPEND;
    } else if (disposition == STOP || was_sent(info)) {
        stop_wanted = 1;
    } else {
        /* A crash of our own cannot be continued from. */
        sigaction(number, &inherited[number], NULL);
        raise(number);
    }
}

/* A script's `&` ignores SIGINT and SIGQUIT unasked, and may then end the run with either. */
static bool stays_ignored(int number)
{
    return inherited[number].sa_handler == SIG_IGN && number != SIGINT && number != SIGQUIT;
}

void stop_catch_signals(void)
{
    struct sigaction action = { .sa_sigaction = handle_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    for (int number = 1; number < NSIG; number++) {
        Disposition disposition = disposition_of(number);
        if (!catching)
            sigaction(number, NULL, &inherited[number]);
        if (disposition == IGNORE)
            signal(number, SIG_IGN);
        else if (disposition != LEAVE && !stays_ignored(number))
            sigaction(number, &action, NULL);
    }
    catching = true;
}

void stop_request(void)
{
    stop_wanted = 1;
}

bool stop_requested(void)
{
    return stop_wanted;
}

void stop_sleep(double seconds)
{
    while (seconds > 0 && !stop_wanted) {
        double step = fmin(seconds, MAX_SLEEP_SECONDS);
        nanosleep(&(struct timespec){ .tv_nsec = (long)(step * 1e9) }, NULL);
        seconds -= step;
    }
}

void stop_add_hook(const SuspendHook *hook, void *data)
{
    hooks = g_slist_prepend(hooks, g_memdup2(&(Hook){ hook, data }, sizeof(Hook)));
}

void stop_remove_hook(const void *data)
{
    for (GSList *link = hooks; link; link = link->next) {
        if (((Hook *)link->data)->data == data) {
            g_free(link->data);
            hooks = g_slist_delete_link(hooks, link);
            return;
        }
    }
}

static bool run_hooks(bool before, GError **error)
{
    for (GSList *link = hooks; link; link = link->next) {
        const Hook *entry = link->data;
        bool (*run)(void *, GError **) = before ? entry->hook->before : entry->hook->after;
        if (run && !run(entry->data, error))
            return false;
    }
    return true;
}

bool stop_suspend_if_asked(GError **error)
{
    if (!suspend_wanted)
        return true;
    if (!run_hooks(true, error))
        return false;
    double since = clock_now();
    /* SIGCONT may have come meanwhile. */
    if (suspend_wanted) {
        suspend_wanted = 0;
        raise(SIGSTOP);
    }
    suspended_seconds += clock_now() - since;
    return run_hooks(false, error);
}

double stop_suspended_seconds(void)
{
    return suspended_seconds;
}

void stop_allow_suspend(void)
{
    for (int number = 1; catching && number < NSIG; number++)
        if (disposition_of(number) == SUSPEND)
            sigaction(number, &inherited[number], NULL);
    stop_suspend_if_asked(NULL);
}
