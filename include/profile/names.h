/* Functions' names as people type them. */
#pragma once

#include "profile/profile.h"

/* Whether `typed` is `name`, any short name for it, or the end of one without the outer scopes:
 * `next` and `Iter::next` for `<core::slice::Iter<T> as Iterator>::next`. */
bool name_answers_to(const char *name, const char *typed);

/* The same, but a qualifier may follow, as in `init (uart.c)` or `filter(int)`. */
bool frame_answers_to(const ProfileFrame *frame, const char *typed);
