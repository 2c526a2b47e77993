/* A raw sample's stack and context, as the text of a recording's `raw` record. */
#pragma once

#include "profile/raw_sample.h"

/* Appends each field after a space. */
void raw_record_write(const RawSample *sample, GString *text);

/* Returns one block for g_free(), with no time or weight; NULL if `text` is malformed. */
RawSample *raw_record_parse(const char *text);
