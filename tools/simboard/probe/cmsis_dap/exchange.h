/* A request being read and its reply being written. Both count on past their ends. */
#pragma once

#include "probe/cmsis_dap/dap.h"

typedef struct {
    Dap *probe;
    const uint8_t *request;
    size_t request_size, taken;
    uint8_t reply[MAX_PACKET_SIZE];
    size_t reply_size;
    bool transfer_failed;
} Exchange;

/* Little-endian fields of `size` bytes. */
uint32_t exchange_take(Exchange *exchange, unsigned size);
void exchange_put(Exchange *exchange, uint32_t value, unsigned size);
void exchange_put_at(Exchange *exchange, size_t offset, uint32_t value, unsigned size);
