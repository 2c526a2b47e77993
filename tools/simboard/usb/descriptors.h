/* How a probe describes itself on USB. */
#pragma once

#include "probe/probe.h"

unsigned descriptors_interface_number(const UsbIdentity *usb);

/* The answer to GET_DESCRIPTOR, or NULL where the device would stall. */
GByteArray *descriptors_get(const Probe *probe, unsigned type, unsigned index);
