#include "profile/symbolizer.h"

#include "elf/code.h"
#include "elf/source.h"
#include "elf/symbols.h"
#include "profile/async_roots.h"
#include "profile/fingerprint.h"

struct Symbolizer {
    const Image *image;
    Rom *rom; /* or NULL */
    Profile *profile;
    AsyncRoots *async;     /* or NULL */
    GHashTable *frames_at; /* an address to a GArray of FrameId, outermost first */
    GHashTable *calls_at;  /* an address and a TracedCall, in 64 bits, to a FrameId */
    GArray *frames;        /* of the stack being named */
    bool ends_in_part;     /* its last frame is a part that the compiler split off a function */
};

Symbolizer *symbolizer_new(const Image *image, Profile *profile)
{
    Symbolizer *symbolizer = g_new(Symbolizer, 1);
    *symbolizer = (Symbolizer){
        .image = image,
        .profile = profile,
        .async = async_roots_new(image),
        .frames_at = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .calls_at = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .frames = g_array_new(false, false, sizeof(FrameId)),
    };
    if (image)
        fingerprint_add_image(profile, image);
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_clear_pointer(&symbolizer->rom, rom_unref);
    async_roots_free(symbolizer->async);
    g_hash_table_unref(symbolizer->frames_at);
    g_hash_table_unref(symbolizer->calls_at);
    g_array_unref(symbolizer->frames);
    g_free(symbolizer);
}

void symbolizer_set_rom(Symbolizer *symbolizer, Rom *rom)
{
    g_clear_pointer(&symbolizer->rom, rom_unref);
    g_hash_table_remove_all(symbolizer->frames_at);
    if (!rom)
        return;
    symbolizer->rom = rom_ref(rom);
    if (profile_wants_addresses(symbolizer->profile))
        fingerprint_add_rom(symbolizer->profile, rom);
}

static void append(GArray *frames, FrameId frame)
{
    g_array_append_val(frames, frame);
}

static const char *name_in_rom(const Symbolizer *symbolizer, uint32_t address)
{
    const char *name = rom_name_at(symbolizer->rom, address);
    return name ? name : image_may_be_rom(symbolizer->image, address) ? ROM_UNNAMED : NULL;
}

