/* Whose code a frame is. Names and paths tell, so a recording needs no ELF for it. */
#pragma once

#include "profile/profile.h"

/* Inlined code of Rust's core, alloc and std or of C++'s std, or an intrinsic of CMSIS. */
bool frame_is_helper(const ProfileFrame *frame);

/* Those libraries, inlined or not, a well-known crate, or a file in a place where packages, kernels
 * and vendors' SDKs are kept. */
bool frame_is_library(const ProfileFrame *frame);

/* If the first `length` bytes of `name` name a Rust closure or a C++ lambda, returns how many of
 * them name the function that it is written in. Otherwise 0. An async body is such a closure. */
size_t closure_parent_length(const char *name, size_t length);

enum { MAX_CLOSURE_NESTING = 8 };

/* Whether `name` is a closure that is written in `function`, perhaps within others. */
bool is_closure_of(const char *name, const char *function);
