/* A chip behind a CMSIS-DAP probe on USB. */
#pragma once

#include "probe/bus.h"

typedef struct {
    const char *selector; /* as usb_probes_choose() takes it */
    unsigned khz;         /* 0 for the fastest of the usual clocks that reads back cleanly */
    /* The multidrop ports to look for, ending with 0. They are silent unless called by name. */
    const uint32_t *targetsels;
} UsbLinkOptions;

Link *usb_link_open(const UsbLinkOptions *options, GError **error);
