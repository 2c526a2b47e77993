#include "commands/stack/worst_case.h"

#include "cli/command.h"
#include "cli/values.h"
#include "commands/stack/bytes.h"
#include "commands/stack/usage.h"
#include "elf/symbols.h"
#include "profile/reader.h"

enum { CLAIM_KINDS = CLAIM_PRIORITY + 1, MAX_NESTING = 128 };

static const struct {
    const char *option, *example;
    uint32_t min, max;
} FORMS[CLAIM_KINDS] = {
    [CLAIM_TASK] = { "--task", "blink, or blink=512 with the size of its stack", 1,
                     STACK_USAGE_MAX_BYTES },
    [CLAIM_CALLS] = { "--calls", "dispatch=on_rx,on_tx, or dispatch= if it calls none", 0, 0 },
    [CLAIM_RECURSION] = { "--recursion", "walk=8, with a number from 1 to 65535", 1, UINT16_MAX },
    [CLAIM_DEPTH] = { "--assume", "qsort=256, with a number of bytes", 0, STACK_USAGE_MAX_BYTES },
    [CLAIM_PRIORITY] = { "--priority", "UART0_Handler=3, with a number from 0 to 255", 0,
                         UINT8_MAX },
};

struct WorstCase {
    gboolean is_all;
    char **claims[CLAIM_KINDS];
    char **recordings;
    char *nesting;
    BoundSetup setup;
    Bounds *bounds;
};

static void claim_clear(void *data)
{
    Claim *claim = data;
    g_free(claim->text);
    g_free(claim->function);
    g_strfreev(claim->callees);
}

WorstCase *worst_case_new(Options *options)
{
    WorstCase *worst_case = g_new0(WorstCase, 1);
    char ***claims = worst_case->claims;
    const GOptionEntry entries[] = {
        { "static", 0, 0, G_OPTION_ARG_NONE, &worst_case->is_all,
          "Give the worst case from the ELF alone, with no target", NULL },
        { "task", 0, 0, G_OPTION_ARG_STRING_ARRAY, &claims[CLAIM_TASK],
          "Bound a task with this entry and stack; repeatable", "FUNCTION[=BYTES]" },
        { "calls", 0, 0, G_OPTION_ARG_STRING_ARRAY, &claims[CLAIM_CALLS],
          "Its pointers lead only to these; repeatable", "FUNCTION=CALLEE,..." },
        { "calls-from", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &worst_case->recordings,
          "Take calls through pointers from a recording; repeatable", "FILE" },
        { "recursion", 0, 0, G_OPTION_ARG_STRING_ARRAY, &claims[CLAIM_RECURSION],
          "It is at most N calls deep in itself; repeatable", "FUNCTION=N" },
        { "assume", 0, 0, G_OPTION_ARG_STRING_ARRAY, &claims[CLAIM_DEPTH],
          "It takes at most this, with its callees; repeatable", "FUNCTION=BYTES" },
        { "priority", 0, 0, G_OPTION_ARG_STRING_ARRAY, &claims[CLAIM_PRIORITY],
          "Handlers of equal priority do not nest; repeatable", "HANDLER=N" },
        { "nesting", 0, 0, G_OPTION_ARG_STRING, &worst_case->nesting,
          "At most N handlers nest, beside HardFault and NMI", "N" },
        { 0 },
    };
    options_add(options, SECTION_COMMAND, entries);
    worst_case->setup.claims = g_array_new(FALSE, FALSE, sizeof(Claim));
    g_array_set_clear_func(worst_case->setup.claims, claim_clear);
    return worst_case;
}

void worst_case_free(WorstCase *worst_case)
{
    g_clear_pointer(&worst_case->bounds, bounds_free);
    g_clear_pointer(&worst_case->setup.seen_calls, g_hash_table_unref);
    g_array_unref(worst_case->setup.claims);
    g_free(worst_case);
}

bool worst_case_is_all(const WorstCase *worst_case)
{
    return worst_case->is_all;
}

const char *worst_case_option(const WorstCase *worst_case)
{
    for (ClaimKind kind = 0; kind < (int)CLAIM_KINDS; kind++)
        if (worst_case->claims[kind])
            return FORMS[kind].option;
    return worst_case->recordings ? "--calls-from" : worst_case->nesting ? "--nesting" : NULL;
}

