#include "commands/annotate/objdump.h"

#include <inttypes.h>

#include "elf/rom.h"
#include "profile/source_text.h"

/* The host's own objdump seldom knows Arm. */
static const char *const PROGRAMS[] = { "arm-none-eabi-objdump", "arm-zephyr-eabi-objdump",
                                        "llvm-objdump", "rust-objdump" };

#define HINT "\nhint: for the instructions' text, install %s or name one with --objdump"

static char *find_program(void)
{
    char *path = NULL;
    for (size_t i = 0; !path && i < G_N_ELEMENTS(PROGRAMS); i++)
        path = g_find_program_in_path(PROGRAMS[i]);
    return path;
}

/* A new copy without <symbol+0x12>, which adds little to an address and can fill lines. */
static char *tidy(const char *instruction)
{
    GString *text = g_string_new(instruction);
    const char *symbol = strstr(instruction, " <"),
               *offset = symbol ? g_strrstr(symbol, "+0x") : NULL;
    const char *end = offset ? strchr(offset, '>') : NULL;
    if (end)
        g_string_erase(text, symbol - instruction, end + 1 - symbol);
    g_autofree char *plain = g_string_free(text, FALSE);
    return expand_tabs(plain);
}

/* GNU and LLVM both write an instruction as " 8000124:\tadds\tr0, #1". */
static void parse(const char *output, GHashTable *texts)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *end;
        uint64_t address = g_ascii_strtoull(*line, &end, 16);
        if (end != *line && *end == ':' && address <= UINT32_MAX)
            g_hash_table_insert(texts, GUINT_TO_POINTER(address), tidy(g_strstrip(end + 1)));
    }
}

static bool disassemble(const char *program, const Image *image, const Symbol *function,
                        GHashTable *texts, GError **error)
{
    const Segment *segment = image_segment_at(image, function->range.address);
    if (!segment || function->file == ROM_FILE)
        return true;
    /* An absolute path cannot be taken for an option or a response file. */
    g_autofree char *path = g_canonicalize_filename(image_file(image, function->file)->path, NULL);
    g_autofree char *section = g_strconcat("--section=", segment->name, NULL);
    g_autofree char *start = g_strdup_printf("--start-address=0x%x", function->range.address);
    g_autofree char *stop =
        g_strdup_printf("--stop-address=0x%" PRIx64, range_end(function->range));
    const char *argv[] = { program, "-d",  "-z", "-C", "--no-show-raw-insn",
                           section, start, stop, path, NULL };
    g_autofree char *output = NULL, *messages = NULL;
    g_autoptr(GError) cause = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)(uintptr_t)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                      &output, &messages, &status, &cause) ||
        status != 0)
        return fail(error, FAILURE_INPUT, "%s failed: %.300s" HINT, program,
                    cause       ? cause->message
                    : *messages ? g_strstrip(messages)
                                : "it gave no reason",
                    PROGRAMS[0]);
    parse(output, texts);
    return true;
}

bool objdump_disassemble(const char *program, const Image *image, const GPtrArray *functions,
                         GHashTable *texts, GError **error)
{
    g_autofree char *found = program ? g_strdup(program) : find_program();
    if (!found)
        return fail(error, FAILURE_INPUT, "no objdump for Arm is in PATH" HINT, PROGRAMS[0]);
    for (guint i = 0; i < functions->len; i++)
        if (!disassemble(found, image, functions->pdata[i], texts, error))
            return false;
    return true;
}
