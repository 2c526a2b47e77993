/* The writers that the table of formats names. The caller checks the stream for errors. */
#pragma once

#include "output/profile_table.h"
#include "profile/source_text.h"
#include "profile/timeline.h"

struct WriteRequest {
    Format format;
    const Profile *profile;
    Timeline *timeline; /* the profile's samples in order, if the format needs them */
    bool inlines;
    TableStyle style; /* for what people read, a flame graph too */

    /* With a timeline: the profile before a filter chose among its stacks, and one of its own. */
    const Profile *whole;
    Timeline *whole_timeline;

    const SourceSearch *sources; /* NULL unless their text is to be embedded */
};

void firefox_write(const WriteRequest *request, FILE *stream);
void flame_write(const WriteRequest *request, FILE *stream);
void folded_write(const WriteRequest *request, FILE *stream);
void pprof_write(const WriteRequest *request, FILE *stream);
void profile_table_write(const WriteRequest *request, FILE *stream);
void speedscope_write(const WriteRequest *request, FILE *stream);
