#include "target/qemu/plugin.h"

#include <glib/gstdio.h>
#include <math.h>

#include "base/clock.h"
#include "os/child.h"
#include "os/shared_memory.h"

G_STATIC_ASSERT((int)PLUGIN_FIRST_DESCRIPTOR == (int)CHILD_FIRST_DESCRIPTOR);

static const uint8_t LIBRARY[] = {
#include "plugin_bytes.inc"
};

/* Neither a plugin nor the monitor can read QEMU's virtual clock. But a network filter holds
 * packets back by that clock, so one that we send now comes out exactly when the time is up. */
static bool open_alarm(Plugin *plugin, GError **error)
{
    static const uint8_t packet[] = { 0, 0, 0, 1, 0 }; /* its length comes first */
    int *descriptors = plugin->descriptors;
    plugin->alarm = socket_pair(&descriptors[ALARM_IN_DESCRIPTOR], error);
    return plugin->alarm &&
           socket_send(plugin->alarm, packet, sizeof packet, clock_now() + 1, error) &&
           socket_pair_for_child(&descriptors[ALARM_OUT_DESCRIPTOR], &descriptors[ALARM_DESCRIPTOR],
                                 error);
}

bool plugin_open(Plugin *plugin, unsigned core, GError **error)
{
    int *descriptors = plugin->descriptors;
    *plugin = (Plugin){ 0 };
    for (size_t i = 0; i < PLUGIN_DESCRIPTOR_COUNT; i++)
        descriptors[i] = -1;
    plugin->memory =
        shared_memory_new(sizeof(PluginMemory), &descriptors[MEMORY_DESCRIPTOR], error);
    if (!plugin->memory)
        return false;
    plugin->memory->core = core;
    descriptors[LIBRARY_DESCRIPTOR] = memory_file_new(LIBRARY, sizeof LIBRARY, error);
    if (descriptors[LIBRARY_DESCRIPTOR] < 0)
        return false;
    plugin->turns = socket_pair(&descriptors[TURN_DESCRIPTOR], error);
    return plugin->turns && open_alarm(plugin, error);
}

void plugin_close(Plugin *plugin)
{
    for (size_t i = 0; i < PLUGIN_DESCRIPTOR_COUNT; i++)
        if (plugin->descriptors[i] >= 0)
            g_close(plugin->descriptors[i], NULL);
    socket_free(plugin->turns);
    socket_free(plugin->alarm);
    shared_memory_free(plugin->memory, sizeof(PluginMemory));
}

char **plugin_arguments(double duration)
{
    g_autoptr(GString) words = g_string_new(NULL);
    g_string_printf(words, "-plugin /dev/fd/%d", PLUGIN_FIRST_DESCRIPTOR + LIBRARY_DESCRIPTOR);
    double microseconds = fmax(round(duration * G_USEC_PER_SEC), 1);
    if (microseconds <= UINT32_MAX)
        g_string_append_printf(
            words,
            " -netdev socket,id=fpprof-in,fd=%d -netdev socket,id=fpprof-out,fd=%d"
            " -netdev hubport,id=fpprof-port0,hubid=9999,netdev=fpprof-in"
            " -netdev hubport,id=fpprof-port1,hubid=9999,netdev=fpprof-out"
            " -object filter-buffer,id=fpprof-alarm,netdev=fpprof-in,queue=tx,interval=%.0f",
            PLUGIN_FIRST_DESCRIPTOR + ALARM_IN_DESCRIPTOR,
            PLUGIN_FIRST_DESCRIPTOR + ALARM_OUT_DESCRIPTOR, microseconds);
    return g_strsplit(words->str, " ", -1);
}
