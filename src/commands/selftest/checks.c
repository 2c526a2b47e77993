#include "commands/selftest/checks.h"

#include <stdlib.h>

#include "arm/debug_registers.h"
#include "base/clock.h"
#include "os/signals.h"
#include "sample/planner/sampler.h"
#include "session/cycle_counter.h"
#include "target/memory.h"

enum { ROUND_TRIPS = 50, HALTS = 200, SECOND_LOOKS = 10, STACK_WORDS = 16, PCS = 64 };

/* Enough to fill more than one small packet. */
enum { GUARDS = 8 };

/* Several times the 1 KiB at which an access port's address may wrap. */
enum { BLOCK_BYTES = 4096 };

/* As at the usual rate of 100 Hz, so that the firmware loses no more time than in a profile. */
static const double GAP = 0.01;
static const double COUNTING_TIME = 0.1;

typedef struct {
    const Selftest *test;
    Target *target;
    Sampler *sampler;
    SelftestResult result;
    char *finding;
} CheckRun;

G_GNUC_PRINTF(3, 4)
static bool conclude(CheckRun *check, SelftestResult result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    check->result = result;
    check->finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return true;
}

static SelftestResult pass_if(bool holds)
{
    return holds ? SELFTEST_PASS : SELFTEST_FAIL;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static char *describe_times(double *seconds, size_t count)
{
    qsort(seconds, count, sizeof *seconds, compare_times);
    return g_strdup_printf("median %.0f us, 95%% within %.0f us, longest %.0f us",
                           seconds[count / 2] * 1e6, seconds[count * 95 / 100] * 1e6,
                           seconds[count - 1] * 1e6);
}

static bool let_run(const CheckRun *check, double seconds, GError **error)
{
    stop_sleep(seconds);
    return halt_handler_check(check->test->core->halt_handler, error);
}

static bool check_round_trips(CheckRun *check, GError **error)
{
    double times[ROUND_TRIPS];
    uint32_t ids[ROUND_TRIPS] = { 0 };
    unsigned wrong = 0;
    for (size_t i = 0; i < ROUND_TRIPS; i++) {
        bool readable;
        double start = clock_now();
        if (!target_read_word(check->target, CPUID, &ids[i], &readable, error))
            return false;
        times[i] = clock_now() - start;
        wrong += !readable || ids[i] != ids[0];
    }
    g_autofree char *spread = describe_times(times, ROUND_TRIPS);
    return conclude(check, pass_if(wrong == 0), "CPUID 0x%08x, %u of %d reads wrong; %s", ids[0],
                    wrong, ROUND_TRIPS, spread);
}

/* From the end, since signing tools patch the vectors at the start. */
static Range find_code_block(const Image *image)
{
    const ImageFile *file = image_file(image, 0);
    const Segment *segment = image_segment_at(image, file->entry);
    if (!segment || segment->writable)
        return (Range){ 0 };
    uint32_t size = MIN(BLOCK_BYTES, segment->range.size / 2);
    return (Range){ segment->range.address + segment->range.size - size, size };
}

static bool check_block_read(CheckRun *check, GError **error)
{
    const Image *image = check->test->image;
    uint8_t expected[BLOCK_BYTES];
    uint8_t found[BLOCK_BYTES];
    Range block = image ? find_code_block(image) : (Range){ 0 };
    if (block.size == 0 || !image_read(image, block.address, expected, block.size))
        return conclude(check, SELFTEST_NOTE, "not tried: it needs constant code from --elf");
    bool readable;
    double start = clock_now();
    if (!target_read_bytes(check->target, block.address, found, block.size, &readable, error))
        return false;
    double rate = block.size / (clock_now() - start);
    bool is_right = readable && memcmp(found, expected, block.size) == 0;
    return conclude(check, pass_if(is_right), "%u bytes at 0x%08x %s the ELF's; %.0f kB/s",
                    block.size, block.address, is_right ? "are" : "are not", rate / 1e3);
}

static bool check_halts(CheckRun *check, GError **error)
{
    const TargetCounts *counts = &check->target->counts;
    double times[HALTS];
    size_t taken = 0;
    unsigned failed = 0;
    unsigned truncated = 0;
    for (size_t i = 0; i < HALTS && !stop_requested(); i++) {
        double before = counts->halted_seconds;
        const Sample *sample = sampler_take(check->sampler, error);
        if (!sample)
            return false;
        failed += sample->failed;
        if (sample_is_usable(sample)) {
            times[taken++] = counts->halted_seconds - before;
            truncated += !stack_is_complete(&sample->stack);
        }
        if (!let_run(check, GAP, error))
            return false;
    }
    g_autofree char *spread = taken ? describe_times(times, taken) : g_strdup("no times");
    return conclude(check, pass_if(failed == 0 && (taken > 0 || stop_requested())),
                    "%zu samples (%u truncated, %u failed); %s, %s", taken, truncated, failed,
                    spread,
                    counts->halts_timed ? "by the probe's clock" : "estimated by the host's clock");
}

/* One at a time, a register cannot be mistaken for the one read before it. */
static bool compare_registers(CheckRun *check, const Registers *first, unsigned *wrong,
                              GError **error)
{
    static const CpuRegister compared[] = { CPU_PC, CPU_SP, CPU_LR };
    g_autofree Snapshot *again = g_new(Snapshot, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++) {
        CpuRegister number = compared[i];
        Outcome outcome;
        snapshot_clear(again);
        if (!check->target->ops->snapshot(check->target,
                                          &(Plan){ .registers = REGISTER_BIT(number) }, again,
                                          &outcome, error))
            return false;
        if (outcome.result != PLAN_DONE)
            break;
        *wrong +=
            registers_has(first, number) && first->value[number] != again->registers.value[number];
    }
    return true;
}

static bool compare_stack(CheckRun *check, const Sample *sample, unsigned *wrong, GError **error)
{
    uint32_t sp = sample->snapshot.registers.value[CPU_SP];
    uint32_t used = sample->stack.extent > sp ? (sample->stack.extent - sp) / 4 : 0;
    Span span = { sp, MIN(used, STACK_WORDS) };
    uint32_t again[STACK_WORDS];
    bool readable = false;
    if (span.count > 0 && !check->target->ops->read(check->target, span, again, &readable, error))
        return false;
    for (uint32_t i = 0, first; readable && i < span.count; i++)
        *wrong += snapshot_word(&sample->snapshot, sp + 4 * i, &first) && first != again[i];
    return true;
}

static bool check_second_look(CheckRun *check, GError **error)
{
    unsigned looks = 0;
    unsigned wrong = 0;
    for (size_t i = 0; i < SECOND_LOOKS; i++) {
        const Sample *sample = sampler_hold(check->sampler, error);
        if (!sample)
            return false;
        looks += sample_is_usable(sample);
        if (sample_is_usable(sample) &&
            !(compare_stack(check, sample, &wrong, error) &&
              compare_registers(check, &sample->snapshot.registers, &wrong, error)))
            return false;
        if (!sampler_release(check->sampler, error) || !let_run(check, GAP, error))
            return false;
    }
    return conclude(check, pass_if(looks > 0 && wrong == 0),
                    "%u registers or stack words differed when read again, in %u halts", wrong,
                    looks);
}

/* Runs a guess that fails at once, and then one whose guard at `wrong` cannot hold. All are on
 * CPUID. The core must run only if there is no such guard, and just those before it must count as
 * held. */
static bool try_guards(Target *target, uint32_t cpuid, size_t wrong, bool *right, GError **error)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_SP), .guess_count = 2 };
    plan.guesses[0].guard_count = plan.guesses[1].guard_count = GUARDS;
    for (size_t i = 0; i < GUARDS; i++) {
        plan.guesses[0].guards[i] = (WordGuard){ CPUID, cpuid ^ (i == 0) };
        plan.guesses[1].guards[i] = (WordGuard){ CPUID, cpuid ^ (i == wrong) };
    }
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Outcome outcome = { 0 };
    CoreState state;
    if (!target->ops->snapshot(target, &plan, snapshot, &outcome, error) ||
        !target->ops->state(target, &state, error))
        return false;
    bool stays = wrong < GUARDS;
    *right = outcome.result != PLAN_DONE || outcome.found == CORE_HALTED ||
             (snapshot->word_count == wrong && outcome.halted == stays &&
              (state == CORE_HALTED || !stays));
    return !outcome.halted || outcome.found == CORE_HALTED || target->ops->resume(target, error);
}

