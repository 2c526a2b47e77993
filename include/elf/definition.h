/* What tells functions of one name apart. Copies and inlined instances of a function share it. */
#pragma once

#include <stdint.h>

/* Each member is NULL or 0 if unknown. */
typedef struct {
    const char *file;
    uint32_t line;
    const char *parameters; /* of C++, such as "(int) const". GCC has none for an inlined static. */
} Definition;
