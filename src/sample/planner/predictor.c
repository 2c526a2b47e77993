#include "sample/planner/predictor.h"

#include "elf/symbols.h"

enum {
    SLOT_BITS = 13,
    /* Each word learned costs a walk, and shallower samples teach the words further up. */
    MAX_WORDS_LEARNED = 2 * PLAN_MAX_GUARDS,
    MAX_VOTES = 8
};

static const float FIRST_CHANCE = 0.9F;
static const float LEARNING_RATE = 0.125F;

/* The same address serves many functions in turn, so a slot is an address and its owner. */
typedef struct {
    uint32_t address;
    uint32_t function;
    uint32_t value;
    unsigned votes; /* by which `value` leads the others; 0 in an empty slot */
    float chance;
} Slot;

struct Predictor {
    const Image *image;
    const Unwinder *unwinder;
    Slot slots[1 << SLOT_BITS]; /* a newcomer evicts what it collides with */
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

/* The empty slot for the word that `stack` lacks. */
static Slot slot_wanted(const Predictor *predictor, const Stack *stack)
{
    const Symbol *function = NULL;
    if (predictor->image && stack->depth > 0)
        function = image_function_at(predictor->image, stack->frames[stack->depth - 1].address);
    return (Slot){ .address = stack->missing, .function = function ? function->range.address : 0 };
}

static Slot *slot_place(Predictor *predictor, Slot slot)
{
    const uint32_t golden = 0x9E3779B1;
    return &predictor->slots[(slot.address * golden + slot.function) * golden >> (32 - SLOT_BITS)];
}

static bool slot_is(const Slot *slot, Slot wanted)
{
    return slot->votes && slot->address == wanted.address && slot->function == wanted.function;
}

static void vote(Predictor *predictor, Slot wanted, uint32_t value)
{
    Slot *slot = slot_place(predictor, wanted);
    if (!slot_is(slot, wanted)) {
        *slot = (Slot){ wanted.address, wanted.function, value, 1, FIRST_CHANCE };
        return;
    }
    bool was_right = slot->value == value;
    slot->chance += LEARNING_RATE * ((float)was_right - slot->chance);
    if (was_right)
        slot->votes = MIN(slot->votes + 1, MAX_VOTES);
    else if (slot->votes > 1)
        slot->votes--;
    else
        slot->value = value;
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
        vote(predictor, slot_wanted(predictor, stack), value);
        add_word(replay, stack->missing, value);
    }
}

size_t predictor_follow(Predictor *predictor, Snapshot *snapshot, const Stack *stack,
                        Prediction *chain)
{
    size_t real_spans = snapshot->span_count;
    size_t length = 0;
    double chance = 1;
    while (length < PLAN_MAX_GUARDS && stack->end == END_NEEDS_WORD) {
        Slot wanted = slot_wanted(predictor, stack);
        const Slot *slot = slot_place(predictor, wanted);
        if (!slot_is(slot, wanted) || !add_word(snapshot, slot->address, slot->value))
            break;
        chance *= slot->chance;
        unwinder_walk(predictor->unwinder, snapshot, &predictor->stack);
        stack = &predictor->stack;
        chain[length++] = (Prediction){ .word = { slot->address, slot->value },
                                        .chance = chance,
                                        .end = stack->end,
                                        .missing = stack->missing,
                                        .may_leave_stack = stack->may_leave_stack };
    }
    snapshot_truncate(snapshot, real_spans);
    return length;
}
