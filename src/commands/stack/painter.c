#include "commands/stack/painter.h"

#include <math.h>

#include "commands/stack/fill.h"
#include "commands/stack/proof.h"
#include "os/signals.h"
#include "sample/halt_budget.h"

enum {
    CHUNK_WORDS = 64,
    SIMULATOR_CHUNK_WORDS = 4096,
    /* An exception may overwrite anything below sp, so no code keeps anything there. A wider guard
     * would only blur the high-water mark. */
    GUARD_BYTES = 8,
    /* A switch saves r4 to r11, s16 to s31 and a few more words before it moves any pointer. */
    SWITCH_GUARD_BYTES = 160
};

/* For how long the firmware runs between two halts at least, on average. */
static const double MIN_RUN_SECONDS = 0.002;

struct Painter {
    PainterSetup setup;
    HaltedCores halted;
    Prover *prover;
    /* False on a simulator: halts do not disturb it, and between them it would run unwatched. */
    bool is_real_time;
    Outcome outcomes[CORES_MAX];
    Snapshot snapshot;
};

typedef enum { PAINT_MORE, PAINT_LAST, PAINT_RETRY } PaintStatus;

Painter *painter_new(const PainterSetup *setup)
{
    Painter *painter = g_new0(Painter, 1);
    painter->setup = *setup;
    painter->halted = (HaltedCores){ .cores = setup->pacer->cores, .rtos = setup->rtos };
    painter->prover = prover_new(setup->image, setup->unwinder, setup->rtos);
    painter->is_real_time = !setup->pacer->cores->core[0].target->caps.is_simulator;
    return painter;
}

void painter_free(Painter *painter)
{
    prover_free(painter->prover);
    g_free(painter);
}

static bool halt_cores(Painter *painter, bool *all_halted, GError **error)
{
    const Plan plan = { .registers = prover_registers(painter->prover) };
    const Cores *cores = painter->halted.cores;
    *all_halted = true;
    for (size_t i = 0; i < cores->count; i++) {
        Target *target = cores->core[i].target;
        Outcome *outcome = &painter->outcomes[i];
        *outcome = (Outcome){ 0 };
        snapshot_clear(&painter->snapshot);
        if (!target->ops->snapshot(target, &plan, &painter->snapshot, outcome, error))
            return false;
        painter->halted.registers[i] = painter->snapshot.registers;
        *all_halted &= outcome->halted && outcome->result == PLAN_DONE;
    }
    return true;
}

static bool resume_cores(Painter *painter, GError **error)
{
    const Cores *cores = painter->halted.cores;
    for (size_t i = 0; i < cores->count; i++) {
        Target *target = cores->core[i].target;
        const Outcome *outcome = &painter->outcomes[i];
        if (outcome->halted && outcome->found != CORE_HALTED && !target->ops->resume(target, error))
            return false;
    }
    for (size_t i = 0; i < cores->count; i++)
        if (painter->outcomes[i].result == PLAN_DONE &&
            !halt_handler_serve(cores->core[i].halt_handler, painter->outcomes[i].found, error))
            return false;
    return true;
}

static bool paint_below(const Painter *painter, StackUsage *usage, OwnSp sp, PaintStatus *status,
                        GError **error)
{
    Target *target = painter->halted.cores->core[0].target;
    Fill *fill = &usage->fill;
    if (fill->high == fill->low && painter->is_real_time && !painter->setup.paints_whole)
        window_place(usage, sp.value, painter->setup.frames);
    uint32_t limit = (sp.value & ~3u) - (sp.is_inactive_psp ? SWITCH_GUARD_BYTES : GUARD_BYTES);
    uint32_t room = limit > fill->high && limit < sp.value ? (limit - fill->high) / 4 : 0;
    Span span = { fill->high,
                  MIN(room, painter->is_real_time ? CHUNK_WORDS : SIMULATOR_CHUNK_WORDS) };
    uint32_t words[SIMULATOR_CHUNK_WORDS];
    for (uint32_t i = 0; i < span.count; i++)
        words[i] = fill->pattern;
    if (span.count > 0 && !target->ops->write(target, span, words, error))
        return false;
    fill->high += 4 * span.count;
    *status = room > span.count ? PAINT_MORE : sp.is_inactive_psp ? PAINT_RETRY : PAINT_LAST;
    if (*status == PAINT_LAST || (*status == PAINT_RETRY && fill->high > fill->low)) {
        fill->kind = FILL_PAINTED;
        usage->painted_sp = sp.value;
    } else if (*status == PAINT_RETRY) {
        stack_usage_defer(usage, "its PSP was never in use, and lies too near its low end");
    }
    return true;
}

static bool find_dead_part(Painter *painter, StackUsage *usage, OwnSp *sp, GError **error)
{
    Target *target = painter->halted.cores->core[0].target;
    return heap_check(painter->setup.heap, target, usage, error) &&
           (usage->is_excluded || own_sp_find(&painter->halted, usage, sp, error)) &&
           (!sp->value || prover_check(painter->prover, &painter->halted, usage, sp, error));
}

/* After a failure the cores stay halted until their targets are closed. */
static bool paint_chunk(Painter *painter, StackUsage *usage, PaintStatus *status, GError **error)
{
    OwnSp sp = { 0 };
    bool all_halted;
    *status = PAINT_RETRY;
    return halt_cores(painter, &all_halted, error) &&
           (!all_halted || find_dead_part(painter, usage, &sp, error)) &&
           (!sp.value || paint_below(painter, usage, sp, status, error)) &&
           resume_cores(painter, error);
}

static bool let_run(const Painter *painter, GError **error)
{
    const Cores *cores = painter->halted.cores;
    double time = cores_now(cores) +
                  fmax(pacer_take_delay(painter->setup.pacer), MIN_RUN_SECONDS / 2) +
                  g_random_double_range(0, MIN_RUN_SECONDS);
    for (bool arrived = false; !arrived && !stop_requested() && !cores_ended(cores);)
        if (!cores_run_towards(cores, time, &arrived, error))
            return false;
    return true;
}

bool painter_paint(Painter *painter, StackUsage *usage, unsigned max_retries, GError **error)
{
    const Cores *cores = painter->halted.cores;
    PaintStatus status = PAINT_RETRY;
    for (unsigned left = max_retries; left > 0 && !stop_requested() && !cores_ended(cores);) {
        if (!paint_chunk(painter, usage, &status, error))
            return false;
        left = status == PAINT_LAST || usage->is_excluded ? 0
               : status == PAINT_MORE                     ? max_retries
                                                          : left - 1;
        if ((painter->is_real_time || (status == PAINT_RETRY && left)) && !let_run(painter, error))
            return false;
    }
    if (status != PAINT_LAST && usage->fill.kind == FILL_PAINTED)
        stack_usage_note_possible(usage, usage->fill.high,
                                  "the paint could not be brought up to its sp");
    return true;
}

double pacer_take_delay(Pacer *pacer)
{
    double before = pacer->halted_seconds;
    pacer->halted_seconds = 0;
    for (size_t i = 0; i < pacer->cores->count; i++)
        pacer->halted_seconds =
            fmax(pacer->halted_seconds, pacer->cores->core[i].target->counts.halted_seconds);
    double halted = pacer->halted_seconds - before;
    return pacer->is_on ? halt_budget_seconds(halted) - halted : 0;
}
