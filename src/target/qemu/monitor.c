#include "target/qemu/monitor.h"

#include "target/memory.h"

/* Takes the hex number that follows the next `prefix`. */
static bool take_word(const char **text, const char *prefix, uint32_t *word)
{
    const char *found = strstr(*text, prefix);
    if (!found)
        return false;
    char *end;
    *word = (uint32_t)g_ascii_strtoull(found + strlen(prefix), &end, 16);
    *text = end;
    return true;
}

/* The text has R00=... to R15=..., and then XPSR=... */
bool monitor_read_registers(QemuMachine *machine, Registers *registers, GError **error)
{
    g_autofree char *text = qemu_machine_ask(machine, "info registers", error);
    if (!text)
        return false;
    const char *rest = strstr(text, "R00=");
    for (CpuRegister number = CPU_R0; number <= CPU_XPSR; number++) {
        uint32_t value;
        if (!rest || !take_word(&rest, "=", &value))
            return fail(error, FAILURE_TARGET,
                        "QEMU does not show the registers of a Cortex-M\n"
                        "hint: give --qemu a machine that has one");
        registers_set(registers, number, value);
    }
    registers_infer_msp(registers);
    return true;
}

static bool examine(QemuMachine *machine, const char *verb, Span span, uint32_t *words,
                    bool *readable, GError **error)
{
    g_autofree char *command = g_strdup_printf("%s /%uxw 0x%x", verb, span.count, span.address);
    g_autofree char *text = qemu_machine_ask(machine, command, error);
    const char *rest = text;
    *readable = text;
    for (uint32_t i = 0; *readable && i < span.count; i++)
        *readable = take_word(&rest, " 0x", &words[i]);
    return text;
}

/* Physical memory reads as zeros where there is none. */
static bool read_physical(QemuMachine *machine, Span span, uint32_t *words, bool *readable,
                          GError **error)
{
    if (!examine(machine, "xp", span, words, readable, error))
        return false;
    uint32_t bits = 0;
    for (uint32_t i = 0; *readable && i < span.count; i++)
        bits |= words[i];
    *readable = bits;
    return true;
}

/* QEMU obeys the MPU, which hides the kernel's data while a task runs. Physical addresses get round
 * that, but lack the Secure aliases of Arm's subsystems. */
bool monitor_read(QemuMachine *machine, Span span, uint32_t *words, bool *readable, GError **error)
{
    enum { SECURE_ALIAS = 1 << 28 };
    Span alias = { span.address & ~SECURE_ALIAS, span.count };
    if (!examine(machine, "x", span, words, readable, error))
        return false;
    if (*readable || is_device_address(span.address))
        return true;
    return read_physical(machine, span, words, readable, error) &&
           (*readable || alias.address == span.address ||
            read_physical(machine, alias, words, readable, error));
}
