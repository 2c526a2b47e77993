/* Drains RTT channels while the firmware runs, so that it need not wait in its log calls. */
#pragma once

#include "session/rtt.h"

/* What one poll took from one channel. */
typedef struct {
    unsigned channel;
    bool blocks;
    bool is_named_binary;
    bool fell_behind; /* the firmware waited, or may have lost bytes, since the poll before */
    const uint8_t *bytes;
    size_t size;
} RttChunk;

typedef struct {
    void (*take)(void *data, const RttChunk *chunk); /* NULL for no reader */
    void *data;
    bool wants_first_channel; /* also if it does not block; other such channels are left alone */
} RttSink;

typedef struct RttReader RttReader;

/* NULL if the firmware has no RTT. `target` and `image` must outlive the result. */
RttReader *rtt_reader_new(Target *target, const Image *image, RttSink sink);

/* Takes what is left in the channels, as far as the target still answers. `reader` may be NULL. */
void rtt_reader_close(RttReader *reader);

/* When the next poll is due, on the target's clock. */
double rtt_reader_due(const RttReader *reader);

/* Returns at once if none is due. It halts the core only where every access does. */
bool rtt_reader_poll(RttReader *reader, GError **error);
