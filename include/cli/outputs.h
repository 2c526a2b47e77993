/* The options -o and --format, and the files that they name.
 *
 *     g_autoptr(Outputs) outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
 *     command_parse(...) && outputs_open(outputs, error) && do_the_work(...) &&
 *         outputs_write_table(outputs, table, error)
 */
#pragma once

#include "cli/options.h"
#include "cli/output_file.h"
#include "output/table.h"

typedef struct Outputs Outputs;

/* For `default_format`: write nothing unless an option asks for it. */
#define FORMAT_NONE MAX_FORMATS

/* Adds the options. With neither of them given, stdout gets the format `default_format`. */
Outputs *outputs_new(Options *options, FormatSet allowed, Format default_format);
void outputs_free(Outputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

/* Before opening: replaces the default format, if there is one. */
void outputs_prefer(Outputs *outputs, Format format);

/* After parsing and before the work: checks the options and claims the files. */
bool outputs_open(Outputs *outputs, GError **error);

/* Claims one more file, which the caller borrows and writes. It must differ from the others. */
OutputFile *outputs_claim(Outputs *outputs, const char *path, GError **error);

/* Fails if an output would overwrite the input file at `path`. */
bool outputs_protect_input(const Outputs *outputs, const char *path, GError **error);

/* For a run that got nothing: no file that has content will be replaced. If there is one, it fails
 * with FAILURE_NO_DATA, so that no script takes it for new. It adds to an `error` that is set
 * already.
 */
bool outputs_keep_old(Outputs *outputs, GError **error);

bool outputs_include(const Outputs *outputs, Format format);
bool outputs_need_timeline(const Outputs *outputs);

/* Need not check its writes: the stream's state is looked at afterwards. */
typedef void (*OutputWriter)(Format format, FILE *stream, void *data);

/* Writes every output, even after one has failed. It adds each that did to `error`, which may be
 * set already. */
bool outputs_write(Outputs *outputs, OutputWriter writer, void *data, GError **error);
bool outputs_write_table(Outputs *outputs, const Table *table, GError **error);
