/* A CMSIS-DAP probe in SWD mode: what it can do, and its commands other than DAP_Transfer. */
#pragma once

#include "probe/usb_pipe.h"

typedef struct {
    UsbPipe *pipe;
    const UsbProbe *probe;
    size_t packet_size;
    size_t depth;          /* packets that may be in flight */
    uint32_t timestamp_hz; /* 0 if it has no clock */
    bool lacks_swd_sequence;
} Dap;

/* Both arguments must outlive the result. */
Dap *dap_open(libusb_context *context, const UsbProbe *probe, GError **error);

/* Lets go of the wires, if the probe still answers. */
void dap_close(Dap *dap);

bool dap_set_clock(Dap *dap, unsigned khz, GError **error);

/* Clocks out up to 32 bytes on SWDIO, least significant bit first. */
bool dap_send_bits(Dap *dap, const uint8_t *bytes, size_t size, GError **error);

/* Writes a multidrop debug port's TARGETSEL, which nobody acknowledges. */
bool dap_write_targetsel(Dap *dap, uint32_t value, GError **error);
