#include "os/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

FILE *temp_file_open(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "fpprof-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        temp_file_fail(errno, error);
        return NULL;
    }
    unlink(path);
    return fdopen(descriptor, "w+b");
}

bool temp_file_fail(int number, GError **error)
{
    return fail(error, FAILURE_INPUT,
                "cannot keep a temporary file in %s: %s\nhint: set TMPDIR to a directory with room",
                g_get_tmp_dir(), g_strerror(number));
}

void temp_file_copy(FILE *temp, FILE *stream)
{
    rewind(temp);
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, temp)) > 0;)
        fwrite(block, 1, size, stream);
}
