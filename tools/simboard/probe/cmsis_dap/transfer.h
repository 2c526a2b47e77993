/* Transfer and TransferBlock: retries, posted reads, and value matches. */
#pragma once

#include "probe/cmsis_dap/exchange.h"

Ack transfer_once(Dap *probe, unsigned request, uint32_t *data);

void transfer_items(Exchange *exchange);
void transfer_block(Exchange *exchange);
