#include "output/named_functions.h"

#include "profile/names.h"

typedef enum { FIT_NONE, FIT_END, FIT_LABEL, FIT_WHOLE } Fit;

static Fit fit_of(const char *name, const Labels *labels, const char *typed)
{
    if (g_str_equal(name, typed))
        return FIT_WHOLE;
    if (g_str_equal(labels_get(labels, name), typed))
        return FIT_LABEL;
    return name_answers_to(name, typed) ? FIT_END : FIT_NONE;
}

GPtrArray *named_functions(const Profile *profile, const Labels *labels, const char *typed)
{
    GPtrArray *names = g_ptr_array_new();
    Fit best = FIT_END;
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const char *name = profile_frame(profile, id)->name;
        Fit fit = fit_of(name, labels, typed);
        if (fit > best)
            g_ptr_array_set_size(names, 0);
        best = MAX(best, fit);
        if (fit == best && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, (void *)(uintptr_t)name);
    }
    return names;
}
