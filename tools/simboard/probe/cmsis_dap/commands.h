/* The commands of CMSIS-DAP. */
#pragma once

#include "probe/cmsis_dap/exchange.h"

/* Carries out the command that comes next in the request. */
void commands_execute(Exchange *exchange);
