/* An annotation as two tables: its source lines, and its instructions. */
#pragma once

#include "commands/annotate/annotation.h"
#include "output/table.h"
#include "profile/source_text.h"

typedef struct {
    const Annotation *annotation;
    const Profile *profile;
    const char *label; /* of the function */
    const Image *image;
    GHashTable *disassembly; /* as objdump_disassemble() fills it */
    SourceSearch search;
} Listing;

Table *listing_table_new(const Listing *listing);
