/* For a run with no ELF: fingerprints the target's code round the sampled addresses,
 * so that `report --elf` can tell which build they belong to. It reads between the halts. */
#pragma once

#include "profile/profile.h"
#include "profile/raw_sample.h"

typedef struct CodeReader CodeReader;

CodeReader *code_reader_new(Target *target, Profile *profile);
void code_reader_free(CodeReader *reader);

/* Reads only code that is new to it, and 64 KiB at most in all. */
bool code_reader_read(CodeReader *reader, const RawSample *sample, GError **error);
