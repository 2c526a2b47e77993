/* The exception that leads to the firmware's sample handler, and how a debugger pends it. */
#pragma once

#include "sample/firmware_stub.h"

typedef struct {
    Target *target;
    unsigned exception;
    bool enabled_by_us;
} StubVector;

/* Looks in the table that the core uses now, and then in the ELF's. */
bool stub_vector_find(StubVector *vector, Target *target, const Image *image, uint32_t handler,
                      GError **error);

/* Enables the exception if it is not. Needed again after a reset. */
bool stub_vector_enable(StubVector *vector, GError **error);

bool stub_vector_pend(const StubVector *vector, GError **error);

/* Takes back a pend that has not been served, and our enabling. */
bool stub_vector_release(StubVector *vector, GError **error);
