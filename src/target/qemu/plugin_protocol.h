/* Between fpprof and its plugin in QEMU, tools/qemu-plugin/.
 *
 * The plugin knows nothing of Arm. fpprof gives it a token for each instruction that QEMU
 * translates, and gets back a log of the tokens that ran. The two take turns on the shared memory:
 * the plugin sends a byte, and stands still until one comes back. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "target/qemu/tokens.h"

/* What QEMU inherits, counted from PLUGIN_FIRST_DESCRIPTOR. */
enum { PLUGIN_FIRST_DESCRIPTOR = 3 };
enum {
    MONITOR_DESCRIPTOR,
    STUB_DESCRIPTOR,
    LIBRARY_DESCRIPTOR,
    MEMORY_DESCRIPTOR,
    TURN_DESCRIPTOR,
    ALARM_IN_DESCRIPTOR,
    ALARM_OUT_DESCRIPTOR,
    ALARM_DESCRIPTOR, /* becomes readable once the virtual time is up */
    PLUGIN_DESCRIPTOR_COUNT
};

/* The byte that the plugin sends. */
typedef enum {
    PAUSE_TRANSLATE, /* `block` has addresses, for fpprof to replace with tokens */
    PAUSE_ARRIVE,    /* `next` is about to run, and the registers are up to date */
    PAUSE_ALARM,     /* the same, and the virtual time is up */
    PAUSE_SEMIHOST   /* the log ends with a semihosting call, which is yet to be made */
} PluginPause;

enum { PLUGIN_LOG_TOKENS = 1 << 18, PLUGIN_RESUMPTIONS = 1021 };

/* What fpprof has found at the end of an earlier switch, which spares later ones their pause. */
typedef struct {
    uint32_t restored_from;
    uint32_t sp;
    uint32_t token; /* where it resumed; at any other entry, a new thread may be starting */
} Resumption;

typedef struct {
    uint32_t core;
    uint32_t is_switching;  /* set by TOKEN_SWITCHES */
    uint32_t restored_from; /* the address of this switch's last TOKEN_RESTORES, or 0 */
    Resumption resumptions[PLUGIN_RESUMPTIONS];
    uint32_t next;
    uint32_t block_length;
    uint32_t block[MAX_BLOCK_INSTRUCTIONS];
    uint32_t log_length; /* fpprof empties the log in each of its turns */
    uint32_t log[PLUGIN_LOG_TOKENS];
} PluginMemory;

static inline Resumption *plugin_resumption(PluginMemory *memory)
{
    return &memory->resumptions[memory->restored_from / 4 % PLUGIN_RESUMPTIONS];
}

static inline void plugin_forget_resumptions(PluginMemory *memory)
{
    memset(memory->resumptions, 0, sizeof memory->resumptions);
}
