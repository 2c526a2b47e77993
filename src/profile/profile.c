#include "profile/profile.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

typedef struct {
    ProfileFrame frame; /* first, so that a bare frame serves as a key */
    FrameId id;
} FrameEntry;

typedef struct {
    ProfileStack stack; /* likewise */
    StackId id;
    FrameId frames[];
} StackEntry;

struct Profile {
    Run run;
    GStringChunk *strings;
    GPtrArray *frames; /* FrameEntry, by id */
    GPtrArray *stacks; /* StackEntry, by id */
    GHashTable *frame_set;
    GHashTable *stack_set;
    GHashTable *idle_functions; /* their names, which are in `strings` */
    bool has_tasks;
    GArray *listeners;
    bool wants_addresses;
    json_t *fingerprints;
    json_t *costliest_calls;
    double weight;
    double idle_weight;
    uint64_t idle_before_pass;
    double off_cpu_weight;
    bool ignores_off_cpu;
    const Profile *source; /* of an excerpt, or NULL */
    ExcerptKind excerpt;
    char *filter_text;
};

/* The argument of a task or a core follows its text. */
static const char *const MARKERS[] = {
    [ROLE_TRUNCATED] = "[truncated]", [ROLE_INTERRUPT] = "[interrupt]", [ROLE_SLEEP] = "[sleep]",
    [ROLE_UNKNOWN] = "[unknown]",     [ROLE_TASK] = "[task ",           [ROLE_CORE] = "[core ",
    [ROLE_READY] = "[ready]",         [ROLE_WAITING] = "[waiting]",
};

static guint mix(guint hash, guint value)
{
    hash = (hash ^ value) * 0x9E3779B1u;
    return hash ^ hash >> 15;
}

static guint hash_frame(gconstpointer key)
{
    const ProfileFrame *frame = key;
    return mix(g_str_hash(frame->name), frame->line);
}

static bool definitions_equal(const Definition *a, const Definition *b)
{
    return a->line == b->line && g_strcmp0(a->file, b->file) == 0 &&
           g_strcmp0(a->parameters, b->parameters) == 0;
}

static gboolean frames_equal(gconstpointer left, gconstpointer right)
{
    const ProfileFrame *a = left, *b = right;
    return a->line == b->line && a->inlined == b->inlined && a->role == b->role &&
           g_str_equal(a->name, b->name) && g_strcmp0(a->file, b->file) == 0 &&
           definitions_equal(&a->definition, &b->definition);
}

static guint hash_stack(gconstpointer key)
{
    const ProfileStack *stack = key;
    guint hash = 1;
    for (size_t i = 0; i < stack->depth; i++)
        hash = mix(hash, stack->frames[i]);
    return hash;
}

static gboolean stacks_equal(gconstpointer left, gconstpointer right)
{
    const ProfileStack *a = left, *b = right;
    return a->depth == b->depth && memcmp(a->frames, b->frames, a->depth * sizeof(FrameId)) == 0;
}

Profile *profile_new(void)
{
    Profile *profile = g_new0(Profile, 1);
    profile->strings = g_string_chunk_new(4096);
    profile->frames = g_ptr_array_new_with_free_func(g_free);
    profile->stacks = g_ptr_array_new_with_free_func(g_free);
    profile->frame_set = g_hash_table_new(hash_frame, frames_equal);
    profile->stack_set = g_hash_table_new(hash_stack, stacks_equal);
    profile->idle_functions = g_hash_table_new(g_str_hash, g_str_equal);
    profile->listeners = g_array_new(FALSE, FALSE, sizeof(ProfileListener));
    profile->fingerprints = json_array();
    profile->costliest_calls = json_object();
    return profile;
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    run_clear(&profile->run);
    g_hash_table_unref(profile->frame_set);
    g_hash_table_unref(profile->stack_set);
    g_hash_table_unref(profile->idle_functions);
    g_ptr_array_unref(profile->frames);
    g_ptr_array_unref(profile->stacks);
    g_array_unref(profile->listeners);
    json_decref(profile->fingerprints);
    json_decref(profile->costliest_calls);
    g_string_chunk_free(profile->strings);
    g_free(profile->filter_text);
    g_free(profile);
}

Profile *profile_new_excerpt(const Profile *source, ExcerptKind kind, const char *text)
{
    Profile *profile = profile_new();
    profile->source = source;
    profile->excerpt = kind;
    g_autofree char *printable = text ? text_printable(text) : NULL;
    profile->filter_text = source->filter_text
                               ? g_strjoin(" ", source->filter_text, printable, NULL)
                               : g_steal_pointer(&printable);
    return profile;
}

const char *profile_filter_text(const Profile *profile)
{
    return profile->filter_text;
}

