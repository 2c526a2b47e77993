/* How to get from one frame to its caller. CFI and the instructions both reduce to this form. */
#pragma once

#include "arm/registers.h"
#include "unwind/gap.h"

enum {
    RULE_REGISTER_COUNT = CPU_LR + 1,
    BASE_CFA = RULE_REGISTER_COUNT, /* the caller's sp */
    BASE_NONE,
    PLACE_MAX_OFFSET = (1 << 25) - 1
};

/* A register or the CFA, plus an offset; or the word that is stored at that sum. */
typedef struct {
    uint32_t base : 5;
    uint32_t in_memory : 1;
    int32_t offset : 26;
} Place;

#define PLACE_LOST ((Place){ .base = BASE_NONE })

typedef enum {
    RULE_UNKNOWN,
    RULE_STEP,
    RULE_ROOT,
    RULE_NEVER_SAVED, /* may know every place but the return address's */
    RULE_CONDITIONAL, /* in an IT block that moves the frame: the flags choose between two rules */
    RULE_EITHER       /* reached with two frames: the return addresses choose between two rules */
} RuleKind;

typedef enum {
    RULE_SKIPS_TABLE = 1 << 0,    /* it returns to a case of a switch, and not behind the call */
    RULE_CALLS_OUT = 1 << 1,      /* at a call: the callee lies outside the image */
    RULE_HAS_RECORD = 1 << 2,     /* r7 points at the caller's r7 and the return address */
    RULE_R7_IN_FRAME = 1 << 3,    /* r7 points somewhere into the frame */
    RULE_R7_IS_ZERO = 1 << 4,     /* only in a root */
    RULE_THROWS = 1 << 5,         /* at a call: the callee rewrites this frame; see throw.h */
    RULE_ON_OTHER_STACK = 1 << 6, /* sp is on another stack than the CFA */
    /* The rest of the rule holds only if an earlier write left the running stack in place: */
    RULE_AFTER_CONTROL = 1 << 7, /* to CONTROL or MSP */
    RULE_AFTER_PSP = 1 << 8
} RuleFlag;

typedef uint32_t RuleId;

/* Has no padding, so rules are compared and hashed as bytes. */
typedef struct {
    /* Where the caller's registers are. [CPU_SP] is the CFA and [CPU_LR] the return address. */
    Place caller[RULE_REGISTER_COUNT];
    uint8_t kind;       /* a RuleKind */
    uint8_t gap;        /* RULE_UNKNOWN and RULE_NEVER_SAVED: a GapCause */
    uint16_t condition; /* RULE_CONDITIONAL: a condition code */
    uint32_t flags;     /* RuleFlags */
    RuleId if_true;     /* these two are also those of RULE_EITHER, which are plain */
    RuleId if_false;
} Rule;

static inline bool place_is_known(Place place)
{
    return place.base != BASE_NONE;
}

static inline bool place_equal(Place a, Place b)
{
    return a.base == b.base && a.in_memory == b.in_memory && a.offset == b.offset;
}

/* Lost if `offset` is too large to be real. */
static inline Place place_new(unsigned base, int32_t offset, bool in_memory)
{
    if (offset > PLACE_MAX_OFFSET || offset < -PLACE_MAX_OFFSET)
        return PLACE_LOST;
    return (Place){ .base = base, .in_memory = in_memory, .offset = offset };
}

/* The register that `place` depends on, if any. */
static inline RegisterSet place_registers(Place place)
{
    return place.base < RULE_REGISTER_COUNT ? REGISTER_BIT(place.base) : 0;
}

/* A rule of this kind that knows no place. */
Rule rule_new(RuleKind kind);

Rule rule_new_gap(GapCause cause);

/* What holds whichever of the two does. Neither may be a choice. */
Rule rule_merge(const Rule *a, const Rule *b);

static inline bool rule_is_choice(const Rule *rule)
{
    return rule->kind == RULE_CONDITIONAL || rule->kind == RULE_EITHER;
}

static inline bool rule_is_gap(const Rule *rule)
{
    return rule->kind == RULE_UNKNOWN || rule->kind == RULE_NEVER_SAVED;
}

/* The registers from which `rule` finds the CFA and the return address. */
RegisterSet rule_registers(const Rule *rule);
