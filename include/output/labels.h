/* What people see of a profile's functions: for each, a short name that no other has, and whether
 * it is the user's. Formats for programs keep the full names. */
#pragma once

#include "profile/view.h"

typedef struct Labels Labels;

/* For the frames that a view of `profile` with `detail` has. `profile` must outlive it. */
Labels *labels_new(const Profile *profile, Detail detail);
void labels_free(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)

/* Borrows the name that such a view has for `frame`. The functions below take those names. */
const char *labels_whole_name(const Labels *labels, const ProfileFrame *frame);

/* Borrows the short name, or `name` itself if that is no function's. */
const char *labels_get(const Labels *labels, const char *name);
const char *labels_of_frame(const Labels *labels, const ProfileFrame *frame);

bool labels_is_library(const Labels *labels, const char *name);
