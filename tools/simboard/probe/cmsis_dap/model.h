/* What sets one CMSIS-DAP probe apart from another. */
#pragma once

#include "probe/probe.h"

enum { MAX_PACKET_SIZE = 1024 };

/* Whose code runs DAP_Transfer. transfer.c says how each differs from Arm's. */
typedef enum {
    DIALECT_ARM,
    DIALECT_DAP_RS,
    DIALECT_FREE_DAP,
    DIALECT_ORBTRACE,
    DIALECT_MISCOUNTING /* Made up: right on the debug port, and wrong on an access port. */
} Dialect;

typedef struct {
    const char *name;
    const char *product, *interface;
    uint16_t vendor_id, product_id, release;
    LinkKind link;
    bool high_speed;
    uint16_t packet_size, packet_count; /* As it reports them. */
    uint8_t capabilities;

    /* Oddities and firmware faults. */
    Dialect dialect;
    uint8_t true_size, true_count; /* 0 if it reports the truth. */
    bool has_serial_port_first, has_class_zero, sends_zlp;
    bool lacks_execute, lacks_swd_sequence;
    bool loses_place_after_failure; /* Inside ExecuteCommands. */
    bool hangs_on_queue, omits_timestamps;
    uint32_t clock_period; /* Microseconds until its timestamps wrap; 0 for the full 32 bits. */
} DapModel;

/* NULL past the last. */
const DapModel *dap_model_at(size_t index);

Timing dap_model_timing(const DapModel *model);
