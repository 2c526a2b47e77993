/* The firmware's version and modes, the search for a clock, and error recovery. */
#include "probe/adi/clock_search.h"
#include "probe/adi/recovery.h"
#include "probe/adi/swd.h"
#include "probe/stlink/stlink.h"

static const StlinkCommand GET_VERSION = { { 0xF1 } }, GET_V3_VERSION = { { 0xFB } },
                           GET_MODE = { { 0xF5 } }, GET_VOLTAGE = { { 0xF7 } };
/* By mode: the loader, idle, debug and SWIM. */
static const StlinkCommand LEAVE_MODE[] = {
    { { 0xF3, 0x07 } }, { { 0 } }, { { STLINK_DEBUG, STLINK_LEAVE } }, { { 0xF4, 0x01 } }
};

enum { V2_WITH_REGISTERS = 24, V2_WITH_APS = 28, V2_WITH_BATCH = 32, V3_WITH_BATCH = 2 };

enum { MAX_CLOCKS = 12, MAX_V3_CLOCKS = 10 };

typedef struct {
    unsigned khz;
    uint16_t divisor; /* on a V2 */
} Clock;

static const Clock V2_CLOCKS[MAX_CLOCKS] = { { 4000, 0 }, { 1800, 1 }, { 1200, 2 }, { 950, 3 },
                                             { 480, 7 },  { 240, 15 }, { 125, 31 }, { 100, 40 },
                                             { 50, 79 },  { 25, 158 }, { 15, 265 }, { 5, 798 } };

/* Enough reads of a known value to show a clock that is too fast. */
enum { TEST_READS = 24 };

/* The probe soon gives up on a WAIT. These delays double, and come to 25 ms. */
enum { MAX_WAIT_RETRIES = 8, FIRST_WAIT_DELAY_US = 100 };

bool stlink_fail_too_old(const Stlink *probe, const char *purpose, GError **error)
{
    return fail(error, FAILURE_TARGET,
                "the ST-Link's firmware, V%uJ%u, is too old%s\n"
                "hint: update it with ST's STLinkUpgrade (STSW-LINK007) or STM32CubeProgrammer; or "
                "use OpenOCD, with --openocd-config interface/stlink.cfg and your chip's file",
                probe->hardware, probe->firmware, purpose);
}

/* A V2-1's version is JxMy, or MxSy on an STM8 board. Only the numbers tell which. */
static bool is_for_stm8(const Stlink *probe, unsigned x, unsigned y)
{
    enum { V2_1 = 0x374B, V2_1_WITHOUT_DISK = 0x3752 };
    unsigned id = usb_pipe_probe(probe->pipe)->product_id;
    return (id == V2_1 || id == V2_1_WITHOUT_DISK) &&
           (x <= 22 ? y == 7 : x >= 25 && y >= 7 && y <= 12);
}

static bool read_version(Stlink *probe, GError **error)
{
    StlinkStatus status;
    stlink_query(probe, GET_VERSION, 6);
    unsigned version = probe->reply[0] << 8 | probe->reply[1];
    probe->hardware = version >> 12;
    unsigned x = version >> 6 & 0x3F, y = version & 0x3F;
    probe->firmware = is_for_stm8(probe, x, y) ? 0 : x;
    if (probe->hardware >= 3) {
        stlink_query(probe, GET_V3_VERSION, 12);
        probe->hardware = probe->reply[0];
        probe->firmware = probe->reply[2];
    }
    if (!stlink_finish(probe, &status, error))
        return false;
    return status == STLINK_OK ||
           fail(error, FAILURE_TARGET,
                "the ST-Link does not tell its version\nhint: plug it in again");
}

