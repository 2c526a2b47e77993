#include "profile/timeline.h"

#include <errno.h>

#include "os/temp_file.h"

/* A sample is one word, its stack above these flags, and then as doubles its time and any weight
 * other than 1. */
enum { WEIGHTED = 1, IN_BURST = 2, FLAG_BITS = 2 };

struct Timeline {
    FILE *file;
    int failure; /* the first errno */
};

static void keep_errno(Timeline *timeline)
{
    if (!timeline->failure)
        timeline->failure = errno;
}

static void keep_sample(void *data, const ProfileSample *sample)
{
    Timeline *timeline = data;
    bool weighted = sample->weight != 1;
    uint32_t word =
        sample->stack << FLAG_BITS | (weighted ? WEIGHTED : 0) | (sample->in_burst ? IN_BURST : 0);
    double values[] = { sample->time, sample->weight };
    if (timeline->failure || !fwrite(&word, sizeof word, 1, timeline->file) ||
        !fwrite(values, sizeof *values * (1 + weighted), 1, timeline->file))
        keep_errno(timeline);
}

Timeline *timeline_new(Profile *profile, GError **error)
{
    FILE *file = temp_file_open(error);
    if (!file)
        return NULL;
    Timeline *timeline = g_new0(Timeline, 1);
    timeline->file = file;
    profile_listen(profile, (ProfileListener){ .sample = keep_sample, .data = timeline });
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    fclose(timeline->file);
    g_free(timeline);
}

void timeline_rewind(Timeline *timeline)
{
    if (fseek(timeline->file, 0, SEEK_SET) != 0)
        keep_errno(timeline);
}

bool timeline_next(Timeline *timeline, ProfileSample *sample)
{
    uint32_t word;
    double values[] = { 0, 1 };
    if (timeline->failure || !fread(&word, sizeof word, 1, timeline->file) ||
        !fread(values, sizeof *values * (1 + (word & WEIGHTED)), 1, timeline->file)) {
        if (ferror(timeline->file))
            keep_errno(timeline);
        return false;
    }
    *sample =
        (ProfileSample){ word >> FLAG_BITS, values[0], values[1], .in_burst = word & IN_BURST };
    return true;
}

bool timeline_check(const Timeline *timeline, GError **error)
{
    return !timeline->failure || temp_file_fail(timeline->failure, error);
}
