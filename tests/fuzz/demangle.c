/* Any symbol gets a name of bounded length. */
#include "elf/demangle.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const SCHEMES[] = { "_Z", "_ZN3app", "_R", "_RINvC3app" };
    g_autofree char *text = g_strndup((const char *)data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(SCHEMES); i++) {
        g_autofree char *raw_name = g_strconcat(SCHEMES[i], text, NULL);
        g_autofree char *name = demangle(raw_name);
        g_assert(*name && strlen(name) <= DEMANGLE_MAX_BYTES);
    }
    return 0;
}
