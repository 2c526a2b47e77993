/* Reduces a Thumb instruction, Armv6-M to Armv8.1-M, to its effect on the core registers, the
 * stack and the flow of control. */
#pragma once

#include "arm/registers.h"

/* An operation whose `rd` or `list` is the pc is a jump. As a source, the pc reads as the
 * instruction's address plus 4, which a load rounds down to a word. */
typedef enum {
    THUMB_UNKNOWN,
    THUMB_OTHER, /* gives the registers in `writes` values of no interest */
    THUMB_NOP,
    THUMB_CONSTANT,      /* rd = immediate */
    THUMB_MOVE_TOP,      /* rd[31:16] = immediate */
    THUMB_ADD_IMMEDIATE, /* rd = rn + immediate; also MOV and BX */
    THUMB_ADD,           /* rd = rn + rm */
    THUMB_SUBTRACT,      /* rd = rn - rm */
    THUMB_SHIFT_LEFT,    /* rd = rn << immediate */
    THUMB_NEGATE,        /* rd = -rn */
    THUMB_LOAD,          /* list = the words from rn + immediate on; then rn += writeback */
    THUMB_STORE,         /* the reverse, over `size` bytes */
    THUMB_LOAD_INDEXED,  /* rd = the word at rn + rm, of which rm may be scaled */
    THUMB_IT,            /* immediate is the first ITSTATE */
    THUMB_BRANCH,        /* to immediate */
    THUMB_BRANCH_IF,     /* to immediate, or not */
    THUMB_TABLE_BRANCH,  /* by a table at rn, whose entries have `size` bytes */
    THUMB_CALL,          /* to immediate */
    THUMB_CALL_REGISTER, /* to rn */
    THUMB_SELECT_STACK,  /* a write to CONTROL or MSP, after which sp may be another */
    THUMB_SET_PSP,       /* which moves sp if the code runs on the PSP */
    THUMB_TRAP           /* permanently undefined */
} ThumbOperation;

typedef struct {
    ThumbOperation operation;
    uint8_t length; /* in bytes */
    uint8_t rd, rn, rm;
    uint32_t immediate;
    int32_t writeback;
    uint16_t size;   /* of a load or store, in bytes */
    uint16_t writes; /* a bit for every core register that may change, but a branch's pc */
    uint16_t reads;  /* its operands, but for some of the rarer instructions */
    uint8_t count;   /* of `list`, which holds only core registers that move as whole words */
    uint8_t list[16];
    bool sets_flags;       /* even inside an IT block */
    bool adds_carry;       /* ADC */
    bool crosses_security; /* SG, BXNS or BLXNS */
} ThumbInstruction;

/* `second` is the halfword after `first`, and is ignored in a 16-bit instruction. */
ThumbInstruction thumb_decode(uint32_t address, uint16_t first, uint16_t second);

/* Whether two consecutive halfwords start or end with a WFI or WFE, of either width. */
bool thumb_starts_with_sleep(const uint16_t code[2]);
bool thumb_ends_with_sleep(const uint16_t code[2]);

/* Encodings that the decoder does not tell apart, since they leave the frame alone. */
enum {
    THUMB_BKPT_HIGH_BYTE = 0xBE,
    THUMB_SVC_HIGH_BYTE = 0xDF,
    THUMB_SEMIHOSTING_BKPT = 0xBEAB,
    THUMB_CPSIE = 0xB660,
    THUMB_CPSID = 0xB670,
    THUMB_CPS_MASK = 0xFFFC,
    THUMB_MSR = 0xF380, /* the first halfword; the second ends with SYSm */
    THUMB_MSR_MASK = 0xFFF0,
    SYSM_PRIMASK = 0x10,
    SYSM_FAULTMASK = 0x13
};

/* Of an instruction that writes the pc: whether it takes it from lr or from the stack. */
static inline bool thumb_is_return(const ThumbInstruction *instruction)
{
    return instruction->rn == (instruction->operation == THUMB_LOAD ? CPU_SP : CPU_LR);
}

static inline bool thumb_is_call(const ThumbInstruction *instruction)
{
    return instruction->operation == THUMB_CALL || instruction->operation == THUMB_CALL_REGISTER;
}
