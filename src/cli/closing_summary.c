#include "cli/closing_summary.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "output/number.h"
#include "sample/halt_budget.h"

static const double MIN_SHARE_OF_RATE = 0.9;
static const double MAX_TRUNCATED_SHARE = 0.05;

/* With fewer samples than this, the random gaps alone can make a rate look missed. */
static const double MIN_SAMPLES_TO_CHECK_RATE = 100;

static double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double rate_reached(const Run *run, const Observations *observations)
{
    return share((double)run->samples, run->seconds * (double)observations->cores);
}

static void print_counts(const Run *run, const Observations *observations)
{
    double rate = rate_reached(run, observations);
    g_autofree char *target = text_printable(run->target);
    fprintf(stderr, "fpprof: %s\n", target);
    if (run->mode == MODE_COUNT)
        fprintf(stderr, "fpprof: counted %s instructions\n",
                number_grouped((double)run->samples).text);
    else
        fprintf(stderr, "fpprof: %s samples in %s (%s Hz%s), %s truncated, %s failed\n",
                number_grouped((double)run->samples).text, number_duration(run->seconds).text,
                number_grouped(rate < 10 ? round(rate * 10) / 10 : round(rate)).text,
                observations->cores > 1 ? " a core" : "",
                number_grouped((double)run->truncated).text,
                number_grouped((double)run->failed).text);
    if (observations->ended)
        fprintf(stderr, "fpprof: %s\n", observations->ended);
    if (run->link_errors)
        fprintf(stderr, "fpprof: recovered from %s errors on the debug link\n",
                number_grouped((double)run->link_errors).text);
}

static void print_time(const Profile *profile, const Observations *observations)
{
    const Run *run = profile_run(profile);
    double load;
    if (profile_cpu_load(profile, &load))
        fprintf(stderr, "fpprof: CPU load %.1f%%%s\n", 100 * load,
                run->from ? " within the passes" : "");
    else if (run->sleep_visible && run->samples > 0 && !run->from)
        fputs("fpprof: CPU load unknown, since no sample was idle; if the firmware waits in a "
              "loop, name it with --idle\n",
              stderr);
    else if (!run->sleep_visible && run->mode == MODE_PC && run->samples > 0)
        fputs("fpprof: no CPU load, since this chip's pc does not show when it sleeps; "
              "--mode halt gives one\n",
              stderr);
    if (run->unit == UNIT_INSTRUCTIONS) {
        fputs("fpprof: shares are of executed instructions, not of cycles; sleep has none\n",
              stderr);
        if (run->costed_passes && run->idle_samples)
            fputs("fpprof: the cost of a pass leaves out the idle share\n", stderr);
    } else if (run->mode != MODE_HALT) {
        fputs("fpprof: no sample halted the core\n", stderr);
        if (run->mode == MODE_STUB)
            fputs("fpprof: code that masks interrupts, and handlers at or above the sampler's "
                  "priority, are not seen: their time goes to what runs next\n",
                  stderr);
    } else if (run->from) {
        fprintf(stderr,
                "fpprof: halted %.1f%% of the time, at samples and breakpoints (an estimate)\n",
                100 * share(run->halted_seconds, run->seconds));
    } else if (run->samples > 0) {
        double each = run->halted_seconds * (double)observations->cores / (double)run->samples;
        fprintf(stderr, "fpprof: halted %.1f%% of the time, %s a sample (%s)\n",
                100 * share(run->halted_seconds, run->seconds), number_duration(each).text,
                run->halts_timed ? "timed by the probe" : "an estimate");
    }
}

static void warn_of_cost(const Run *run, const Observations *observations)
{
    double rate = rate_reached(run, observations);
    double halted = share(run->halted_seconds, run->seconds);
    bool is_slower = !run->from && rate < MIN_SHARE_OF_RATE * run->rate;
    /* At the full rate, the same halts would have taken this share. */
    double unlimited = halted * share(run->rate, rate);
    if (is_slower && observations->rate_is_default && unlimited > TARGET_HALTED_SHARE)
        fprintf(stderr,
                "fpprof: lowered the rate from %.0f Hz, to halt the core for at most %.0f%% of the "
                "time; --rate overrides that\n",
                run->rate, 100 * MAX_HALTED_SHARE);
    else if (is_slower && run->rate * run->seconds >= MIN_SAMPLES_TO_CHECK_RATE)
        command_warn("the rate reached is %.0f Hz, not the %.0f Hz asked for\n"
                     "hint: the shares are still right; for more samples, run for longer",
                     rate, run->rate);
    if (run->unit != UNIT_INSTRUCTIONS && halted > MAX_HALTED_SHARE)
        command_warn("halts took %.0f%% of the time, which can change what the firmware does\n"
                     "hint: %s",
                     100 * halted,
                     run->from ? "each pass halts the core twice; choose longer or fewer passes, "
                                 "and leave out --rate"
                               : "lower --rate, or use --mode pc or --mode stub, which never halt");
}

static void warn_of_firmware(const Run *run, const Observations *observations)
{
    double truncated = share((double)run->truncated, (double)run->samples);
    if (truncated > MAX_TRUNCATED_SHARE)
        command_warn("%.0f%% of the stacks are truncated\n"
                     "hint: `fpprof check --elf FILE` says why, and how to fix it%s",
                     100 * truncated,
                     observations->cores > 1
                         ? "\nhint: a core that was never started waits in the boot ROM, which "
                           "cannot be unwound; skip it with --core 0"
                         : "");
    if (run->resets)
        command_warn("the target was reset %s time%s during the run\n"
                     "hint: if a watchdog did it, lower --rate or use --mode pc",
                     number_grouped((double)run->resets).text, run->resets > 1 ? "s" : "");
    if (observations->semihosting_calls)
        fprintf(stderr,
                "fpprof: served %s semihosting calls; the time that they took has no samples\n",
                number_grouped((double)observations->semihosting_calls).text);
    if (observations->rtt_blocked)
        command_warn("the firmware's RTT channel is full and blocks, so time in its logging is "
                     "spent waiting for a log reader\n"
                     "hint: %s",
                     run->unit == UNIT_INSTRUCTIONS
                         ? "for QEMU, build with a channel that does not block"
                         : "add --rtt FILE, or start the server's own reader");
}

void closing_summary_print(const Profile *profile, const Observations *observations)
{
    const Run *run = profile_run(profile);
    print_counts(run, observations);
    print_time(profile, observations);
    warn_of_cost(run, observations);
    warn_of_firmware(run, observations);
}
