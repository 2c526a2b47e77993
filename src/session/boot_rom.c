#include "session/boot_rom.h"

#include "os/signals.h"
#include "target/memory.h"

enum { BLOCK_BYTES = 1024 };

/* A server need not say which chip it serves, but the firmware shows which it was built for. */
static bool has_rom(const Target *target, const Image *image)
{
    if (image && !image_has_room_for_rom(image, ROM_HEADER_BYTES))
        return false;
    return target->caps.may_have_rom ||
           (image && !target->caps.is_simulator && image_expects_rom(image));
}

bool boot_rom_read(Target *target, const Image *image, Rom **rom, GError **error)
{
    *rom = NULL;
    uint8_t header[ROM_HEADER_BYTES];
    bool readable = false;
    if (has_rom(target, image) &&
        !target_read_bytes(target, 0, header, sizeof header, &readable, error))
        return false;
    uint32_t size = readable ? rom_size(header) : 0;
    if (!size || (image && !image_has_room_for_rom(image, size)))
        return true;

    g_autofree uint8_t *data = g_malloc(size);
    for (uint32_t at = 0; at < size; at += BLOCK_BYTES) {
        if (!target_read_bytes(target, at, data + at, BLOCK_BYTES, &readable, error))
            return false;
        if (!readable || stop_requested())
            return true;
    }
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), size);
    *rom = rom_new(bytes);
    return true;
}
