/* What is certain about the registers and the frame at one instruction, in terms of the registers
 * at the function's entry.
 *
 * One thing is taken on trust: a store through an unknown pointer hits no saved register. */
#pragma once

#include "elf/code.h"
#include "unwind/rule.h"

/* Below these, a base is a register's value at the entry. So CPU_SP stands for the CFA. */
enum {
    VALUE_MOVED_SP = RULE_REGISTER_COUNT, /* sp, when it was last given an unknown value */
    VALUE_CONSTANT,
    VALUE_TABLE_WORD,  /* some word of the table at `offset` */
    VALUE_CALLER_WORD, /* the word that was at the CFA plus `offset` */
    VALUE_UNKNOWN
};

typedef struct {
    uint32_t base;
    uint32_t offset;
} Value;

/* Writes to special registers that can select another stack. */
enum { SWITCHED_BY_CONTROL = 1 << 0, SWITCHED_BY_PSP = 1 << 1 };

/* Has no padding, so states are compared as bytes. */
typedef struct {
    Value registers[RULE_REGISTER_COUNT];
    Value saved[RULE_REGISTER_COUNT]; /* the address of a copy of each one's entry value */
    uint16_t gap_cause;               /* the GapCause to give if the frame is lost */
    uint8_t may_have_switched;        /* SWITCHED_BY flags */
    uint8_t is_on_other_stack;        /* 1 while sp comes from an argument or a constant */
} FrameState;

/* What a called function may overwrite. */
enum { SCRATCH_REGISTERS = 0xF | 1 << CPU_R12 | 1 << CPU_LR };

static inline bool value_equal(Value a, Value b)
{
    return a.base == b.base && a.offset == b.offset;
}

static inline bool value_is_entry(Value value, unsigned number)
{
    return value.base == number && value.offset == 0;
}

static inline bool value_is_on_stack(Value value)
{
    return value.base == CPU_SP || value.base == VALUE_MOVED_SP;
}

FrameState frame_state_at_entry(void);

/* A source operand of the instruction at `address`. */
Value frame_state_read(const FrameState *state, unsigned number, uint32_t address);

/* Returns what the instruction computes or loads for the pc, if it does. */
Value frame_state_execute(FrameState *state, const ThumbInstruction *instruction, uint32_t address,
                          const Image *image);

void frame_state_clobber(FrameState *state, unsigned registers);

/* Goes on to `exit`, which is a state in terms of this one. */
void frame_state_compose(FrameState *state, const FrameState *exit);

/* Keeps what also holds in `other`. */
void frame_state_join(FrameState *state, const FrameState *other);

/* The registers that hold their entry values. */
unsigned frame_state_intact(const FrameState *state);

/* Whether the stack and lr are as at the entry, so that a jump is a tail call. */
bool frame_state_is_balanced(const FrameState *state);

/* `written` has the registers that the function changes anywhere. Compilers also push others,
 * only to make room, and then overwrite the copies. */
Rule frame_state_rule(const FrameState *state, unsigned written);

/* Whether that rule leads to the caller. */
bool frame_state_has_caller(const FrameState *state);
