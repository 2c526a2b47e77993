#include "output/format.h"

#include <glib.h>
#include <string.h>

#include "output/writers.h"

const FormatInfo FORMATS[] = {
    [FORMAT_FOLDED] = { "folded", ".folded", .write = folded_write },
    [FORMAT_TABLE] = { "table", ".txt", .write = profile_table_write },
    [FORMAT_SVG] = { "svg", ".svg", .write = flame_write },
    [FORMAT_SPEEDSCOPE] = { "speedscope", ".speedscope.json", .write = speedscope_write,
                            .needs_timeline = true },
    [FORMAT_PPROF] = { "pprof", ".pb.gz", .write = pprof_write, .is_binary = true },
    [FORMAT_CHROME] = { "chrome", ".trace.json", .write = NULL }, /* `trace` writes it from calls */
    [FORMAT_JSON] = { "json", ".json", .write = profile_table_write },
    [FORMAT_MARKDOWN] = { "markdown", ".md", .write = profile_table_write },
    [FORMAT_FIREFOX] = { "firefox", ".json.gz", .write = firefox_write, .is_binary = true,
                         .needs_timeline = true },
    { 0 },
};
G_STATIC_ASSERT(G_N_ELEMENTS(FORMATS) <= MAX_FORMATS);

bool format_of_path(const char *path, Format *format)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    size_t longest = 0;
    for (Format candidate = 0; FORMATS[candidate].name; candidate++) {
        const char *ending = FORMATS[candidate].ending;
        if (g_str_has_suffix(lower, ending) && strlen(ending) > longest) {
            longest = strlen(ending);
            *format = candidate;
        }
    }
    return longest > 0;
}
