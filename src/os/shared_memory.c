#include "os/shared_memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static int give_up(int descriptor, GError **error)
{
    error_set(error, FAILURE_TARGET, "cannot make a file in memory: %s\nhint: check `ulimit -a`",
              g_strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int memory_file_new(const void *bytes, size_t size, GError **error)
{
    int descriptor = memfd_create("fpprof", MFD_CLOEXEC);
    return descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size
               ? descriptor
               : give_up(descriptor, error);
}

void *shared_memory_new(size_t size, int *descriptor, GError **error)
{
    g_autofree void *zeroes = g_malloc0(size);
    *descriptor = memory_file_new(zeroes, size, error);
    if (*descriptor < 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    if (memory != MAP_FAILED)
        return memory;
    *descriptor = give_up(*descriptor, error);
    return NULL;
}

void shared_memory_free(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}