const Profile *profile_unfiltered(const Profile *profile)
{
    return profile->excerpt == EXCERPT_STACKS ? profile_unfiltered(profile->source) : profile;
}

Run *profile_edit_run(Profile *profile)
{
    return &profile->run;
}

const Run *profile_run(const Profile *profile)
{
    return &profile->run;
}

static const char *keep_printable(Profile *profile, const char *text)
{
    g_autofree char *printable = text ? text_printable(text) : NULL;
    return text ? g_string_chunk_insert_const(profile->strings, printable) : NULL;
}

void profile_add_idle_function(Profile *profile, const char *name)
{
    g_hash_table_add(profile->idle_functions, (void *)(uintptr_t)keep_printable(profile, name));
}

FrameRole frame_role_of_name(const char *name)
{
    for (FrameRole role = ROLE_TRUNCATED; role < G_N_ELEMENTS(MARKERS); role++)
        if (g_str_has_prefix(name, MARKERS[role]) && g_str_has_suffix(name, "]"))
            return role;
    return ROLE_FUNCTION;
}

FrameId profile_intern_frame(Profile *profile, ProfileFrame frame)
{
    /* Nearly every frame is known and printable already, and needs no copy. */
    FrameEntry *entry = g_hash_table_lookup(profile->frame_set, &frame);
    if (entry)
        return entry->id;
    frame.role = *frame.name ? frame.role : ROLE_UNKNOWN;
    frame.name = keep_printable(profile, *frame.name ? frame.name : MARKERS[ROLE_UNKNOWN]);
    frame.file = keep_printable(profile, frame.file);
    frame.definition.file = keep_printable(profile, frame.definition.file);
    frame.definition.parameters = keep_printable(profile, frame.definition.parameters);
    entry = g_hash_table_lookup(profile->frame_set, &frame);
    if (!entry) {
        frame.idle |= frame.role == ROLE_FUNCTION &&
                      g_hash_table_contains(profile->idle_functions, frame.name);
        profile->has_tasks |= frame.role == ROLE_TASK;
        entry = g_new(FrameEntry, 1);
        *entry = (FrameEntry){ frame, profile->frames->len };
        g_ptr_array_add(profile->frames, entry);
        g_hash_table_add(profile->frame_set, entry);
    }
    return entry->id;
}

FrameId profile_marker_frame(Profile *profile, FrameRole role)
{
    return profile_intern_frame(profile, (ProfileFrame){ .name = MARKERS[role], .role = role });
}

FrameId profile_task_frame(Profile *profile, const char *name, bool idle)
{
    g_autofree char *marker = g_strconcat(MARKERS[ROLE_TASK], name, "]", NULL);
    return profile_intern_frame(profile,
                                (ProfileFrame){ .name = marker, .idle = idle, .role = ROLE_TASK });
}

FrameId profile_core_frame(Profile *profile, unsigned core)
{
    g_autofree char *marker = g_strdup_printf("%s%u]", MARKERS[ROLE_CORE], core);
    return profile_intern_frame(profile, (ProfileFrame){ .name = marker, .role = ROLE_CORE });
}

static void classify_stack(const Profile *profile, ProfileStack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        if (frame->role == ROLE_TRUNCATED)
            stack->truncated = true;
        else if (frame->role == ROLE_INTERRUPT)
            stack->idle = false;
        else if (frame->role == ROLE_SLEEP || frame->idle)
            stack->idle = true;
        else if (frame->role == ROLE_READY || frame->role == ROLE_WAITING)
            stack->off_cpu = true;
    }
}

StackId profile_intern_stack(Profile *profile, const FrameId *frames, size_t depth)
{
    ProfileStack key = { .frames = frames, .depth = depth };
    StackEntry *entry = g_hash_table_lookup(profile->stack_set, &key);
    if (entry)
        return entry->id;
    entry = g_malloc(sizeof *entry + depth * sizeof *frames);
    memcpy(entry->frames, frames, depth * sizeof *frames);
    entry->stack = (ProfileStack){ .frames = entry->frames, .depth = depth };
    entry->id = profile->stacks->len;
    classify_stack(profile, &entry->stack);
    g_ptr_array_add(profile->stacks, entry);
    g_hash_table_add(profile->stack_set, entry);
    return entry->id;
}

