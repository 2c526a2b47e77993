#include "chip/access_port.h"

#include "chip/bus.h"
#include "chip/vendor_port.h"

enum { CSW = 0x00, TAR = 0x04, DRW = 0x0C, BD0 = 0x10, BD3 = 0x1C, BASE = 0xF8, IDR = 0xFC };

enum {
    CSW_SIZE = 0x7,
    CSW_SIZE_WORD = 2,
    CSW_INCREMENT = 0x30,
    CSW_INCREMENT_SINGLE = 0x10,
    CSW_DEVICE_ENABLED = 1 << 6,
    CSW_SECURE_ALLOWED = 1 << 23,
    CSW_PRIVILEGED = 1 << 25,
    CSW_CACHEABLE = 1 << 27,
    CSW_NON_SECURE = 1 << 30,
    CSW_PROTECTION = 0x7F000000,
    CSW_AT_POWER_ON = 0x03000000,
};

#define SCB_SCR 0xE000ED10u

enum { BASE_PRESENT = 3, BASE_ABSENT = 2 };

static Core *core_of(const AccessPort *port)
{
    return &port->chip->cores[port->model->core];
}

static bool has_security(const AccessPort *port)
{
    return core_of(port)->model.architecture == 8;
}

AccessPort access_port_at_power_on(Chip *chip, const PortModel *model)
{
    /* TAR has no reset value. */
    AccessPort port = { model, chip, CSW_AT_POWER_ON, 0xDEADBEEC, MAILBOX_IDLE };
    port.csw |= has_security(&port) ? CSW_NON_SECURE : 0;
    return port;
}

static uint32_t tar_wrap(const AccessPort *port)
{
    enum { PART_M3 = 0xC23, PART_M4 = 0xC24 };
    unsigned part = core_of(port)->model.cpuid >> 4 & 0xFFF;
    if (port->chip->options.tar_wrap)
        return port->chip->options.tar_wrap;
    return part == PART_M3 || part == PART_M4 ? 4096 : 1024;
}

static bool is_data_register(uint32_t offset)
{
    return offset >= DRW && offset <= BD3;
}

/* Changes `address` to the one at which a core sees the same thing. */
static bool reaches(const AccessPort *port, uint32_t *address)
{
    const ChipModel *model = port->chip->model;
    if (port->model->kind == PORT_CORE)
        return !port->chip->options.locked;
    uint32_t offset = *address - model->debug_window.start;
    *address = model->debug_window.seen_by_cores + offset;
    return offset < model->debug_window.size;
}

/* Describes the access through DRW or a banked register, and moves TAR on. */
static bool begin_access(AccessPort *port, uint32_t offset, BusAccess *access)
{
    uint32_t address = offset == DRW ? port->tar : (port->tar & ~0xFu) + offset - BD0;
    if (!reaches(port, &address))
        return false;
    uint32_t size = 1u << (port->csw & CSW_SIZE);
    if (address % size || (offset != DRW && size != sizeof(uint32_t))) {
        record_violation(port->chip->record, "an unpredictable access of %u bytes at 0x%08x", size,
                         address);
        return false;
    }
    *access = (BusAccess){
        .address = address & ~3u,
        .lanes = ((1ull << 8 * size) - 1) << address % 4 * 8,
        .privileged = port->csw & CSW_PRIVILEGED,
        .cacheable = port->csw & CSW_CACHEABLE,
        .secure = !(port->csw & CSW_NON_SECURE),
    };
    if (offset == DRW && port->csw & CSW_INCREMENT) {
        uint32_t moving = tar_wrap(port) - 1;
        port->tar = (port->tar & ~moving) | ((port->tar + size) & moving);
    }
    return true;
}

static uint32_t read_register(const AccessPort *port, uint32_t offset)
{
    bool is_core = port->model->kind == PORT_CORE;
    switch (offset) {
    case CSW:
        return port->csw | (is_core && port->chip->options.locked ? 0 : CSW_DEVICE_ENABLED) |
               (has_security(port) && !port->chip->options.secure_locked ? CSW_SECURE_ALLOWED : 0);
    case TAR:
        return port->tar;
    case BASE:
        return is_core ? port->chip->model->rom_table | BASE_PRESENT : BASE_ABSENT;
    default:
        return 0;
    }
}

static bool is_powered_off(const AccessPort *port)
{
    enum { SLEEPDEEP = 1 << 2 };
    const Core *core = core_of(port);
    return port->model->kind == PORT_CORE && core->seen == CPU_SLEEPING &&
           cpu_peek_private(core->cpu, SCB_SCR) & SLEEPDEEP &&
           !chip_has_bits(port->chip, port->chip->model->debug_in_deep_sleep, true);
}

bool access_port_read(AccessPort *port, uint32_t offset, uint32_t *value)
{
    *value = offset == IDR ? port->model->idr : 0;
    if (is_powered_off(port))
        return false;
    if (offset == IDR)
        return true;
    if (port->model->kind >= PORT_CONTROL) {
        *value = vendor_port_read(port, offset);
        return true;
    }
    if (!is_data_register(offset)) {
        *value = read_register(port, offset);
        return true;
    }
    BusAccess access;
    return begin_access(port, offset, &access) && bus_read(core_of(port), access, value);
}

/* There are no packed transfers, and no size above a word. */
static void write_csw(AccessPort *port, uint32_t value)
{
    bool increments = (value & CSW_INCREMENT) == CSW_INCREMENT_SINGLE;
    port->csw = (value & CSW_PROTECTION) | MIN(value & CSW_SIZE, CSW_SIZE_WORD) |
                (increments ? CSW_INCREMENT_SINGLE : 0);
}

bool access_port_write(AccessPort *port, uint32_t offset, uint32_t value)
{
    BusAccess access;
    if (is_powered_off(port))
        return false;
    if (port->model->kind >= PORT_CONTROL)
        vendor_port_write(port, offset, value);
    else if (is_data_register(offset))
        return begin_access(port, offset, &access) && bus_write(core_of(port), access, value);
    else if (offset == CSW)
        write_csw(port, value);
    else if (offset == TAR)
        port->tar = value;
    return true;
}
