#include "unwind/analysis/frame_state.h"

static const Value UNKNOWN = { VALUE_UNKNOWN, 0 };

/* Copies of the other registers are arguments, which may change through pointers. */
enum { SAVED_REGISTERS = 0x0FF0 | 1 << CPU_LR };

static Value constant(uint32_t number)
{
    return (Value){ VALUE_CONSTANT, number };
}

static Value plus(Value value, uint32_t addend)
{
    if (value.base == VALUE_CONSTANT || value_is_on_stack(value))
        return (Value){ value.base, value.offset + addend };
    return addend == 0 ? value : UNKNOWN;
}

FrameState frame_state_at_entry(void)
{
    FrameState state = { 0 };
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++) {
        state.registers[number] = (Value){ number, 0 };
        state.saved[number] = UNKNOWN;
    }
    return state;
}

static void note_gap_cause(FrameState *state, GapCause cause)
{
    if (state->gap_cause == GAP_NONE)
        state->gap_cause = cause;
}

/* Counting afresh from the new sp keeps track of what is pushed on a realigned stack. */
static void move_sp(FrameState *state, GapCause cause)
{
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++) {
        if (state->registers[number].base == VALUE_MOVED_SP)
            state->registers[number] = UNKNOWN;
        if (state->saved[number].base == VALUE_MOVED_SP)
            state->saved[number] = UNKNOWN;
    }
    state->registers[CPU_SP] = (Value){ VALUE_MOVED_SP, 0 };
    note_gap_cause(state, cause);
}

static void set_sp(FrameState *state, Value sp)
{
    if (!value_is_on_stack(sp)) {
        move_sp(state, GAP_SWITCHES_STACK);
        state->is_on_other_stack |= sp.base < RULE_REGISTER_COUNT || sp.base == VALUE_CONSTANT;
        return;
    }
    state->registers[CPU_SP] = sp;
    state->is_on_other_stack &= sp.base != CPU_SP;
    if (sp.base == CPU_SP && state->gap_cause != GAP_UNKNOWN_INSTRUCTION)
        state->gap_cause = GAP_NONE;
    /* An interrupt may overwrite whatever is below sp. */
    for (Value *saved = state->saved; saved < state->saved + RULE_REGISTER_COUNT; saved++)
        if (saved->base == sp.base ? (int32_t)(saved->offset - sp.offset) < 0 : sp.base == CPU_SP)
            *saved = UNKNOWN;
}

static void set(FrameState *state, unsigned number, Value value)
{
    if (number == CPU_SP)
        set_sp(state, value);
    else if (number != CPU_PC)
        state->registers[number] = value;
}

void frame_state_clobber(FrameState *state, unsigned registers)
{
    for (; registers; registers &= registers - 1)
        set(state, __builtin_ctz(registers), UNKNOWN);
}

Value frame_state_read(const FrameState *state, unsigned number, uint32_t address)
{
    return number == CPU_PC ? constant(address + 4) : state->registers[number];
}

static Value stack_word(const FrameState *state, Value address)
{
    if (!value_is_on_stack(address))
        return UNKNOWN;
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        if (value_equal(state->saved[number], address))
            return (Value){ number, 0 };
    bool is_callers = address.base == CPU_SP && (int32_t)address.offset >= 0;
    return is_callers ? (Value){ VALUE_CALLER_WORD, address.offset } : UNKNOWN;
}

static Value literal(const Image *image, uint32_t address)
{
    uint32_t word;
    return image_read(image, address, &word, 4) ? constant(GUINT32_FROM_LE(word)) : UNKNOWN;
}

static Value load(FrameState *state, const ThumbInstruction *instruction, uint32_t address,
                  const Image *image)
{
    Value base = frame_state_read(state, instruction->rn, address & ~3u);
    Value words[G_N_ELEMENTS(instruction->list)];
    for (unsigned i = 0; i < instruction->count; i++) {
        Value at = plus(base, instruction->immediate + 4 * i);
        words[i] = instruction->rn == CPU_PC ? literal(image, at.offset) : stack_word(state, at);
    }

    unsigned others = instruction->writes;
    if (instruction->writeback) {
        set(state, instruction->rn, plus(base, instruction->writeback));
        others &= ~(1u << instruction->rn);
    }
    Value pc = UNKNOWN;
    for (unsigned i = 0; i < instruction->count; i++) {
        set(state, instruction->list[i], words[i]);
        others &= ~(1u << instruction->list[i]);
        if (instruction->list[i] == CPU_PC)
            pc = words[i];
    }
    frame_state_clobber(state, others);
    return pc;
}

/* The first copy is the prologue's. Later ones are variables. */
static void note_copy(FrameState *state, Value value, Value address)
{
    Value sp = state->registers[CPU_SP];
    if (value.base >= RULE_REGISTER_COUNT || value.offset != 0 || address.offset % 4 ||
        address.base != sp.base || (int32_t)(address.offset - sp.offset) < 0)
        return;
    bool is_wanted =
        value.base == CPU_SP ? sp.base == VALUE_MOVED_SP : SAVED_REGISTERS >> value.base & 1;
    bool is_in_frame = address.base == VALUE_MOVED_SP || (int32_t)address.offset < 0;
    if (is_wanted && is_in_frame && state->saved[value.base].base == VALUE_UNKNOWN)
        state->saved[value.base] = address;
}

