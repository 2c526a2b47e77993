/* pprof's profile.proto, gzipped. */
#include <math.h>
#include <string.h>

#include "output/gzip.h"
#include "output/writers.h"
#include "profile/view.h"

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_DURATION_NANOS = 10
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_FILENAME = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1, LINE_LINE = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILENAME = 4 };

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
enum { THE_MAPPING = 1 };

/* Protobuf lets repeated fields interleave, so each thing is written when it is first needed. */
typedef struct {
    const Profile *profile;
    GString *message;
    /* Each of these maps GBytes to a number. */
    GHashTable *strings;
    GHashTable *functions;
    GHashTable *locations;
} Pprof;

static void put_varint(GString *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(message, (char)(value | 0x80));
    g_string_append_c(message, (char)value);
}

static void put_number(GString *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_bytes(GString *message, unsigned field, const char *bytes, size_t length)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, length);
    g_string_append_len(message, bytes, (gssize)length);
}

static void put_message(GString *message, unsigned field, const GString *inner)
{
    put_bytes(message, field, inner->str, inner->len);
}

static GHashTable *numbering_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* Numbers keys from 1 up. True the first time that it meets `key`. */
static bool assign_number(GHashTable *numbering, const void *key, size_t size, uint64_t *number)
{
    g_autoptr(GBytes) bytes = g_bytes_new(key, size);
    *number = GPOINTER_TO_UINT(g_hash_table_lookup(numbering, bytes));
    if (*number)
        return false;
    *number = g_hash_table_size(numbering) + 1;
    return g_hash_table_insert(numbering, g_steal_pointer(&bytes), GUINT_TO_POINTER(*number));
}

/* String 0 is the empty one. */
static uint64_t string_index(Pprof *pprof, const char *text)
{
    uint64_t index = 0;
    if (text && assign_number(pprof->strings, text, strlen(text), &index))
        put_bytes(pprof->message, PROFILE_STRING_TABLE, text, strlen(text));
    return index;
}

/* With no system name, pprof shows the name as it is. */
static uint64_t function_id(Pprof *pprof, const ProfileFrame *frame)
{
    uint64_t name = string_index(pprof, frame->name);
    uint64_t file = string_index(pprof, frame->file);
    uint64_t key[] = { name, file };
    uint64_t id;
    if (assign_number(pprof->functions, key, sizeof key, &id)) {
        g_autoptr(GString) function = g_string_new(NULL);
        put_number(function, FUNCTION_ID, id);
        put_number(function, FUNCTION_NAME, name);
        put_number(function, FUNCTION_FILENAME, file);
        put_message(pprof->message, PROFILE_FUNCTION, function);
    }
    return id;
}

/* A location is a frame and those inlined into it. */
static uint64_t location_id(Pprof *pprof, const FrameId *frames, size_t count)
{
    uint64_t id;
    if (!assign_number(pprof->locations, frames, count * sizeof *frames, &id))
        return id;
    g_autoptr(GString) location = g_string_new(NULL);
    put_number(location, LOCATION_ID, id);
    put_number(location, LOCATION_MAPPING_ID, THE_MAPPING);
    while (count-- > 0) {
        const ProfileFrame *frame = profile_frame(pprof->profile, frames[count]);
        g_autoptr(GString) line = g_string_new(NULL);
        put_number(line, LINE_FUNCTION_ID, function_id(pprof, frame));
        put_number(line, LINE_LINE, frame->line);
        put_message(location, LOCATION_LINE, line);
    }
    put_message(pprof->message, PROFILE_LOCATION, location);
    return id;
}

static uint64_t rounded(double value)
{
    return (uint64_t)llround(fmin(value, 0x1p62));
}

static void put_sample(Pprof *pprof, const ProfileStack *stack, double scale)
{
    g_autoptr(GString) sample = g_string_new(NULL);
    size_t end = stack->depth;
    for (size_t i = end; i-- > 0;) {
        if (i > 0 && profile_frame(pprof->profile, stack->frames[i])->inlined)
            continue;
        put_number(sample, SAMPLE_LOCATION_ID, location_id(pprof, stack->frames + i, end - i));
        end = i;
    }
    put_number(sample, SAMPLE_VALUE, rounded(stack->weight * scale));
    put_message(pprof->message, PROFILE_SAMPLE, sample);
}

static bool has_fractions(const Profile *profile)
{
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        if (fmod(profile_stack(profile, id)->weight, 1) != 0)
            return true;
    return false;
}

/* pprof's values are whole numbers. */
static void put_samples(Pprof *pprof)
{
    bool fractions = has_fractions(pprof->profile);
    const char *name = fractions ? "millisamples" : run_weight_name(profile_run(pprof->profile));
    g_autoptr(GString) type = g_string_new(NULL);
    put_number(type, VALUE_TYPE_TYPE, string_index(pprof, name));
    put_number(type, VALUE_TYPE_UNIT, string_index(pprof, "count"));
    put_message(pprof->message, PROFILE_SAMPLE_TYPE, type);
    for (StackId id = 0; id < profile_stack_count(pprof->profile); id++)
        if (profile_stack(pprof->profile, id)->weight > 0)
            put_sample(pprof, profile_stack(pprof->profile, id), fractions ? 1000 : 1);
}

static void put_mapping(Pprof *pprof, const Run *run)
{
    g_autoptr(GString) mapping = g_string_new(NULL);
    put_number(mapping, MAPPING_ID, THE_MAPPING);
    put_number(mapping, MAPPING_FILENAME, string_index(pprof, run->elf));
    put_number(mapping, MAPPING_BUILD_ID, string_index(pprof, run->elf_id));
    /* Functions, files, lines and inlines are all here, so pprof need not look for the ELF. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(mapping, field, true);
    put_message(pprof->message, PROFILE_MAPPING, mapping);
}

void pprof_write(const WriteRequest *request, FILE *stream)
{
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GHashTable) strings = numbering_new();
    g_autoptr(GHashTable) functions = numbering_new();
    g_autoptr(GHashTable) locations = numbering_new();
    g_autoptr(Profile) view = view_new(
        request->profile, (Detail){ request->inlines, .inline_marks = true, .lines = true });
    Pprof pprof = { view, message, strings, functions, locations };
    put_bytes(message, PROFILE_STRING_TABLE, "", 0);
    put_number(message, PROFILE_DURATION_NANOS,
               rounded(profile_run(request->profile)->seconds * 1e9));
    put_mapping(&pprof, profile_run(view));
    put_samples(&pprof);
    g_autoptr(Gzip) out = gzip_open(stream);
    gzip_write(out, message->str, message->len);
}
