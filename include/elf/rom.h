/* A chip's boot ROM: code that the firmware calls and no ELF file holds. Its functions are found
 * from the table by which the firmware finds them. The RP2040's and the RP2350's are understood. */
#pragma once

#include "elf/image.h"

/* Immutable, and shared by counting references. */
typedef struct Rom Rom;

/* A ROM starts at address 0, and this much of it tells its size. */
enum { ROM_HEADER_BYTES = 0x20 };

/* The name of code that the table does not list. Every other name begins with it. */
#define ROM_UNNAMED "[rom]"

/* The size of the ROM that begins with `header`; 0 if it is not one that is understood. */
uint32_t rom_size(const uint8_t header[ROM_HEADER_BYTES]);

/* NULL unless `bytes` are the whole of such a ROM. */
Rom *rom_new(GBytes *bytes);
Rom *rom_ref(Rom *rom);
void rom_unref(Rom *rom);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rom, rom_unref)

GBytes *rom_bytes(const Rom *rom);

/* Such as "[rom] fadd". NULL if `rom` is NULL or does not hold `address`. */
const char *rom_name_at(const Rom *rom, uint32_t address);

/* Whether `address` is in the code that boots the chip or launches a core, where stacks begin.
 * `rom` may be NULL. */
bool rom_is_start_up(const Rom *rom, uint32_t address);

/* Whether the firmware is laid out to be started by such a ROM. */
bool image_expects_rom(const Image *image);

/* Whether code at `address` would be a ROM's, or a bootloader's: it is in the part of the address
 * space that holds only memory, and neither in the image nor in its RAM. `image` may be NULL. */
bool image_may_be_rom(const Image *image, uint32_t address);

/* False if it has a ROM already, or an ELF file covers those addresses. */
bool image_has_room_for_rom(const Image *image, uint32_t size);

/* Adds a segment and functions, whose `file` is ROM_FILE. They cannot be looked up by name. Every
 * Segment and element of image_functions() moves, so rebuild whatever holds one. */
void image_add_rom(Image *image, Rom *rom);
#define ROM_FILE G_MAXUINT

/* NULL if `image` is NULL or has none. */
Rom *image_rom(const Image *image);
