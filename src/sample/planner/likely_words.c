#include "sample/planner/likely_words.h"

#include <math.h>

#include "elf/symbols.h"

enum { MAX_WALKS = 1024, MAX_WALK_WORDS = 64, MAX_EXAMPLES = 64, MAX_CANDIDATES = 128 };

/* A plan must cost as much as this many lone words. */
enum { MIN_WORDS_IN_A_WAIT = 4 };

/* The same address serves many functions in turn, so both tell where a walk stands. */
typedef struct {
    uint32_t address;
    uint32_t function;
} Step;

/* The words that one sample needed, in order. */
typedef struct {
    size_t length;
    Step steps[MAX_WALK_WORDS];
} Walk;

struct LikelyWords {
    Costs costs;
    const Image *image;
    const Unwinder *unwinder;
    size_t walk_count; /* of all that were ever added */
    Walk walks[MAX_WALKS];
    Snapshot replay;
    Stack stack;
};

typedef struct {
    uint32_t address;
    uint64_t needed_by; /* a bit for each example */
} Candidate;

/* The words that some earlier walks went on to need, in the order in which they did. */
typedef struct {
    unsigned examples;
    uint64_t overflowing; /* the examples that needed more than there is room for */
    size_t count;
    Candidate words[MAX_CANDIDATES];
} Candidates;

LikelyWords *likely_words_new(const Costs *costs, const Image *image, const Unwinder *unwinder)
{
    if (costs->max_guards > 0 || costs->wait <= MIN_WORDS_IN_A_WAIT * costs->span)
        return NULL;
    LikelyWords *likely = g_new0(LikelyWords, 1);
    likely->costs = *costs;
    likely->image = image;
    likely->unwinder = unwinder;
    return likely;
}

static Step next_step(const LikelyWords *likely, const Stack *stack)
{
    const Symbol *function = NULL;
    if (likely->image && stack->depth > 0)
        function = image_function_at(likely->image, stack->frames[stack->depth - 1].address);
    return (Step){ stack->missing, function ? function->range.address : 0 };
}

void likely_words_learn(LikelyWords *likely, const Snapshot *snapshot)
{
    /* Feeding the walk one word at a time shows which ones mattered. */
    Walk *walk = &likely->walks[likely->walk_count++ % MAX_WALKS];
    Stack *stack = &likely->stack;
    snapshot_clear(&likely->replay);
    likely->replay.registers = snapshot->registers;
    for (walk->length = 0; walk->length < MAX_WALK_WORDS; walk->length++) {
        uint32_t value;
        unwinder_walk(likely->unwinder, &likely->replay, stack);
        if (stack->end != END_NEEDS_WORD || !snapshot_word(snapshot, stack->missing, &value))
            return;
        walk->steps[walk->length] = next_step(likely, stack);
        *snapshot_add(&likely->replay, (Span){ stack->missing, 1 }) = value;
    }
}

/* NULL past the oldest. */
static const Walk *recent_walk(const LikelyWords *likely, size_t age)
{
    if (age >= MIN(likely->walk_count, MAX_WALKS))
        return NULL;
    return &likely->walks[(likely->walk_count - 1 - age) % MAX_WALKS];
}

static void add_example(Candidates *candidates, const Walk *walk, size_t first)
{
    uint64_t example = UINT64_C(1) << candidates->examples++;
    for (const Step *step = walk->steps + first; step < walk->steps + walk->length; step++) {
        size_t i = 0;
        while (i < candidates->count && candidates->words[i].address != step->address)
            i++;
        if (i == MAX_CANDIDATES) {
            candidates->overflowing |= example;
            return;
        }
        if (i == candidates->count)
            candidates->words[candidates->count++] = (Candidate){ step->address, 0 };
        candidates->words[i].needed_by |= example;
    }
}

static unsigned bit_count(uint64_t bits)
{
    return (unsigned)__builtin_popcountll(bits);
}

/* The mean cost of reading the words that `min_needs` examples needed, and the others later. */
static double mean_cost(const Candidates *candidates, const Costs *costs, unsigned min_needs)
{
    uint64_t missed = candidates->overflowing;
    double now = 0, later = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        uint64_t needed_by = candidates->words[i].needed_by;
        if (bit_count(needed_by) >= min_needs) {
            now += costs->span;
        } else {
            later += costs->span * bit_count(needed_by);
            missed |= needed_by;
        }
    }
    /* One more example stands for those that have not been seen. */
    return now + (later + costs->wait * (bit_count(missed) + 1)) / (candidates->examples + 1);
}

/* Adds the best choice, which has every word that `max_needs` examples needed. Returns its cost. */
static double add_cheapest(const Candidates *candidates, const Costs *costs, unsigned max_needs,
                           Plan *plan)
{
    double best_cost = INFINITY;
    unsigned best = 0;
    for (unsigned min_needs = max_needs; min_needs > 0; min_needs = min_needs * 3 / 4) {
        double cost = mean_cost(candidates, costs, min_needs);
        if (cost < best_cost) {
            best_cost = cost;
            best = min_needs;
        }
    }
    for (size_t i = 0; i < candidates->count; i++)
        if (bit_count(candidates->words[i].needed_by) >= best)
            plan_add_word(plan, candidates->words[i].address);
    return best_cost;
}

void likely_words_add_first(const LikelyWords *likely, Plan *plan)
{
    Candidates candidates = { 0 };
    for (size_t age = 0; age < MAX_EXAMPLES && recent_walk(likely, age); age++)
        add_example(&candidates, recent_walk(likely, age), 0);
    add_cheapest(&candidates, &likely->costs, candidates.examples + 1, plan);
}

static void find_examples(const LikelyWords *likely, Step step, Candidates *candidates)
{
    const Walk *walk;
    for (size_t age = 0; candidates->examples < MAX_EXAMPLES && (walk = recent_walk(likely, age));
         age++) {
        for (size_t i = 0; i < walk->length; i++) {
            if (walk->steps[i].address == step.address &&
                walk->steps[i].function == step.function) {
                add_example(candidates, walk, i);
                break;
            }
        }
    }
}

static void drop_known_words(Candidates *candidates, const Snapshot *snapshot)
{
    size_t kept = 0;
    uint32_t value;
    for (size_t i = 0; i < candidates->count; i++)
        if (!snapshot_word(snapshot, candidates->words[i].address, &value))
            candidates->words[kept++] = candidates->words[i];
    candidates->count = kept;
}

void likely_words_improve(const LikelyWords *likely, const Snapshot *snapshot, const Stack *stack,
                          Plan *plan)
{
    const Costs *costs = &likely->costs;
    Candidates candidates = { 0 };
    if (stack->end != END_NEEDS_WORD)
        return;
    find_examples(likely, next_step(likely, stack), &candidates);
    drop_known_words(&candidates, snapshot);
    if (candidates.count == 0)
        return;
    Plan scattered = { 0 };
    double cost = costs->wait + add_cheapest(&candidates, costs, candidates.examples, &scattered);
    if (!plan->resume || cost < costs->word * plan->spans[0].count)
        *plan = scattered;
}
