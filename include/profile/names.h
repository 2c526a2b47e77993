/* Functions' names as people type them. */
#pragma once

#include <stdbool.h>

/* Whether `typed` is `name`, or its end without outer scopes and the arguments of templates and
 * generics: `next` and `Iter::next` for `<core::slice::Iter<T> as Iterator>::next`. */
bool name_answers_to(const char *name, const char *typed);
