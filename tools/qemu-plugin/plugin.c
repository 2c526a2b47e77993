/* Runs inside QEMU, and logs every instruction for fpprof. See plugin_protocol.h. */

#include <poll.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "qemu_api.h"
#include "target/qemu/plugin_protocol.h"

enum { EFFECTS = TOKEN_PAUSES | TOKEN_SWITCHES | TOKEN_JUMPS | TOKEN_SLEEPS | TOKEN_SEMIHOSTS };
enum { STOP_POLL_MICROSECONDS = 10 };

int qemu_plugin_version;

static PluginMemory *shared;
static unsigned counted_core;
static bool must_pause, has_slept;

/* QEMU 8 takes no version above 1, and QEMU 9 none below 2. */
__attribute__((constructor)) static void choose_version(void)
{
    qemu_plugin_version = qemu_plugin_num_vcpus ? 2 : 1;
}

static bool is_readable(int descriptor, int milliseconds)
{
    struct pollfd request = { PLUGIN_FIRST_DESCRIPTOR + descriptor, POLLIN, 0 };
    return poll(&request, 1, milliseconds) == 1;
}

/* With fpprof gone, QEMU has no more to do, and could not shut down while its core waits here. */
static void pause_for(PluginPause reason)
{
    char byte = (char)reason;
    int turn = PLUGIN_FIRST_DESCRIPTOR + TURN_DESCRIPTOR;
    bool is_sent = write(turn, &byte, 1) == 1;
    while (is_sent && !is_readable(TURN_DESCRIPTOR, -1))
        continue;
    if (!is_sent || read(turn, &byte, 1) != 1)
        _exit(0);
}

/* If the core stops by itself, as for this call, QEMU may or may not take it for asleep and skip to
 * the next timer. So fpprof asks for the stop first, and the core waits until QEMU has heard. */
static void prepare_semihosting(void)
{
    pause_for(PAUSE_SEMIHOST);
    while (is_readable(STUB_DESCRIPTOR, 0))
        usleep(STOP_POLL_MICROSECONDS);
}

static void apply_effects(uint32_t token)
{
    if (token & TOKEN_SWITCHES)
        shared->is_switching = true;
    must_pause |= token & TOKEN_PAUSES || (token & TOKEN_JUMPS && shared->is_switching);
    has_slept |= (token & TOKEN_SLEEPS) != 0;
    if (token & TOKEN_SEMIHOSTS)
        prepare_semihosting();
}

static void log_token(uint32_t token, bool begins)
{
    shared->log_length += begins;
    shared->log[shared->log_length - 1] = token;
    if (token & EFFECTS)
        apply_effects(token);
}

static void on_first_instruction(unsigned core, void *token)
{
    if (core != counted_core)
        return;
    bool is_late = has_slept && is_readable(ALARM_DESCRIPTOR, 0);
    if (is_late || must_pause || shared->log_length >= PLUGIN_LOG_TOKENS - MAX_BLOCK_INSTRUCTIONS) {
        shared->next = (uint32_t)(uintptr_t)token;
        pause_for(is_late ? PAUSE_ALARM : PAUSE_ARRIVE);
    }
    must_pause = has_slept = false;
    log_token((uint32_t)(uintptr_t)token, true);
}

static void on_later_instruction(unsigned core, void *token)
{
    if (core == counted_core)
        log_token((uint32_t)(uintptr_t)token, (uintptr_t)token & TOKEN_BEGINS);
}

/* A callback for each block would be quicker, but faults and device accesses cut blocks short. */
static void on_translation(PluginId id, QemuBlock *block)
{
    (void)id;
    size_t length = qemu_plugin_tb_n_insns(block);
    shared->block_length = (uint32_t)length;
    for (size_t i = 0; i < length; i++)
        shared->block[i] = (uint32_t)qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, i));
    pause_for(PAUSE_TRANSLATE);
    for (size_t i = 0; i < length; i++)
        qemu_plugin_register_vcpu_insn_exec_cb(
            qemu_plugin_tb_get_insn(block, i), i ? on_later_instruction : on_first_instruction,
            CALLBACK_USES_NO_REGISTERS, (void *)(uintptr_t)shared->block[i]);
}

int qemu_plugin_install(PluginId id, const void *info, int argc, char **argv)
{
    (void)info, (void)argc, (void)argv;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                  PLUGIN_FIRST_DESCRIPTOR + MEMORY_DESCRIPTOR, 0);
    if (shared == MAP_FAILED)
        return 1;
    counted_core = shared->core;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return 0;
}
