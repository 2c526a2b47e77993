/* A debug port's AHB memory access ports, which is what Cortex-M cores sit behind. */
#pragma once

#include "probe/adi/debug_port.h"

/* An access port's registers, as offsets from the value that SELECT has for its CSW. */
enum { AP_CSW = 0x00, AP_TAR = 0x04, AP_DRW = 0x0C, AP_BD0 = 0x10, AP_BASE = 0xF8, AP_IDR = 0xFC };

enum { AP_SCAN_MAX_COMPONENTS = 64 };

/* All zero but `port` at first. */
typedef struct {
    DebugPort *port;
    size_t next;
    size_t last_present; /* ADIv5: one past the last AP number that had a port */
    size_t component_count;
    uint32_t components[AP_SCAN_MAX_COMPONENTS]; /* ADIv6: all that the ROM tables have named */
} ApScan;

/* Looks no further than it must. `ap` is the value that SELECT has for the port's CSW. */
bool ap_scan_next(ApScan *scan, uint32_t *ap, bool *found, GError **error);

/* 0 if the register at `address`, as SELECT and an offset make it, cannot be read. */
bool ap_read(DebugPort *port, uint32_t address, uint32_t *value, GError **error);

bool ap_is_ahb(uint32_t idr);

/* The CSW for consecutive words as the core sees them, from the one that the port was found with.
 */
uint32_t ap_choose_csw(uint32_t found, uint32_t idr);

/* The address that BASE gives, or 0. */
uint32_t ap_rom_table(uint32_t base);

/* A bus through the port that ap_scan_next() found, in as few SWD transfers as possible. The caller
 * fills in the bus's link. */
Bus *mem_ap_open(DebugPort *port, uint32_t address, GError **error);
void mem_ap_free(Bus *bus);
