#include "profile/filter_stage.h"

struct FilterStage {
    const Profile *source;
    Profile *shown;
    FilterMap *map;
    bool has_begun;
};

/* A listener may ask for the run's settings. */
static void begin(FilterStage *stage)
{
    if (!stage->has_begun)
        run_merge_settings(profile_edit_run(stage->shown), profile_run(stage->source), true);
    stage->has_begun = true;
}

static void pass_on_sample(void *data, const ProfileSample *sample)
{
    FilterStage *stage = data;
    begin(stage);
    filter_map_add(stage->map, sample);
}

static void pass_on_pass(void *data, const ProfilePass *pass)
{
    FilterStage *stage = data;
    begin(stage);
    profile_add_pass(stage->shown, *pass);
}

FilterStage *filter_stage_new(Filter *filter, Profile *source)
{
    FilterStage *stage = g_new(FilterStage, 1);
    Profile *shown = profile_new_excerpt(source, EXCERPT_STACKS, filter_text(filter));
    *stage = (FilterStage){ source, shown, filter_map_new(filter, source, shown), false };
    profile_listen(
        source, (ProfileListener){ pass_on_sample, pass_on_pass, .data = stage, .feeds = shown });
    return stage;
}

void filter_stage_free(FilterStage *stage)
{
    if (!stage)
        return;
    filter_map_free(stage->map);
    profile_free(stage->shown);
    g_free(stage);
}

Profile *filter_stage_output(const FilterStage *stage)
{
    return stage->shown;
}

bool filter_stage_finish(FilterStage *stage, GError **error)
{
    filter_map_flush(stage->map);
    run_copy(profile_edit_run(stage->shown), profile_run(stage->source));
    return profile_weight(stage->shown) > 0 || profile_weight(stage->source) == 0 ||
           fail(error, FAILURE_NO_DATA,
                "no sample is left after %s\nhint: leave out the filter to see what there is",
                profile_filter_text(stage->shown));
}
