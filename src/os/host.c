#include "os/host.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

char *host_describe(void)
{
    struct utsname host = { 0 };
    uname(&host);
    g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    return g_strdup_printf("%s, %s %s %s", system ? system : "an unnamed system", host.sysname,
                           host.release, host.machine);
}

void host_init(void)
{
    /* If our parent left it ignored, the exit status of a child would be lost. */
    signal(SIGCHLD, SIG_DFL);
    /* open() takes the lowest free number, and a directory can be neither read nor written. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/", O_RDONLY);
}

bool host_is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}

int host_dup(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}
