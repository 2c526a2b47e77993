/* A probe of any kind, as USB meets it: bytes in, and replies out in order. */
#pragma once

#include "board.h"

typedef enum { LINK_BULK, LINK_HID, LINK_HID_WITHOUT_OUT } LinkKind;

/* What its descriptors say. */
typedef struct {
    const char *product, *interface;
    uint16_t vendor_id, product_id, release;
    bool high_speed;
    uint8_t endpoint_out, endpoint_in;
    uint8_t endpoint_trace; /* 0, or a third endpoint that never has data. */
    bool lists_in_first;    /* The IN endpoint comes before the OUT one. */
    LinkKind link;
    uint16_t report_size; /* Over HID. */
    uint8_t subclass;     /* Of the debug interface; it is also the protocol. */
    bool has_serial_port_first, has_class_zero;
    bool also_lists_hid; /* A CMSIS-DAP v1 interface, which cannot be claimed. */
} UsbIdentity;

/* How a read with room to spare learns that a reply is over. */
typedef enum {
    END_SHORT_PACKET,
    END_EMPTY_PACKET,
    END_UNMARKED /* It does not, and would hang. */
} ReplyEnd;

typedef struct {
    size_t size;
    size_t fetched; /* A read of whole packets may take only a part. */
    ReplyEnd end;
    uint64_t waits; /* That the host has made, once it has read this. */
    uint8_t bytes[];
} Reply;

/* Microseconds. */
typedef struct {
    double wait, packet, transfer;
} Timing;

typedef struct Probe Probe;

/* One protocol. Each is a folder here and a row in probe.c. */
typedef struct {
    /* The names of its models; NULL past the last. */
    const char *(*name_at)(size_t index);
    /* Fills in `usb` and `khz`, and may give `serial` a prefix other than SIM. */
    Probe *(*create)(size_t index);
    /* One transfer from the host. */
    void (*receive)(Probe *probe, const uint8_t *bytes, size_t size, bool ends_short);
    /* Queues replies that a client never read, as if it had been killed. */
    void (*leave_stale_replies)(Probe *probe);
    Timing (*timing)(const Probe *probe);
} ProbeKind;

extern const ProbeKind cmsis_dap_kind, stlink_kind;
extern const ProbeKind jlink_kind;

/* The first member of each kind's own structure. */
struct Probe {
    const ProbeKind *kind;
    UsbIdentity usb;
    char *serial;       /* It ends with four digits that tell the probes of one desk apart. */
    bool shares_serial; /* With all others of its model, so it gets no digits. */
    Board *board;
    bool wired;       /* To the chip. Further probes only lie on the desk. */
    bool needs_reset; /* It ignores the host until USB resets it. */
    unsigned khz;

    GQueue replies;     /* Reply: not yet fetched. */
    unsigned in_flight; /* Also counts those that are fetched and not yet read. */
    uint64_t waits;
};

/* Lives as long as the process. Gives up on an unknown name, listing the known ones. */
Probe *probe_new(const char *name, unsigned position, Board *board);

unsigned probe_endpoint_size(const Probe *probe);

/* Queues a copy of `bytes`, whose end is unmarked if it fills its last packet. */
Reply *probe_reply(Probe *probe, const uint8_t *bytes, size_t size);
/* The next reply, or NULL. It stays in flight until `probe_retire` takes it back. */
Reply *probe_fetch(Probe *probe);
void probe_retire(Probe *probe, Reply *reply);

/* For a protocol whose messages span USB packets. It counts each packet of either direction, at
 * half the cost of a CMSIS-DAP request with its reply, and an SWD transfer at the probe's clock. */
Timing probe_stream_timing(const Probe *probe);
/* Begins a board's packet that stands for so many bytes each way. */
void probe_begin_message(Probe *probe, size_t bytes_out, size_t bytes_in);

double timing_microseconds(Timing timing, Traffic traffic);
