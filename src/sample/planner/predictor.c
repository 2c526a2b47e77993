#include "sample/planner/predictor.h"

#include "elf/symbols.h"

enum {
    SLOT_BITS = 13,
    /* Each word learned costs a walk, and shallower samples teach the words further up. */
    MOST_WORDS_LEARNED = 2 * PLAN_MAX_GUARDS,
    MOST_VOTES = 8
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

struct Guesses {
    const Image *image;
    const Unwinder *unwinder;
    Slot slots[1 << SLOT_BITS]; /* a newcomer evicts what it collides with */
    Snapshot replay;
    Stack stack;
};

Guesses *guesses_new(const Image *image, const Unwinder *unwinder)
{
    Guesses *guesses = g_new0(Guesses, 1);
    guesses->image = image;
    guesses->unwinder = unwinder;
    return guesses;
}

void guesses_free(Guesses *guesses)
{
    g_free(guesses);
}

/* The empty slot for the word that `stack` lacks. */
static Slot slot_wanted(const Guesses *guesses, const Stack *stack)
{
    const Symbol *function = NULL;
    if (guesses->image && stack->depth > 0)
        function = image_function_at(guesses->image, stack->frames[stack->depth - 1].address);
    return (Slot){ .address = stack->missing, .function = function ? function->range.address : 0 };
}

static Slot *slot_place(Guesses *guesses, Slot slot)
{
    const uint32_t golden = 0x9E3779B1;
    return &guesses->slots[(slot.address * golden + slot.function) * golden >> (32 - SLOT_BITS)];
}

static bool slot_is(const Slot *slot, Slot wanted)
{
    return slot->votes && slot->address == wanted.address && slot->function == wanted.function;
}

static void vote(Guesses *guesses, Slot wanted, uint32_t value)
{
    Slot *slot = slot_place(guesses, wanted);
    if (!slot_is(slot, wanted)) {
        *slot = (Slot){ wanted.address, wanted.function, value, 1, FIRST_CHANCE };
        return;
    }
    bool was_right = slot->value == value;
    slot->chance += LEARNING_RATE * ((float)was_right - slot->chance);
    if (was_right)
        slot->votes = MIN(slot->votes + 1, MOST_VOTES);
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

void guesses_learn(Guesses *guesses, const Snapshot *snapshot)
{
    /* Feeding the walk one word at a time shows which ones mattered. */
    Snapshot *replay = &guesses->replay;
    Stack *stack = &guesses->stack;
    snapshot_clear(replay);
    replay->registers = snapshot->registers;
    for (size_t i = 0; i < MOST_WORDS_LEARNED; i++) {
        uint32_t value;
        unwinder_walk(guesses->unwinder, replay, stack);
        if (stack->end != END_NEEDS_WORD || !snapshot_word(snapshot, stack->missing, &value))
            return;
        vote(guesses, slot_wanted(guesses, stack), value);
        add_word(replay, stack->missing, value);
    }
}

size_t guesses_follow(Guesses *guesses, Snapshot *snapshot, const Stack *stack, Guess *chain)
{
    size_t real_spans = snapshot->span_count;
    size_t length = 0;
    double chance = 1;
    while (length < PLAN_MAX_GUARDS && stack->end == END_NEEDS_WORD) {
        Slot wanted = slot_wanted(guesses, stack);
        const Slot *slot = slot_place(guesses, wanted);
        if (!slot_is(slot, wanted) || !add_word(snapshot, slot->address, slot->value))
            break;
        chance *= slot->chance;
        unwinder_walk(guesses->unwinder, snapshot, &guesses->stack);
        stack = &guesses->stack;
        chain[length++] = (Guess){ .word = { slot->address, slot->value },
                                   .chance = chance,
                                   .end = stack->end,
                                   .missing = stack->missing,
                                   .may_leave_stack = stack->may_leave_stack };
    }
    snapshot_truncate(snapshot, real_spans);
    return length;
}
