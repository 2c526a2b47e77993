#include "os/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/signal_mask.h"
#include "os/temp_file.h"

/* The stem leaves room for a temporary file's suffix in a name of 255 bytes. */
enum { MAX_LINKS = 40, MAX_STEM = 230 };

struct AtomicFile {
    char *path; /* with symbolic links resolved */
    bool exists;
    struct stat status;
    FILE *stream;
    bool is_direct; /* `stream` is the file itself */
    bool is_log;
    char *temp; /* the temporary file's path; NULL if there is none, or it has no name */
    bool keeps_temp;
    bool blocks_signals;
    sigset_t saved_mask;
};

/* N for /dev/fd/N by any name of that directory, 1 for "-", and otherwise -1. */
static int descriptor_named_by(const char *path)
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

/* Unlike realpath(), it follows a link to a file that is yet to be made, and stops at /dev/fd/N. */
static char *follow_links(const char *start)
{
    char *path = g_strdup(start);
    for (int i = 0; i < MAX_LINKS && descriptor_named_by(path) < 0; i++) {
        g_autofree char *link = g_file_read_link(path, NULL);
        if (!link)
            break;
        g_autofree char *directory = g_path_get_dirname(path);
        g_free(path);
        path = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(directory, link, NULL);
    }
    return path;
}

static int write_directly(AtomicFile *file, int descriptor)
{
    file->is_direct = true;
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    return file->stream ? 0 : errno;
}

static int check_writable(AtomicFile *file)
{
    int descriptor = descriptor_named_by(file->path);
    file->exists =
        (descriptor < 0 ? stat(file->path, &file->status) : fstat(descriptor, &file->status)) == 0;
    if (!file->exists && (errno != ENOENT || !*file->path))
        return errno;
    if (descriptor == STDOUT_FILENO) {
        file->is_direct = true;
        file->stream = stdout;
        return 0;
    }
    if (descriptor >= 0)
        return write_directly(file, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    if (file->exists && !S_ISREG(file->status.st_mode))
        return write_directly(file, open(file->path, O_WRONLY | O_CLOEXEC));
    /* access() would pass a directory that takes no files, such as /proc. */
    int test = open(file->path, O_WRONLY | O_CLOEXEC | (file->exists ? 0 : O_CREAT | O_EXCL), 0);
    if (test < 0)
        return errno;
    close(test);
    return file->exists || unlink(file->path) == 0 ? 0 : errno;
}

int atomic_file_open(const char *path, AtomicFile **file)
{
    /* Exceeding RLIMIT_FSIZE then fails the write, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    *file = g_new0(AtomicFile, 1);
    (*file)->path = follow_links(path);
    int failure = check_writable(*file);
    if (failure)
        g_clear_pointer(file, atomic_file_free);
    return failure;
}

static void clean_up(AtomicFile *file)
{
    if (file->temp && !file->keeps_temp) {
        unlink(file->temp);
        g_clear_pointer(&file->temp, g_free);
    }
    if (file->blocks_signals)
        signals_unblock(&file->saved_mask);
    file->blocks_signals = false;
}

void atomic_file_free(AtomicFile *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    clean_up(file);
    g_free(file->temp);
    g_free(file->path);
    g_free(file);
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_entry(const char *a, const char *b)
{
    g_autofree char *a_name = g_path_get_basename(a);
    g_autofree char *b_name = g_path_get_basename(b);
    g_autofree char *a_directory = g_path_get_dirname(a);
    g_autofree char *b_directory = g_path_get_dirname(b);
    struct stat a_status;
    struct stat b_status;
    return g_str_equal(a_name, b_name) && stat(a_directory, &a_status) == 0 &&
           stat(b_directory, &b_status) == 0 && is_same_inode(&a_status, &b_status);
}

bool atomic_file_same_as(const AtomicFile *file, const char *path)
{
    g_autofree char *resolved = follow_links(path);
    if (!file->exists)
        return is_same_entry(file->path, resolved);
    int descriptor = descriptor_named_by(resolved);
    struct stat other;
    /* A terminal or /dev/null takes any number of outputs. */
    return (descriptor < 0 ? stat(resolved, &other) : fstat(descriptor, &other)) == 0 &&
           !S_ISCHR(other.st_mode) && is_same_inode(&other, &file->status);
}

bool atomic_file_has_content(const AtomicFile *file)
{
    return !file->is_direct && file->exists && file->status.st_size > 0;
}

/* A file may be writable where its directory is not, or be a mount point. */
static bool forbids_renaming(const AtomicFile *file, int errnum)
{
    return file->exists &&
           (errnum == EACCES || errnum == EPERM || errnum == EROFS || errnum == EBUSY);
}

static int open_temp(AtomicFile *file)
{
    g_autofree char *directory = g_path_get_dirname(file->path);
    g_autofree char *name = g_path_get_basename(file->path);
    g_autofree char *temp = g_strdup_printf("%s/%.*s.partial-XXXXXX", directory, MAX_STEM, name);
    int descriptor = g_mkstemp_full(temp, O_RDWR | O_CLOEXEC, file->exists ? 0600 : 0666);
    if (descriptor < 0 && !forbids_renaming(file, errno))
        return errno;
    file->stream = descriptor < 0 ? temp_file_open(NULL) : fdopen(descriptor, "w+");
    if (descriptor < 0)
        return file->stream ? 0 : EACCES;
    file->temp = g_steal_pointer(&temp);
    /* Only root may change the owner, and some file systems have no owners or modes. */
    if (file->exists) {
        G_GNUC_UNUSED bool owned =
            fchown(descriptor, file->status.st_uid, file->status.st_gid) == 0 ||
            fchown(descriptor, (uid_t)-1, file->status.st_gid) == 0;
        fchmod(descriptor, file->status.st_mode & ACCESSPERMS);
    }
    return 0;
}

int atomic_file_begin(AtomicFile *file, FILE **stream)
{
    file->blocks_signals = !file->is_direct;
    if (file->blocks_signals)
        file->saved_mask = signals_block();
    int failure = file->is_direct ? 0 : open_temp(file);
    *stream = file->stream;
    return failure;
}

int atomic_file_begin_log(AtomicFile *file, FILE **stream)
{
    int failure = 0;
    file->is_log = true;
    if (atomic_file_has_content(file))
        failure = open_temp(file);
    else if (!file->is_direct)
        failure = write_directly(file, open(file->path, O_WRONLY | O_CLOEXEC | O_CREAT, 0666));
    *stream = file->stream;
    return failure;
}

static int copy_in_place(const AtomicFile *file)
{
    FILE *stream = fopen(file->path, "we");
    if (!stream)
        return errno;
    temp_file_copy(file->stream, stream);
    int failure = ferror(stream) ? errno : 0;
    return fclose(stream) == 0 ? failure : errno;
}

static int replace(AtomicFile *file)
{
    /* Otherwise a power cut could leave the new name on an empty file. */
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL)
        return errno;
    if (file->temp && rename(file->temp, file->path) == 0) {
        g_clear_pointer(&file->temp, g_free);
        return 0;
    }
    return !file->temp || forbids_renaming(file, errno) ? copy_in_place(file) : errno;
}

int atomic_file_commit(AtomicFile *file)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return errno ? errno : EIO;
    int failure = file->is_direct ? 0 : replace(file);
    if (!failure)
        clean_up(file);
    return failure;
}

const char *atomic_file_abandon(AtomicFile *file)
{
    struct stat temp;
    file->keeps_temp =
        file->is_log && file->temp && stat(file->temp, &temp) == 0 && temp.st_size > 0;
    clean_up(file);
    return file->temp;
}
