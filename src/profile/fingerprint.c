#include "profile/fingerprint.h"

#include <zlib.h>

#include "elf/rom.h"
#include "elf/symbols.h"

#define OTHER_BUILD "%s is not the build that was recorded: "
#define OTHER_BUILD_HINT \
    "\nhint: name the ELF file that was flashed for the run, or leave out --elf"

void fingerprint_add_image(Profile *profile, const Image *image)
{
    for (size_t i = 0; i < image_file_count(image); i++)
        profile_add_fingerprint(
            profile, json_pack("{si ss}", "file", (int)i, "id", image_file(image, i)->identity));
}

static json_int_t checksum(const void *code)
{
    return (json_int_t)crc32(0, code, FINGERPRINT_BYTES);
}

void fingerprint_add_code(Profile *profile, uint32_t address, const void *code)
{
    profile_add_fingerprint(
        profile, json_pack("{sI sI}", "address", (json_int_t)address, "crc32", checksum(code)));
}

void fingerprint_add_rom(Profile *profile, const Rom *rom)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(rom_bytes(rom), &size);
    g_autofree char *text = g_base64_encode(bytes, size);
    profile_add_fingerprint(profile, json_pack("{ss}", "rom", text));
}

Rom *fingerprint_rom(const json_t *fingerprint)
{
    const char *text = json_string_value(json_object_get(fingerprint, "rom"));
    if (!text)
        return NULL;
    size_t size;
    uint8_t *data = g_base64_decode(text, &size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
    return rom_new(bytes);
}

static bool check_identity(size_t index, const char *id, const Image *image, bool *matched,
                           GError **error)
{
    if (index >= image_file_count(image))
        return fail(error, FAILURE_INPUT,
                    "the run had more ELF files\nhint: give each with --elf, in the same order");
    const ImageFile *file = image_file(image, index);
    matched[index] = g_str_equal(file->identity, id);
    return matched[index] ||
           fail(error, FAILURE_INPUT, OTHER_BUILD "its id differs" OTHER_BUILD_HINT, file->path);
}

/* Programmers keep checksums in the vector table, and variables may lie among code in RAM. */
static bool is_constant(const Image *image, const Segment *segment, uint32_t address)
{
    const VectorTable *vectors = image_file(image, segment->file)->vectors;
    const Symbol *function = image_function_at(image, address);
    if (vectors && range_contains((Range){ vectors->address, 4 * vectors->count }, address))
        return false;
    return !segment->writable ||
           (function && range_contains(function->range, address + FINGERPRINT_BYTES - 1));
}

static bool check_code(uint32_t address, json_int_t crc, const Image *image, bool *matched,
                       GError **error)
{
    uint8_t code[FINGERPRINT_BYTES];
    const Segment *segment = image_segment_at(image, address);
    if (!image_read(image, address, code, sizeof code) || segment->file == ROM_FILE ||
        !is_constant(image, segment, address))
        return true;
    matched[segment->file] = checksum(code) == crc;
    return matched[segment->file] ||
           fail(error, FAILURE_INPUT, OTHER_BUILD "the code at 0x%08x differs" OTHER_BUILD_HINT,
                image_file(image, segment->file)->path, address);
}

bool fingerprint_check(const json_t *fingerprint, const Image *image, bool *matched, GError **error)
{
    const char *id = json_string_value(json_object_get(fingerprint, "id"));
    json_int_t file = json_integer_value(json_object_get(fingerprint, "file"));
    json_int_t address = json_integer_value(json_object_get(fingerprint, "address"));
    const json_t *crc = json_object_get(fingerprint, "crc32");
    if (id)
        return check_identity((size_t)file, id, image, matched, error);
    return !crc || check_code((uint32_t)address, json_integer_value(crc), image, matched, error);
}
