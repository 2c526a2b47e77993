/* Where the firmware's RTT channels go: text to stderr, and with --rtt channel 0 to a file. */
#pragma once

#include "cli/outputs.h"
#include "session/log_text.h"
#include "session/session.h"

typedef struct {
    LogText text;
    bool is_announced;
    uint64_t hidden_bytes;
    uint64_t waits;
    bool may_have_lost;
} ChannelLog;

/* Zero it first. */
typedef struct {
    char *path;
    OutputFile *file;
    FILE *stream; /* from the first bytes on */
    ChannelLog channels[RTT_MAX_CHANNELS];
} RttLog;

/* Adds --rtt. */
void rtt_log_add_option(RttLog *log, Options *options);

/* Checks that --rtt, if it was given, can work, and claims its file. */
bool rtt_log_open(RttLog *log, const SessionConfig *config, const Image *image, Outputs *outputs,
                  GError **error);

/* Behind a server, which may have a reader of its own, there is none unless --rtt asks for it. */
RttSink rtt_log_sink(RttLog *log, const SessionConfig *config);

/* After the reader's last bytes: says what was not shown, and completes the file. It adds to an
 * `error` that is set already. */
bool rtt_log_finish(RttLog *log, GError **error);
