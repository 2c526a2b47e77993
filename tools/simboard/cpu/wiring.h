/* What a core is connected to, besides memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t start, size;
} DeviceRange;

typedef enum {
    COPROCESSOR_CDP,
    COPROCESSOR_MCR,
    COPROCESSOR_MRC,
    COPROCESSOR_MCRR,
    COPROCESSOR_MRRC,
} CoprocessorKind;

typedef struct {
    CoprocessorKind kind;
    unsigned number, opc1, crm, opc2;
    bool is_alternative; /* MRC2 and the like. */
    uint64_t data;       /* Rt, with Rt2 above it. A read sets it. */
} CoprocessorAccess;

enum { MAX_DEVICE_RANGES = 2 };

typedef struct {
    void *context;
    DeviceRange devices[MAX_DEVICE_RANGES];
    /* Word accesses to those. A write changes only the bits in `lanes`. */
    uint32_t (*read)(void *context, uint32_t address);
    void (*write)(void *context, uint32_t address, uint32_t value, uint32_t lanes);
    /* These two may be NULL. The second returns whether a coprocessor accepted the instruction. */
    void (*send_event)(void *context);
    bool (*coprocessor)(void *context, CoprocessorAccess *access);
    uint32_t rom_size; /* Of a boot ROM at address 0. */
    uint32_t cpacr;    /* As that ROM leaves it. */
} CpuWiring;
