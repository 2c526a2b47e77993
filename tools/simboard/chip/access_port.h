/* An access port's registers. Offsets are those of ADIv5. */
#pragma once

#include "chip/chip.h"

typedef enum { MAILBOX_IDLE, MAILBOX_BOOTING, MAILBOX_LISTENING, MAILBOX_ANSWERED } MailboxState;

typedef struct {
    const PortModel *model;
    Chip *chip;
    uint32_t csw, tar;
    MailboxState mailbox;
} AccessPort;

AccessPort access_port_at_power_on(Chip *chip, const PortModel *model);

/* Both return false for an error, which the debug port makes sticky. */
bool access_port_read(AccessPort *port, uint32_t offset, uint32_t *value);
bool access_port_write(AccessPort *port, uint32_t offset, uint32_t value);
