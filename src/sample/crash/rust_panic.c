/* Reads core's PanicInfo. Its layout is not stable, and a released core has no types in its debug
 * information, so each pointer must lead to what it should. */
#include <string.h>

#include "elf/source.h"
#include "sample/crash/panic.h"
#include "session/data.h"

typedef struct {
    uint32_t address;
    uint32_t length;
} Slice;

typedef struct {
    Slice file;
    uint32_t line;
    uint32_t column;
} Location;

typedef struct {
    uint32_t value;
    uint32_t formatter;
} Argument;

enum { MAX_PIECES = 64 };

static bool fetch(Firmware firmware, uint32_t address, void *object, uint32_t size)
{
    return data_read(firmware.target, firmware.image, address, object, size);
}

static bool append_str(Firmware firmware, Slice str, GString *text)
{
    char bytes[PANIC_MAX_TEXT];
    uint32_t size = MIN(str.length, sizeof bytes);
    const char *end;
    if (!fetch(firmware, str.address, bytes, size))
        return false;
    bool is_cut = size < str.length;
    g_utf8_validate_len(bytes, size, &end);
    /* Rust 1.89 counts a NUL as part of a file's name. */
    ptrdiff_t may_remain = is_cut ? 3 : size > 0 && bytes[size - 1] == '\0';
    if (bytes + size - end > may_remain)
        return false;
    g_string_append_printf(text, "%.*s%s", (int)(end - bytes), bytes, is_cut ? "..." : "");
    return true;
}

/* The type whose Display is at `formatter`, as a new string; or NULL. */
static char *displayed_type(const Image *image, uint32_t formatter)
{
    SourceFrame sources[SOURCE_MAX_FRAMES];
    const SourceFrame *function = &sources[image_source_at(image, formatter & ~1u, sources) - 1];
    g_autoptr(GRegex) pattern = g_regex_new("^(?|<(.*) as core::fmt::Display>|core::fmt::num::imp::"
                                            "<impl core::fmt::Display for (.*)>)::fmt$",
                                            0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!function->function || !g_regex_match(pattern, function->function, 0, &match))
        return NULL;
    bool is_str = g_strcmp0(function->declared_as, "fmt<str>") == 0 &&
                  g_str_has_prefix(function->function, "<&T ");
    return is_str ? g_strdup("&str") : g_match_info_fetch(match, 1);
}

static bool append_integer(Firmware firmware, const char *type, uint32_t address, GString *text)
{
    static const char *const widths[] = { "8", "16", "32", "size", "64" };
    static const uint32_t sizes[] = { 1, 2, 4, 4, 8 };
    for (size_t i = 0; i < G_N_ELEMENTS(widths) && (type[0] == 'u' || type[0] == 'i'); i++) {
        uint64_t value = 0;
        if (!g_str_equal(type + 1, widths[i]) || !fetch(firmware, address, &value, sizes[i]))
            continue;
        uint64_t sign = 1ull << (8 * sizes[i] - 1);
        bool is_negative = type[0] == 'i' && value & sign;
        g_string_append_printf(text, "%s%" G_GUINT64_FORMAT, is_negative ? "-" : "",
                               is_negative ? 2 * sign - value : value);
        return true;
    }
    return false;
}

/* Integers and strings, as `{}` shows them. Anything else would take the firmware's own code. */
static void append_argument(Firmware firmware, uint32_t arguments, uint32_t index, bool is_plain,
                            GString *text)
{
    Argument argument;
    Slice str;
    g_autofree char *type =
        is_plain && fetch(firmware, arguments + index * sizeof argument, &argument, sizeof argument)
            ? displayed_type(firmware.image, argument.formatter)
            : NULL;
    bool is_shown =
        type && (g_str_equal(type, "&str") ? fetch(firmware, argument.value, &str, sizeof str) &&
                                                 append_str(firmware, str, text)
                                           : append_integer(firmware, type, argument.value, text));
    if (!is_shown)
        g_string_append(text, "{}");
}

/* Up to Rust 1.92: slices of the pieces, of the arguments and, unless all are plain and in order,
 * of the placeholders. */
