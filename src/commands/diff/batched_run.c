#include "commands/diff/batched_run.h"

#include <math.h>
#include <string.h>

#include "commands/diff/first_passes.h"

typedef struct {
    StackId stack;
    float weight;
} Step;

struct BatchedRun {
    char *name;
    Profile *whole;
    Profile *profile; /* that, or its first passes */
    FirstPasses *first_passes;
    GArray *steps;     /* Step; empty unless the run is ordered */
    GArray *pass_ends; /* guint: how many steps there were after each sampled pass */
    GArray *costs;     /* double */
    double burst;      /* the weight of the latest one so far */
    double burst_squares;
};

/* False if the order of the samples is unknown, as in a folded file. */
static bool is_ordered(const BatchedRun *batched)
{
    RunMode mode = profile_run(batched->profile)->mode;
    return mode != MODE_UNKNOWN && mode != MODE_TRACE && mode != MODE_COUNT;
}

static void keep_sample(void *data, const ProfileSample *sample)
{
    BatchedRun *batched = data;
    if (!is_ordered(batched))
        return;
    g_array_append_vals(batched->steps, &(Step){ sample->stack, (float)sample->weight }, 1);
    double before = sample->in_burst ? batched->burst : 0;
    batched->burst = before + sample->weight;
    batched->burst_squares += batched->burst * batched->burst - before * before;
}

static void keep_pass(void *data, const ProfilePass *pass)
{
    BatchedRun *batched = data;
    if (!pass_is_timed(pass))
        return;
    g_array_append_vals(batched->costs, &(double){ (double)pass->cost }, 1);
    GArray *ends = batched->pass_ends;
    if (batched->steps->len > (ends->len ? g_array_index(ends, guint, ends->len - 1) : 0))
        g_array_append_val(ends, batched->steps->len);
}

BatchedRun *batched_run_new(const char *name)
{
    BatchedRun *batched = g_new(BatchedRun, 1);
    *batched = (BatchedRun){
        .name = g_strdup(name),
        .profile = profile_new(),
        .steps = g_array_new(FALSE, FALSE, sizeof(Step)),
        .pass_ends = g_array_new(FALSE, FALSE, sizeof(guint)),
        .costs = g_array_new(FALSE, FALSE, sizeof(double)),
    };
    batched->whole = batched->profile;
    batched->first_passes = first_passes_new(batched->whole);
    /* Faster code waits longer, so waiting is no cost. */
    profile_ignore_off_cpu(batched->profile);
    profile_listen(batched->profile, (ProfileListener){ keep_sample, keep_pass, .data = batched });
    return batched;
}

void batched_run_free(BatchedRun *batched)
{
    first_passes_free(batched->first_passes);
    profile_free(batched->whole);
    g_array_unref(batched->steps);
    g_array_unref(batched->pass_ends);
    g_array_unref(batched->costs);
    g_free(batched->name);
    g_free(batched);
}

const char *batched_run_name(const BatchedRun *batched)
{
    return batched->name;
}

Profile *batched_run_profile(const BatchedRun *batched)
{
    return batched->profile;
}

static uint64_t fewest_passes(const GPtrArray *runs)
{
    uint64_t fewest = UINT64_MAX;
    for (guint i = 0; i < runs->len; i++)
        fewest = MIN(fewest, profile_run(batched_run_profile(runs->pdata[i]))->costed_passes);
    return fewest;
}

uint64_t batched_runs_common_passes(const GPtrArray *before, const GPtrArray *after)
{
    return MIN(fewest_passes(before), fewest_passes(after));
}

double batched_runs_max_cost(const GPtrArray *runs, uint64_t passes)
{
    double max = 0;
    for (guint i = 0; i < runs->len; i++) {
        const BatchedRun *batched = runs->pdata[i];
        for (guint j = 0; j < MIN(passes, batched->costs->len); j++)
            max = fmax(max, g_array_index(batched->costs, double, j));
    }
    return max;
}

void batched_run_keep_first_passes(BatchedRun *batched, uint64_t count)
{
    Profile *part = first_passes_take(batched->first_passes, count);
    if (!part)
        return;
    batched->profile = part;
    g_array_set_size(batched->costs, count);
}

uint64_t batched_run_passes_left_out(const BatchedRun *batched)
{
    return profile_run(batched->whole)->costed_passes -
           profile_run(batched->profile)->costed_passes;
}

bool batched_run_repeats(const BatchedRun *a, const BatchedRun *b)
{
    const Run *x = profile_run(a->profile), *y = profile_run(b->profile);
    return x->unit == UNIT_INSTRUCTIONS && x->elf_id && g_strcmp0(x->elf_id, y->elf_id) == 0 &&
           x->seconds == y->seconds && a->steps->len > 0 && a->steps->len == b->steps->len &&
           memcmp(a->steps->data, b->steps->data, a->steps->len * sizeof(Step)) == 0;
}

/* Kish's effective sample size. */
double batched_run_independent_samples(const BatchedRun *batched)
{
    double weight = profile_weight(batched->profile);
    return is_ordered(batched) && batched->burst_squares > 0
               ? weight * weight / batched->burst_squares
               : weight;
}

size_t batched_run_batch_count(const BatchedRun *batched)
{
    const Run *run = profile_run(batched->profile);
    /* A pass holds all of its own phases, so a batch is made of whole ones. */
    guint pieces = run->from ? batched->pass_ends->len : batched->steps->len;
    return !is_ordered(batched) || run->start_to_exit || pieces < MAX_BATCHES ? 1 : MAX_BATCHES;
}

static size_t batch_start(const BatchedRun *batched, size_t batch)
{
    if (!profile_run(batched->profile)->from || batch == 0 || batch == MAX_BATCHES)
        return batched->steps->len * batch / MAX_BATCHES;
    return g_array_index(batched->pass_ends, guint,
                         batched->pass_ends->len * batch / MAX_BATCHES - 1);
}

double *batched_run_batch_weights(const BatchedRun *batched, size_t batch)
{
    double *weights = g_new0(double, profile_stack_count(batched->profile));
    if (batched_run_batch_count(batched) == 1) {
        for (StackId id = 0; id < profile_stack_count(batched->profile); id++)
            weights[id] = profile_stack(batched->profile, id)->weight;
        return weights;
    }
    size_t end = batch_start(batched, batch + 1);
    for (size_t i = batch_start(batched, batch); i < end; i++) {
        Step step = g_array_index(batched->steps, Step, i);
        weights[step.stack] += step.weight;
    }
    return weights;
}

Estimate batched_run_pass_cost(const BatchedRun *batched, Spread spread)
{
    size_t count = batched->costs->len;
    g_autofree Ratio *passes = g_new(Ratio, count);
    Ratio batches[MAX_BATCHES] = { 0 };
    Estimate mean = { 0 };
    for (size_t i = 0; i < count; i++) {
        passes[i] = (Ratio){ g_array_index(batched->costs, double, i), 1 };
        batches[i * MAX_BATCHES / count].part += passes[i].part;
        batches[i * MAX_BATCHES / count].whole++;
        mean.value += passes[i].part;
    }
    mean.value /= fmax((double)count, 1);
    return estimate_widen(estimate_widen(mean, passes, count, spread), batches, MAX_BATCHES,
                          spread);
}
