/* A SEGGER J-Link, by its published USB protocol (RM08001). It knows nothing of SWD packets: it
 * clocks out whatever bits it is given, and returns what it saw on the line. */
#pragma once

#include "probe/adi/swd.h"
#include "probe/usb_pipe.h"

/* In bytes, of 8 clocks each. */
enum { JLINK_MIN_SEQUENCE = 63, JLINK_MAX_SEQUENCE = 2048 };

/* Clocks that have yet to be sent, least significant bit first. */
typedef struct {
    size_t size;
    uint8_t driven[JLINK_MAX_SEQUENCE]; /* 1 where the probe drives SWDIO */
    uint8_t levels[JLINK_MAX_SEQUENCE];
} Sequence;

typedef struct {
    Swd swd;
    UsbPipe *pipe;
    char *firmware;
    uint16_t connection; /* its handle, if we have registered one */
    bool owes_status;    /* of the last sequence */
    size_t capacity;     /* of a sequence */
    Sequence sequence;

    GArray *packets;      /* of the list that is being run */
    size_t idle_bytes;    /* after each AP access, for a slow bus */
    unsigned clean_lists; /* since the last WAIT */
} Jlink;

/* jlink.c */

/* Selects SWD and reads the probe's limits. */
bool jlink_set_up(Jlink *jlink, GError **error);

bool jlink_set_clock(Swd *swd, unsigned khz, GError **error);
bool jlink_measure(Swd *swd, unsigned khz, GError **error);
void jlink_close(Swd *swd);

/* Clocks out the sequence and empties it. A reply that is cut short reads as all ones, like a
 * line that no one drives. */
bool jlink_run_sequence(Jlink *jlink, uint8_t sampled[JLINK_MAX_SEQUENCE], GError **error);

/* transfers.c */

GArray *jlink_packets_new(void);
bool jlink_send_bits(Swd *swd, const uint8_t *bytes, size_t size, GError **error);
bool jlink_write_targetsel(Swd *swd, uint32_t value, GError **error);
bool jlink_transfer(Swd *swd, const Transfer *list, size_t count, TransferResult *result,
                    GError **error);
