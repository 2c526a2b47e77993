#include "sample/symbolizer.h"

#include "elf/code.h"
#include "elf/source.h"

struct Symbolizer {
    const Image *image;
    Profile *profile;
    GHashTable *frames_at; /* an address to a GArray of FrameId, outermost first */
    GArray *frames;        /* of the stack being named */
};

Symbolizer *symbolizer_new(const Image *image, Profile *profile)
{
    Symbolizer *symbolizer = g_new(Symbolizer, 1);
    *symbolizer = (Symbolizer){
        .image = image,
        .profile = profile,
        .frames_at = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .frames = g_array_new(false, false, sizeof(FrameId)),
    };
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_hash_table_unref(symbolizer->frames_at);
    g_array_unref(symbolizer->frames);
    g_free(symbolizer);
}

static void append(GArray *frames, FrameId frame)
{
    g_array_append_val(frames, frame);
}

static GArray *look_up(Symbolizer *symbolizer, uint32_t address)
{
    GArray *frames = g_array_new(false, false, sizeof(FrameId));
    SourceFrame sources[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(symbolizer->image, address, sources);
    for (size_t i = count; i-- > 0;) {
        ProfileFrame frame = { .name = sources[i].function,
                               .file = sources[i].file,
                               .line = sources[i].line,
                               .inlined = i + 1 < count };
        append(frames, frame.name ? profile_intern_frame(symbolizer->profile, frame)
                                  : profile_marker_frame(symbolizer->profile, ROLE_UNKNOWN));
    }
    return frames;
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
    g_array_append_vals(symbolizer->frames, frames->data, frames->len);
}

static void add_marker(Symbolizer *symbolizer, FrameRole role)
{
    append(symbolizer->frames, profile_marker_frame(symbolizer->profile, role));
}

static void add_roots(Symbolizer *symbolizer, const Stack *stack, StackContext context)
{
    Profile *profile = symbolizer->profile;
    if (context.core >= 0)
        append(symbolizer->frames, profile_core_frame(profile, context.core));
    if (context.in_handler || stack->end == END_INTERRUPT)
        add_marker(symbolizer, ROLE_INTERRUPT);
    else if (context.task)
        append(symbolizer->frames, profile_task_frame(profile, context.task, context.task_is_idle));
    if (!stack_is_complete(stack))
        add_marker(symbolizer, ROLE_TRUNCATED);
}

StackId symbolizer_stack(Symbolizer *symbolizer, const Stack *stack, StackContext context)
{
    g_array_set_size(symbolizer->frames, 0);
    add_roots(symbolizer, stack, context);
    for (size_t i = stack->depth; i-- > 0;) {
        const StackFrame *frame = &stack->frames[i];
        add_code(symbolizer, frame,
                 i == 0 && context.asleep && sleep_ends_at(symbolizer->image, frame->address));
        if (frame->kind == FRAME_INTERRUPTED && i > 0)
            add_marker(symbolizer, ROLE_INTERRUPT);
    }
    if (context.asleep)
        add_marker(symbolizer, ROLE_SLEEP);
    return profile_intern_stack(symbolizer->profile, (FrameId *)symbolizer->frames->data,
                                symbolizer->frames->len);
}
