/* An ST-Link's firmware. ST publishes no protocol, so this is what OpenOCD, pyOCD, probe-rs and
 * stlink-tools send and expect. */
#pragma once

#include "probe/probe.h"

enum { COMMAND_SIZE = 16, MAX_DATA = 6144, MAX_PORTS = 9, DEBUG_PORT = 0xFFFF };

typedef enum {
    STATUS_NOT_RUN = 0x00,
    STATUS_UNKNOWN_ERROR = 0x01,
    STATUS_NO_IDCODE = 0x09,
    STATUS_AP_WAIT = 0x10,
    STATUS_AP_FAULT, /* Then error and parity; and the same four from DP_WAIT. */
    STATUS_DP_WAIT = 0x14,
    STATUS_DP_FAULT,
    STATUS_BAD_AP = 0x1D,
    STATUS_BAD_CLOCK = 0x41,
    STATUS_OK = 0x80,
    STATUS_FAULT = 0x81,
} Status;

typedef enum { MODE_LOADER, MODE_IDLE, MODE_DEBUG } Mode;

typedef struct {
    const char *name, *product;
    uint16_t product_id;
    unsigned hardware, jtag, other; /* V2J39M27 is 2, 39 and 27. */
    /* Takes the other side of all that no source settles. It runs a batch only when asked for the
     * results, clears an error and goes on, lets TAR wrap within a block, powers the debug port up
     * only to open an access port, and sends commands that name none to the last one opened. */
    bool contrary;
} StlinkModel;

typedef struct {
    Probe base;
    const StlinkModel *model;
    Mode mode;
    uint8_t command[COMMAND_SIZE];
    size_t data_size; /* That `command` takes. */
    GByteArray *data, *reply;

    bool select_is_known;
    uint32_t select;
    unsigned waits_in_a_row; /* Transfers that it gave up on. */
    bool is_open[MAX_PORTS];
    unsigned implied_port;
    uint32_t csw[MAX_PORTS]; /* As last written; 0 if it has not been. */
    Status last_status;      /* Of a block. */
    uint32_t last_address;
    GByteArray *batch, *results; /* Until the host asks for the results. */
    unsigned batch_items;
} Stlink;

/* Whether the firmware is at least V2J`on_v2`, or V3J`on_v3`. */
static inline bool stlink_is_from(const Stlink *probe, unsigned on_v2, unsigned on_v3)
{
    return probe->model->jtag >= (probe->model->hardware == 2 ? on_v2 : on_v3);
}

#define stlink_violation(probe, ...) record_violation((probe)->base.board->record, __VA_ARGS__)

/* Little-endian fields of `size` bytes. */
uint32_t stlink_field(const uint8_t *bytes, unsigned size);
void stlink_put(GByteArray *bytes, uint32_t value, unsigned size);

/* commands.c */

typedef struct {
    uint8_t code[2];
    uint8_t from_v2, from_v3;
    void (*run)(Stlink *probe);
    uint8_t reply_size; /* Its reply is padded to this. */
    bool needs_swd;
    /* NULL, or the sizes of the data that follows it and of a reply that varies. */
    size_t (*bytes_out)(const Stlink *probe), (*bytes_in)(const Stlink *probe);
} Command;

/* NULL if no firmware has it. */
const Command *stlink_find_command(const uint8_t *bytes);

/* swd.c */

Status stlink_enter_swd(Stlink *probe);
Status stlink_power_up(Stlink *probe);
Status stlink_check_port(Stlink *probe, unsigned port);
/* A write to an access port is only posted. */
Status stlink_access_register(Stlink *probe, unsigned port, unsigned offset, bool read,
                              uint32_t *value);

typedef struct {
    unsigned port;
    uint32_t csw; /* Bits 31:8, or 0 for the firmware's own. */
    uint32_t address;
    unsigned unit; /* In bytes. */
    size_t size;
    bool read, repeats;
} Block;

Status stlink_access_block(Stlink *probe, Block block, uint8_t *bytes);
/* `csw` as in a Block. */
Status stlink_access_word(Stlink *probe, unsigned port, uint32_t csw, uint32_t address, bool read,
                          uint32_t *value);

/* memory.c */

size_t stlink_block_size(const Stlink *probe);
void stlink_read_block(Stlink *probe);
void stlink_write_block(Stlink *probe);
void stlink_block_status(Stlink *probe);
size_t stlink_batch_size(const Stlink *probe);
size_t stlink_results_size(const Stlink *probe);
void stlink_take_batch(Stlink *probe);
void stlink_give_results(Stlink *probe);