static bool check_guards(CheckRun *check, GError **error)
{
    Target *target = check->target;
    if (target->costs.max_guards < GUARDS)
        return conclude(check, SELFTEST_NOTE,
                        "this link cannot compare words, so halts are longer");
    uint32_t cpuid = 0;
    bool readable;
    if (!target_read_word(target, CPUID, &cpuid, &readable, error))
        return false;
    unsigned mistakes = 0;
    for (size_t wrong = 0; wrong <= GUARDS; wrong++) {
        bool right;
        if (!try_guards(target, cpuid, wrong, &right, error) || !let_run(check, GAP, error))
            return false;
        mistakes += !right;
    }
    return conclude(check, pass_if(mistakes == 0), "the probe misreported %u of %d guarded resumes",
                    mistakes, GUARDS + 1);
}

static bool check_pc_sampling(CheckRun *check, GError **error)
{
    const Image *image = check->test->image;
    uint32_t pcs[PCS];
    CoreState state;
    g_autoptr(GError) cause = NULL;
    /* If it was the link that failed, it fails again. */
    if (!check->target->ops->sample_pcs(check->target, pcs, PCS, &state, &cause))
        return let_run(check, 0, error) &&
               conclude(check, SELFTEST_NOTE, "%.*s", (int)strcspn(cause->message, "\n"),
                        cause->message);
    unsigned given = 0;
    unsigned strays = 0;
    for (size_t i = 0; i < PCS; i++) {
        given += pcs[i] != UINT32_MAX;
        strays += pcs[i] != UINT32_MAX && image && !image_is_code(image, pcs[i] & ~1u);
    }
    return conclude(check, given > strays ? SELFTEST_PASS : SELFTEST_NOTE,
                    "%u of %d reads of DWT_PCSR gave a pc, %u outside the ELF; the core was %s",
                    given, PCS, strays, state == CORE_SLEEPING ? "asleep" : "awake");
}