/* Names in C++ and Rust have commas within their brackets. */
static char **split_names(const char *text)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    int depth = 0;
    for (const char *start = text, *at = text; *start; at++) {
        depth += (*at == '<' || *at == '(') - (depth && (*at == '>' || *at == ')'));
        if (*at && (*at != ',' || depth))
            continue;
        g_autofree char *name = g_strndup(start, at - start);
        g_strv_builder_add(names, g_strstrip(name));
        start = at + (*at != '\0');
    }
    return g_strv_builder_end(names);
}

static bool parse_claim(ClaimKind kind, const char *text, GArray *claims, GError **error)
{
    const char *equals = kind == CLAIM_CALLS ? strchr(text, '=') : strrchr(text, '=');
    Claim claim = { .kind = kind,
                    .text = g_strdup_printf("%s %s", FORMS[kind].option, text),
                    .function = equals ? g_strndup(text, equals - text) : g_strdup(text) };
    bool is_valid = equals || kind == CLAIM_TASK;
    if (equals && kind == CLAIM_CALLS)
        claim.callees = split_names(equals + 1);
    else if (equals)
        is_valid = parse_number(equals + 1, &claim.number) && claim.number >= FORMS[kind].min &&
                   claim.number <= FORMS[kind].max;
    g_array_append_val(claims, claim);
    return (is_valid && *claim.function) ||
           fail(error, FAILURE_INPUT, "%s cannot be '%s'\nhint: write it as %s", FORMS[kind].option,
                text, FORMS[kind].example);
}

static void note_call(GHashTable *seen_calls, const char *caller, const char *callee)
{
    GHashTable *callees = g_hash_table_lookup(seen_calls, caller);
    if (!callees) {
        callees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(seen_calls, g_strdup(caller), callees);
    }
    if (!g_hash_table_contains(callees, callee))
        g_hash_table_add(callees, g_strdup(callee));
}

static void note_calls(GHashTable *seen_calls, const Profile *profile, const ProfileStack *stack)
{
    const char *caller = "";
    for (size_t i = 0; i < stack->depth; i++) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        if (frame->inlined)
            continue;
        note_call(seen_calls, caller, frame->name);
        caller = frame->name;
    }
}

static bool read_recording(BoundSetup *setup, const Image *image, const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    if (!reader_read(&(Reader){ .profile = profile, .warn = command_warn }, path, error))
        return false;
    if (!setup->seen_calls)
        setup->seen_calls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                  (GDestroyNotify)g_hash_table_unref);
    bool has_call = false;
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        note_calls(setup->seen_calls, profile, stack);
        const ProfileFrame *caller =
            stack->depth > 1 ? profile_frame(profile, stack->frames[stack->depth - 2]) : NULL;
        has_call = has_call || (caller && image_find_symbol(image, caller->name));
    }
    return has_call || fail(error, FAILURE_INPUT,
                            "%s shows no call by a function of this firmware\n"
                            "hint: record whole stacks of it, best with `sample --mode count`",
                            path);
}

static bool read_setup(WorstCase *worst_case, const Image *image, const Outputs *outputs,
                       GError **error)
{
    BoundSetup *setup = &worst_case->setup;
    uint64_t nesting = 0;
    if (!value_count("--nesting", worst_case->nesting, 1, MAX_NESTING, &nesting, error))
        return false;
    setup->nesting = nesting;
    for (ClaimKind kind = 0; kind < (int)CLAIM_KINDS; kind++)
        for (char **text = worst_case->claims[kind]; text && *text; text++)
            if (!parse_claim(kind, *text, setup->claims, error))
                return false;
    for (char **path = worst_case->recordings; path && *path; path++)
        if (!outputs_protect_input(outputs, *path, error) ||
            !read_recording(setup, image, *path, error))
            return false;
    return true;
}

const Bounds *worst_case_find(WorstCase *worst_case, const Image *image, const Outputs *outputs,
                              GError **error)
{
    if (read_setup(worst_case, image, outputs, error))
        worst_case->bounds = bounds_new(image, &worst_case->setup, error);
    return worst_case->bounds;
}
