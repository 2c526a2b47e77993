/* The code that QEMU has translated, in the pieces that its plugin logs. */
#pragma once

#include "elf/symbols.h"
#include "target/qemu/counting.h"

typedef enum {
    EXIT_NEXT,
    EXIT_SVC,
    EXIT_BRANCH,
    EXIT_CALL,
    /* Indirect ones: */
    EXIT_CALL_REGISTER,
    EXIT_RETURN,
    EXIT_JUMP
} BlockExit;

/* Consecutive instructions of one function. Each instruction has the block that ends with it, and
 * `block[-1]` is the one that is shorter by an instruction. */
typedef struct {
    uint32_t start;
    uint32_t last;          /* the address of its last instruction */
    uint32_t next;          /* and of the one behind that */
    uint32_t target;        /* of a direct branch or call; otherwise `next` */
    uint32_t length;        /* in instructions */
    BlockExit exit;         /* which may be conditional */
    bool is_entry;          /* it starts its function */
    bool in_handler;        /* QEMU translates code anew for each mode */
    bool switches_stack;    /* or may */
    bool selects_stack;     /* a thread's last instruction writes CONTROL or MSP */
    const Symbol *function; /* may be NULL */
    struct Count *latest;   /* for the call tree's use */
} Block;

static inline bool block_is_indirect(const Block *block)
{
    return block->exit >= EXIT_CALL_REGISTER;
}

static inline bool block_calls(const Block *block)
{
    return block->exit == EXIT_CALL || block->exit == EXIT_CALL_REGISTER;
}

typedef struct {
    const Image *image;
    Target *target; /* for code that is in no ELF */
    GPtrArray *by_number;
    GPtrArray *translations;
    GHashTable *tokens; /* of each translation, by its address, mode and code */
} Blocks;

Blocks blocks_new(const Image *image, Target *target);
void blocks_clear(Blocks *blocks);

/* Replaces the `length` addresses in `words` with tokens. */
bool blocks_translate(Blocks *blocks, uint32_t *words, size_t length, bool in_handler,
                      GError **error);

/* `block`, of two instructions or more, without its first. */
Block *blocks_skip_first(Blocks *blocks, const Block *block);

static inline Block *blocks_find(const Blocks *blocks, uint32_t token)
{
    return g_ptr_array_index(blocks->by_number, token >> TOKEN_NUMBER_SHIFT);
}

/* Whether the linker made `function`, only to reach another. */
bool function_is_veneer(const Symbol *function);