static bool append_pieces(Firmware firmware, uint32_t address, GString *text)
{
    struct {
        Slice pieces, arguments, placeholders;
    } message;
    Slice pieces[MAX_PIECES];
    if (!fetch(firmware, address, &message, sizeof message) || message.pieces.address % 4 ||
        message.pieces.length == 0 || message.pieces.length > MAX_PIECES ||
        !fetch(firmware, message.pieces.address, pieces, message.pieces.length * sizeof *pieces))
        return false;
    bool is_plain = !message.placeholders.address;
    uint32_t count = is_plain ? message.arguments.length : message.placeholders.length;
    if (message.pieces.length - count > 1)
        return false;
    for (uint32_t i = 0; i < message.pieces.length; i++) {
        char first;
        if ((pieces[i].length && !image_read(firmware.image, pieces[i].address, &first, 1)) ||
            !append_str(firmware, pieces[i], text))
            return false;
        if (i < count)
            append_argument(firmware, message.arguments.address, i, is_plain, text);
    }
    return true;
}

/* The bytes of a template. A placeholder's first is followed by the fields that its bits name. */
enum {
    LONG_PIECE = 0x80,
    PLACEHOLDER = 0xC0,
    HAS_FLAGS = 1 << 0,
    HAS_WIDTH = 1 << 1,
    HAS_PRECISION = 1 << 2,
    HAS_INDEX = 1 << 3
};

static bool take(const Image *image, uint32_t *address, void *object, uint32_t size)
{
    *address += size;
    return image_read(image, *address - size, object, size);
}

static bool append_template(Firmware firmware, uint32_t at, uint32_t arguments, GString *text)
{
    const Image *image = firmware.image;
    uint16_t index = 0;
    uint8_t code;
    for (int parts = 0; parts < 2 * MAX_PIECES && take(image, &at, &code, 1); parts++) {
        uint16_t length = code;
        if (code == 0)
            return true;
        if (code >= PLACEHOLDER) {
            at += (code & HAS_FLAGS ? 4 : 0) + (code & HAS_WIDTH ? 2 : 0) +
                  (code & HAS_PRECISION ? 2 : 0);
            if (code & HAS_INDEX && !take(image, &at, &index, 2))
                return false;
            append_argument(firmware, arguments, index++, (code & ~HAS_INDEX) == PLACEHOLDER, text);
        } else if (code > LONG_PIECE || (code == LONG_PIECE && !take(image, &at, &length, 2)) ||
                   !append_str(firmware, (Slice){ at, length }, text)) {
            return false;
        } else {
            at += length;
        }
    }
    return false;
}

/* From Rust 1.93 on: a literal and twice its length plus one, or a template and its arguments. */
static bool append_compact(Firmware firmware, uint32_t address, GString *text)
{
    uint32_t words[2];
    char first;
    if (!fetch(firmware, address, words, sizeof words) ||
        !image_read(firmware.image, words[0], &first, 1))
        return false;
    return words[1] & 1 ? append_str(firmware, (Slice){ words[0], words[1] / 2 }, text)
                        : append_template(firmware, words[0], words[1], text);
}

/* By the linker's note of the compiler. 0 if there is none. */
static unsigned minor_version(const Image *image)
{
    static const char prefix[] = "rustc version 1.";
    for (const char *const *name = image_file(image, 0)->producers; *name; name++)
        if (g_str_has_prefix(*name, prefix))
            return (unsigned)g_ascii_strtoull(*name + strlen(prefix), NULL, 10);
    return 0;
}

static char *read_message(Firmware firmware, uint32_t address)
{
    enum { FIRST_WITH_TEMPLATES = 93 };
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned version = minor_version(firmware.image);
    bool is_read = version >= FIRST_WITH_TEMPLATES ? append_compact(firmware, address, text)
                                                   : append_pieces(firmware, address, text);
    return is_read && text->len ? g_strdup(text->str) : NULL;
}

void rust_panic_read(Firmware firmware, uint32_t address, Panic *panic)
{
    struct {
        uint32_t message, location;
    } info;
    Location location;
    g_autoptr(GString) file = g_string_new(NULL);
    if (!fetch(firmware, address, &info, sizeof info) ||
        !image_read(firmware.image, info.location, &location, sizeof location) ||
        !append_str(firmware, location.file, file) || !file->len)
        return;
    panic->file = g_strdup(file->str);
    panic->line = location.line;
    panic->message = read_message(firmware, info.message);
}
