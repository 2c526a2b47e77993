#include "session/semihosting.h"

#include <string.h>

#include "base/clock.h"
#include "target/memory.h"

enum {
    SYS_OPEN = 0x01,
    SYS_CLOSE = 0x02,
    SYS_WRITEC = 0x03,
    SYS_WRITE0 = 0x04,
    SYS_WRITE = 0x05,
    SYS_READ = 0x06,
    SYS_ISTTY = 0x09,
    SYS_SEEK = 0x0A,
    SYS_FLEN = 0x0C,
    SYS_CLOCK = 0x10,
    SYS_TIME = 0x11,
    SYS_ERRNO = 0x13,
    SYS_HEAPINFO = 0x16,
    SYS_EXIT = 0x18,
    SYS_EXIT_EXTENDED = 0x20
};

enum { HANDLE_CONSOLE = 1, HANDLE_FEATURES = 2 };
enum { ADP_STOPPED_APPLICATION_EXIT = 0x20026, TARGET_EACCES = 13 };
enum { MAX_WRITE_BYTES = 64 * 1024, STRING_CHUNK = 32 };

static const uint32_t REFUSED = UINT32_MAX;

/* Offers SYS_EXIT_EXTENDED, without which newlib drops the exit status, and stderr. */
static const uint8_t FEATURES[] = { 'S', 'H', 'F', 'B', 0x03 };

typedef struct {
    Semihosting *semihosting;
    Target *target;
    uint32_t block[3]; /* the parameters that r1 points to */
    uint32_t result;
} Call;

static size_t parameter_count(uint32_t operation)
{
    switch (operation) {
    case SYS_OPEN:
    case SYS_WRITE:
    case SYS_READ:
        return 3;
    case SYS_SEEK:
    case SYS_EXIT_EXTENDED:
        return 2;
    case SYS_ISTTY:
    case SYS_FLEN:
        return 1;
    default:
        return 0;
    }
}

static bool open_file(Call *call, GError **error)
{
    char name[32] = "";
    bool readable;
    uint32_t length = MIN(call->block[2], sizeof name - 1);
    if (!target_read_bytes(call->target, call->block[0], name, length, &readable, error))
        return false;
    if (g_str_equal(name, ":tt")) {
        call->result = HANDLE_CONSOLE;
    } else if (g_str_equal(name, ":semihosting-features")) {
        call->result = HANDLE_FEATURES;
        call->semihosting->features_read = 0;
    }
    return true;
}

/* The result is the number of bytes that were not written. */
static bool write_console(Call *call, uint32_t address, uint32_t size, GError **error)
{
    uint32_t length = MIN(size, MAX_WRITE_BYTES);
    g_autofree char *text = g_malloc(length);
    bool readable;
    if (!target_read_bytes(call->target, address, text, length, &readable, error))
        return false;
    if (readable && length > 0)
        call->semihosting->console(text, length);
    call->result = readable ? size - length : size;
    return true;
}

static bool write_string(Call *call, uint32_t address, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (bool more = true; more && text->len < MAX_WRITE_BYTES;) {
        /* Aligned chunks, so that none runs past the end of the memory that holds the string. */
        char chunk[STRING_CHUNK];
        uint32_t size = STRING_CHUNK - address % STRING_CHUNK;
        bool readable;
        if (!target_read_bytes(call->target, address, chunk, size, &readable, error))
            return false;
        size_t length = readable ? strnlen(chunk, size) : 0;
        g_string_append_len(text, chunk, (gssize)length);
        more = length == size;
        address += size;
    }
    call->semihosting->console(text->str, text->len);
    return true;
}

/* The console has no input. The result is the number of bytes that were not read. */
static bool read_file(Call *call, GError **error)
{
    uint32_t position = MIN(call->semihosting->features_read, sizeof FEATURES);
    uint32_t left = call->block[0] == HANDLE_FEATURES ? sizeof FEATURES - position : 0;
    uint32_t length = MIN(call->block[2], left);
    call->semihosting->features_read = position + length;
    call->result = call->block[2] - length;
    return target_write_bytes(call->target, call->block[1], FEATURES + position, length, error);
}

static bool exit_firmware(Call *call, uint32_t reason, uint32_t status, GError **error)
{
    return target_note_exit(call->target, reason == ADP_STOPPED_APPLICATION_EXIT ? (int)status : 1,
                            error);
}

/* For the operations that only answer. */
static uint32_t answer(Call *call, uint32_t operation)
{
    uint32_t handle = call->block[0];
    switch (operation) {
    case SYS_CLOSE:
    case SYS_HEAPINFO: /* the zeros that stay in its block mean "unknown" */
        return 0;
    case SYS_ISTTY:
        return handle == HANDLE_CONSOLE;
    case SYS_SEEK:
        call->semihosting->features_read = call->block[1];
        return handle == HANDLE_FEATURES ? 0 : REFUSED;
    case SYS_FLEN:
        return handle == HANDLE_FEATURES ? sizeof FEATURES : 0;
    case SYS_CLOCK:
        return (uint32_t)((clock_now() - call->semihosting->started) * 100);
    case SYS_TIME:
        return (uint32_t)(g_get_real_time() / G_USEC_PER_SEC);
    case SYS_ERRNO:
        return TARGET_EACCES;
    default:
        return REFUSED;
    }
}

static bool dispatch(Call *call, uint32_t operation, uint32_t argument, GError **error)
{
    switch (operation) {
    case SYS_OPEN:
        return open_file(call, error);
    case SYS_WRITEC:
        return write_console(call, argument, 1, error);
    case SYS_WRITE0:
        return write_string(call, argument, error);
    case SYS_WRITE:
        return write_console(call, call->block[1], call->block[2], error);
    case SYS_READ:
        return read_file(call, error);
    case SYS_EXIT:
        return exit_firmware(call, argument, 0, error);
    case SYS_EXIT_EXTENDED:
        return exit_firmware(call, call->block[0], call->block[1], error);
    default:
        call->result = answer(call, operation);
        return true;
    }
}

bool semihosting_serve(Semihosting *semihosting, Target *target, uint32_t operation,
                       uint32_t argument, uint32_t *result, GError **error)
{
    Call call = { semihosting, target, .result = REFUSED };
    bool readable;
    bool served = target_read_bytes(target, argument, call.block, 4 * parameter_count(operation),
                                    &readable, error) &&
                  (!readable || dispatch(&call, operation, argument, error));
    *result = call.result;
    return served;
}
