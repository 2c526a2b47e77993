#include "sample/planner/next_read.h"

#include <string.h>

#include "sample/planner/guess_cost.h"

enum { MAX_DENSE_READ = 2048 };

/* They prove the task or rule it out, so that no guess is made twice. */
static void add_proof_words(Plan *plan, const TaskProof *proof)
{
    if (proof->name.count > 0)
        plan->spans[plan->span_count++] = proof->name;
    for (size_t i = 0; i < proof->guard_count; i++)
        plan_add_word(plan, proof->guards[i].address);
}

static bool is_whole(const Chain *chain)
{
    return chain->after[chain->length - 1].end != END_NEEDS_WORD;
}

/* Or else the likeliest of any, or NULL. */
static const Chain *likeliest_whole_chain(const NextRead *next)
{
    for (const Chain *chain = next->chains; chain < next->chains + next->chain_count; chain++)
        if (is_whole(chain))
            return chain;
    return next->chain_count > 0 ? next->chains : NULL;
}

/* A word is needed if those before it are right, and spares a wait about half of the time. */
static void add_likely_words(const NextRead *next, Plan *plan)
{
    double least = 2 * next->costs->span / next->costs->wait;
    for (const Chain *chain = next->chains; chain < next->chains + next->chain_count; chain++)
        for (size_t i = 1; i < chain->length && chain->probability[i - 1] > least; i++)
            plan_add_word(plan, chain->words[i].address);
}

Plan next_read_cautious(const NextRead *next)
{
    Plan plan = { 0 };
    const Chain *chain = likeliest_whole_chain(next);
    /* Words that may finish the walk take the place of half of those that are read blindly. */
    uint32_t window = chain && is_whole(chain) ? next->window / 2 : next->window;
    if (next->walk.end == END_NEEDS_WORD)
        plan.spans[plan.span_count++] = stack_map_ahead(next->map, next->walk.missing, window);
    if (next->proof_count > 0)
        add_proof_words(&plan, &next->proofs[0]);
    for (size_t i = 0; chain && i < chain->length; i++)
        plan_add_word(&plan, chain->words[i].address);
    add_likely_words(next, &plan);
    return plan;
}

/* The guesses for one task. */
typedef struct {
    const NextRead *next;
    const TaskProof *proof;
    Plan *plan;
    double otherwise; /* what it costs if none of them holds */
    double left;      /* the probability of that */
    size_t count;
    struct {
        const Chain *chain;
        size_t length;
    } made[PLAN_MAX_GUESSES];
} Guesses;

/* Finds the words that are sure to finish a walk that stands so. */
static bool find_rest(const Guesses *guesses, WalkState walk, Span *rest)
{
    *rest = (Span){ 0 };
    if (walk.end != END_NEEDS_WORD)
        return walk.end != END_NEEDS_REGISTER;
    *rest = stack_map_to_top(guesses->next->map, guesses->proof->stack, walk.missing);
    return !walk.may_leave_stack && rest->count > 0 && rest->count <= MAX_DENSE_READ;
}

/* That the first `length` words of `chain` are right, although no earlier guess was. */
static double fresh_probability(const Guesses *guesses, const Chain *chain, size_t length)
{
    double probability = chain->probability[length - 1];
    for (size_t i = 0; i < guesses->count; i++) {
        const Chain *made = guesses->made[i].chain;
        size_t shared = MIN(length, guesses->made[i].length);
        if (memcmp(made->words, chain->words, shared * sizeof(WordGuard)) == 0)
            probability -= made->probability[guesses->made[i].length - 1];
    }
    return probability;
}

/* The time that a guess would save on average. */
static double gain_of(const Guesses *guesses, double probability, size_t length, Span rest)
{
    GuessCost cost = guess_cost(guesses->next->costs, guesses->proof, length, rest);
    return probability * (guesses->otherwise - cost.hit) -
           (guesses->left - probability) * cost.miss;
}

/* How many words of `chain` are best guarded, with the rest read densely. 0 if none gains. */
static size_t best_length(const Guesses *guesses, const Chain *chain)
{
    size_t room = guesses->next->costs->max_guards - guesses->proof->guard_count;
    size_t best = 0;
    double best_gain = 0;
    for (size_t length = 1; length <= MIN(chain->length, room); length++) {
        Span rest;
        if (!find_rest(guesses, chain->after[length - 1], &rest))
            continue;
        double gain = gain_of(guesses, fresh_probability(guesses, chain, length), length, rest);
        if (gain > best_gain) {
            best_gain = gain;
            best = length;
        }
    }
    return best;
}

static Guess *add_guess(const Guesses *guesses, Span rest)
{
    Guess *guess = &guesses->plan->guesses[guesses->plan->guess_count++];
    *guess = task_proof_guess(guesses->proof, rest);
    return guess;
}

static void guess_chain(Guesses *guesses, const Chain *chain)
{
    const NextRead *next = guesses->next;
    size_t length = best_length(guesses, chain);
    /* The chain is only what earlier samples did. A real walk shows what these words prove. */
    Span rest;
    if (length == 0 ||
        !find_rest(guesses, predictor_try(next->predictor, next->snapshot, chain, length), &rest))
        return;
    double probability = fresh_probability(guesses, chain, length);
    if (gain_of(guesses, probability, length, rest) <= 0)
        return;
    Guess *guess = add_guess(guesses, rest);
    for (size_t i = 0; i < length; i++)
        guess->guards[guess->guard_count++] = chain->words[i];
    guesses->left -= probability;
    guesses->made[guesses->count].chain = chain;
    guesses->made[guesses->count++].length = length;
}

/* Those that pay, and last the dense read, if that beats a cautious one. */
static void add_guesses(const NextRead *next, const TaskProof *proof, double cautious, Plan *plan)
{
    Guesses guesses = { next, proof, plan, .left = 1 };
    Span rest;
    bool is_dense = find_rest(&guesses, next->walk, &rest);
    double dense = guess_cost(next->costs, proof, 0, rest).hit;
    is_dense &= dense < cautious;
    guesses.otherwise = is_dense ? dense : cautious;
    for (size_t i = 0; i < next->chain_count && plan->guess_count + is_dense < PLAN_MAX_GUESSES;
         i++)
        guess_chain(&guesses, &next->chains[i]);
    if (is_dense)
        add_guess(&guesses, rest);
}

static Plan unguarded_plan(const Guess *guess)
{
    Plan plan = { .span_count = guess->window.count > 0,
                  .spans = { guess->window },
                  .resume = true };
    if (guess->name.count > 0)
        plan.spans[plan.span_count++] = guess->name;
    return plan;
}

Plan next_read_cheapest(const NextRead *next)
{
    const Costs *costs = next->costs;
    Plan cautious = next_read_cautious(next);
    /* It takes one more plan to resume, and sometimes another before that. */
    double cautious_cost = 1.25 * costs->wait;
    for (size_t i = 0; i < cautious.span_count; i++)
        cautious_cost += span_cost(costs, cautious.spans[i]);

    Plan plan = { 0 };
    for (size_t i = 0; i < next->proof_count && plan.guess_count < PLAN_MAX_GUESSES; i++)
        add_guesses(next, &next->proofs[i], cautious_cost, &plan);
    if (plan.guess_count == 0)
        return cautious;
    if (plan.guesses[0].guard_count == 0)
        return unguarded_plan(&plan.guesses[0]);
    if (plan.guesses[plan.guess_count - 1].guard_count > 0) {
        plan.fallback_count = cautious.span_count;
        memcpy(plan.fallback, cautious.spans, sizeof plan.fallback);
    }
    return plan;
}
