/* Our ends of all that connects us to the plugin in one QEMU. */
#pragma once

#include "os/socket.h"
#include "target/qemu/plugin_protocol.h"

typedef struct Plugin {
    PluginMemory *memory;
    Socket *turns;
    Socket *alarm;
    int descriptors[PLUGIN_DESCRIPTOR_COUNT]; /* QEMU's ends; -1 for those that we do not hold */
} Plugin;

/* Close it even if this fails. */
bool plugin_open(Plugin *plugin, unsigned core, GError **error);
void plugin_close(Plugin *plugin);

/* A new list of QEMU's arguments, to load the plugin and to set its alarm to `duration`. */
char **plugin_arguments(double duration);
