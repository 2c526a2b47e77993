/* What crashed firmware had to say, as far as the target still holds it. Nothing is guessed: what
 * is not certain is left out. All text is printable, and of one line. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef enum { PANIC_NONE, PANIC_CALLED, PANIC_ASSERTION } PanicKind;

typedef struct {
    PanicKind kind;
    char *message; /* NULL if lost. A value that is lost stays a placeholder, such as {} or %d. */
    char *file;    /* NULL if lost */
    uint32_t line; /* 0 if lost */
} Panic;

typedef struct {
    Panic panic;
    char **log;       /* NULL, or the last lines in RTT channel 0 */
    bool log_is_full; /* so later lines may never have got there */
} LastWords;

/* Reads nothing unless the core has stopped or its stack shows a crash. `image` may be NULL. */
LastWords last_words_read(Target *target, const Image *image, const Stack *stack,
                          const Registers *registers, bool has_stopped);

void last_words_clear(LastWords *words);