bool stlink_identify(Stlink *probe, GError **error)
{
    /* A client that died between a command and its data leaves the probe waiting for that. */
    if (!read_version(probe, NULL) &&
        !(usb_pipe_reset(probe->pipe, error) && read_version(probe, error)))
        return false;
    if (probe->firmware == 0)
        return fail(
            error, FAILURE_TARGET,
            "this ST-Link's firmware has no SWD, as on an STM8 board\n"
            "hint: use another probe, or install firmware for STM32 with ST's STLinkUpgrade");
    bool is_v2 = probe->hardware < 3;
    probe->opens_aps = !is_v2 || probe->firmware >= V2_WITH_APS;
    probe->has_batch =
        probe->hardware > 3 || probe->firmware >= (is_v2 ? V2_WITH_BATCH : V3_WITH_BATCH);
    return !is_v2 || probe->firmware >= V2_WITH_REGISTERS || stlink_fail_too_old(probe, "", error);
}

static void leave_mode(Stlink *probe)
{
    stlink_query(probe, GET_MODE, 2);
    uint8_t mode = probe->reply[0];
    if (mode < G_N_ELEMENTS(LEAVE_MODE) && LEAVE_MODE[mode].bytes[0]) {
        stlink_send(probe, LEAVE_MODE[mode], NULL, 0);
        stlink_query(probe, GET_MODE, 2);
    }
    probe->open_aps = 0;
}

/* There is no command for a line reset but this. */
static void enter_swd(Stlink *probe)
{
    enum { SWD_WITHOUT_RESET = 0xA3 };
    leave_mode(probe);
    stlink_call(probe, STLINK_COMMAND(STLINK_ENTER, SWD_WITHOUT_RESET), 2);
}

/* No source says that entering SWD does this. */
static bool power_up(Stlink *probe)
{
    for (int i = 0; i < MAX_POWER_POLLS && stlink_is_ok(probe); i++) {
        uint32_t control = stlink_read_register(probe, STLINK_DEBUG_PORT, DP_CTRL_STAT);
        if ((control & CTRL_STAT_POWER_ACKS) == CTRL_STAT_POWER_ACKS)
            return true;
        stlink_write_register(probe, STLINK_DEBUG_PORT, DP_CTRL_STAT, CTRL_STAT_POWER_REQUESTS);
    }
    return false;
}

/* Aborting an access leaves the bus in an unknown state, so a slow one gets time to end. Any error
 * may hide one, so this asks the port itself. */
static bool outwait(Stlink *probe, bool *hangs, GError **error)
{
    *hangs = true;
    for (int i = 0; i <= MAX_WAIT_RETRIES && *hangs; i++) {
        StlinkStatus status;
        if (i > 0)
            g_usleep(FIRST_WAIT_DELAY_US << (i - 1));
        stlink_read_register(probe, STLINK_DEBUG_PORT, DP_RDBUFF);
        if (!stlink_finish(probe, &status, error))
            return false;
        *hangs = stlink_is_wait(status);
    }
    return true;
}

static bool clear_errors(Stlink *probe, bool reconnects, bool *ok, GError **error)
{
    StlinkStatus entering, status;
    bool hangs;
    if (reconnects)
        enter_swd(probe);
    /* Even if that failed: an access that hangs would make it fail for ever. */
    if (!stlink_finish(probe, &entering, error) || !outwait(probe, &hangs, error))
        return false;
    stlink_write_register(probe, STLINK_DEBUG_PORT, DP_ABORT,
                          ABORT_CLEAR_ERRORS | (hangs ? ABORT_DAPABORT : 0));
    *ok = entering == STLINK_OK && power_up(probe);
    return stlink_finish(probe, &status, error);
}

static bool try_recovery(void *probe, int attempt, bool *ok, GError **error)
{
    return clear_errors(probe, attempt > 0, ok, error);
}

bool stlink_recover(Stlink *probe, GError **error)
{
    probe->recoveries++;
    return recovery_retry(try_recovery, probe, error);
}

/* The fastest that is not above `khz`, or else the slowest. */
static Clock choose_clock(const Clock *clocks, size_t count, unsigned khz)
{
    Clock best = clocks[0];
    for (size_t i = 1; i < count; i++)
        if (best.khz > khz ? clocks[i].khz < best.khz
                           : clocks[i].khz > best.khz && clocks[i].khz <= khz)
            best = clocks[i];
    return best;
}