void profile_add_sample(Profile *profile, ProfileSample sample)
{
    ProfileStack *stack = g_ptr_array_index(profile->stacks, sample.stack);
    if (stack->off_cpu && profile->ignores_off_cpu)
        return;
    stack->weight += sample.weight;
    stack->calls += sample.calls;
    profile->weight += sample.weight;
    if (stack->off_cpu)
        profile->off_cpu_weight += sample.weight;
    else if (stack->idle)
        profile->idle_weight += sample.weight;

    /* A line of a folded file stands for many samples. */
    uint64_t count = profile->run.mode == MODE_TRACE ? 1 : (uint64_t)llround(sample.weight);
    if (!stack->off_cpu)
        profile->run.samples += count;
    if (!stack->off_cpu && stack->idle)
        profile->run.idle_samples += count;
    if (!stack->off_cpu && stack->truncated)
        profile->run.truncated += count;

    for (guint i = 0; i < profile->listeners->len; i++) {
        const ProfileListener *listener = &g_array_index(profile->listeners, ProfileListener, i);
        if (listener->sample)
            listener->sample(listener->data, &sample);
    }
}

void profile_add_pass(Profile *profile, ProfilePass pass)
{
    Run *run = &profile->run;
    uint64_t idle = run->idle_samples - profile->idle_before_pass;
    if (!profile->source)
        pass.idle = run->mode == MODE_COUNT ? MIN(idle, pass.cost) : 0;
    profile->idle_before_pass = run->idle_samples;
    if (pass_is_timed(&pass)) {
        run->costed_passes++;
        run->pass_cost_sum += pass.cost;
    }
    if (pass_is_timed(&pass) || pass.cost) {
        if (!run->pass_costs)
            run->pass_costs = pass_costs_new();
        pass_costs_add(run->pass_costs, pass.cost - pass.idle, pass.doubt);
    }
    for (guint i = 0; i < profile->listeners->len; i++) {
        const ProfileListener *listener = &g_array_index(profile->listeners, ProfileListener, i);
        if (listener->pass)
            listener->pass(listener->data, &pass);
    }
}

void profile_note_call(Profile *profile, const char *function, uint64_t cost, bool is_partial)
{
    const char *name = keep_printable(profile, function);
    const json_t *known = json_object_get(profile->costliest_calls, name);
    json_int_t max = MAX((json_int_t)cost, json_integer_value(json_object_get(known, "cost")));
    is_partial |= json_is_true(json_object_get(known, "partial"));
    json_object_set_new(profile->costliest_calls, name,
                        json_pack("{sI sb}", "cost", max, "partial", is_partial));
}

json_t *profile_costliest_calls(const Profile *profile)
{
    return profile->costliest_calls;
}

void profile_add_fingerprint(Profile *profile, json_t *fingerprint)
{
    json_array_append_new(profile->fingerprints, fingerprint);
}

const json_t *profile_fingerprints(const Profile *profile)
{
    return profile->fingerprints;
}

size_t profile_frame_count(const Profile *profile)
{
    return profile->frames->len;
}

const ProfileFrame *profile_frame(const Profile *profile, FrameId id)
{
    return g_ptr_array_index(profile->frames, id);
}

size_t profile_stack_count(const Profile *profile)
{
    return profile->stacks->len;
}

const ProfileStack *profile_stack(const Profile *profile, StackId id)
{
    return g_ptr_array_index(profile->stacks, id);
}

double profile_weight(const Profile *profile)
{
    return profile->weight;
}

double profile_cpu_weight(const Profile *profile)
{
    return profile->weight - profile->off_cpu_weight;
}

double profile_share_base(const Profile *profile)
{
    const Profile *whole = profile_unfiltered(profile);
    return whole->off_cpu_weight > 0 ? profile_cpu_weight(whole) : profile->weight;
}

void profile_ignore_off_cpu(Profile *profile)
{
    profile->ignores_off_cpu = true;
}

bool profile_knows_idle(const Profile *profile)
{
    /* Whatever gives tasks also knows their idle loop. */
    return profile->idle_weight > 0 || profile->has_tasks || profile->run.idle_named ||
           (profile->source && profile_knows_idle(profile->source));
}

bool profile_cpu_load(const Profile *profile, double *load)
{
    profile = profile_unfiltered(profile);
    if (!run_covers_idle(&profile->run) || !profile_knows_idle(profile) ||
        profile_cpu_weight(profile) <= 0)
        return false;
    *load = 1 - profile->idle_weight / profile_cpu_weight(profile);
    return true;
}

void profile_listen(Profile *profile, ProfileListener listener)
{
    g_array_append_val(profile->listeners, listener);
    profile->wants_addresses |= listener.wants_addresses;
}

bool profile_wants_each_sample(const Profile *profile)
{
    for (guint i = 0; i < profile->listeners->len; i++) {
        const Profile *fed = g_array_index(profile->listeners, ProfileListener, i).feeds;
        if (!fed || profile_wants_each_sample(fed))
            return true;
    }
    /* A trace's summary counts its samples, not their weight. */
    return profile->run.mode == MODE_TRACE;
}

bool profile_wants_addresses(const Profile *profile)
{
    return profile->wants_addresses;
}
