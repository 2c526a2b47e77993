#include "probe/cmsis_dap/model.h"

enum { SWD = 0x01, ATOMIC = 0x10, TIMESTAMPS = 0x20 };

#define DEBUG_PROBE "Debug Probe (CMSIS-DAP)", "CMSIS-DAP v2 Interface", 0x2E8A, 0x000C
#define DAPLINK_BULK "DAPLink CMSIS-DAP", "CMSIS-DAP v2", 0x0D28, 0x0204, 0x1000, LINK_BULK
#define DAPLINK_HID "DAPLink CMSIS-DAP", "CMSIS-DAP v1", 0x0D28, 0x0204, 0x1000

static const DapModel models[] = {
    { "debugprobe", DEBUG_PROBE, 0x0231, LINK_BULK, false, 64, 6, SWD | ATOMIC | TIMESTAMPS,
      .loses_place_after_failure = true, .hangs_on_queue = true },
    { "debugprobe-2.2", DEBUG_PROBE, 0x0223, LINK_BULK, false, 64, 2, SWD | ATOMIC | TIMESTAMPS,
      .loses_place_after_failure = true },
    { "debugprobe-1.0", DEBUG_PROBE, 0x0103, LINK_BULK, false, 64, 2, SWD | ATOMIC | TIMESTAMPS,
      .true_count = 1, .lacks_execute = true },
    { "mcu-link", "MCU-LINK", "MCU-LINK CMSIS-DAP V2", 0x1FC9, 0x0143, 0x0100, LINK_BULK, true, 512,
      8, .capabilities = SWD | ATOMIC | TIMESTAMPS },
    /* One DAPLink's clock stands still. The other's wraps, far sooner than the real minute. */
    { "daplink", DAPLINK_BULK, false, 64, 1, SWD | ATOMIC | TIMESTAMPS,
      .has_serial_port_first = true, .loses_place_after_failure = true, .clock_period = 1 },
    { "daplink-false-size", DAPLINK_BULK, false, 512, 4, SWD | ATOMIC | TIMESTAMPS, .true_size = 64,
      .loses_place_after_failure = true, .clock_period = 10000 },
    { "daplink-hid", DAPLINK_HID, LINK_HID, false, 64, 4, SWD | ATOMIC,
      .has_serial_port_first = true, .loses_place_after_failure = true },
    { "daplink-hid-control", DAPLINK_HID, LINK_HID_WITHOUT_OUT, true, 64, 4, SWD | ATOMIC,
      .loses_place_after_failure = true },
    { "edbg", "EDBG CMSIS-DAP", "EDBG", 0x03EB, 0x2111, 0x0101, LINK_HID, true, 512, 1, SWD,
      .lacks_execute = true, .lacks_swd_sequence = true },
    { "nedbg", "nEDBG CMSIS-DAP", "nEDBG", 0x03EB, 0x2175, 0x0100, LINK_HID, false, 64, 1, SWD,
      .lacks_execute = true, .lacks_swd_sequence = true },
    { "free-dap", "Generic CMSIS-DAP Adapter", "CMSIS-DAP v2 Adapter", 0x6666, 0x9930, 0x0101,
      LINK_BULK, true, 1024, 16, SWD, .dialect = DIALECT_FREE_DAP, .lacks_execute = true },
    { "dap-rs", "Rusty-Probe with CMSIS-DAP", "CMSIS-DAP v2", 0x1209, 0x4853, 0x0010, LINK_BULK,
      false, 64, 1, SWD, .dialect = DIALECT_DAP_RS, .lacks_execute = true },
    { "miscounting", "Miscounting CMSIS-DAP", "CMSIS-DAP v2", 0x1209, 0x0001, 0x0100, LINK_BULK,
      false, 64, 2, SWD, .dialect = DIALECT_MISCOUNTING },
    { "false-clock", "Clockless CMSIS-DAP", "CMSIS-DAP v2", 0x1209, 0x0001, 0x0100, LINK_BULK,
      false, 64, 2, SWD | TIMESTAMPS, .omits_timestamps = true },
    { "kitprog3", "KitProg3 CMSIS-DAP", "KitProg3 CMSIS-DAP", 0x04B4, 0xF155, 0x0001, LINK_BULK,
      false, 64, 1, SWD, .has_class_zero = true },
    { "orbtrace", "Orbtrace", "CMSIS-DAP v2", 0x1209, 0x3443, 0x0100, LINK_BULK, true, 508, 1, SWD,
      .dialect = DIALECT_ORBTRACE, .sends_zlp = true, .lacks_execute = true },
    { "wch-link", "WCH-Link", "WCH-Link", 0x1A86, 0x8012, 0x0210, LINK_BULK, false, 64, 4, SWD,
      .lacks_execute = true },
};

const DapModel *dap_model_at(size_t index)
{
    return index < G_N_ELEMENTS(models) ? &models[index] : NULL;
}

Timing dap_model_timing(const DapModel *model)
{
    /* An interrupt endpoint moves one packet a frame, or a microframe at high speed. */
    if (model->link != LINK_BULK)
        return model->high_speed ? (Timing){ 125, 125, 2.3 } : (Timing){ 1000, 1000, 4.6 };
    return model->high_speed ? (Timing){ 125, 10, 2.3 } : (Timing){ 370, 80, 4.6 };
}
