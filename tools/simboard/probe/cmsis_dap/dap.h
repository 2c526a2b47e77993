/* A CMSIS-DAP probe's firmware: request packets in, replies out, in order. */
#pragma once

#include "probe/cmsis_dap/model.h"

typedef struct {
    Probe base;
    const DapModel *model;
    GByteArray *request; /* As much of it as has arrived. */
    bool connected, hung;
    uint16_t wait_retries, match_retries;
    uint32_t match_mask;
} Dap;
