/* The virtual board's chip, seen through the product's types. */
#pragma once

#include <glib.h>

#include "arm/registers.h"

typedef struct Board Board;

typedef struct {
    uint32_t address;
    uint32_t sp;
    bool is_pc;
    unsigned exception;
} TrueFrame;

/* `cpu`, `chip` and `rom` are as in simboard; the last two may be NULL. */
typedef struct {
    char *cpu, *chip, *rom;
    int core; /* The one to look at. */
} BoardOptions;

/* Exits if it cannot load the NULL-terminated `paths`. */
Board *board_new(BoardOptions options, const char *const *paths);
void board_free(Board *board);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Board, board_free)

/* False if a core has locked up or halted. */
bool board_run(Board *board, uint64_t cycles);

/* As cpu_follow_stack(). */
void board_follow_stack(Board *board, void (*follower)(void *context, uint32_t pc, uint32_t sp),
                        void *context);

uint32_t board_register(Board *board, CpuRegister number);

/* False where nothing answers. */
bool board_word(Board *board, uint32_t address, uint32_t *word);

/* As a debugger reads flash, RAM or ROM. False unless all of it is memory. */
bool board_read(Board *board, uint32_t address, void *bytes, uint32_t size);

/* Whether the symbol table has `name` for the function at `address`, or has no function there. */
bool board_is_named(Board *board, uint32_t address, const char *name);

/* TrueFrames, innermost first, through every exception. Valid until the next call. */
const GArray *board_true_stack(Board *board);