static bool count_cycles(CheckRun *check, CycleCounter *counter, GError **error)
{
    if (!counter->exists)
        return conclude(check, SELFTEST_NOTE, "this core has no DWT_CYCCNT");
    uint64_t before = counter->cycles;
    double start = clock_now();
    if (!let_run(check, COUNTING_TIME, error) || !cycle_counter_read(counter, error))
        return false;
    double rate = (double)(counter->cycles - before) / (clock_now() - start);
    return conclude(check, rate > 0 ? SELFTEST_PASS : SELFTEST_NOTE,
                    "DWT_CYCCNT counts at %.1f MHz; it may stop in sleep", rate / 1e6);
}

static bool check_cycle_counter(CheckRun *check, GError **error)
{
    CycleCounter counter;
    bool counted =
        cycle_counter_start(&counter, check->target, error) && count_cycles(check, &counter, error);
    return cycle_counter_stop(&counter, counted ? error : NULL) && counted;
}

static bool check_link(CheckRun *check, GError **error G_GNUC_UNUSED)
{
    const TargetCounts *counts = &check->target->counts;
    return conclude(check, counts->link_errors || counts->resets ? SELFTEST_NOTE : SELFTEST_PASS,
                    "%" G_GUINT64_FORMAT " link errors recovered, %" G_GUINT64_FORMAT
                    " resets seen",
                    counts->link_errors, counts->resets);
}

static const struct {
    const char *name;
    bool (*run)(CheckRun *check, GError **error);
} CHECKS[] = {
    { "round trips", check_round_trips },
    { "block read", check_block_read },
    { "halts", check_halts },
    { "second look", check_second_look },
    { "guards", check_guards },
    { "pc sampling", check_pc_sampling },
    { "cycle counter", check_cycle_counter },
    { "link", check_link },
};

bool selftest_run(const Selftest *test, GError **error)
{
    Target *target = test->core->target;
    g_autoptr(Sampler) sampler = sampler_new(target, test->image, test->unwinder, test->unwind);
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS) && !stop_requested(); i++) {
        CheckRun check = { .test = test, .target = target, .sampler = sampler };
        bool ran = CHECKS[i].run(&check, error);
        test->report(test->data, CHECKS[i].name, ran ? check.result : SELFTEST_FAIL,
                     ran ? check.finding : "the target failed");
        g_free(check.finding);
        if (!ran)
            return false;
    }
    return true;
}
