#include "cli/idle_option.h"

#include "base/suggest.h"
#include "cli/command.h"
#include "cli/function_name.h"
#include "elf/source.h"
#include "elf/symbols.h"

void idle_option_add(IdleOption *idle, Options *options, OptionSection section)
{
    const GOptionEntry entries[] = {
        { "idle", 0, 0, G_OPTION_ARG_STRING_ARRAY, &idle->functions,
          "Time in this function and what it calls is idle; repeatable", "FUNCTION" },
        { 0 },
    };
    options_add(options, section, entries);
}

/* The name that frames have for it; NULL if there is no such function. */
static const char *shown_name(const Image *image, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, name);
    const Symbol *function =
        symbol && symbol->is_function ? image_function_at(image, symbol->range.address) : NULL;
    if (function)
        return symbol_name(image, function);
    return image_declares_function(image, name) ? name : NULL;
}

bool idle_option_apply(IdleOption *idle, const Image *image, Profile *profile, GError **error)
{
    for (char **name = idle->functions; name && *name; name++) {
        const char *whole = *name;
        if (image && !function_name_expand(image, "--idle", &whole, error))
            return false;
        const char *shown = image ? shown_name(image, whole) : whole;
        if (!shown) {
            g_autofree char *hint = image_function_hint(image, *name);
            return fail(error, FAILURE_INPUT,
                        "--idle: %s has no function called '%s'\n%s"
                        "hint: give the name as a profile shows it",
                        image_file(image, 0)->path, *name, hint);
        }
        profile_add_idle_function(profile, *name);
        profile_add_idle_function(profile, shown);
        idle->are_checked = image;
    }
    return true;
}

static void warn_if_unseen(const Profile *profile, const char *name)
{
    Suggestion suggestion = { .typed = name };
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const ProfileFrame *frame = profile_frame(profile, id);
        if (frame->role != ROLE_FUNCTION)
            continue;
        if (g_str_equal(frame->name, name))
            return;
        suggestion_consider(&suggestion, frame->name);
    }
    g_autofree char *hint = suggestion_hint(&suggestion);
    command_warn("--idle: no sample is in a function called '%s'\n%s"
                 "hint: give the whole name, as folded stacks have it, or add --elf",
                 name, hint);
}

void idle_option_finish(const IdleOption *idle, Profile *profile)
{
    profile_edit_run(profile)->idle_named |= idle->are_checked;
    for (char **name = idle->functions; name && *name && !idle->are_checked; name++)
        warn_if_unseen(profile, *name);
}
