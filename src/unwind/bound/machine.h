/* The registers and the frame on one path through a routine, and what instructions do to them.
 *
 * Whatever a Machine loses sight of is *leaked*: it flows into ANY_POINTER, which an unknown term
 * stands for. So no function's address is ever forgotten. */
#pragma once

#include "arm/thumb.h"
#include "unwind/bound/binary.h"

typedef enum {
    TERM_CELL,     /* a value of cell `id`, plus `value` */
    TERM_ENTRY,    /* what register `id` held on entry */
    TERM_CONSTANT, /* made from the address `id`, unless that is 0 */
    TERM_INDEX,    /* some multiple of a size, plus `value` */
    TERM_ELEMENT,  /* the address `id`, plus an index; `seen` has its values without that */
    TERM_STACK,    /* sp on entry, plus `value` */
    TERM_DYNAMIC,  /* somewhere else on the stack */
    TERM_PSP,      /* the PSP, as a handler reads it, plus `value` */
    TERM_VTOR,     /* in the vector table that is in use, at `value` if `id` is 0 */
    TERM_LINK,     /* the return address of a call that is followed in line; 0 if lost */
    TERM_STALE     /* lr after a call */
} TermKind;

/* Has no padding, so terms are compared as bytes. */
typedef struct Term {
    uint16_t kind;
    uint16_t is_stepped; /* an element's address that a loop advances */
    uint32_t id, value;
    Range seen;
} Term;

enum { MACHINE_SLOTS = 32 };

typedef struct {
    int32_t offset;
    bool is_saved; /* by a prologue, so that no pointer leads to it */
    Term term;
} Slot;

typedef struct {
    Term registers[CPU_PC];
    Slot slots[MACHINE_SLOTS];
    unsigned slot_count;
    bool frame_escaped; /* others may write to its variables */
    bool wrote_psp;
} Machine;

/* The routine that a Machine runs in. */
typedef struct {
    Binary *binary;
    Routine *routine;
} Scope;

static inline Term term_cell(CellId id)
{
    return (Term){ .kind = TERM_CELL, .id = id };
}

static inline bool term_equal(Term a, Term b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool term_is_entry(Term term, unsigned number)
{
    return term.kind == TERM_ENTRY && term.id == number;
}

/* The bytes on the stack. Negative once it has popped what its caller pushed. */
static inline int32_t machine_depth(const Machine *machine)
{
    return (int32_t)-machine->registers[CPU_SP].value;
}

Machine machine_at_entry(void);

Term term_plus(Scope scope, Machine *machine, Term term, uint32_t addend);

/* All the values that `term` may have. If it points into the frame, that has escaped. */
CellId machine_cell_of(Scope scope, Machine *machine, Term term);
void machine_leak(Scope scope, Machine *machine, Term term);
void machine_escape_frame(Machine *machine);

/* `size` bytes from or to `address` plus `offset`. A term stands for one word or less. */
Term machine_load(Scope scope, Machine *machine, Term address, uint32_t offset, unsigned size);
void machine_store(Scope scope, Machine *machine, Term address, uint32_t offset, unsigned size,
                   Term term);

/* The address of an unknown element of the array at `address`. */
Term machine_index(Scope scope, Machine *machine, Term address, uint32_t addend);

/* Pushes a register for the caller's sake. */
void machine_save(Scope scope, Machine *machine, int32_t offset, Term term);

/* As a call to unknown code does. */
void machine_clobber_scratch(Machine *machine);

/* Forgets the slots below sp. */
void machine_drop_popped(Machine *machine);

/* Widens `machine` to cover `other`, which has the same depth. `joins` is a set of the cells that
 * were made for this place, and may be added to. Returns whether it changed. */
bool machine_join(Scope scope, Machine *machine, const Machine *other, GHashTable **joins);
