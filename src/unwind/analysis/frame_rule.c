/* Chooses, of all that a state knows, the places that cost a sample least to read. */
#include "unwind/analysis/frame_state.h"

/* A sample holds sp anyway. Of the rest, those that calls leave alone come first. */
static const uint8_t BY_PREFERENCE[] = { CPU_SP, 7, 11, 4, 5, 6, 8, 9, 10, CPU_LR, 12, 3, 2, 1, 0 };

static Place find_copy(const FrameState *state, unsigned number)
{
    Value address = state->saved[number], sp = state->registers[CPU_SP];
    if (address.base == CPU_SP)
        return place_new(BASE_CFA, address.offset, true);
    return address.base == sp.base ? place_new(CPU_SP, address.offset - sp.offset, true)
                                   : PLACE_LOST;
}

static Place find_cfa(const FrameState *state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(BY_PREFERENCE); i++) {
        Value value = state->registers[BY_PREFERENCE[i]];
        if (value.base == CPU_SP)
            return place_new(BY_PREFERENCE[i], -value.offset, false);
    }
    return find_copy(state, CPU_SP);
}

static Place find_register(const FrameState *state, unsigned number, unsigned written)
{
    bool is_intact = value_is_entry(state->registers[number], number);
    Place copy = find_copy(state, number);
    if (place_is_known(copy) && (!is_intact || number == CPU_LR || written >> number & 1))
        return copy;
    if (is_intact)
        return place_new(number, 0, false);
    if (number != CPU_LR && SCRATCH_REGISTERS >> number & 1)
        return PLACE_LOST;
    for (size_t i = 0; i < G_N_ELEMENTS(BY_PREFERENCE); i++)
        if (value_is_entry(state->registers[BY_PREFERENCE[i]], number))
            return place_new(BY_PREFERENCE[i], 0, false);
    return PLACE_LOST;
}

static unsigned describe_r7(const FrameState *state)
{
    Value r7 = state->registers[CPU_R7];
    if (!value_is_on_stack(r7))
        return 0;
    bool is_record = value_equal(state->saved[CPU_R7], r7) &&
                     value_equal(state->saved[CPU_LR], (Value){ r7.base, r7.offset + 4 });
    return RULE_R7_IN_FRAME | (is_record ? RULE_HAS_RECORD : 0);
}

/* A compiler that moves sp within the stack keeps the frame in r7 or r11. */
static bool is_on_other_stack(const FrameState *state, Place cfa)
{
    enum { OTHER_SAVED_REGISTERS = 0x770 };
    return state->is_on_other_stack ||
           (state->gap_cause == GAP_SWITCHES_STACK && place_registers(cfa) & OTHER_SAVED_REGISTERS);
}

Rule frame_state_rule(const FrameState *state, unsigned written)
{
    Place cfa = find_cfa(state);
    if (!place_is_known(cfa))
        return rule_new_gap(state->gap_cause ? state->gap_cause : GAP_PATHS_DISAGREE);
    Rule rule = { .kind = RULE_STEP, .flags = describe_r7(state) };
    rule.flags |= is_on_other_stack(state, cfa) ? RULE_ON_OTHER_STACK : 0;
    for (unsigned number = 0; number < RULE_REGISTER_COUNT; number++)
        rule.caller[number] = number == CPU_SP ? cfa : find_register(state, number, written);
    if (!place_is_known(rule.caller[CPU_LR])) {
        rule.kind = RULE_NEVER_SAVED;
        rule.gap = GAP_NEVER_SAVED;
    }
    return rule;
}

bool frame_state_has_caller(const FrameState *state)
{
    return place_is_known(find_cfa(state)) && place_is_known(find_register(state, CPU_LR, 0));
}
