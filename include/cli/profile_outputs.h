/* Everything that a command writes about a profile: -o, --format, how much detail, --save and
 * --stats. In order: new, parse the options, open, touch the target, add samples, write. If the
 * run never starts, leave out the last step, and existing files stay as they were. */
#pragma once

#include "cli/filter_options.h"
#include "cli/outputs.h"
#include "output/profile_table.h"

typedef struct ProfileOutputs ProfileOutputs;

/* Adds the options. `allowed` and `default_format` are as for outputs_new(). */
ProfileOutputs *profile_outputs_new(Options *options, FormatSet allowed, Format default_format);
void profile_outputs_free(ProfileOutputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileOutputs, profile_outputs_free)

/* Before parsing: offers these filters too. They leave the file of --save whole. */
void profile_outputs_add_filters(ProfileOutputs *outputs, Options *options, FilterKinds kinds);

bool profile_outputs_want_slowest(const ProfileOutputs *outputs);

/* Once open: borrows the profile, or the part of it that --time asks for. */
const Profile *profile_outputs_span(const ProfileOutputs *outputs);

/* Once open: borrows the filter of stacks and frames. */
Filter *profile_outputs_filter(const ProfileOutputs *outputs);

/* Checks the options, claims the files, and listens to `profile`, which has no samples yet. */
bool profile_outputs_open(ProfileOutputs *outputs, Profile *profile, GError **error);

/* Once open: leaves the file of --save alone until the outputs are written. For samples that come
 * from files, which may yet turn out to be bad. */
bool profile_outputs_defer_recording(ProfileOutputs *outputs, GError **error);

/* Borrows the files, for outputs_include() and outputs_protect_input(). */
Outputs *profile_outputs_files(ProfileOutputs *outputs);

/* Once open: what the options ask of a table in `format`. */
TableStyle profile_outputs_table_style(const ProfileOutputs *outputs, Format format);

/* Leaves `formats` to a writer of the command's own. */
void profile_outputs_override(ProfileOutputs *outputs, FormatSet formats, OutputWriter writer,
                              void *data);

/* Once the run's summary is filled in: writes every output, even after one has failed. It adds to
 * an `error` that is set already. */
bool profile_outputs_write(ProfileOutputs *outputs, GError **error);