static void set_v3_clock(Stlink *probe, unsigned khz)
{
    enum { COUNT = 8, FIRST = 12, SIZE = 52 };
    Clock clocks[MAX_V3_CLOCKS];
    stlink_call(probe, STLINK_COMMAND(STLINK_LIST_CLOCKS), SIZE);
    for (size_t i = 0; i < MAX_V3_CLOCKS; i++)
        clocks[i] = (Clock){ .khz = MAX(little_endian_32(probe->reply + FIRST + 4 * i), 1) };
    if (stlink_is_ok(probe))
        probe->khz = choose_clock(clocks, MIN(probe->reply[COUNT], MAX_V3_CLOCKS), khz).khz;
    stlink_call(probe, STLINK_COMMAND(STLINK_SET_CLOCK, 0, 0, LITTLE_ENDIAN_32(probe->khz)), 8);
}

static void set_v2_clock(Stlink *probe, unsigned khz)
{
    Clock clock = choose_clock(V2_CLOCKS, MAX_CLOCKS, khz);
    probe->khz = clock.khz;
    stlink_call(probe, STLINK_COMMAND(STLINK_SET_DIVISOR, LITTLE_ENDIAN_16(clock.divisor)), 2);
}

typedef struct {
    Stlink *probe;
    uint32_t dpidr;
} Connection;

static bool try_clock(void *context, unsigned *khz, bool *ok, GError **error)
{
    Connection *found = context;
    Stlink *probe = found->probe;
    StlinkStatus status;
    leave_mode(probe);
    (probe->hardware < 3 ? set_v2_clock : set_v3_clock)(probe, *khz);
    *khz = probe->khz;
    if (!stlink_finish(probe, &status, error))
        return false;
    *ok = status == STLINK_OK;
    if (*ok && !clear_errors(probe, true, ok, error))
        return false;
    uint32_t dpidr = *ok ? stlink_read_register(probe, STLINK_DEBUG_PORT, DP_DPIDR) : 0;
    for (int i = 0; i < TEST_READS && *ok; i++)
        *ok = dpidr & 1 && stlink_read_register(probe, STLINK_DEBUG_PORT, DP_DPIDR) == dpidr;
    found->dpidr = dpidr;
    return stlink_finish(probe, &status, error);
}

/* The reply has two readings: of a reference, and of half the target's supply. */
static bool target_lacks_power(Stlink *probe)
{
    const uint64_t reference_millivolts = 1200;
    stlink_query(probe, GET_VOLTAGE, 8);
    uint64_t reference = little_endian_32(probe->reply), half = little_endian_32(probe->reply + 4);
    return stlink_is_ok(probe) &&
           2 * half * reference_millivolts < MIN_TARGET_MILLIVOLTS * reference;
}

bool stlink_connect(Stlink *probe, unsigned khz, uint32_t *dpidr, GError **error)
{
    StlinkStatus status;
    Connection found = { probe, 0 };
    leave_mode(probe);
    const ClockSearch search = { try_clock, &found, khz, target_lacks_power(probe),
                                 "An ST-Link cannot reach an RP2040 or an RP2350" };
    bool connected = stlink_finish(probe, &status, error) && clock_search_run(&search, &khz, error);
    *dpidr = found.dpidr;
    return connected;
}

void stlink_disconnect(Stlink *probe, bool stays_powered)
{
    StlinkStatus status;
    /* Entering SWD hid how the port was found. Left powered, some chips never sleep deeply. */
    if (!stays_powered)
        stlink_write_register(probe, STLINK_DEBUG_PORT, DP_CTRL_STAT, 0);
    if (!stlink_finish(probe, &status, NULL))
        return;
    leave_mode(probe);
    stlink_finish(probe, &status, NULL);
}
