#include "profile/view.h"

#include "profile/namesakes.h"
#include "profile/origin.h"

static const FrameId DROPPED = UINT32_MAX;

bool view_keeps(const ProfileFrame *frame, Detail detail)
{
    return !frame->inlined || frame->idle ||
           (detail.inlines && !(detail.fold_helpers && frame_is_helper(frame)));
}

static FrameId map_frame(Profile *view, ProfileFrame frame, Detail detail,
                         const Namesakes *namesakes)
{
    frame.name = namesakes_qualify(namesakes, &frame);
    if (!detail.definitions)
        frame.definition = (Definition){ 0 };
    g_autofree char *renamed = detail.rename ? detail.rename(frame.name) : NULL;
    if (renamed)
        frame.name = renamed;
    frame.inlined &= detail.inline_marks;
    if (!detail.lines) {
        frame.file = NULL;
        frame.line = 0;
    }
    return profile_intern_frame(view, frame);
}

/* A closure that is inlined into the function that it is written in is just more lines of that
 * function. */
static bool joins(const ProfileFrame *frame, const ProfileFrame *caller)
{
    return frame->inlined && !frame->idle && is_closure_of(frame->name, caller->name);
}

static void join_closure(Profile *view, GArray *frames, FrameId inlined)
{
    FrameId *last = &g_array_index(frames, FrameId, frames->len - 1);
    const ProfileFrame *closure = profile_frame(view, inlined);
    ProfileFrame function = *profile_frame(view, *last);
    function.file = closure->file;
    function.line = closure->line;
    *last = profile_intern_frame(view, function);
}

StackId *view_map_stacks(Profile *view, const Profile *source, Detail detail)
{
    g_autoptr(Namesakes) namesakes = detail.qualify ? namesakes_new(source) : NULL;
    g_autofree FrameId *frame_ids = g_new0(FrameId, profile_frame_count(source));
    for (FrameId id = 0; id < profile_frame_count(source); id++) {
        const ProfileFrame *frame = profile_frame(source, id);
        frame_ids[id] =
            view_keeps(frame, detail) ? map_frame(view, *frame, detail, namesakes) : DROPPED;
    }

    StackId *stack_ids = g_new0(StackId, profile_stack_count(source));
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    for (StackId id = 0; id < profile_stack_count(source); id++) {
        const ProfileStack *stack = profile_stack(source, id);
        g_array_set_size(frames, 0);
        guint cores = 0;
        const ProfileFrame *last = NULL; /* the source of the last of `frames` */
        for (size_t i = 0; i < stack->depth; i++) {
            const ProfileFrame *frame = profile_frame(source, stack->frames[i]);
            FrameId mapped = frame_ids[stack->frames[i]];
            if (frame->role == ROLE_INTERRUPT && detail.root_interrupts) {
                g_array_set_size(frames, MIN(cores, frames->len));
                last = NULL;
            }
            cores += frame->role == ROLE_CORE;
            if (mapped == DROPPED)
                continue;
            if (detail.fold_helpers && last && joins(frame, last)) {
                join_closure(view, frames, mapped);
            } else {
                g_array_append_val(frames, mapped);
                last = frame;
            }
        }
        if (frames->len == 0) {
            FrameId unknown = profile_marker_frame(view, ROLE_UNKNOWN);
            g_array_append_val(frames, unknown);
        }
        stack_ids[id] = profile_intern_stack(view, (FrameId *)frames->data, frames->len);
    }
    return stack_ids;
}

Profile *view_new(const Profile *source, Detail detail)
{
    Profile *view = profile_new();
    g_autofree StackId *ids = view_map_stacks(view, source, detail);
    for (StackId id = 0; id < profile_stack_count(source); id++)
        profile_add_sample(view,
                           (ProfileSample){ ids[id], .weight = profile_stack(source, id)->weight,
                                            .calls = profile_stack(source, id)->calls });
    run_copy(profile_edit_run(view), profile_run(source));
    return view;
}
