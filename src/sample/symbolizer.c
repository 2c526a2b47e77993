#include "sample/symbolizer.h"

#include "elf/source.h"
#include "sample/sleep.h"

struct Namer {
    const Image *image;
    Profile *profile;
    GHashTable *frames_at; /* an address to a GArray of FrameId, outermost first */
    GArray *frames;        /* of the stack being named */
};

Namer *namer_new(const Image *image, Profile *profile)
{
    Namer *namer = g_new(Namer, 1);
    *namer = (Namer){
        .image = image,
        .profile = profile,
        .frames_at = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .frames = g_array_new(false, false, sizeof(FrameId)),
    };
    return namer;
}

void namer_free(Namer *namer)
{
    if (!namer)
        return;
    g_hash_table_unref(namer->frames_at);
    g_array_unref(namer->frames);
    g_free(namer);
}

static void append(GArray *frames, FrameId frame)
{
    g_array_append_val(frames, frame);
}

static GArray *look_up(Namer *namer, uint32_t address)
{
    GArray *frames = g_array_new(false, false, sizeof(FrameId));
    SourceFrame sources[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(namer->image, address, sources);
    for (size_t i = count; i-- > 0;) {
        ProfileFrame frame = { .name = sources[i].function,
                               .file = sources[i].file,
                               .line = sources[i].line,
                               .inlined = i + 1 < count };
        append(frames, frame.name ? profile_intern_frame(namer->profile, frame)
                                  : profile_marker_frame(namer->profile, ROLE_UNKNOWN));
    }
    return frames;
}

static void add_code(Namer *namer, const StackFrame *frame, bool after_sleep)
{
    if (!namer->image) {
        g_autofree char *name = g_strdup_printf("0x%08x", frame->address);
        append(namer->frames, profile_intern_frame(namer->profile, (ProfileFrame){ .name = name }));
        return;
    }
    /* Both the instruction after a call and the one after a WFI may belong to another function. */
    uint32_t address = frame->address - (frame->kind == FRAME_CALLER || after_sleep);
    GArray *frames = g_hash_table_lookup(namer->frames_at, GUINT_TO_POINTER(address));
    if (!frames) {
        frames = look_up(namer, address);
        g_hash_table_insert(namer->frames_at, GUINT_TO_POINTER(address), frames);
    }
    g_array_append_vals(namer->frames, frames->data, frames->len);
}

static void add_marker(Namer *namer, FrameRole role)
{
    append(namer->frames, profile_marker_frame(namer->profile, role));
}

static void add_roots(Namer *namer, const Stack *stack, StackContext context)
{
    Profile *profile = namer->profile;
    if (context.core >= 0)
        append(namer->frames, profile_core_frame(profile, context.core));
    if (context.in_handler || stack->end == END_INTERRUPT)
        add_marker(namer, ROLE_INTERRUPT);
    else if (context.task)
        append(namer->frames, profile_task_frame(profile, context.task, context.task_is_idle));
    if (!stack_is_complete(stack))
        add_marker(namer, ROLE_TRUNCATED);
}

StackId namer_stack(Namer *namer, const Stack *stack, StackContext context)
{
    g_array_set_size(namer->frames, 0);
    add_roots(namer, stack, context);
    for (size_t i = stack->depth; i-- > 0;) {
        const StackFrame *frame = &stack->frames[i];
        add_code(namer, frame,
                 i == 0 && context.asleep && sleep_ends_at(namer->image, frame->address));
        if (frame->kind == FRAME_INTERRUPTED && i > 0)
            add_marker(namer, ROLE_INTERRUPT);
    }
    if (context.asleep)
        add_marker(namer, ROLE_SLEEP);
    return profile_intern_stack(namer->profile, (FrameId *)namer->frames->data, namer->frames->len);
}
