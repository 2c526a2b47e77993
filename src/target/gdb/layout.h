/* Where a GDB server keeps each register, from the XML of its target description. */
#pragma once

#include "arm/registers.h"
#include "base/error.h"

/* A register as a server or a core file has it. */
typedef struct {
    char name[16];
    uint32_t number;
    uint32_t offset; /* in bytes, if the registers are packed in the order of `number` */
    uint32_t size;
} GdbRegister;

typedef struct GdbLayout GdbLayout;

/* Appends the document called `name` to `xml`. */
typedef bool (*GdbFetch)(void *data, const char *name, GString *xml, GError **error);

/* Reads target.xml and all that it includes. Fails unless it describes an Arm core. */
GdbLayout *gdb_layout_fetch(GdbFetch fetch, void *data, GError **error);

/* For a server with no description, whose `g` reply holds `size` bytes. */
GdbLayout *gdb_layout_guess(size_t size);

void gdb_layout_free(GdbLayout *layout);

enum { GDB_REGISTER_MAX_PARTS = 4 };

/* One of the server's registers, and where its bits belong in one of ours. */
typedef struct {
    const GdbRegister *source;
    unsigned shift;
} GdbRegisterPart;

/* Fills `parts` with what `number` is made of, and returns how many: 0 if the server lacks it. */
size_t gdb_layout_parts(const GdbLayout *layout, CpuRegister number,
                        GdbRegisterPart parts[GDB_REGISTER_MAX_PARTS]);
