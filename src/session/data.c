#include "session/data.h"

#include "target/memory.h"

bool data_read(Target *target, const Image *image, uint32_t address, void *bytes, uint32_t size)
{
    bool readable;
    return size == 0 || image_read(image, address, bytes, size) ||
           (!is_device_address(address) && !is_device_address(address + size - 1) &&
            target_read_bytes(target, address, bytes, size, &readable, NULL) && readable);
}
