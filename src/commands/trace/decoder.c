#include "commands/trace/decoder.h"

#include "arm/exception.h"
#include "elf/code.h"

enum {
    SLOT_WORDS = sizeof(FpprofSlot) / 4,
    SAVED_WORDS = sizeof(FpprofSavedRegisters) / 4,
    CONTEXT_SPSEL = 1 << 17,
    /* A function that makes calls has pushed lr, and keeps sp a multiple of this. */
    SMALLEST_FRAME = 8
};

static const uint32_t LOWEST_EXC_RETURN = 0xFFFFFF80;

/* An event with the FpprofContext that came before it, if any. Both point into the slots. */
typedef struct {
    const FpprofEvent *event;
    const FpprofContext *context;
} Record;

struct TraceDecoder {
    DecoderSetup setup;
    TraceTotals totals;
    TraceLog log;
    TraceThreads threads;
    bool is_calibrated;
    bool is_in_window;
    uint32_t time;    /* of the latest event */
    uint64_t elapsed; /* the host's count of cycles when that was read */
    uint32_t task;
    Snapshot snapshot;
    Stack stack;
};

TraceDecoder *trace_decoder_new(const DecoderSetup *setup)
{
    TraceDecoder *decoder = g_new0(TraceDecoder, 1);
    Symbolizer *symbolizer = symbolizer_new(setup->image, setup->profile);
    TraceSites *sites = trace_sites_new(setup->image, setup->unwinder, symbolizer);
    decoder->setup = *setup;
    decoder->log = (TraceLog){ .profile = setup->profile,
                               .symbolizer = symbolizer,
                               .core = setup->core,
                               .calls = setup->calls,
                               .can_jump = trace_sites_can_jump(sites) };
    decoder->threads = (TraceThreads){
        .log = &decoder->log, .sites = sites, .find_task = setup->find_task, .data = setup->data
    };
    trace_threads_init(&decoder->threads);
    return decoder;
}

void trace_decoder_free(TraceDecoder *decoder)
{
    if (!decoder)
        return;
    trace_threads_clear(&decoder->threads);
    trace_sites_free(decoder->threads.sites);
    symbolizer_free(decoder->log.symbolizer);
    g_free(decoder);
}

const TraceTotals *trace_decoder_totals(const TraceDecoder *decoder)
{
    return &decoder->totals;
}

void trace_decoder_end_window(TraceDecoder *decoder)
{
    trace_threads_reset(&decoder->threads);
    decoder->is_in_window = false;
}

void trace_decoder_set_hook_cost(TraceDecoder *decoder, uint64_t ticks)
{
    decoder->totals.hook_cost = ticks;
    decoder->is_calibrated = ticks > 0;
}

static bool is_start(const FpprofContext *context)
{
    return context && context->tag == FPPROF_TAG_START;
}

static void calibrate(TraceDecoder *decoder, const FpprofEvent *entry, const FpprofEvent *exit)
{
    uint64_t cost;
    if (!trace_clock_between(decoder->setup.clock, entry->time, exit->time, 0, &cost) || !cost)
        return;
    /* The minimum, since a cache miss or a busy bus only ever adds to it. */
    if (!decoder->is_calibrated || cost < decoder->totals.hook_cost)
        decoder->totals.hook_cost = cost;
    decoder->is_calibrated = true;
}

/* Fills `records`, and sets `used` to the number of slots that they came from. */
static bool split(TraceDecoder *decoder, const FpprofSlot *slots, size_t count, GArray *records,
                  size_t *used)
{
    const FpprofTraceInfo *info = decoder->setup.info;
    const FpprofContext *context = NULL;
    const FpprofEvent *calibration = NULL;
    for (size_t i = 0; i < count; i++) {
        const FpprofSlot *slot = &slots[i];
        uint32_t tag = slot->context.tag;
        if (tag == FPPROF_TAG_START || tag == FPPROF_TAG_SWITCH) {
            uint32_t words = slot->context.words;
            if (context || words > SNAPSHOT_MAX_WORDS || words / SLOT_WORDS >= info->slot_count)
                return false;
            context = &slot->context;
            i += (words + SLOT_WORDS - 1) / SLOT_WORDS;
        } else if (tag == info->calibration) {
            calibration = &slot->event;
        } else if (tag == info->calibration - 1 && calibration) {
            calibrate(decoder, calibration, &slot->event);
        } else if (tag != FPPROF_TAG_PADDING) {
            if (slot->event.sp == 0 || slot->event.sp % 4)
                return false;
            Record record = { &slot->event, g_steal_pointer(&context) };
            g_array_append_val(records, record);
        }
        if (!context)
            *used = i + 1;
    }
    return true;
}

static TraceEvent resolve(TraceDecoder *decoder, const FpprofEvent *raw)
{
    TraceSites *sites = decoder->threads.sites;
    TraceEvent event = { .function = trace_sites_function(sites, raw->function),
                         .is_entry = raw->function & 1,
                         .exception = raw->context & XPSR_EXCEPTION_MASK,
                         .sp = raw->sp,
                         .frame_end = raw->sp,
                         .is_sized = true };
    event.is_tail_call =
        !event.is_entry && (raw->lr == raw->call_site || raw->lr >= LOWEST_EXC_RETURN);
    if (event.is_tail_call)
        return event;
    event.hook = trace_sites_call(sites, raw->lr);
    event.is_sized = event.hook && event.hook->frame_size;
    event.frame_end += event.is_sized ? event.hook->frame_size : SMALLEST_FRAME;
    if (!event.is_entry || raw->call_site == 0)
        return event;
    const Site *caller = trace_sites_call(sites, raw->call_site);
    event.caller = caller && caller->follows_call ? caller : NULL;
    bool is_known_code = image_is_code(decoder->setup.image, raw->call_site & ~1u);
    event.has_no_caller = raw->call_site >= LOWEST_EXC_RETURN || raw->call_site % 2 == 0 ||
                          (is_known_code && !event.caller);
    return event;
}

