/* Runs inside QEMU, and logs every instruction for fpprof. See plugin_protocol.h. */

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "qemu_api.h"
#include "target/qemu/plugin_protocol.h"

enum { EFFECTS = TOKEN_PAUSES | TOKEN_SWITCHES | TOKEN_JUMPS | TOKEN_SLEEPS | TOKEN_SEMIHOSTS };
enum { STOP_POLL_MICROSECONDS = 10, LOG_LIMIT = PLUGIN_LOG_TOKENS - 2 * MAX_BLOCK_INSTRUCTIONS };

int qemu_plugin_version;

static PluginMemory *shared;
static unsigned counted_core;
static int main_thread_status;
static bool must_pause, has_jumped, has_slept;

/* From this length of the log on, a block needs prepare_block(). It is 0 if one of those is set. */
static uint32_t plain_limit = LOG_LIMIT;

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

static bool is_main_thread_running(void)
{
    char text[64] = "";
    return pread(main_thread_status, text, sizeof text - 1, 0) > 0 && strstr(text, ") R ");
}

/* QEMU marks the core asleep before it adds the latest instructions to its clock. A main loop that
 * ran in between would skip too far towards the next timer, so let it finish its turn first. */
static void prepare_sleep(void)
{
    while (is_main_thread_running())
        usleep(STOP_POLL_MICROSECONDS);
    has_slept = true;
}

static void apply_effects(uint32_t token)
{
    if (token & TOKEN_SWITCHES) {
        shared->is_switching = true;
        shared->switched_by = token;
    }
    /* fpprof must see such a thread resume, in case that is before the end of its own switch. */
    if (token & TOKEN_SWITCHES && token & TOKEN_IN_THREAD)
        shared->generation++;
    must_pause |= (token & TOKEN_PAUSES) != 0;
    has_jumped |= token & TOKEN_JUMPS && shared->is_switching;
    if (token & TOKEN_SLEEPS)
        prepare_sleep();
    if (token & TOKEN_SEMIHOSTS)
        prepare_semihosting();
    if (must_pause || has_jumped || has_slept)
        plain_limit = 0;
}

static bool log_resumption(uint32_t token)
{
    SwitchKey key = plugin_switch_key(shared, token);
    const Resumption *known = plugin_resumption(shared, key);
    if (!known->thread || memcmp(&known->key, &key, sizeof key) != 0)
        return false;
    shared->log[shared->log_length++] = TOKEN_RESUMPTION;
    shared->log[shared->log_length++] = shared->thread = known->thread;
    shared->is_switching = false;
    return true;
}

static void prepare_block(uint32_t token)
{
    bool lands = has_jumped && token & TOKEN_IN_THREAD;
    bool is_late = has_slept && is_readable(ALARM_DESCRIPTOR, 0);
    if (is_late || must_pause || shared->log_length >= LOG_LIMIT ||
        (lands && !log_resumption(token))) {
        shared->next = token;
        pause_for(is_late ? PAUSE_ALARM : PAUSE_ARRIVE);
    }
    if (lands)
        shared->restored_from = 0;
    must_pause = has_jumped = has_slept = false;
    plain_limit = LOG_LIMIT;
}

/* Most tokens have no effect, or only while a switch is under way. */
static inline void note_effects(uint32_t token)
{
    if (token & EFFECTS & ~TOKEN_JUMPS || (token & TOKEN_JUMPS && shared->is_switching))
        apply_effects(token);
}

__attribute__((noinline)) static void on_first_instruction(unsigned core, void *data)
{
    uint32_t token = (uint32_t)(uintptr_t)data;
    if (core != counted_core)
        return;
    if (shared->log_length >= plain_limit)
        prepare_block(token);
    shared->log[shared->log_length++] = token;
    note_effects(token);
}

/* The same, with less to do for the common case. */
static void on_plain_first_instruction(unsigned core, void *token)
{
    uint32_t length = shared->log_length;
    if (core != counted_core || length >= plain_limit) {
        on_first_instruction(core, token);
        return;
    }
    shared->log[length] = (uint32_t)(uintptr_t)token;
    shared->log_length = length + 1;
}

static void on_restore(unsigned core, uint32_t kind, uint64_t address, void *data)
{
    (void)kind, (void)data;
    if (core == counted_core)
        shared->restored_from = (uint32_t)address;
}

static void on_later_instruction(unsigned core, void *data)
{
    uint32_t token = (uint32_t)(uintptr_t)data;
    if (core != counted_core)
        return;
    shared->log_length += token & TOKEN_BEGINS;
    shared->log[shared->log_length - 1] = token;
    note_effects(token);
}

static void on_plain_later_instruction(unsigned core, void *token)
{
    if (core == counted_core)
        shared->log[shared->log_length - 1] = (uint32_t)(uintptr_t)token;
}

static ExecuteCallback *choose_callback(uint32_t token, bool is_first)
{
    if (is_first)
        return token & EFFECTS ? on_first_instruction : on_plain_first_instruction;
    return token & (EFFECTS | TOKEN_BEGINS) ? on_later_instruction : on_plain_later_instruction;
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
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && i + 1 < length && shared->block[i] & TOKEN_IS_QUIET &&
            !(shared->block[i + 1] & TOKEN_BEGINS))
            continue;
        QemuInstruction *instruction = qemu_plugin_tb_get_insn(block, i);
        qemu_plugin_register_vcpu_insn_exec_cb(
            instruction, choose_callback(shared->block[i], i == 0), CALLBACK_USES_NO_REGISTERS,
            (void *)(uintptr_t)shared->block[i]);
        if (shared->block[i] & TOKEN_RESTORES)
            qemu_plugin_register_vcpu_mem_cb(instruction, on_restore, CALLBACK_USES_NO_REGISTERS,
                                             ACCESS_ANY, NULL);
    }
}

int qemu_plugin_install(PluginId id, const void *info, int argc, char **argv)
{
    (void)info, (void)argc, (void)argv;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                  PLUGIN_FIRST_DESCRIPTOR + MEMORY_DESCRIPTOR, 0);
    if (shared == MAP_FAILED)
        return 1;
    counted_core = shared->core;
    main_thread_status = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return 0;
}
