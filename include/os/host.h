/* The host, and the standard streams that the program inherits from it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A new string with the names of the operating system, its kernel and the processor. */
char *host_describe(void);

/* Call it first. Keeps a closed stdin, stdout or stderr from being reused for a file, which would
 * then get what is meant for the stream. Using such a stream still fails. */
void host_init(void);

bool host_is_terminal(FILE *stream);

/* A copy of `descriptor`, for a callee that will close it. */
int host_dup(int descriptor);

/* Defines the string `name` as the content of the file at `path`. Object formats differ in this. */
#define HOST_EMBED_TEXT(name, path)                                                         \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[]
