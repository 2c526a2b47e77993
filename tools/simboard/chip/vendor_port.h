/* Vendors' own access ports. Any write but the few that do no harm is a violation. */
#pragma once

#include "chip/access_port.h"

uint32_t vendor_port_read(AccessPort *port, uint32_t offset);
void vendor_port_write(AccessPort *port, uint32_t offset, uint32_t value);
