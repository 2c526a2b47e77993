/* Between fpprof and its plugin in QEMU, tools/qemu-plugin/.
 *
 * The plugin knows nothing of Arm. fpprof gives it a token for each instruction that QEMU
 * translates, and gets back a log of the tokens that ran. The two take turns on the shared memory:
 * the plugin sends a byte, and stands still until one comes back. */
#pragma once

#include <stdint.h>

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

enum { PLUGIN_LOG_TOKENS = 1 << 18, PLUGIN_RESUMPTIONS = 8191 };

/* What the plugin can see of a switch. Each member may be 0. */
typedef struct {
    uint32_t restored_from;
    uint32_t thread;
    uint32_t switched_by;
    uint32_t token;
    uint32_t generation;
} SwitchKey;

/* What fpprof has found at the end of an earlier switch, which spares later ones their pause. */
typedef struct {
    SwitchKey key;
    uint32_t thread;
} Resumption;

typedef struct {
    uint32_t core;
    uint32_t is_switching;  /* set by TOKEN_SWITCHES */
    uint32_t restored_from; /* the address of this switch's last TOKEN_RESTORES, or 0 */
    uint32_t switched_by;   /* its last token with TOKEN_SWITCHES */
    uint32_t thread;        /* as fpprof numbers them, from 1 up */
    uint32_t generation;    /* a new one forgets all resumptions */
    Resumption resumptions[PLUGIN_RESUMPTIONS];
    uint32_t next;
    uint32_t block_length;
    uint32_t block[MAX_BLOCK_INSTRUCTIONS];
    uint32_t log_length; /* fpprof empties the log in each of its turns */
    uint32_t log[PLUGIN_LOG_TOKENS];
} PluginMemory;

/* For a switch that ends with `token`. Where registers were restored from tells their thread, but
 * at an entry a new one may be starting there. If none were, as in a system call, the thread stays;
 * fpprof must see that once for each, to learn the stack that it gets. */
static inline SwitchKey plugin_switch_key(const PluginMemory *memory, uint32_t token)
{
    return memory->restored_from
               ? (SwitchKey){ memory->restored_from, 0, 0, token & TOKEN_ENTERS ? token : 0,
                              memory->generation }
               : (SwitchKey){ 0, memory->thread, memory->switched_by, token, memory->generation };
}

static inline Resumption *plugin_resumption(PluginMemory *memory, SwitchKey key)
{
    uint32_t hash = key.restored_from + 31 * (key.thread + 31 * (key.switched_by + 31 * key.token));
    return &memory->resumptions[hash % PLUGIN_RESUMPTIONS];
}
