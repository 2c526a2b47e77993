/* Different functions that have one name: overloads, statics of several files, Rust's closures. */
#pragma once

#include "profile/profile.h"

/* False only if what is known shows them to be different functions. */
bool frames_share_function(const ProfileFrame *a, const ProfileFrame *b);

/* Whether `qualifier` is true of the function: "(int)", " (uart.c)" or " (src/uart.c:12)". */
bool qualifier_fits(const char *qualifier, const Definition *definition);

typedef struct Namesakes Namesakes;

/* Among all frames of `profile` before any filter, so that a filter changes no name. It borrows
 * from `profile`. */
Namesakes *namesakes_new(const Profile *profile);
void namesakes_free(Namesakes *namesakes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namesakes, namesakes_free)

/* Borrows the frame's name, followed by the least qualifier that tells it from its namesakes.
 * It has none if there are none, or if `namesakes` is NULL. */
const char *namesakes_qualify(const Namesakes *namesakes, const ProfileFrame *frame);
