/* Runs any number of SWD transfers as if they were one DAP_Transfer: pipelined over several
 * packets, and yet with nothing done after one that fails.
 *
 * A probe skips only the rest of the packet that failed. So each packet ends by leaving a token in
 * the probe's match mask, and the next begins with a match on DPIDR that only that token passes. */
#pragma once

#include "probe/cmsis_dap/dap.h"

enum { DAP_TRANSFER = 0x05, TRANSFER_HEADER_BYTES = 3 };

/* The last byte of a reply's header. */
enum { STATUS_OK = 1, STATUS_WAIT = 2, STATUS_FAULT = 4, STATUS_MISMATCH = 0x10 };

/* The bits of a request, beside bits 3:2 of the register's address. */
enum {
    TRANSFER_AP = 1 << 0,
    TRANSFER_READ = 1 << 1,
    TRANSFER_MATCH = 1 << 4, /* with TRANSFER_READ */
    TRANSFER_SET_MASK = 1 << 5,
    TRANSFER_TIMESTAMP = 1 << 7 /* of a write */
};

typedef struct {
    uint8_t request;
    uint32_t value; /* to write or to match */
    uint32_t mask;  /* of a match; bits 31:12 are all set */
    uint32_t *into; /* for a read or a timestamp */
} Transfer;

typedef enum {
    ACK_OK,
    ACK_MISMATCH,
    ACK_FAULT,
    ACK_WAIT,
    ACK_NONE /* or a parity error, or a reply that makes no sense */
} Ack;

typedef struct {
    Ack ack;
    size_t done; /* transfers that surely took place, and whose data has arrived */
} TransferResult;

/* All zero but `dap` at first. */
typedef struct {
    Dap *dap;
    uint32_t dpidr;  /* of the port that is selected */
    unsigned tokens; /* used so far */
    /* What dap_trial_run() has seen. Until then the least is assumed. */
    bool matches;       /* they work, so packets can be chained */
    bool counts_as_arm; /* a reply's count leaves out the transfer that failed */
} Transfers;

/* Fails only if USB does. After any result but ACK_OK and ACK_MISMATCH, the next run must begin
 * with a TRANSFER_SET_MASK of 0 if `matches`, so that no old token is left about. */
bool transfers_run(Transfers *transfers, const Transfer *list, size_t count, TransferResult *result,
                   GError **error);

/* Whether DPIDR has enough ones to make tokens of. */
bool transfers_have_tokens(const Transfers *transfers);