static GArray *look_up(Symbolizer *symbolizer, uint32_t address)
{
    GArray *frames = g_array_new(false, false, sizeof(FrameId));
    SourceFrame sources[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(symbolizer->image, address, sources);
    if (!sources[0].function)
        sources[0].function = name_in_rom(symbolizer, address);
    for (size_t i = count; i-- > 0;) {
        ProfileFrame frame = { .name = sources[i].function,
                               .file = sources[i].file,
                               .line = sources[i].line,
                               .inlined = i + 1 < count,
                               .definition =
                                   image_definition_at(symbolizer->image, address, count - 1 - i) };
        append(frames, frame.name ? profile_intern_frame(symbolizer->profile, frame)
                                  : profile_marker_frame(symbolizer->profile, ROLE_UNKNOWN));
    }
    return frames;
}

/* GCC splits f into a head and f.part.0, which the head calls. To the user, they are one frame. */
static void join_head_and_part(Symbolizer *symbolizer, uint32_t address, const GArray *next)
{
    const Symbol *function = image_function_at(symbolizer->image, address);
    bool is_part = function && strstr(function->raw_name, ".part.");
    GArray *frames = symbolizer->frames;
    if (is_part && frames->len && !symbolizer->ends_in_part) {
        FrameId caller = g_array_index(frames, FrameId, frames->len - 1);
        if (g_str_equal(profile_frame(symbolizer->profile, caller)->name,
                        symbol_name(symbolizer->image, function)))
            g_array_set_size(frames, frames->len - 1);
    }
    symbolizer->ends_in_part = is_part && next->len == 1;
}

static void add_code(Symbolizer *symbolizer, const StackFrame *frame, bool after_sleep)
{
    if (!symbolizer->image) {
        g_autofree char *name = g_strdup_printf("0x%08x", frame->address);
        append(symbolizer->frames,
               profile_intern_frame(symbolizer->profile, (ProfileFrame){ .name = name }));
        return;
    }
    /* Both the instruction after a call and the one after a WFI may belong to another function. */
    uint32_t address = frame->address - (frame->kind == FRAME_CALLER || after_sleep);
    GArray *frames = g_hash_table_lookup(symbolizer->frames_at, GUINT_TO_POINTER(address));
    if (!frames) {
        frames = look_up(symbolizer, address);
        g_hash_table_insert(symbolizer->frames_at, GUINT_TO_POINTER(address), frames);
    }
    join_head_and_part(symbolizer, address, frames);
    g_array_append_vals(symbolizer->frames, frames->data, frames->len);
}

FrameId symbolizer_call(Symbolizer *symbolizer, uint32_t address, TracedCall call)
{
    uint64_t key = (uint64_t)(call.level << 1 | call.is_inlined) << 32 | address;
    void *known;
    if (g_hash_table_lookup_extended(symbolizer->calls_at, &key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    SourceFrame sources[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(symbolizer->image, address, sources);
    SourceFrame source = call.level < count ? sources[count - 1 - call.level] : (SourceFrame){ 0 };
    FrameId id = profile_intern_frame(
        symbolizer->profile, (ProfileFrame){ .name = source.function ? source.function : "",
                                             .file = source.file,
                                             .inlined = call.is_inlined,
                                             .definition = image_definition_at(
                                                 symbolizer->image, address, call.level) });
    g_hash_table_insert(symbolizer->calls_at, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(id));
    return id;
}

ProfileFrame symbolizer_function(const Image *image, uint32_t address)
{
    SourceFrame sources[SOURCE_MAX_FRAMES];
    SourceFrame outermost = sources[image_source_at(image, address, sources) - 1];
    return (ProfileFrame){ .name = outermost.function ? outermost.function : "",
                           .definition = image_definition_at(image, address, 0) };
}

static void add_marker(Symbolizer *symbolizer, FrameRole role)
{
    append(symbolizer->frames, profile_marker_frame(symbolizer->profile, role));
}

static void add_roots(Symbolizer *symbolizer, const RawSample *sample)
{
    Profile *profile = symbolizer->profile;
    const Task *task = sample->task;
    if (sample->is_multicore)
        append(symbolizer->frames, profile_core_frame(profile, sample->core));
    if (sample->is_handler_root)
        add_marker(symbolizer, ROLE_INTERRUPT);
    else if (task)
        append(symbolizer->frames, profile_task_frame(profile, task->name, task->is_idle));
    if (sample->extent == EXTENT_TRUNCATED)
        add_marker(symbolizer, ROLE_TRUNCATED);
}

/* The ROM's unnamed helpers count as part of the function that called them. */
static bool is_rom_helper(const Symbolizer *symbolizer, const RawSample *sample, size_t index)
{
    const StackFrame *frame = &sample->frames[index], *caller = frame + 1;
    return symbolizer->image && index + 1 < sample->depth && caller->kind == FRAME_CALLER &&
           name_in_rom(symbolizer, caller->address - 1) &&
           g_strcmp0(name_in_rom(symbolizer, frame->address - (frame->kind == FRAME_CALLER)),
                     ROM_UNNAMED) == 0;
}

static StackId name_stack(Symbolizer *symbolizer, const RawSample *sample)
{
    GArray *frames = symbolizer->frames;
    bool is_asleep = sample->state == STATE_ASLEEP;
    g_array_set_size(frames, 0);
    add_roots(symbolizer, sample);
    for (size_t i = sample->depth; i-- > 0;) {
        const StackFrame *frame = &sample->frames[i];
        if (sample->calls)
            append(frames, symbolizer_call(symbolizer, frame->address, sample->calls[i]));
        else if (!is_rom_helper(symbolizer, sample, i))
            add_code(symbolizer, frame,
                     i == 0 && is_asleep && sleep_ends_at(symbolizer->image, frame->address));
        if (frame->kind == FRAME_INTERRUPTED && i > 0)
            add_marker(symbolizer, ROLE_INTERRUPT);
    }
    for (size_t i = sample->await_count; i-- > 0;) {
        const SourceFrame *await = &sample->awaits[i];
        ProfileFrame frame = { .name = await->function, .file = await->file, .line = await->line };
        append(frames, profile_intern_frame(symbolizer->profile, frame));
    }
    if (is_asleep || frames->len == 0)
        add_marker(symbolizer, is_asleep ? ROLE_SLEEP : ROLE_UNKNOWN);
    if (sample->state == STATE_READY || sample->state == STATE_WAITING)
        add_marker(symbolizer, sample->state == STATE_READY ? ROLE_READY : ROLE_WAITING);
    return profile_intern_stack(symbolizer->profile, (FrameId *)frames->data, frames->len);
}

StackId symbolizer_stack(Symbolizer *symbolizer, const RawSample *sample)
{
    RawSample rooted = *sample;
    Task task;
    if (symbolizer->async)
        async_roots_apply(symbolizer->async, &rooted, &task);
    return name_stack(symbolizer, &rooted);
}

void symbolizer_add_sample(void *data, const RawSample *sample)
{
    Symbolizer *symbolizer = data;
    profile_add_sample(symbolizer->profile,
                       (ProfileSample){ symbolizer_stack(symbolizer, sample), sample->time,
                                        sample->weight, sample->in_burst, sample,
                                        sample->call_count });
}
