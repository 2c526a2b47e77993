/* The virtual board's core, seen through the product's types. */
#pragma once

#include <glib.h>

#include "arm/registers.h"

typedef struct Board Board;

typedef struct {
    uint32_t address;
    uint32_t sp;
    bool is_pc;
} TrueFrame;

/* Exits if it cannot load the NULL-terminated `paths`. */
Board *board_new(const char *cpu, const char *const *paths);
void board_free(Board *board);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Board, board_free)

/* False if the core has locked up or halted. */
bool board_run(Board *board, uint64_t cycles);

uint32_t board_register(Board *board, CpuRegister number);

/* False where nothing answers. */
bool board_word(Board *board, uint32_t address, uint32_t *word);

/* TrueFrames, innermost first, through every exception. Valid until the next call. */
const GArray *board_true_stack(Board *board);
