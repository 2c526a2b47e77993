#include "profile/origin.h"

#include <string.h>

static const char *const STANDARD_SCOPES[] = {
    "core::", "alloc::", "std::", "compiler_builtins::", "__gnu_cxx::", NULL,
};

/* Crates that projects often keep a copy of, in a folder of any name. */
static const char *const LIBRARY_SCOPES[] = {
    "cortex_m::",
    "cortex_m_rt::",
    "critical_section::",
    "defmt::",
    "embassy_executor::",
    "embassy_futures::",
    "embassy_sync::",
    "embassy_time::",
    "embassy_time_driver::",
    "embassy_time_queue_utils::",
    "heapless::",
    "rtic::",
    NULL,
};

/* Paths are compared in lower case, with slashes, and with one in front. */
static const char *const STANDARD_PATHS[] = {
    "/library/core/src/", "/library/alloc/src/", "/library/std/src/",
    "/library/stdarch/",  "/compiler-builtins/", "/compiler_builtins-",
    "/include/c++/",      "/newlib/c++/",        NULL,
};

static const char *const INTRINSIC_PATHS[] = {
    "/cmsis_gcc", "/cmsis_armc", "/cmsis_clang", "/cmsis_iccarm", "/cmsis_tiarm",
    "/core_cm",   "/core_armv8", "/arm_acle.h",  "/arm_mve.h",    NULL,
};

/* clang-format off */
static const char *const LIBRARY_PATHS[] = {
    /* Package managers, and copies of others' code in a project */
    "cargo/registry/", "cargo/git/", "/.platformio/", "arduino15/", "/_deps/", "/vendor/",
    "/third_party/", "/third-party/", "/thirdparty/", "/middlewares/",
    /* Toolchains */
    "/usr/include/", "/usr/lib/", "/arm-none-eabi/", "/newlib/", "/picolibc", "/libgcc/",
    "/libstdc++",
    /* Kernels */
    "/freertos-kernel/", "/freertos/source/", "/threadx/common/", "/threadx/ports/",
    "/cmsis-rtx/", "/zephyr/arch/", "/zephyr/drivers/", "/zephyr/include/", "/zephyr/kernel/",
    "/zephyr/lib/", "/zephyr/soc/", "/zephyr/subsys/", "/embassy/embassy-",
    /* Vendors */
    "/cmsis/", "/cmsis-dsp/", "_hal_driver/", "pico-sdk/", "/modules/hal/", "/nrfx/",
    NULL,
};
/* clang-format on */

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

static bool path_has_any(const char *path, const char *const *parts)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_autofree char *plain = g_strdelimit(g_strconcat("/", lower, NULL), "\\", '/');
    for (; *parts; parts++)
        if (strstr(plain, *parts))
            return true;
    return false;
}

static bool begins_with_scope(const char *name)
{
    const char *end = name + strcspn(name, ":<(");
    return end > name && g_str_has_prefix(end, "::");
}

/* Neither the name nor the file is enough. A C++ program may have a namespace `core`, and a
 * function may have lines from a macro in a standard header. */
static bool is_standard(const ProfileFrame *frame)
{
    const char *name = frame->name, *file = frame->file;
    if (!file)
        return has_any_prefix(name + (*name == '<'), STANDARD_SCOPES);
    if (g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "__gnu_cxx::"))
        return true;
    if (g_str_has_prefix(name, "__") && path_has_any(file, INTRINSIC_PATHS))
        return true;
    return (has_any_prefix(name, STANDARD_SCOPES) || !begins_with_scope(name)) &&
           path_has_any(file, STANDARD_PATHS);
}

bool frame_is_helper(const ProfileFrame *frame)
{
    return frame->inlined && is_standard(frame);
}

bool frame_is_library(const ProfileFrame *frame)
{
    return is_standard(frame) ||
           has_any_prefix(frame->name + (*frame->name == '<'), LIBRARY_SCOPES) ||
           (frame->file && path_has_any(frame->file, LIBRARY_PATHS));
}

static bool ends_with(const char *name, size_t length, const char *end)
{
    return length >= strlen(end) && strncmp(name + length - strlen(end), end, strlen(end)) == 0;
}

/* Takes off the brackets that the first `length` bytes end in, such as "()", if they do. */
static size_t without_brackets(const char *name, size_t length, const char *brackets)
{
    if (!ends_with(name, length, brackets + 1) || ends_with(name, length, "operator()"))
        return length;
    for (size_t at = length, depth = 0; at-- > 0;) {
        depth += name[at] == brackets[1];
        if (name[at] == brackets[0] && --depth == 0)
            return at;
    }
    return length;
}

/* For f(int)::{lambda(int)#1}::operator(), or Clang's f(int)::$_0::operator(). The frame of f
 * itself has no parameters. */
static size_t lambda_parent_length(const char *name, size_t length)
{
    length = without_brackets(name, length, "<>");
    if (!ends_with(name, length, "::operator()"))
        return 0;
    length -= strlen("::operator()");
    bool braced = ends_with(name, length, "}");
    const char *type = g_strrstr_len(name, (gssize)length, braced ? "::{" : "::");
    if (!type || !g_str_has_prefix(type, braced ? "::{lambda" : "::$_"))
        return 0;
    length = type - name;
    length -= ends_with(name, length, " const") ? strlen(" const") : 0;
    return without_brackets(name, length, "()");
}

size_t closure_parent_length(const char *name, size_t length)
{
    static const char *const RUST_CLOSURES[] = { "::{{closure}}", "::{closure#", "::{async_",
                                                 NULL };
    if (!ends_with(name, length, "}"))
        return lambda_parent_length(name, length);
    const char *last = g_strrstr_len(name, (gssize)length, "::{");
    return last && has_any_prefix(last, RUST_CLOSURES) ? (size_t)(last - name) : 0;
}

bool is_closure_of(const char *name, const char *function)
{
    size_t length = strlen(name);
    for (int i = 0; i < MAX_CLOSURE_NESTING && (length = closure_parent_length(name, length)); i++)
        if (length == strlen(function))
            return g_str_has_prefix(name, function);
    return false;
}
