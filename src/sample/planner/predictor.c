#include "sample/planner/predictor.h"

#include "elf/symbols.h"
#include "sample/planner/word_cache.h"

enum {
    /* Each word learned costs a walk, and shallower samples teach the words further up. */
    MAX_WORDS_LEARNED = 2 * PLAN_MAX_GUARDS,
    MAX_TRACKED_WORDS = 32,
    MAX_COMMON_WORDS = 10,
    MAX_NODES = 256
};

static const double MIN_PROBABILITY = 0.01;
/* That a function has saved the value that lr still has, if that is one of its return addresses. */
static const double LR_IS_SAVED = 0.95;
static const float MIN_COMMON_SHARE = 0.75F;
static const float SHARE_RATE = 1.0F / 32;

typedef struct {
    uint32_t address;
    float share; /* of recent walks that needed it */
} TrackedWord;

/* A step in the tree of the ways in which a walk may go on. */
typedef struct Node {
    const struct Node *parent;
    size_t length; /* of the chain that ends here */
    WordValue word;
} Node;

struct Predictor {
    const Image *image;
    const Unwinder *unwinder;
    WordCache *cache;
    TrackedWord tracked[MAX_TRACKED_WORDS];
    Snapshot replay;
    Stack stack;
};

Predictor *predictor_new(const Image *image, const Unwinder *unwinder)
{
    Predictor *predictor = g_new0(Predictor, 1);
    predictor->image = image;
    predictor->unwinder = unwinder;
    predictor->cache = word_cache_new(unwinder);
    return predictor;
}

void predictor_free(Predictor *predictor)
{
    if (predictor)
        g_free(predictor->cache);
    g_free(predictor);
}

static Position position_of(const Predictor *predictor, const Stack *stack)
{
    Position position = { .walk = walk_state_of(stack) };
    if (stack->depth == 0)
        return position;
    const StackFrame *frame = &stack->frames[stack->depth - 1];
    const Symbol *function =
        predictor->image ? image_function_at(predictor->image, frame->address) : NULL;
    position.function = function ? function->range.address : 0;
    position.offset = stack->missing - frame->sp;
    return position;
}

static bool add_word(Snapshot *snapshot, WordGuard word)
{
    uint32_t *place = snapshot_add(snapshot, (Span){ word.address, 1 });
    if (place)
        *place = word.value;
    return place;
}

static void track_word(Predictor *predictor, uint32_t address)
{
    TrackedWord *rarest = predictor->tracked;
    for (TrackedWord *word = rarest; word < predictor->tracked + MAX_TRACKED_WORDS; word++) {
        if (word->address == address) {
            word->share += SHARE_RATE;
            return;
        }
        rarest = word->share < rarest->share ? word : rarest;
    }
    *rarest = (TrackedWord){ address, SHARE_RATE };
}

void predictor_learn(Predictor *predictor, const Snapshot *snapshot)
{
    for (size_t i = 0; i < MAX_TRACKED_WORDS; i++)
        predictor->tracked[i].share *= 1 - SHARE_RATE;

    /* Feeding the walk one word at a time shows which ones mattered. */
    Snapshot *replay = &predictor->replay;
    Stack *stack = &predictor->stack;
    snapshot_clear(replay);
    replay->registers = snapshot->registers;
    unwinder_walk(predictor->unwinder, replay, stack);
    for (size_t i = 0; i < MAX_WORDS_LEARNED && stack->end == END_NEEDS_WORD; i++) {
        Position position = position_of(predictor, stack);
        WordGuard word = { .address = stack->missing };
        if (!snapshot_word(snapshot, word.address, &word.value))
            return;
        add_word(replay, word);
        unwinder_walk(predictor->unwinder, replay, stack);
        word_cache_add(predictor->cache, position, word.value, position_of(predictor, stack));
        track_word(predictor, word.address);
    }
}

void predictor_add_common_words(const Predictor *predictor, Plan *plan)
{
    for (size_t i = 0, count = 0; i < MAX_TRACKED_WORDS && count < MAX_COMMON_WORDS; i++) {
        if (predictor->tracked[i].share >= MIN_COMMON_SHARE) {
            plan_add_word(plan, predictor->tracked[i].address);
            count++;
        }
    }
}

/* A best-first search, which goes by the cache alone since a walk at each step would be slow. */
typedef struct {
    const Predictor *predictor;
    const Snapshot *snapshot;
    uint32_t lr; /* if the first word may be a copy of it; or 0 */
    size_t node_count;
    Node nodes[MAX_NODES];
    size_t open_count;
    const Node *open[MAX_NODES];
} Search;

