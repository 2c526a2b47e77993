/* The firmware as its ELF files describe it: memory, vector tables and identity.
 *
 * Whatever a function under elf/ returns is borrowed from the Image unless it says otherwise,
 * and all text is printable. Addresses never carry the Thumb bit unless a comment says so. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Not for use by several threads at once: names, lines and types are cached on first use. */
typedef struct Image Image;

enum { IMAGE_MAX_FILE_BYTES = 1 << 30 };

/* Reads the ELF files at `paths`, which holds at least one and ends with NULL. The firmware
 * comes first, and where files overlap the earlier one counts. */
Image *image_open(const char *const *paths, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Hands over the oldest warning about missing or damaged debug information; NULL if none is
 * left. Lines and types are read on demand, so ask again after using them. */
char *image_take_warning(const Image *image);

typedef struct {
    uint32_t address;
    uint32_t size;
} Range;

static inline uint64_t range_end(Range range)
{
    return (uint64_t)range.address + range.size;
}

static inline bool range_contains(Range range, uint32_t address)
{
    return address - range.address < range.size;
}

/* One section's bytes, which a programmer writes to the target. */
typedef struct {
    const char *name;
    Range range;           /* where they are while the firmware runs */
    uint32_t load_address; /* where they are stored; differs for data and for code in RAM */
    const uint8_t *bytes;
    bool executable;
    bool writable;
    unsigned file; /* an index for image_file() */
} Segment;

/* Sorted by address. No two overlap. */
const Segment *image_segments(const Image *image, size_t *count);

/* NULL if the files hold no bytes for `address`. */
const Segment *image_segment_at(const Image *image, uint32_t address);

/* Whether `address` lies in an executable segment. */
bool image_is_code(const Image *image, uint32_t address);

/* Copies code or constants. False unless all `size` bytes lie in one segment that is executable
 * or read-only: a variable's first value says nothing of its present one. */
bool image_read(const Image *image, uint32_t address, void *buffer, uint32_t size);

/* What is known to be RAM: writable sections, and each main stack up to its initial sp. Sorted,
 * with neighbours merged. The target may have more. */
const Range *image_ram(const Image *image, size_t *count);

/* The element of image_ram() that holds `address`, or NULL. */
const Range *image_ram_at(const Image *image, uint32_t address);

typedef struct {
    uint32_t address;
    uint32_t initial_sp;
    /* By exception number, so that [VECTOR_RESET] is the entry function. 0 where there is none. */
    const uint32_t *handlers;
    size_t count;
} VectorTable;

enum { VECTOR_RESET = 1 };

typedef struct {
    const char *path;
    const char *identity;       /* in hex: the build id, or else a hash of the segments */
    const VectorTable *vectors; /* NULL if the file has none */
    uint32_t entry;             /* the reset handler, or else e_entry, or else 0 */
    bool has_debug_info;        /* for lines, inlined functions and types */
    bool has_cfi;
    const char *const *producers; /* the compilers that .comment names; ends with NULL */
} ImageFile;

size_t image_file_count(const Image *image);

/* File 0 is the firmware. */
const ImageFile *image_file(const Image *image, size_t index);
