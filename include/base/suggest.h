/* Help with a mistyped name. */
#pragma once

#include <stddef.h>

/* A search for the name that `typed` stands for. Set only that at first. It borrows every string.
 */
typedef struct {
    const char *typed;
    const char *nearest;
    size_t distance;
    const char *containing; /* such as the same name in full */
    const char *scoped;     /* the same name with its namespace */
} Suggestion;

void suggestion_consider(Suggestion *suggestion, const char *name);

/* NULL if no name was close. */
const char *suggestion_best(const Suggestion *suggestion);

/* A new string: the line "hint: did you mean 'NAME'?", or nothing if no name was close. */
char *suggestion_hint(const Suggestion *suggestion);

/* The same, after considering each of the NULL-terminated `names`. */
char *suggestion_hint_among(const char *typed, const char *const *names);
