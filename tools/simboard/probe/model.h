/* What sets one CMSIS-DAP probe apart from another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "record.h"

enum { MAX_PACKET_SIZE = 1024 };

typedef enum { LINK_BULK, LINK_HID, LINK_HID_WITHOUT_OUT } LinkKind;

/* Whose code runs DAP_Transfer. transfer.c says how each differs from Arm's. */
typedef enum {
    DIALECT_ARM,
    DIALECT_DAP_RS,
    DIALECT_FREE_DAP,
    DIALECT_ORBTRACE,
    DIALECT_MISCOUNTING /* Made up: right on the debug port, and wrong on an access port. */
} Dialect;

/* Microseconds. */
typedef struct {
    double wait, packet, transfer;
} Timing;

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
} ProbeModel;

/* Gives up on an unknown name, listing the known ones. */
const ProbeModel *probe_model_named(const char *name);

Timing probe_model_timing(const ProbeModel *model);
double timing_microseconds(Timing timing, Traffic traffic);
