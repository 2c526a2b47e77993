#include "session/verify.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"
#include "elf/symbols.h"
#include "os/signals.h"
#include "target/memory.h"

enum { BLOCK_BYTES = 1024, MAX_BLOCKS = 256, MAX_READS = 8 };

/* Programmers and signing tools patch checksums and headers into reserved vectors and constants.
 * A function's literal pool is part of its code, but one with no size may reach over constants. */
static bool may_be_patched(const Image *image, const Segment *segment, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    if (function)
        return !function->is_sized && image_is_literal(image, address);
    const VectorTable *vectors = image_file(image, segment->file)->vectors;
    return !vectors || !range_contains((Range){ vectors->address, 4 * vectors->count }, address) ||
           vector_is_reserved((address - vectors->address) / 4);
}

static bool fail_different(const Image *image, const Segment *segment, uint32_t offset,
                           const char *how, GError **error)
{
    const Symbol *function = image_function_at(image, segment->range.address + offset);
    return fail(error, FAILURE_INPUT,
                "the target does not run %s: the code at 0x%08x (%s) %s\n"
                "hint: flash this ELF, or name the one that is flashed; --no-verify goes on anyway",
                image_file(image, segment->file)->path, segment->load_address + offset,
                function ? symbol_name(image, function) : segment->name, how);
}

/* OpenOCD reports a read that stalls in sleep as it reports one of missing memory. The core's own
 * vector table is surely there, so a read of it tells the two apart. */
static bool reads_stall_in_sleep(Target *target)
{
    uint32_t vectors;
    uint8_t bytes[BLOCK_BYTES];
    bool readable, has_stalled = false, has_slept = false;
    if (!target_read_word(target, VTOR, &vectors, &readable, NULL) || !readable)
        return false;
    for (int i = 0; i < MAX_READS && !(has_stalled && has_slept); i++) {
        if (!target_read_bytes(target, vectors, bytes, sizeof bytes, &readable, NULL))
            return false;
        has_stalled |= !readable;
        has_slept |= target_is_asleep(target);
    }
    return has_stalled && has_slept;
}

/* Adds to `bytes` the bits that earlier reads may have missed. */
static bool read_again(Target *target, uint32_t address, uint8_t *bytes, uint32_t size,
                       bool *readable, GError **error)
{
    uint8_t fresh[BLOCK_BYTES];
    if (!target_read_bytes(target, address, fresh, size, readable, error))
        return false;
    for (uint32_t i = 0; i < size && *readable; i++)
        bytes[i] |= fresh[i];
    return true;
}

/* `size` if there is none. */
static uint32_t first_difference(const Image *image, const Segment *segment, uint32_t offset,
                                 const uint8_t *bytes, uint32_t size, bool skip_zeros)
{
    uint32_t i = 0;
    while (i < size && (bytes[i] == segment->bytes[offset + i] || (skip_zeros && !bytes[i]) ||
                        may_be_patched(image, segment, segment->range.address + offset + i)))
        i++;
    return i;
}

static bool verify_block(Target *target, const Image *image, const Segment *segment,
                         uint32_t offset, GError **error)
{
    uint8_t bytes[BLOCK_BYTES] = { 0 };
    uint32_t size = MIN(BLOCK_BYTES, segment->range.size - offset);
    uint32_t differs_at = 0;
    bool has_slept = false;
    for (int attempt = 0; attempt < MAX_READS && differs_at < size; attempt++) {
        bool readable;
        g_autoptr(GError) failure = NULL;
        if (!read_again(target, segment->load_address + offset, bytes, size, &readable, &failure)) {
            if (target_is_asleep(target))
                return true;
            error_add(error, failure);
            return false;
        }
        /* A ROM or a secure image may well be closed to the debugger. */
        if (!readable)
            return segment->file > 0 || reads_stall_in_sleep(target) ||
                   fail_different(image, segment, offset, "cannot be read", error);
        differs_at = first_difference(image, segment, offset, bytes, size, false);
        has_slept |= differs_at < size && target_is_asleep(target);
    }
    if (has_slept)
        differs_at = first_difference(image, segment, offset, bytes, size, true);
    return differs_at == size ||
           fail_different(image, segment, offset + differs_at, "differs", error);
}

/* Code that shares a section with variables may be stored where it runs, and they will differ. */
static bool is_constant_code(const Segment *segment)
{
    return segment->executable &&
           (!segment->writable || segment->load_address != segment->range.address);
}

bool verify_code(Target *target, const Image *image, GError **error)
{
    size_t count;
    const Segment *segments = image_segments(image, &count);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += is_constant_code(&segments[i]) ? segments[i].range.size : 0;
    uint64_t stride = BLOCK_BYTES * (1 + total / (MAX_BLOCKS * BLOCK_BYTES + 1));
    for (const Segment *segment = segments; segment < segments + count; segment++)
        for (uint64_t offset = 0;
             is_constant_code(segment) && offset < segment->range.size && !stop_requested();
             offset += stride)
            if (!verify_block(target, image, segment, (uint32_t)offset, error))
                return false;
    return true;
}
