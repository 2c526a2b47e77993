/* A command's options. Its parser, its help, the man page and the completions all come from them.
 */
#pragma once

#include "base/error.h"

/* In the order of the help. */
typedef enum {
    SECTION_COMMAND,
    SECTION_SAMPLING,
    SECTION_OUTPUT,
    SECTION_FILTERS,
    SECTION_FIRMWARE,
    SECTION_TARGET,
    SECTION_COUNT
} OptionSection;

typedef struct {
    GOptionEntry entry;
    OptionSection section;
    char *choices; /* the few words that its value may be, with spaces between; or NULL */
} Option;

typedef struct Options Options;

Options *options_new(void);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* Copies `entries`, which end with { 0 }. Their strings must outlive `options`. */
void options_add(Options *options, OptionSection section, const GOptionEntry *entries);

/* The same, with `data` for the entries' callbacks. */
void options_add_with_data(Options *options, OptionSection section, const GOptionEntry *entries,
                           void *data);

/* Gives the shells the NULL-terminated words that the option called `name` takes. */
void options_offer(Options *options, const char *name, const char *const *choices);

/* Borrows those that the help shows, in the order that they were added. */
const Option *options_list(const Options *options, size_t *count);

/* Parses and removes the options. The strings and lists that they give belong to `options`. */
bool options_parse(Options *options, int *argc, char ***argv, GError **error);
