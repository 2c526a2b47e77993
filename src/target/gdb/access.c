/* Registers and memory through a GDB server. Like the target, the host is little-endian. */

#include "arm/debug_registers.h"
#include "target/gdb/internal.h"
#include "target/memory.h"

/* `all` is the reply to `g`, which may stop short of the rarer registers. */
static bool read_one(GdbClient *client, const char *all, const GdbRegister *source, uint32_t *value,
                     bool *known, GError **error)
{
    *value = 0;
    if (strlen(all) / 2 >= source->offset + source->size) {
        *known = gdb_hex_decode(all + 2 * source->offset, value, source->size);
        return true;
    }
    if (!gdb_request(client, error, "p%x", source->number))
        return false;
    *known = client->reply->len % 2 == 0 && gdb_hex_decode(client->reply->str, value, source->size);
    return true;
}

static bool assemble(GdbClient *client, const char *all, CpuRegister number, Registers *registers,
                     GError **error)
{
    GdbRegisterPart parts[GDB_REGISTER_MAX_PARTS];
    size_t count = gdb_layout_parts(client->layout, number, parts);
    bool known = count > 0;
    uint32_t whole = 0;
    for (size_t i = 0; i < count && known; i++) {
        uint32_t value;
        if (!read_one(client, all, parts[i].source, &value, &known, error))
            return false;
        whole |= value << parts[i].shift;
    }
    if (known)
        registers_set(registers, number, whole);
    return true;
}

bool gdb_client_read_registers(GdbClient *client, RegisterSet wanted, Registers *registers,
                               GError **error)
{
    if (!wanted)
        return true;
    if (!gdb_request(client, error, "g"))
        return false;
    g_autofree char *all = g_strdup(client->reply->str);
    wanted |= REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_XPSR);
    for (CpuRegister i = 0; i < CPU_REGISTER_COUNT; i++) {
        if (!(wanted & REGISTER_BIT(i)))
            continue;
        if (!assemble(client, all, i, registers, error))
            return false;
        if (i <= CPU_XPSR && !registers_has(registers, i))
            return fail(error, FAILURE_TARGET,
                        "it does not give the register %s (its reply is '%.20s')", register_name(i),
                        client->reply->str);
    }
    registers_infer_msp(registers);
    return true;
}

bool gdb_client_write_register(GdbClient *client, CpuRegister number, uint32_t value,
                               GError **error)
{
    GdbRegisterPart parts[GDB_REGISTER_MAX_PARTS];
    if (gdb_layout_parts(client->layout, number, parts) != 1)
        return fail(error, FAILURE_TARGET, "it cannot write %s", register_name(number));
    g_autoptr(GString) hex = g_string_new(NULL);
    gdb_hex_append(hex, &value, parts[0].source->size);
    return gdb_request(client, error, "P%x=%s", parts[0].source->number, hex->str) &&
           gdb_expect_ok(client, "write a register", error);
}

static bool read_memory(GdbClient *client, uint32_t address, void *bytes, size_t size,
                        bool *readable, GError **error)
{
    *readable = true;
    for (size_t done = 0; done < size && *readable;) {
        size_t wanted = MIN(size - done, client->max_transfer);
        if (!gdb_request(client, error, "m%x,%zx", (uint32_t)(address + done), wanted))
            return false;
        /* A server may give less than was asked for. Its errors, such as E14, have odd lengths. */
        size_t given = client->reply->len / 2;
        *readable = given && given <= wanted && client->reply->len % 2 == 0 &&
                    gdb_hex_decode(client->reply->str, (char *)bytes + done, given);
        done += given;
    }
    return true;
}

static bool write_memory(GdbClient *client, uint32_t address, const void *bytes, size_t size,
                         bool *written, GError **error)
{
    *written = true;
    for (size_t done = 0; done < size && *written; done += client->max_transfer) {
        size_t part = MIN(size - done, client->max_transfer);
        g_autoptr(GString) hex = g_string_new(NULL);
        gdb_hex_append(hex, (const char *)bytes + done, part);
        if (!gdb_request(client, error, "M%x,%zx:%s", (uint32_t)(address + done), part, hex->str))
            return false;
        *written = g_str_equal(client->reply->str, "OK");
    }
    return true;
}

