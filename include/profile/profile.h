/* Named stacks with weights. Its memory grows with the distinct stacks, not with the samples. */
#pragma once

#include <stddef.h>

#include "elf/definition.h"
#include "profile/run.h"

/* Both count up from 0, in the order of first use. */
typedef uint32_t FrameId;
typedef uint32_t StackId;

typedef enum {
    ROLE_FUNCTION,
    ROLE_TRUNCATED, /* [truncated] */
    ROLE_INTERRUPT, /* [interrupt] */
    ROLE_SLEEP,     /* [sleep] */
    ROLE_UNKNOWN,   /* [unknown] */
    ROLE_TASK,      /* [task NAME] */
    ROLE_CORE,      /* [core N] */
    ROLE_READY,     /* [ready] */
    ROLE_WAITING    /* [waiting] */
} FrameRole;

typedef struct {
    const char *name; /* with its brackets, if it has any */
    const char *file; /* NULL if unknown */
    uint32_t line;    /* being executed, or of the call to the next frame; 0 if unknown */
    bool inlined;     /* into the frame before it */
    bool idle;        /* an idle task or function; the first frame of its name decides */
    FrameRole role;
    Definition definition; /* of its function */
} ProfileFrame;

typedef struct {
    const FrameId *frames; /* root first */
    size_t depth;
    double weight;  /* of its samples so far */
    uint64_t calls; /* of a counted run: those of its last frame that is not inlined */
    bool truncated;
    bool idle;    /* asleep, or in an idle frame and not in a handler above it */
    bool off_cpu; /* of a task that was not running, so it ends in [ready] or [waiting] */
} ProfileStack;

typedef struct {
    StackId stack;
    double time;   /* seconds since the run began */
    double weight; /* 1, unless the run's mode is MODE_TRACE, MODE_COUNT or MODE_UNKNOWN */
    bool in_burst; /* read in one burst with the sample before it, so not independent of it */
    const struct RawSample *raw; /* what was named; NULL if its addresses are not known */
    uint64_t calls;
} ProfileSample;

typedef enum {
    PASS_EXACT,   /* timed and sampled */
    PASS_TIMED,   /* the samples since the pass before, if any, are not its own */
    PASS_SAMPLED, /* by halts, which may have changed its cost; or its cost is unknown */
    PASS_CUT      /* its end was not seen */
} PassKind;

/* It follows its own samples, which are all those since the pass before. */
typedef struct {
    PassKind kind;
    uint64_t cost;  /* in the run's unit; 0 if unknown */
    double start;   /* seconds since the run began */
    double end;     /* both are 0 if unknown */
    uint64_t doubt; /* how much of the cost may not be its own, but an effect of measuring it */
    uint64_t idle;  /* how much of a counted one's cost; set by profile_add_pass() */
} ProfilePass;

static inline bool pass_is_timed(const ProfilePass *pass)
{
    return pass->kind == PASS_EXACT || pass->kind == PASS_TIMED;
}

typedef struct Profile Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

typedef enum {
    EXCERPT_TIME,  /* all that happened in a part of the run */
    EXCERPT_STACKS /* some of the stacks, or of their frames */
} ExcerptKind;

/* For a part of `source`, which must outlive it. `text` is the options that chose it, or NULL. */
Profile *profile_new_excerpt(const Profile *source, ExcerptKind kind, const char *text);

/* The options that led to this excerpt from the whole run; NULL if there are none. */
const char *profile_filter_text(const Profile *profile);

/* The profile with all stacks of the same time, which may be `profile` itself. Only that one tells
 * the CPU load, and how much time a sample stands for. */
const Profile *profile_unfiltered(const Profile *profile);

/* The run, for the caller to fill in or only to read. */
Run *profile_edit_run(Profile *profile);
const Run *profile_run(const Profile *profile);

/* Equal frames get equal ids. The strings are copied, and made printable. */
FrameId profile_intern_frame(Profile *profile, ProfileFrame frame);

/* The frames of this function that are interned from now on are idle. */
void profile_add_idle_function(Profile *profile, const char *name);

/* For files that know a frame by its name alone: folded ones, and recordings of version 1. */
FrameRole frame_role_of_name(const char *name);

/* The frames in brackets. `role` is one that takes no argument. */
FrameId profile_marker_frame(Profile *profile, FrameRole role);
FrameId profile_task_frame(Profile *profile, const char *name, bool idle);
FrameId profile_core_frame(Profile *profile, unsigned core);

/* Equal stacks get equal ids. `frames` is root first, and `depth` at least 1. */
StackId profile_intern_stack(Profile *profile, const FrameId *frames, size_t depth);

/* Both may write to a recording, so call them only while the core runs. */
void profile_add_sample(Profile *profile, ProfileSample sample);
void profile_add_pass(Profile *profile, ProfilePass pass);

/* Of a count: for each function's name, an object with the `cost` of its costliest call. It is
 * `partial` if a call that was not followed to its end may have cost more. */
void profile_note_call(Profile *profile, const char *function, uint64_t cost, bool is_partial);
json_t *profile_costliest_calls(const Profile *profile);

/* Takes over an object that fingerprint.h describes; borrows the array of them. */
void profile_add_fingerprint(Profile *profile, json_t *fingerprint);
const json_t *profile_fingerprints(const Profile *profile);

/* What these return lasts as long as the profile. A stack's weight may be 0. */
size_t profile_frame_count(const Profile *profile);
const ProfileFrame *profile_frame(const Profile *profile, FrameId id);
size_t profile_stack_count(const Profile *profile);
const ProfileStack *profile_stack(const Profile *profile, StackId id);

/* The weight of all samples. */
double profile_weight(const Profile *profile);

/* The same without the off-CPU stacks, so that it stands for the time that passed. */
double profile_cpu_weight(const Profile *profile);

/* The weight that a share is of: all that is shown, or with off-CPU stacks the time that passed. */
double profile_share_base(const Profile *profile);

/* From now on, samples with off-CPU stacks are left out. */
void profile_ignore_off_cpu(Profile *profile);

/* Whether a sample was idle, or it is known where the firmware would idle. If not, it may wait in
 * any of its loops. */
bool profile_knows_idle(const Profile *profile);

/* The share of the weight that is not idle. False unless run_covers_idle() and the above hold. */
bool profile_cpu_load(const Profile *profile, double *load);

/* A sink behind the symbolizer: it hears of each sample, named, and of each pass. Either function
 * may be NULL. */
typedef struct {
    void (*sample)(void *data, const ProfileSample *sample);
    void (*pass)(void *data, const ProfilePass *pass);
    void *data; /* must last for as long as samples are added */
    bool wants_addresses;
    const Profile *feeds; /* if all that it does is to pass samples on to this profile */
} ProfileListener;

void profile_listen(Profile *profile, ProfileListener listener);

/* If no listener does, the samples of a stack may be added as one. */
bool profile_wants_each_sample(const Profile *profile);

/* If no listener does, raw samples and fingerprints may be left out where they cost anything. */
bool profile_wants_addresses(const Profile *profile);
