#include "sample/waits/sleepless.h"

#include "elf/code.h"
#include "elf/symbols.h"
#include "target/memory.h"

/* In both encodings of a hint, the last halfword says which it is. */
static bool patch_at(Target *target, const Image *image, const Sweep *sweep, GError **error)
{
    uint32_t last = sweep->address + sweep->instruction.length - 2;
    const Segment *segment = image_segment_at(image, last);
    uint16_t nop = code_halfword(image, last) & 0xFF00;
    /* Start-up code has yet to copy what runs from RAM. */
    return target_write_bytes(target, segment->load_address + (last - segment->range.address), &nop,
                              sizeof nop, error);
}

bool sleepless_patch(Target *target, const Image *image, GError **error)
{
    size_t count;
    bool has_patched = false;
    image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        Range range = sweep_own_range(image, i);
        for (Sweep sweep = sweep_new(image, range); sweep_next(&sweep);) {
            if (!sleep_starts_at(image, sweep.address))
                continue;
            if (!patch_at(target, image, &sweep, error))
                return false;
            has_patched = true;
        }
    }
    return !has_patched || target->ops->record_again(target, error);
}
