#include "profile/timeline.h"

#include <errno.h>

#include "os/temp_file.h"

/* A sample is one word, its stack above these flags, and then as doubles its time and, if either is
 * unusual, its weight and its calls. */
enum { WEIGHTED = 1, IN_BURST = 2, FLAG_BITS = 2 };

typedef struct {
    ProfilePass pass;
    uint64_t samples;
} PassEntry;

struct Timeline {
    FILE *samples;
    FILE *passes;
    uint64_t samples_in_pass;
    int failure; /* the first errno */
};

static void put(Timeline *timeline, FILE *file, const void *data, size_t size)
{
    if (!timeline->failure && !fwrite(data, size, 1, file))
        timeline->failure = errno;
}

static bool get(Timeline *timeline, FILE *file, void *data, size_t size)
{
    if (timeline->failure)
        return false;
    if (fread(data, size, 1, file))
        return true;
    timeline->failure = ferror(file) ? errno : 0;
    return false;
}

static size_t size_of_values(uint32_t word)
{
    return sizeof(double) * (word & WEIGHTED ? 3 : 1);
}

static void keep_sample(void *data, const ProfileSample *sample)
{
    Timeline *timeline = data;
    bool weighted = sample->weight != 1 || sample->calls;
    uint32_t word =
        sample->stack << FLAG_BITS | (weighted ? WEIGHTED : 0) | (sample->in_burst ? IN_BURST : 0);
    double values[] = { sample->time, sample->weight, (double)sample->calls };
    put(timeline, timeline->samples, &word, sizeof word);
    put(timeline, timeline->samples, values, size_of_values(word));
    timeline->samples_in_pass++;
}

static void keep_pass(void *data, const ProfilePass *pass)
{
    Timeline *timeline = data;
    PassEntry entry = { *pass, timeline->samples_in_pass };
    put(timeline, timeline->passes, &entry, sizeof entry);
    timeline->samples_in_pass = 0;
}

Timeline *timeline_new(Profile *profile, GError **error)
{
    g_autoptr(Timeline) timeline = g_new0(Timeline, 1);
    timeline->samples = temp_file_open(error);
    timeline->passes = timeline->samples ? temp_file_open(error) : NULL;
    if (!timeline->passes)
        return NULL;
    profile_listen(profile, (ProfileListener){ keep_sample, keep_pass, .data = timeline });
    return g_steal_pointer(&timeline);
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    g_clear_pointer(&timeline->samples, fclose);
    g_clear_pointer(&timeline->passes, fclose);
    g_free(timeline);
}

void timeline_rewind(Timeline *timeline)
{
    if (!timeline->failure &&
        (fseek(timeline->samples, 0, SEEK_SET) != 0 || fseek(timeline->passes, 0, SEEK_SET) != 0))
        timeline->failure = errno;
}

bool timeline_next(Timeline *timeline, ProfileSample *sample)
{
    uint32_t word;
    double values[] = { 0, 1, 0 };
    if (!get(timeline, timeline->samples, &word, sizeof word) ||
        !get(timeline, timeline->samples, values, size_of_values(word)))
        return false;
    *sample = (ProfileSample){ word >> FLAG_BITS, values[0], values[1], .in_burst = word & IN_BURST,
                               .calls = (uint64_t)values[2] };
    return true;
}

bool timeline_next_pass(Timeline *timeline, ProfilePass *pass, uint64_t *samples)
{
    PassEntry entry;
    if (!get(timeline, timeline->passes, &entry, sizeof entry))
        return false;
    *pass = entry.pass;
    *samples = entry.samples;
    return true;
}

bool timeline_check(const Timeline *timeline, GError **error)
{
    return !timeline->failure || temp_file_fail(timeline->failure, error);
}
