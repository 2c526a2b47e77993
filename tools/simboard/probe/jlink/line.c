#include "probe/jlink/line.h"

enum { HEADER = 8, ACK_PHASE = 5, DATA_PHASE = 33, PACKET = HEADER + ACK_PHASE + DATA_PHASE };
enum { ACK_BITS = 3, FINAL_IDLE = 8, WRITE_TARGETSEL = 0xC };

typedef struct {
    Probe *probe;
    Clocks clocks;
    size_t now;
    size_t bus_free_at;  /* When the last access port access ends. */
    size_t write_end_at; /* 0 if there has been no write. */
} Line;

static bool bit_at(const uint8_t *bytes, size_t index)
{
    return bytes[index / 8] >> index % 8 & 1;
}

/* A resistor pulls the line up. */
static uint64_t levels_at(const Line *line, size_t first, unsigned count)
{
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        bool level =
            !bit_at(line->clocks.driven, first + i) || bit_at(line->clocks.levels, first + i);
        value |= (uint64_t)level << i;
    }
    return value;
}

static bool is_driven(const Line *line, size_t first, unsigned count, bool driven)
{
    for (size_t i = first; i < first + count; i++) {
        if (i >= line->clocks.count || bit_at(line->clocks.driven, i) != driven)
            return false;
    }
    return true;
}

static void sample(Line *line, size_t first, uint64_t value, unsigned count)
{
    for (size_t i = first; i < first + count; i++, value >>= 1) {
        uint8_t *byte = &line->clocks.sampled[i / 8];
        *byte = (*byte & ~(1 << i % 8)) | (value & 1) << i % 8;
    }
}

static void complain(const Line *line, const char *what)
{
    record_violation(line->probe->board->record, "%s, at clock %zu", what, line->now);
}

/* -1 unless the next eight clocks are a request that a port acknowledges. */
static int request_ahead(const Line *line)
{
    enum { FRAME_MASK = 0xC1, FRAME = 0x81 }; /* Start, stop and park. */
    if (line->now + HEADER > line->clocks.count)
        return -1;
    unsigned header = levels_at(line, line->now, HEADER), request = header >> 1 & 0xF;
    bool is_valid = (header & FRAME_MASK) == FRAME && !__builtin_parity(header & ~FRAME_MASK);
    return is_valid && request != WRITE_TARGETSEL ? (int)request : -1;
}

static bool is_whole_packet(const Line *line, bool reads)
{
    return is_driven(line, line->now + HEADER, ACK_PHASE, false) &&
           is_driven(line, line->now + HEADER + ACK_PHASE, DATA_PHASE, !reads);
}

/* The probe samples after the edge that the port drives on, and so misses the first turnaround. */
static void answer(Line *line, bool reads, Ack ack, uint32_t data)
{
    uint64_t bits = data | (uint64_t)__builtin_parity(data) << 32;
    sample(line, line->now + HEADER, ack == ACK_BAD_PARITY ? ACK_OK : ack, ACK_BITS);
    if (reads && (ack == ACK_OK || ack == ACK_BAD_PARITY))
        sample(line, line->now + HEADER + ACK_BITS, bits ^ (ack == ACK_BAD_PARITY) << 4,
               DATA_PHASE);
}

static void run_packet(Line *line, unsigned request)
{
    Board *board = line->probe->board;
    DebugPort *port = board->wire.selected;
    bool reads = request & REQUEST_READ;
    uint64_t written = levels_at(line, line->now + HEADER + ACK_PHASE, DATA_PHASE);
    if (!reads && __builtin_parityll(written))
        complain(line, "data with the wrong parity");
    bool makes_wait = port && line->now < line->bus_free_at && !port->stalled;
    if (makes_wait)
        port->stalled = true;
    uint32_t data = written;
    Ack ack = board_transfer(board, line->probe->khz, request, &data);
    if (makes_wait)
        port->stalled = false;
    answer(line, reads, ack, data);

    /* Where the port expects no data phase, it listens for a request in the host's. */
    bool has_data_phase = ack == ACK_OK || ack == ACK_BAD_PARITY ||
                          (ack != ACK_NONE && debug_port_detects_overruns(board->wire.selected));
    line->now += has_data_phase ? PACKET : HEADER + ACK_PHASE;
    if (ack == ACK_OK && request & REQUEST_AP)
        line->bus_free_at = line->now + board->bus_clocks;
    if (ack == ACK_OK && !reads)
        line->write_end_at = line->now;
}

static void run_clock(Line *line)
{
    Board *board = line->probe->board;
    if (!board->disconnected)
        wire_clock(&board->wire, levels_at(line, line->now, 1));
    line->now++;
}

void line_run(Probe *probe, Clocks clocks)
{
    Line line = { probe, clocks, .now = 0 };
    const Wire *wire = &probe->board->wire;
    for (size_t i = 0; i < clocks.count; i++)
        sample(&line, i, levels_at(&line, i, 1), 1);
    while (probe->wired && line.now < clocks.count) {
        int request = wire->since_start_bit ? -1 : request_ahead(&line);
        if (request >= 0 && is_whole_packet(&line, request & REQUEST_READ)) {
            run_packet(&line, request);
            continue;
        }
        if (request >= 0 && wire->state == WIRE_ACTIVE)
            complain(&line, "the port takes for a request what the host does not mean as one");
        run_clock(&line);
    }
    if (line.write_end_at && line.write_end_at + FINAL_IDLE > clocks.count)
        complain(&line, "the clock stops before a write is through");
}
