/* An ST-Link's commands. Its firmware runs SWD itself, and offers registers and memory.
 *
 * ST publishes no protocol, so we send only what OpenOCD sends, and one command at a time. */
#pragma once

#include "probe/little_endian.h"
#include "probe/usb_pipe.h"

enum { STLINK_COMMAND_SIZE = 16, STLINK_MAX_DATA = 6144, STLINK_DEBUG_PORT = 0xFFFF };

/* The first byte of most commands, and the second. */
enum {
    STLINK_DEBUG = 0xF2,
    STLINK_READ_BLOCK = 0x07,
    STLINK_WRITE_BLOCK = 0x08,
    STLINK_LEAVE = 0x21,
    STLINK_ENTER = 0x30,
    STLINK_WRITE_WORD = 0x35,
    STLINK_READ_WORD = 0x36,
    STLINK_BLOCK_STATUS = 0x3E,
    STLINK_SET_DIVISOR = 0x43,
    STLINK_READ_REGISTER = 0x45,
    STLINK_WRITE_REGISTER = 0x46,
    STLINK_OPEN_AP = 0x4B,
    STLINK_SEND_BATCH = 0x51,
    STLINK_FETCH_BATCH = 0x52,
    STLINK_POLL_BLOCK = 0x54,
    STLINK_SET_CLOCK = 0x61,
    STLINK_LIST_CLOCKS = 0x62
};

/* The probe's own codes, of which there are more. */
typedef enum {
    STLINK_INVALID_REPLY = 0x00, /* ours */
    STLINK_UNKNOWN_ERROR = 0x01, /* older firmware's, for some bus errors */
    STLINK_AP_WAIT = 0x10,
    STLINK_AP_FAULT = 0x11,
    STLINK_DP_WAIT = 0x14,
    STLINK_DP_FAULT = 0x15,
    STLINK_WRITE_DATA_ERROR = 0x18,
    STLINK_STICKY_ERROR = 0x19,
    STLINK_BAD_AP = 0x1D,
    STLINK_OK = 0x80,
    STLINK_FAULT = 0x81
} StlinkStatus;

typedef struct {
    uint8_t bytes[STLINK_COMMAND_SIZE];
} StlinkCommand;

#define STLINK_COMMAND(...) ((StlinkCommand){ { STLINK_DEBUG, __VA_ARGS__ } })

typedef struct {
    UsbPipe *pipe;
    unsigned hardware, firmware; /* V2J39 is 2 and 39; J0 has no SWD */
    bool opens_aps;              /* and so reaches others than the first */
    bool has_batch;              /* and with it DP banks, and an AP and a CSW in each block */
    unsigned khz;
    uint32_t open_aps;   /* a bit for each */
    unsigned recoveries; /* after each, the access ports' registers are unknown */

    /* Commands do nothing unless this is STLINK_OK, so it tells of the first that failed. */
    StlinkStatus status;
    GError *usb_error; /* set, with `status`, if the probe itself failed */
    uint8_t reply[STLINK_MAX_DATA];
} Stlink;

static inline bool stlink_is_ok(const Stlink *probe)
{
    return probe->status == STLINK_OK;
}

/* Ends a series of commands: gives their status, and resets it. False if the probe failed. */
bool stlink_finish(Stlink *probe, StlinkStatus *status, GError **error);

/* Whether the chip answered with FAULT, as it does where there is no memory. */
bool stlink_is_bus_error(StlinkStatus status);

/* Whether the chip was still busy when the probe gave up. */
bool stlink_is_wait(StlinkStatus status);

/* Sends a command and its data. One with a reply must follow. */
void stlink_send(Stlink *probe, StlinkCommand command, const uint8_t *data, size_t size);

/* Leaves the reply in `probe->reply`. */
void stlink_query(Stlink *probe, StlinkCommand command, size_t reply_size);

/* For a reply that begins with a status. Returns its second word, or 0. */
uint32_t stlink_call(Stlink *probe, StlinkCommand command, size_t reply_size);

/* `port` is an AP's number or STLINK_DEBUG_PORT. A write to an AP may still be under way. */
uint32_t stlink_read_register(Stlink *probe, unsigned port, unsigned offset);
void stlink_write_register(Stlink *probe, unsigned port, unsigned offset, uint32_t value);

/* Before any access to it but a read of IDR. */
void stlink_open_ap(Stlink *probe, unsigned ap);

/* connection.c */

/* Reads the version, and refuses firmware that is too old. */
bool stlink_identify(Stlink *probe, GError **error);
bool stlink_fail_too_old(const Stlink *probe, const char *purpose, GError **error);

/* Enters SWD at the fastest clock that works: up to `khz`, or up to a default if that is 0. */
bool stlink_connect(Stlink *probe, unsigned khz, uint32_t *dpidr, GError **error);

/* After a series that failed. False if the chip does not come back. */
bool stlink_recover(Stlink *probe, GError **error);

/* Releases the wires, if the probe still answers. */
void stlink_disconnect(Stlink *probe, bool stays_powered);

/* bus.c */

/* `csw` is for word accesses. `cpuid` is 0 if unknown. The bus is freed with g_free(). */
Bus *stlink_bus_new(Stlink *probe, unsigned ap, uint32_t csw, uint32_t cpuid);
