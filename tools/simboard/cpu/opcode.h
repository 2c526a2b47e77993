/* The few distinctions between Thumb instructions that the core's model needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    OPCODE_PLAIN,
    OPCODE_CALL,          /* BL, BLX */
    OPCODE_INDIRECT_JUMP, /* Anything else that loads or moves a value into the pc. */
    OPCODE_SET_SPECIAL,   /* MSR, CPS: may unmask an exception or change stacks. */
    OPCODE_LOAD_SP,       /* MOV or LDR to sp. */
    OPCODE_FLOAT,
    OPCODE_IT,
    /* From here on, the emulator never sees them. */
    OPCODE_SVC,
    OPCODE_BKPT,
    OPCODE_YIELD,
    OPCODE_WFE,
    OPCODE_WFI,
    OPCODE_SEV,
    OPCODE_COPROCESSOR, /* For one of 0 to 7, which are the chip maker's. */
    OPCODE_UNFETCHABLE,
} OpcodeKind;

typedef struct {
    OpcodeKind kind;
    uint8_t size;
    uint8_t immediate; /* The low byte: an IT's first ITSTATE. */
} Opcode;

/* `code` holds four bytes, or is NULL where there is no memory. */
Opcode opcode_decode(const uint8_t *code);

/* ITSTATE is 0 outside an IT block. */
uint8_t itstate_of(uint32_t xpsr);
uint32_t itstate_insert(uint32_t xpsr, uint8_t itstate);
uint8_t itstate_advance(uint8_t itstate);
/* The state of a block that ends after the current instruction. */
uint8_t itstate_cut_short(uint8_t itstate);
/* Whether the flags in `xpsr` let the current instruction run. */
bool itstate_passes(uint32_t xpsr);
