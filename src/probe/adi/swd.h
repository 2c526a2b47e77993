/* SWD, as a probe's driver offers it: raw bit sequences, and lists of DP and AP transfers. All else
 * in this folder is built on it, and so works with any such probe. */
#pragma once

#include "probe/usb_probes.h"

/* DP registers. Reading address 0 gives DPIDR, and writing it is ABORT. */
enum { DP_DPIDR = 0x0, DP_ABORT = 0x0, DP_CTRL_STAT = 0x4, DP_SELECT = 0x8, DP_RDBUFF = 0xC };

enum { ABORT_DAPABORT = 1 << 0, ABORT_ORUNERRCLR = 1 << 4, ABORT_CLEAR_ERRORS = 0x1E };

static const uint32_t CTRL_STAT_POWER_REQUESTS = 0x50000000;
static const uint32_t CTRL_STAT_POWER_ACKS = 0xA0000000;

enum { MAX_POWER_POLLS = 100 };

static inline unsigned dpidr_version(uint32_t dpidr)
{
    return dpidr >> 12 & 0xF;
}

/* The bits of a request, beside bits 3:2 of the register's address. */
enum {
    TRANSFER_AP = 1 << 0,
    TRANSFER_READ = 1 << 1,
    TRANSFER_MATCH = 1 << 4,    /* with TRANSFER_READ, and only if `traits.matches` */
    TRANSFER_TIMESTAMP = 1 << 7 /* with a write, and only if `traits.clock_hz` */
};

typedef struct {
    uint8_t request;
    uint32_t value;      /* to write or to match */
    uint32_t mask;       /* of a match; bits 31:12 are all set */
    uint32_t *into;      /* for a read or a timestamp; a match that holds sets it to 1 */
    bool starts_section; /* as in an Access; the section must set SELECT and TAR itself */
} Transfer;

typedef enum {
    ACK_OK,
    ACK_MISMATCH, /* in the last section; all transfers count as done */
    ACK_FAULT,
    ACK_WAIT, /* still, after the driver's retries */
    ACK_NONE  /* or a parity error, or an invalid reply */
} Ack;

typedef struct {
    Ack ack;
    size_t done; /* transfers that surely took place, and whose data has arrived */
} TransferResult;

typedef struct Swd Swd;

/* Each fails only if the probe does. What the chip answers is a result. */
typedef struct {
    bool (*set_clock)(Swd *swd, unsigned khz, GError **error);
    /* Clocks out up to 32 bytes on SWDIO, least significant bit first. */
    bool (*send_bits)(Swd *swd, const uint8_t *bytes, size_t size, GError **error);
    /* Writes a multidrop debug port's TARGETSEL, which is not acknowledged. */
    bool (*write_targetsel)(Swd *swd, uint32_t value, GError **error);
    /* Performs `list` in order, and after a transfer that fails only later sections. Posted reads
     * are the driver's business: each read gets its own data. The driver may read DPIDR between
     * transfers, so a list leaves DPBANKSEL 0. Recovery from an error ends in a list that starts at
     * ABORT. */
    bool (*transfer)(Swd *swd, const Transfer *list, size_t count, TransferResult *result,
                     GError **error);
    /* Called once, when the first port is powered up: fills in `traits` and `details`. */
    bool (*measure)(Swd *swd, unsigned khz, GError **error);
    /* Releases the wires if the probe still answers, and frees `swd` with its `details`. */
    void (*close)(Swd *swd);
} SwdOps;

/* The first member of the driver's own structure. */
struct Swd {
    const SwdOps *ops;
    const char *name;
    char *details; /* for a bug report */
    BusTraits traits;
    unsigned max_khz;        /* 0 if the probe does not say */
    bool target_lacks_power; /* as far as the probe can tell */
    /* It sees the chip's answers only afterwards, and so needs the port's overrun detection. It
     * cannot stop at a read whose data is garbled. */
    bool is_blind;
    uint32_t dpidr; /* of the selected port; set by the caller */
    /* How often the last `transfer` waited for a reply in order to send more, counted from the
     * first write with an `into` that ended a section, or else from the last such write, if any. */
    unsigned late_waits;
};

/* Finds the clock and the debug ports; the link then owns a bus for each AHB-AP. Takes `swd`, even
 * if it fails. */
Link *swd_link_open(Swd *swd, const UsbLinkOptions *options, GError **error);