/* The entry of the function that returns to `lr`, since a walk checks that the call leads there.
 * After a call by pointer or an exception, any function will do. */
static uint32_t callee_before(const TraceDecoder *decoder, uint32_t lr)
{
    enum { BL_LENGTH = 4 };
    ThumbInstruction call;
    bool is_direct = thumb_fetch(decoder->setup.image, (lr & ~1u) - BL_LENGTH, &call) &&
                     call.operation == THUMB_CALL;
    return (is_direct ? call.immediate : decoder->setup.info->calibration) & ~1u;
}

/* Walks from the first instruction of the hook, or of the handler that is being entered. False if
 * the record has no stack. */
static bool unwind(TraceDecoder *decoder, const Record *record)
{
    const FpprofContext *context = record->context;
    const FpprofEvent *event = record->event;
    const uint32_t *words = (const uint32_t *)((const FpprofSlot *)context + 1);
    Span span = { context->stack, context->words };
    if (span.count < SAVED_WORDS || span.address % 4)
        return false;

    Snapshot *snapshot = &decoder->snapshot;
    Registers *registers = &snapshot->registers;
    snapshot_clear(snapshot);
    registers_set(registers, CPU_SP, event->sp);
    registers_set(registers, CPU_XPSR, event->context & XPSR_EXCEPTION_MASK);
    if (span.address == event->sp) {
        const FpprofSavedRegisters *saved = (const FpprofSavedRegisters *)words;
        const uint32_t preserved[] = { saved->r4, saved->r5, saved->r6,  saved->r7,
                                       saved->r8, saved->r9, saved->r10, saved->r11 };
        for (size_t i = 0; i < G_N_ELEMENTS(preserved); i++)
            registers_set(registers, 4 + i, preserved[i]);
        registers_set(registers, CPU_LR, saved->lr);
        words += SAVED_WORDS;
        span.count -= SAVED_WORDS;
    } else {
        registers_set(registers, CPU_LR, event->call_site);
        registers_set(registers, CPU_PSP, span.address);
    }
    registers_set(registers, CPU_PC, callee_before(decoder, registers->value[CPU_LR]));
    memcpy(snapshot_add(snapshot, span), words, span.count * sizeof *words);
    unwinder_walk(decoder->setup.unwinder, snapshot, &decoder->stack);
    return true;
}

static bool ticks_until(TraceDecoder *decoder, uint32_t time, uint64_t *ticks)
{
    const TraceClock *clock = decoder->setup.clock;
    bool is_forward = trace_clock_between(clock, decoder->time, time,
                                          clock->cycles.cycles - decoder->elapsed, ticks);
    *ticks = is_forward ? *ticks : 0;
    decoder->time = time;
    decoder->elapsed = clock->cycles.cycles;
    return is_forward;
}

static void begin_window(TraceDecoder *decoder, uint32_t time)
{
    uint64_t gap;
    trace_decoder_end_window(decoder);
    ticks_until(decoder, time, &gap);
    if (decoder->totals.windows++ > 0) {
        calls_add_event(decoder->log.calls,
                        (CallEvent){ .kind = CALL_GAP, .time = decoder->log.now, .length = gap });
        decoder->log.now += gap;
    }
    decoder->is_in_window = true;
}

static void decode(TraceDecoder *decoder, const Record *record, const TraceEvent *event)
{
    const FpprofContext *context = record->context;
    TraceTotals *totals = &decoder->totals;
    TraceThreads *threads = &decoder->threads;
    if (is_start(context))
        begin_window(decoder, context->time);
    if (!decoder->is_in_window)
        return;
    if (context)
        decoder->task = context->task;
    ThreadKey key = { decoder->task, record->event->context & CONTEXT_SPSEL };
    if (context && unwind(decoder, record))
        trace_threads_inherit(threads, &decoder->stack, event, key);

    uint64_t ticks;
    uint64_t copy_ticks = 0;
    if (!ticks_until(decoder, context ? context->time : record->event->time, &ticks)) {
        totals->backward_steps++;
        trace_threads_mark_uncertain(threads);
    }
    if (context)
        ticks_until(decoder, record->event->time, &copy_ticks);
    uint64_t cycles = ticks - MIN(ticks, totals->hook_cost);
    if (!trace_threads_charge(threads, event, key, cycles))
        totals->unattributed += cycles;
    decoder->log.now += cycles;
    trace_threads_apply(threads, event);

    totals->events++;
    totals->covered += ticks + copy_ticks;
    totals->saw_psp |= key.on_psp;
    totals->saw_systick |= event->exception == EXCEPTION_SYSTICK;
}

bool trace_decoder_feed(TraceDecoder *decoder, GArray *slots, double seconds)
{
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(Record));
    size_t used = 0;
    if (!split(decoder, (const FpprofSlot *)slots->data, slots->len, list, &used)) {
        g_array_set_size(slots, 0);
        trace_decoder_end_window(decoder);
        return false;
    }
    const Record *records = (const Record *)list->data;
    g_autofree TraceEvent *events = g_new(TraceEvent, list->len);
    for (size_t i = 0; i < list->len; i++) {
        events[i] = resolve(decoder, records[i].event);
        events[i].is_last = i + 1 == list->len || is_start(records[i + 1].context);
    }
    decoder->log.seconds = seconds;
    decoder->threads.batch++;
    for (size_t i = 0; i < list->len; i++)
        decode(decoder, &records[i], &events[i]);
    if (used > 0)
        g_array_remove_range(slots, 0, used);
    return true;
}
