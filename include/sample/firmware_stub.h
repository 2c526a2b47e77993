/* What the host does alike for each part of firmware-stub/. */
#pragma once

#include "fpprof.h"
#include "rtos/rtos.h"

typedef struct {
    const char *symbol; /* of the constant that describes the part */
    uint32_t version;
    const char *file;
    const char *advice; /* what else the firmware must do, after "link FILE and" */
} StubPart;

/* Copies the `size` bytes of the part's constant. Fails if `image` lacks it or has another
 * version. */
bool stub_find(const Image *image, const StubPart *part, void *info, uint32_t size, GError **error);

/* Fails unless the `size` bytes at `address`, which the part's constant names, are RAM. */
bool stub_check_ram(const Image *image, const StubPart *part, uint32_t address, uint64_t size,
                    GError **error);

/* How far the firmware may copy from each stack pointer: to the end of the main stack, or else of
 * the RAM. These take the last of the `ranges`, and the others become empty. */
void stub_fill_ranges(const Image *image, FpprofRange ranges[FPPROF_RANGE_COUNT]);

/* Puts the stacks of as many tasks as fit in the empty ones. They hold until a task is deleted. */
bool stub_add_task_ranges(const Rtos *rtos, Target *target, FpprofRange ranges[FPPROF_RANGE_COUNT],
                          GError **error);

/* Whole words of memory that must be there: a bus error is a failure. */
bool stub_read(Target *target, uint32_t address, void *words, uint32_t size, GError **error);
bool stub_write(Target *target, uint32_t address, const void *words, uint32_t size, GError **error);