static void store(FrameState *state, const ThumbInstruction *instruction, uint32_t address)
{
    Value base = frame_state_read(state, instruction->rn, address);
    Value first = plus(base, instruction->immediate);
    if (instruction->writeback)
        set(state, instruction->rn, plus(base, instruction->writeback));
    if (!value_is_on_stack(first))
        return;
    for (Value *saved = state->saved; saved < state->saved + RULE_REGISTER_COUNT; saved++)
        if (saved->base == first.base && saved->offset + 3 - first.offset < instruction->size + 3u)
            *saved = UNKNOWN;
    for (unsigned i = 0; i < instruction->count; i++)
        note_copy(state, frame_state_read(state, instruction->list[i], address),
                  plus(first, 4 * i));
}

static Value compute(const ThumbInstruction *instruction, Value n, Value m)
{
    uint32_t immediate = instruction->immediate;
    bool knows_n = n.base == VALUE_CONSTANT, knows_m = m.base == VALUE_CONSTANT;
    switch (instruction->operation) {
    case THUMB_CONSTANT:
        return constant(immediate);
    case THUMB_MOVE_TOP:
        return knows_n ? constant(immediate << 16 | (n.offset & 0xFFFF)) : UNKNOWN;
    case THUMB_ADD_IMMEDIATE:
        return plus(n, immediate);
    case THUMB_ADD:
        return knows_m ? plus(n, m.offset) : knows_n ? plus(m, n.offset) : UNKNOWN;
    case THUMB_SUBTRACT:
        return knows_m ? plus(n, -m.offset) : UNKNOWN;
    case THUMB_SHIFT_LEFT:
        return knows_n ? constant(n.offset << immediate) : UNKNOWN;
    case THUMB_NEGATE:
        return knows_n ? constant(-n.offset) : UNKNOWN;
    case THUMB_LOAD_INDEXED:
        if (!knows_n && !knows_m)
            return UNKNOWN;
        return (Value){ VALUE_TABLE_WORD, knows_n ? n.offset : m.offset };
    default:
        return UNKNOWN;
    }
}

static void forget_everything(FrameState *state)
{
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        state->registers[number] = state->saved[number] = UNKNOWN;
    state->gap_cause = GAP_NONE;
    move_sp(state, GAP_UNKNOWN_INSTRUCTION);
}

Value frame_state_execute(FrameState *state, const ThumbInstruction *instruction, uint32_t address,
                          const Image *image)
{
    Value result = compute(instruction, frame_state_read(state, instruction->rn, address),
                           frame_state_read(state, instruction->rm, address));
    switch (instruction->operation) {
    case THUMB_UNKNOWN:
        forget_everything(state);
        break;
    case THUMB_LOAD:
        return load(state, instruction, address, image);
    case THUMB_STORE:
        store(state, instruction, address);
        break;
    case THUMB_SELECT_STACK:
        state->may_have_switched |= SWITCHED_BY_CONTROL;
        break;
    case THUMB_SET_PSP:
        state->may_have_switched |= SWITCHED_BY_PSP;
        break;
    default:
        for (unsigned rest = instruction->writes; rest; rest &= rest - 1)
            set(state, __builtin_ctz(rest), result);
    }
    return result;
}

static Value in_terms_of(const FrameState *state, Value value)
{
    if (value.base < RULE_REGISTER_COUNT)
        return plus(state->registers[value.base], value.offset);
    if (value.base == VALUE_CALLER_WORD)
        return stack_word(state, plus(state->registers[CPU_SP], value.offset));
    return value.base == VALUE_CONSTANT ? value : UNKNOWN;
}

void frame_state_compose(FrameState *state, const FrameState *exit)
{
    const FrameState before = *state;
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        set(state, number, in_terms_of(&before, exit->registers[number]));
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        note_copy(state, before.registers[number], in_terms_of(&before, exit->saved[number]));
}

void frame_state_join(FrameState *state, const FrameState *other)
{
    state->may_have_switched |= other->may_have_switched;
    state->is_on_other_stack |= other->is_on_other_stack;
    note_gap_cause(state, other->gap_cause);
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++) {
        if (!value_equal(state->registers[number], other->registers[number]))
            state->registers[number] = UNKNOWN;
        if (!value_equal(state->saved[number], other->saved[number]))
            state->saved[number] = UNKNOWN;
    }
    if (state->registers[CPU_SP].base == VALUE_UNKNOWN)
        move_sp(state, GAP_PATHS_DISAGREE);
}

unsigned frame_state_intact(const FrameState *state)
{
    unsigned intact = 0;
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        intact |= (unsigned)value_is_entry(state->registers[number], number) << number;
    return intact;
}

bool frame_state_is_balanced(const FrameState *state)
{
    return value_is_entry(state->registers[CPU_SP], CPU_SP) &&
           value_is_entry(state->registers[CPU_LR], CPU_LR);
}
