#include "profile/names.h"

#include <string.h>

#include "profile/namesakes.h"
#include "profile/short_name.h"

static bool ends_in(const char *name, const char *typed)
{
    if (!g_str_has_suffix(name, typed))
        return false;
    size_t start = strlen(name) - strlen(typed);
    return start == 0 || name[start - 1] == ':';
}

static bool shortens_to(const char *name, NameParts parts, const char *typed)
{
    g_autofree char *plain = short_name(name, parts, false);
    g_autofree char *async = short_name(name, parts, true);
    return ends_in(plain, typed) || ends_in(async, typed);
}

/* A label's number depends on the other names. */
static char *without_number(const char *typed)
{
    const char *number = g_strrstr(typed, " #");
    return g_strndup(typed, number ? (size_t)(number - typed) : strlen(typed));
}

bool name_answers_to(const char *name, const char *typed)
{
    g_autofree char *text = without_number(typed);
    if (ends_in(name, typed) || shortens_to(name, KEEP_PATHS, text))
        return true;
    /* Only what stands in brackets has many spellings. */
    for (NameParts parts = 0; strchr(text, '<') && parts < KEEP_ALL; parts += KEEP_TRAIT)
        if (shortens_to(name, parts | KEEP_TWO_SCOPES, text))
            return true;
    return false;
}

bool frame_answers_to(const ProfileFrame *frame, const char *typed)
{
    g_autofree char *text = without_number(typed);
    for (const char *at = strpbrk(text, " ("); at; at = strpbrk(at + 1, " (")) {
        g_autofree char *name = g_strndup(text, at - text);
        if (qualifier_fits(at, &frame->definition) && name_answers_to(frame->name, name))
            return true;
    }
    return name_answers_to(frame->name, typed);
}
