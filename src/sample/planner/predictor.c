#include "sample/planner/predictor.h"

#include "elf/symbols.h"

enum {
    CACHE_BITS = 13,
    /* Each word learned costs a walk, and shallower samples teach the words further up. */
    MAX_WORDS_LEARNED = 2 * PLAN_MAX_GUARDS,
    MAX_VOTES = 8
};

static const float INITIAL_PROBABILITY = 0.9F;
static const float LEARNING_RATE = 0.125F;

/* The same address serves many functions in turn, so the key is both. */
typedef struct {
    uint32_t address;
    uint32_t function;
    uint32_t value;
    unsigned votes; /* by which `value` leads the others; 0 in an empty entry */
    float probability;
} CacheEntry;

struct Predictor {
    const Image *image;
    const Unwinder *unwinder;
    CacheEntry cache[1 << CACHE_BITS]; /* direct-mapped */
    Snapshot replay;
    Stack stack;
};

Predictor *predictor_new(const Image *image, const Unwinder *unwinder)
{
    Predictor *predictor = g_new0(Predictor, 1);
    predictor->image = image;
    predictor->unwinder = unwinder;
    return predictor;
}

void predictor_free(Predictor *predictor)
{
    g_free(predictor);
}

/* An entry with only the key, for the word that `stack` lacks. */
static CacheEntry missing_word_key(const Predictor *predictor, const Stack *stack)
{
    const Symbol *function = NULL;
    if (predictor->image && stack->depth > 0)
        function = image_function_at(predictor->image, stack->frames[stack->depth - 1].address);
    return (CacheEntry){ .address = stack->missing,
                         .function = function ? function->range.address : 0 };
}

static CacheEntry *cache_entry(Predictor *predictor, CacheEntry entry)
{
    const uint32_t golden_ratio = 0x9E3779B1;
    return &predictor->cache[(entry.address * golden_ratio + entry.function) * golden_ratio >>
                             (32 - CACHE_BITS)];
}

static bool entry_matches(const CacheEntry *entry, CacheEntry key)
{
    return entry->votes && entry->address == key.address && entry->function == key.function;
}

static void vote(Predictor *predictor, CacheEntry key, uint32_t value)
{
    CacheEntry *entry = cache_entry(predictor, key);
    if (!entry_matches(entry, key)) {
        *entry = (CacheEntry){ key.address, key.function, value, 1, INITIAL_PROBABILITY };
        return;
    }
    bool was_right = entry->value == value;
    entry->probability += LEARNING_RATE * ((float)was_right - entry->probability);
    if (was_right)
        entry->votes = MIN(entry->votes + 1, MAX_VOTES);
    else if (entry->votes > 1)
        entry->votes--;
    else
        entry->value = value;
}

static bool add_word(Snapshot *snapshot, uint32_t address, uint32_t value)
{
    uint32_t *word = snapshot_add(snapshot, (Span){ address, 1 });
    if (word)
        *word = value;
    return word;
}

void predictor_learn(Predictor *predictor, const Snapshot *snapshot)
{
    /* Feeding the walk one word at a time shows which ones mattered. */
    Snapshot *replay = &predictor->replay;
    Stack *stack = &predictor->stack;
    snapshot_clear(replay);
    replay->registers = snapshot->registers;
    for (size_t i = 0; i < MAX_WORDS_LEARNED; i++) {
        uint32_t value;
        unwinder_walk(predictor->unwinder, replay, stack);
        if (stack->end != END_NEEDS_WORD || !snapshot_word(snapshot, stack->missing, &value))
            return;
        vote(predictor, missing_word_key(predictor, stack), value);
        add_word(replay, stack->missing, value);
    }
}

size_t predictor_follow(Predictor *predictor, Snapshot *snapshot, const Stack *stack,
                        Prediction *chain)
{
    size_t real_spans = snapshot->span_count;
    size_t length = 0;
    double probability = 1;
    while (length < PLAN_MAX_GUARDS && stack->end == END_NEEDS_WORD) {
        CacheEntry key = missing_word_key(predictor, stack);
        const CacheEntry *entry = cache_entry(predictor, key);
        if (!entry_matches(entry, key) || !add_word(snapshot, entry->address, entry->value))
            break;
        probability *= entry->probability;
        unwinder_walk(predictor->unwinder, snapshot, &predictor->stack);
        stack = &predictor->stack;
        chain[length++] = (Prediction){ .word = { entry->address, entry->value },
                                        .probability = probability,
                                        .end = stack->end,
                                        .missing = stack->missing,
                                        .may_leave_stack = stack->may_leave_stack };
    }
    snapshot_truncate(snapshot, real_spans);
    return length;
}
