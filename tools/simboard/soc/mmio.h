/* Peripheral registers that keep what is written to them, with a family's ready bits. */
#pragma once

#include <glib.h>

#include "soc/family.h"

typedef struct {
    const Family *family;
    GHashTable *stored; /* Words by address. */
} Mmio;

Mmio mmio_new(const Family *family);
void mmio_clear(Mmio *mmio);
void mmio_reset(Mmio *mmio);

uint32_t mmio_read(const Mmio *mmio, uint32_t address);
void mmio_write(Mmio *mmio, uint32_t address, uint32_t value);
