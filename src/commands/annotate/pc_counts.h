/* The weight of a profile's samples at each address. */
#pragma once

#include "elf/image.h"
#include "profile/profile.h"

typedef struct {
    uint32_t address; /* of an instruction, or inside one */
    double self;
    double callees; /* in what it called, or asleep at it */
} PcCount;

typedef struct PcCounts PcCounts;

/* Listens to `profile`, whose samples must have their addresses. */
PcCounts *pc_counts_new(const Image *image, Profile *profile);
void pc_counts_free(PcCounts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PcCounts, pc_counts_free)

/* A new list of every PcCount, which it borrows. */
GList *pc_counts_list(const PcCounts *counts);

/* The sums over the bytes of an instruction. */
PcCount pc_counts_in(const PcCounts *counts, Range instruction);
