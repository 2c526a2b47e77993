/* A core's registers and some of its memory at one moment. docs/formats.md has the file format. */
#pragma once

#include <stdio.h>

#include "target/target.h"

enum { DUMP_MAX_FILE_BYTES = 256 << 20, DUMP_MAX_REGIONS = 4096 };

typedef struct {
    uint32_t address;
    GBytes *bytes;
} DumpRegion;

typedef struct {
    Registers registers;
    CoreState state;
    bool has_tasks;  /* a kernel's tasks were read during the halt, as the registers were */
    char *elf_id;    /* the firmware's identity; NULL if unknown */
    GArray *regions; /* of DumpRegion; where they overlap, the earlier one counts */
} Dump;

/* A halted core with no registers and no memory. */
Dump *dump_new(void);
void dump_free(Dump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dump, dump_free)

/* Takes over `bytes`. */
void dump_add(Dump *dump, uint32_t address, GBytes *bytes);

/* False unless the dump holds all of `span`. */
bool dump_words(const Dump *dump, Span span, uint32_t *words);

uint32_t dump_word_or_zero(const Dump *dump, uint32_t address);

/* Reads one of our dumps, or one from GDB's gcore. The result keeps a reference to `file`. */
Dump *dump_parse(GBytes *file, GError **error);
Dump *dump_load(const char *path, GError **error);

/* `dump` must have r0 to r15 and xPSR. The caller checks the stream for errors. */
void dump_write(const Dump *dump, FILE *stream);

/* A core that never runs. It takes over `dump`. */
Target *dump_target_new(Dump *dump, const char *path);
