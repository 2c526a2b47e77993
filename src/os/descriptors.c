#include "os/descriptors.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

void descriptors_reserve_standard(void)
{
    /* open() takes the lowest number that is free, and a directory can be neither read nor written.
     */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/", O_RDONLY);
}

int descriptors_named_by(const char *path)
{
    if (g_str_equal(path, "-"))
        return STDOUT_FILENO;
    g_autofree char *name = g_path_get_basename(path);
    guint64 number;
    if (!g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &number, NULL))
        return -1;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *real = realpath(directory, NULL);
    g_autofree char *ours = realpath("/dev/fd", NULL);
    return real && g_strcmp0(real, ours) == 0 ? (int)number : -1;
}
