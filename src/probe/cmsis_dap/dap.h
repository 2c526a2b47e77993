/* A CMSIS-DAP probe in SWD mode. */
#pragma once

#include "probe/adi/swd.h"
#include "probe/usb_pipe.h"

enum { DAP_MIN_PACKET = 64, DAP_MAX_PACKET = 1024, DAP_TRANSFER = 0x05, TRANSFER_HEADER_BYTES = 3 };

/* DAP_Transfer's request byte is a Transfer's `request`, with this extra bit. */
enum { TRANSFER_SET_MASK = 1 << 5 };

/* The last byte of its reply's header. */
enum { STATUS_OK = 1, STATUS_WAIT = 2, STATUS_FAULT = 4, STATUS_MISMATCH = 0x10 };

typedef struct {
    Swd swd;
    UsbPipe *pipe;
    size_t packet_size;
    size_t reply_size;     /* what a read asks for */
    size_t depth;          /* packets that may be in flight */
    uint32_t timestamp_hz; /* as the probe reports it; 0 if it has no clock */
    bool lacks_swd_sequence;
    bool count_excludes_failed; /* from a reply's count, as in Arm's firmware */
    unsigned tokens;            /* used so far to chain packets */
} Dap;

/* Takes `pipe`, even if it fails. */
Swd *dap_open(UsbPipe *pipe, GError **error);

/* SwdOps' `transfer`. */
bool dap_transfer(Swd *swd, const Transfer *list, size_t count, TransferResult *result,
                  GError **error);

/* Whether `dpidr` has enough set bits to make the tokens that chain packets. */
bool dap_can_make_tokens(uint32_t dpidr);

/* With SELECT 0: sets `count_excludes_failed`, and the traits `matches` and `clock_hz`, to what the
 * probe really does. Until then none is relied on. Fails only if USB does. */
bool dap_test_features(Dap *dap, GError **error);
