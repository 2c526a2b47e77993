#include "cli/output_file.h"

#include <errno.h>

#include "os/atomic_file.h"

struct OutputFile {
    char *path;
    AtomicFile *atomic;
    bool is_kept;
    bool is_finished;
    int failure; /* the first errno */
};

static const char *hint_for(int number)
{
    return number == ENOENT ? "create its directory first"
           : number == ENOSPC || number == EFBIG || number == EDQUOT
               ? "make room, or write elsewhere"
           : number == EPIPE ? "see why the program that reads it ended"
           : number == EBADF ? "it is closed; to discard an output, send it to /dev/null"
                             : "name a file that you may write";
}

/* `draft`, if any, has the start of what could not be written. */
static void explain_failure(const char *path, int number, const char *draft, GError **error)
{
    g_autoptr(GError) failure = NULL;
    error_set(&failure, FAILURE_INPUT, "cannot write %s: %s%s%s\nhint: %s",
              g_str_equal(path, "-") ? "standard output" : path, g_strerror(number),
              draft ? "; it is left as it was, and what could be written is in " : "",
              draft ? draft : "", hint_for(number));
    error_add(error, failure);
}

OutputFile *output_file_claim(const char *path, GError **error)
{
    AtomicFile *atomic;
    int failure = atomic_file_open(path, &atomic);
    if (failure) {
        explain_failure(path, failure, NULL, error);
        return NULL;
    }
    OutputFile *file = g_new(OutputFile, 1);
    *file = (OutputFile){ .path = g_strdup(path), .atomic = atomic };
    return file;
}

void output_file_free(OutputFile *file)
{
    if (!file)
        return;
    atomic_file_free(file->atomic);
    g_free(file->path);
    g_free(file);
}

bool output_file_is(const OutputFile *file, const char *path)
{
    return atomic_file_same_as(file->atomic, path);
}

const char *output_file_keep(OutputFile *file)
{
    file->is_kept = !file->is_finished && atomic_file_has_content(file->atomic);
    return file->is_kept ? file->path : NULL;
}

static FILE *begin(OutputFile *file, int (*open_stream)(AtomicFile *, FILE **))
{
    /* So that writers need not check. */
    static FILE *discard;
    FILE *stream = NULL;
    if (!file->is_kept)
        output_file_set_error(file, open_stream(file->atomic, &stream));
    if (!stream && !discard)
        discard = fopen("/dev/null", "we");
    return stream ? stream : discard;
}

FILE *output_file_begin(OutputFile *file)
{
    return begin(file, atomic_file_begin);
}

FILE *output_file_begin_log(OutputFile *file)
{
    return begin(file, atomic_file_begin_log);
}

void output_file_set_error(OutputFile *file, int number)
{
    if (!file->failure)
        file->failure = number;
}

bool output_file_finish(OutputFile *file, GError **error)
{
    file->is_finished = true;
    if (!file->failure && !file->is_kept)
        file->failure = atomic_file_commit(file->atomic);
    if (file->failure)
        explain_failure(file->path, file->failure, atomic_file_abandon(file->atomic), error);
    return !file->failure;
}
