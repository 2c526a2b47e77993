/* QEMU can stop at an instruction count only while it replays, so each run is recorded first. */
#pragma once

#include "target/qemu/machine.h"

#define QEMU_NOT_REPEATABLE                                   \
    "the firmware does not do the same in each run on QEMU\n" \
    "hint: start QEMU yourself and use --gdb"

typedef enum {
    RECORDING_CUT, /* the firmware has more to do */
    RECORDING_TIME_UP,
    RECORDING_ASLEEP, /* with nothing left that could wake it */
    RECORDING_FATAL   /* the firmware exits or locks up, some time after `length` */
} RecordingEnd;

/* A write of ours, which every later replay must see again. */
typedef struct {
    uint64_t count;
    Span span;
    uint32_t words[];
} QemuWrite;

/* Writes that are part of the recorded run. While it records, QEMU stops only at breakpoints. */
typedef struct {
    const GPtrArray *writes; /* of QemuWrite; those at `count` are meant. NULL for none. */
    uint64_t count;
    uint32_t pc;
} QemuPatch;

typedef struct {
    const QemuOptions *options;
    QemuPatch patch;
    int log;         /* a file with no name */
    uint64_t length; /* instructions that a replay is sure to reach */
    RecordingEnd end;
    bool has_slept; /* virtual time has passed without instructions */
} QemuRecording;

/* An empty recording, which must be closed whether or not this succeeds. */
bool qemu_recording_open(QemuRecording *recording, const QemuOptions *options, GError **error);
void qemu_recording_close(QemuRecording *recording);

/* Records again from reset, for at least `length` instructions unless the run ends or a stop is
 * requested. Earlier replays must be over. */
bool qemu_recording_extend(QemuRecording *recording, uint64_t length, GError **error);

/* For RECORDING_FATAL: raises `length` to within `tolerance`, a fraction, of the very last count,
 * or else to `limit`. */
bool qemu_recording_find_end(QemuRecording *recording, uint64_t limit, double tolerance,
                             GError **error);