/* Goes on through words that have been read. False if one holds what the cache cannot follow. */
static bool pass_known_words(const Search *search, Position *position)
{
    uint32_t value;
    for (size_t steps = 0; steps < MAX_WORDS_LEARNED; steps++) {
        if (position->walk.end != END_NEEDS_WORD ||
            !snapshot_word(search->snapshot, position->walk.missing, &value))
            return true;
        if (!word_cache_follow(search->predictor->cache, *position, value, position))
            return false;
    }
    return false;
}

static bool is_memory(const Predictor *predictor, Position position)
{
    return word_cache_has(predictor->cache, position) ||
           (predictor->image && image_ram_at(predictor->image, position.walk.missing));
}

static size_t values_after(const Search *search, const Node *node, WordValue *values)
{
    const WordCache *cache = search->predictor->cache;
    values[0] = (WordValue){ search->lr, .probability = LR_IS_SAVED };
    if (!node->parent && search->lr &&
        word_cache_follow(cache, node->word.next, search->lr, &values[0].next))
        return 1;
    return word_cache_values(cache, node->word.next, values);
}

/* False if nothing follows `node`. */
static bool expand(Search *search, const Node *node)
{
    Position position = node->word.next;
    if (position.walk.end != END_NEEDS_WORD || node->length == PLAN_MAX_GUARDS ||
        !is_memory(search->predictor, position))
        return false;
    size_t nodes_before = search->node_count;
    WordValue values[MAX_WORD_VALUES];
    size_t count = values_after(search, node, values);
    for (WordValue *word = values; word < values + count && search->node_count < MAX_NODES;
         word++) {
        word->probability *= node->word.probability;
        if (word->probability < MIN_PROBABILITY || !pass_known_words(search, &word->next))
            continue;
        search->nodes[search->node_count] = (Node){ node, node->length + 1, *word };
        search->open[search->open_count++] = &search->nodes[search->node_count++];
    }
    return search->node_count > nodes_before;
}

static const Node *take_likeliest(Search *search)
{
    const Node **best = search->open;
    for (const Node **node = best; node < search->open + search->open_count; node++)
        best = (*node)->word.probability > (*best)->word.probability ? node : best;
    const Node *node = *best;
    *best = search->open[--search->open_count];
    return node;
}

static void trace_chain(const Node *node, Chain *chain)
{
    chain->length = node->length;
    for (; node->parent; node = node->parent) {
        size_t i = node->length - 1;
        chain->words[i] = (WordGuard){ node->parent->word.next.walk.missing, node->word.value };
        chain->probability[i] = node->word.probability;
        chain->after[i] = node->word.next.walk;
    }
}

/* Until the innermost function makes a call, lr is its return address. After one, lr points into
 * the function itself or into one that it called. */
static uint32_t unchanged_lr(const Predictor *predictor, const Snapshot *snapshot,
                             const Stack *stack)
{
    uint32_t lr = snapshot->registers.value[CPU_LR];
    const Image *image = predictor->image;
    if (!image || stack->depth != 1 || !registers_has(&snapshot->registers, CPU_LR))
        return 0;
    return image_function_at(image, lr) != image_function_at(image, stack->frames->address) ? lr
                                                                                            : 0;
}

size_t predictor_follow(Predictor *predictor, const Snapshot *snapshot, const Stack *stack,
                        Chain *chains)
{
    Search search = { predictor, snapshot, .lr = unchanged_lr(predictor, snapshot, stack) };
    const Node root = { .word = { .probability = 1, .next = position_of(predictor, stack) } };
    size_t count = 0;
    expand(&search, &root);
    while (search.open_count > 0 && count < MAX_CHAINS) {
        const Node *node = take_likeliest(&search);
        if (!expand(&search, node))
            trace_chain(node, &chains[count++]);
    }
    return count;
}

WalkState predictor_try(Predictor *predictor, Snapshot *snapshot, const Chain *chain, size_t count)
{
    size_t real_spans = snapshot->span_count;
    for (size_t i = 0; i < count; i++)
        add_word(snapshot, chain->words[i]);
    unwinder_walk(predictor->unwinder, snapshot, &predictor->stack);
    snapshot_truncate(snapshot, real_spans);
    return walk_state_of(&predictor->stack);
}
