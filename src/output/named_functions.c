#include "output/named_functions.h"

#include "profile/names.h"

typedef enum { FIT_NONE, FIT_END, FIT_LABEL, FIT_WHOLE } Fit;

static Fit fit_of(const ProfileFrame *frame, const Labels *labels, const char *typed)
{
    if (g_str_equal(frame->name, typed) || g_str_equal(labels_whole_name(labels, frame), typed))
        return FIT_WHOLE;
    if (g_str_equal(labels_of_frame(labels, frame), typed))
        return FIT_LABEL;
    return frame_answers_to(frame, typed) ? FIT_END : FIT_NONE;
}

GPtrArray *named_functions(const Profile *profile, const Labels *labels, const char *typed)
{
    GPtrArray *frames = g_ptr_array_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    Fit best = FIT_END;
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const ProfileFrame *frame = profile_frame(profile, id);
        Fit fit = fit_of(frame, labels, typed);
        if (fit > best) {
            g_ptr_array_set_size(frames, 0);
            g_hash_table_remove_all(listed);
            best = fit;
        }
        if (fit == best &&
            g_hash_table_add(listed, (void *)(uintptr_t)labels_whole_name(labels, frame)))
            g_ptr_array_add(frames, (void *)(uintptr_t)frame);
    }
    return frames;
}
