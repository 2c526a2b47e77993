/* A C++ or Rust function's name, cut down to what a programmer would call it. */
#pragma once

#include <stdbool.h>

/* What is kept beside the function and its type. A reader misses the first ones soonest. */
typedef enum {
    KEEP_SCOPE = 1 << 0,           /* dsp::fir */
    KEEP_TWO_SCOPES = 1 << 1,      /* app::dsp::fir */
    KEEP_TRAIT = 1 << 2,           /* <Id as Debug>::fmt */
    KEEP_TYPE_ARGUMENTS = 1 << 3,  /* Ring<Pair>::push */
    KEEP_OWN_ARGUMENTS = 1 << 4,   /* Ring::push<Pair> */
    KEEP_INNER_ARGUMENTS = 1 << 5, /* Ring<Pair<int>>::push */
    KEEP_PATHS = 1 << 6,
    KEEP_ALL = 1 << 7
} NameParts;

/* Returns a new string. With `is_async`, the outermost Rust closure in `name` is taken for the
 * body of an async function, and goes by that function's name. */
char *short_name(const char *name, NameParts parts, bool is_async);
