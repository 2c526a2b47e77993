/* Reads only identification registers, since a vendor's own access port can erase or reset. */
#include "probe/adi/access_port.h"

enum { ADIV5_AP_COUNT = 256, ADIV5_MAX_GAP = 16, ADIV6_AP_REGISTERS = 0xD00 };

enum { DP_BANK_BASEPTR0 = 2, CIDR1 = 0xFF4, DEVARCH = 0xFBC, MAX_ROM_ENTRIES = 512 };

enum { CLASS_ROM_TABLE = 1, CLASS_CORESIGHT = 9, ARCH_ROM_TABLE = 0x0AF7, ARCH_MEM_AP = 0x0A17 };

static const uint32_t COMPONENT_ADDRESS = 0xFFFFF000;

bool ap_read(DebugPort *port, uint32_t address, uint32_t *value, GError **error)
{
    return debug_port_read(port, address & ~0xFu, TRANSFER_AP | (address & 0xC), value, error);
}

bool ap_is_ahb(uint32_t idr)
{
    enum { CLASS_MEM_AP = 8, AHB3 = 1, AHB5 = 5, AHB5_HPROT = 8 };
    uint32_t type = idr & 0xF;
    return (idr >> 13 & 0xF) == CLASS_MEM_AP &&
           (type == AHB3 || type == AHB5 || type == AHB5_HPROT);
}

static bool next_by_number(ApScan *scan, uint32_t *ap, bool *found, GError **error)
{
    while (!*found && scan->next < ADIV5_AP_COUNT &&
           (!scan->last_present || scan->next < scan->last_present + ADIV5_MAX_GAP)) {
        uint32_t idr;
        *ap = (uint32_t)scan->next++ << 24;
        if (!ap_read(scan->port, *ap + AP_IDR, &idr, error))
            return false;
        scan->last_present = idr ? scan->next : scan->last_present;
        *found = ap_is_ahb(idr);
    }
    return true;
}

static void add_component(ApScan *scan, uint32_t address)
{
    for (size_t i = 0; i < scan->component_count; i++)
        if (scan->components[i] == address)
            return;
    if (scan->component_count < AP_SCAN_MAX_COMPONENTS)
        scan->components[scan->component_count++] = address;
}

static bool read_rom_table(ApScan *scan, uint32_t table, GError **error)
{
    uint32_t entry = 1;
    for (uint32_t i = 0; i < MAX_ROM_ENTRIES && entry; i++) {
        if (!ap_read(scan->port, table + 4 * i, &entry, error))
            return false;
        if (entry & 1)
            add_component(scan, table + (entry & COMPONENT_ADDRESS));
    }
    return true;
}

static bool examine_component(ApScan *scan, uint32_t address, bool *found, GError **error)
{
    uint32_t cidr1, devarch = 0, idr = 0;
    if (!ap_read(scan->port, address + CIDR1, &cidr1, error))
        return false;
    uint32_t class = cidr1 >> 4 & 0xF;
    if (class == CLASS_CORESIGHT && !ap_read(scan->port, address + DEVARCH, &devarch, error))
        return false;
    if (class == CLASS_ROM_TABLE || (devarch & 0xFFFF) == ARCH_ROM_TABLE)
        return read_rom_table(scan, address, error);
    if ((devarch & 0xFFFF) == ARCH_MEM_AP &&
        !ap_read(scan->port, address + ADIV6_AP_REGISTERS + AP_IDR, &idr, error))
        return false;
    *found = ap_is_ahb(idr);
    return true;
}

static bool next_by_rom_table(ApScan *scan, uint32_t *ap, bool *found, GError **error)
{
    uint32_t base_pointer = 0;
    if (scan->component_count == 0 &&
        !debug_port_read(scan->port, DP_BANK_BASEPTR0, DP_DPIDR, &base_pointer, error))
        return false;
    if (base_pointer & 1)
        add_component(scan, base_pointer & COMPONENT_ADDRESS);
    while (!*found && scan->next < scan->component_count) {
        uint32_t address = scan->components[scan->next++];
        *ap = address + ADIV6_AP_REGISTERS;
        if (!examine_component(scan, address, found, error))
            return false;
    }
    return true;
}

bool ap_scan_next(ApScan *scan, uint32_t *ap, bool *found, GError **error)
{
    *found = false;
    return debug_port_is_adiv6(scan->port) ? next_by_rom_table(scan, ap, found, error)
                                           : next_by_number(scan, ap, found, error);
}