static bool use_physical_addresses(GdbClient *client, bool physical, GError **error)
{
    return gdb_request(client, error, "Qqemu.PhyMemMode:%d", physical);
}

/* Whether physical mode shows anything but zeros around `address`. */
static bool shows_memory(GdbClient *client, uint32_t address, bool *shows, GError **error)
{
    enum { BLOCK_BYTES = 128 };
    static const uint8_t zeros[2 * BLOCK_BYTES];
    uint8_t bytes[sizeof zeros];
    uint32_t start = (MAX(address, BLOCK_BYTES) - BLOCK_BYTES) & ~3u;
    if (!use_physical_addresses(client, true, error) ||
        !read_memory(client, start, bytes, sizeof bytes, shows, error))
        return false;
    *shows = *shows && memcmp(bytes, zeros, sizeof bytes) != 0;
    return use_physical_addresses(client, false, error);
}

/* Unlike a probe, QEMU obeys the MPU, and refuses a whole page if its first byte is guarded. Its
 * physical mode does not, but reads zeros where there is no memory, and on some machines lacks the
 * core's own memories. So that mode serves only with the MPU on, and if it shows the code. It also
 * lacks the Secure aliases of Arm's subsystems, so `address` may become the Non-secure one, in a
 * memory that shows the stack or the code there. */
static bool can_bypass_mpu(GdbClient *client, uint32_t *address, bool *can, GError **error)
{
    enum { SECURE_ALIAS = 1 << 28, MEMORY_SHIFT = 24 };
    uint32_t control = 0;
    bool is_privileged;
    *can = false;
    if (!client->is_qemu || is_device_address(*address))
        return true;
    if (!read_memory(client, MPU_CTRL, &control, sizeof control, &is_privileged, error))
        return false;
    if (is_privileged && !(control & MPU_CTRL_ENABLE))
        return true;
    Registers registers = { 0 };
    if (!gdb_client_read_registers(client, REGISTER_BIT(CPU_PC), &registers, error))
        return false;
    uint32_t pc = registers.value[CPU_PC], sp = registers.value[CPU_SP];
    if (!shows_memory(client, pc, can, error))
        return false;
    uint32_t witness = (sp ^ *address) >> MEMORY_SHIFT ? pc : sp;
    if (*can || !(*address & SECURE_ALIAS) || (witness ^ *address) >> MEMORY_SHIFT)
        return true;
    if (!shows_memory(client, witness - SECURE_ALIAS, can, error))
        return false;
    *address -= *can ? SECURE_ALIAS : 0;
    return true;
}

bool gdb_client_read(GdbClient *client, uint32_t address, void *bytes, size_t size, bool *readable,
                     GError **error)
{
    bool bypasses = false;
    if (!read_memory(client, address, bytes, size, readable, error) ||
        (!*readable && !can_bypass_mpu(client, &address, &bypasses, error)))
        return false;
    return !bypasses || (use_physical_addresses(client, true, error) &&
                         read_memory(client, address, bytes, size, readable, error) &&
                         use_physical_addresses(client, false, error));
}

bool gdb_client_write(GdbClient *client, uint32_t address, const void *bytes, size_t size,
                      GError **error)
{
    bool written, bypasses = false;
    if (!write_memory(client, address, bytes, size, &written, error) ||
        (!written && !can_bypass_mpu(client, &address, &bypasses, error)))
        return false;
    if (bypasses && !(use_physical_addresses(client, true, error) &&
                      write_memory(client, address, bytes, size, &written, error) &&
                      use_physical_addresses(client, false, error)))
        return false;
    return written || fail(error, FAILURE_TARGET, "it refuses to write memory at 0x%08x", address);
}
