/* What tells the build that a run's addresses belong to: the identity of each ELF file or, for a
 * run with none, checksums of the target's code. Each is a JSON object of a recording. */
#pragma once

#include "base/error.h"
#include "elf/rom.h"
#include "profile/profile.h"

enum { FINGERPRINT_BYTES = 32 };

void fingerprint_add_image(Profile *profile, const Image *image);

/* `code` holds the FINGERPRINT_BYTES at `address`. */
void fingerprint_add_code(Profile *profile, uint32_t address, const void *code);

/* A boot ROM is kept whole, since no file has it. */
void fingerprint_add_rom(Profile *profile, const Rom *rom);

/* A new Rom; NULL if `fingerprint` holds none that is understood. */
Rom *fingerprint_rom(const json_t *fingerprint);

/* Fails if `image` is of another build. Sets `matched[i]` if the fingerprint is that of file i. */
bool fingerprint_check(const json_t *fingerprint, const Image *image, bool *matched,
                       GError **error);
