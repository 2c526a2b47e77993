/* Reads a core through QEMU's monitor. Unlike its GDB stub, that works while the plugin holds the
 * core, and leaves the virtual clock alone. */
#pragma once

#include "target/qemu/machine.h"

/* r0 to r15 and xPSR, and in a handler MSP. */
bool monitor_read_registers(QemuMachine *machine, Registers *registers, GError **error);

bool monitor_read(QemuMachine *machine, Span span, uint32_t *words, bool *readable, GError **error);
