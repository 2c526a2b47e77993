/* Chooses stacks and frames by their names. Each frame and each stack is judged once. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef enum { PATTERN_FOCUS, PATTERN_IGNORE, PATTERN_HIDE, PATTERN_KINDS } PatternKind;

/* All zeroes keep everything. */
typedef struct {
    char **patterns[PATTERN_KINDS]; /* regular expressions, of which one must match a name */
    gboolean no_idle;
    char *function; /* only the stacks that have it; see name_answers_to() */
} FilterRules;

typedef struct Filter Filter;

/* The strings of `rules` must outlive it. Fails if a pattern is no regular expression. */
Filter *filter_new(FilterRules rules, GError **error);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

/* The options that it stands for, such as "--focus fir --no-idle"; NULL if there are none. */
const char *filter_text(const Filter *filter);

/* Warns of each pattern that no stack has matched so far. */
void filter_warn_of_unmatched(const Filter *filter,
                              void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2));

typedef enum { FATE_KEPT = 1, FATE_UNFOCUSED, FATE_IGNORED } Fate;

typedef struct {
    Fate fate;
    StackId stack;    /* of one that is kept, in the profile that is shown */
    bool keeps_calls; /* the function that they are calls of is not hidden */
    bool is_doubtful; /* it is truncated, and the missing frames might change its fate */
} FilteredStack;

/* One profile's stacks as they are in another, behind a filter. All three must outlive it. */
typedef struct FilterMap FilterMap;

FilterMap *filter_map_new(Filter *filter, const Profile *source, Profile *shown);
void filter_map_free(FilterMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FilterMap, filter_map_free)

FilteredStack filter_map_stack(FilterMap *map, StackId id);

/* Adds a sample of the source to the shown profile, unless it is left out. Where that needs only
 * sums, which is much faster, they wait for the flush. */
void filter_map_add(FilterMap *map, const ProfileSample *sample);
void filter_map_flush(FilterMap *map);

/* A new profile with what `filter` keeps of `source` as it is now. Both must outlive it. */
Profile *filter_view(Filter *filter, const Profile *source);
