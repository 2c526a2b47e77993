#include "cli/outputs.h"
#include "commands/commands.h"
#include "probe/usb_probes.h"

static const TableColumn COLUMNS[] = {
    { "probe", "--probe", ALIGN_LEFT },     { "product", "Product", ALIGN_LEFT },
    { "serial", NULL, ALIGN_LEFT },         { "protocol", "Protocol", ALIGN_LEFT },
    { "firmware", "Firmware", ALIGN_LEFT }, { "accessible", "Access", ALIGN_LEFT },
};

static Table *tabulate(const GPtrArray *probes)
{
    Table *table = table_new("probes", COLUMNS, G_N_ELEMENTS(COLUMNS));
    bool all_accessible = true;
    for (size_t i = 0; i < probes->len; i++) {
        const UsbProbe *probe = probes->pdata[i];
        g_autofree char *firmware = g_strdup_printf(
            "%x.%x.%x", probe->firmware >> 8, probe->firmware >> 4 & 0xF, probe->firmware & 0xF);
        table_text(table, probe->selector);
        table_text(table, probe->product);
        table_text(table, probe->serial);
        table_text(table, probe->protocol);
        table_text(table, firmware);
        table_cell(table, json_boolean(probe->accessible), probe->accessible ? "yes" : "denied");
        all_accessible &= probe->accessible;
    }
    if (probes->len == 0)
        table_note(table, "No CMSIS-DAP probe, ST-Link or J-Link is attached. Another kind is used "
                          "through --openocd-config, and is not listed.");
    if (!all_accessible)
        table_note(table, "For access, install fpprof's udev rules and plug the probe in again.");
    return table;
}

static bool run_list(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(Outputs) outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
    if (!command_parse(&list_command, options, &argc, &argv, error) ||
        !outputs_open(outputs, error))
        return false;
    g_autoptr(GPtrArray) probes = usb_probes_find(error);
    g_autoptr(Table) table = probes ? tabulate(probes) : NULL;
    return table && outputs_write_table(outputs, table, error);
}

const Command list_command = {
    .name = "list",
    .summary = "List the attached probes",
    .example = "fpprof list",
    .run = run_list,
};
