/* --focus, --ignore, --hide, --no-idle and --slowest, and for recordings --time and --callers. */
#pragma once

#include "cli/options.h"
#include "profile/filter_stage.h"
#include "profile/slowest.h"
#include "profile/span.h"

/* Begin with all zeroes. */
typedef struct {
    FilterRules rules;
    char *time;
    double from, until;
    char *slowest_text;
    double slowest_percent;
    Filter *filter;       /* once parsed; it has no text if no option was given */
    const Profile *whole; /* before it is cut */
    TimeSpan *span;
    Slowest *slowest;
    FilterStage *stage;
} FilterOptions;

void filter_options_clear(FilterOptions *filters);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FilterOptions, filter_options_clear)

typedef enum {
    FILTER_STACKS = 1 << 0, /* --focus, --ignore and --no-idle */
    FILTER_FRAMES = 1 << 1, /* --hide */
    FILTER_TIME = 1 << 2,
    FILTER_CALLERS = 1 << 3,
    FILTER_SLOWEST = 1 << 4
} FilterKinds;

void filter_options_add(FilterOptions *filters, Options *options, FilterKinds kinds);

bool filter_options_parse(FilterOptions *filters, GError **error);

/* The two stages, in their order. Each listens to `source`, which has no samples yet, and borrows
 * the profile that gets what is left of them: `source` itself if the stage has nothing to do. Only
 * the first can fail. */
Profile *filter_options_cut(FilterOptions *filters, Profile *source, GError **error);
Profile *filter_options_choose(FilterOptions *filters, Profile *source);

/* Once the source's summary is filled in: completes those profiles, and warns of options that did
 * nothing. Fails if they left no sample. */
bool filter_options_finish(FilterOptions *filters, GError **error);
