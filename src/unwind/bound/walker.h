/* The paths through one routine that are still to be followed, and what those before have found.
 *
 * Paths that reach an instruction with different depths are kept apart. So one that cannot happen,
 * such as the return from a call that never returns, costs tightness and never soundness. */
#pragma once

#include "unwind/bound/library.h"
#include "unwind/bound/machine.h"

typedef struct {
    uint32_t address;
    uint8_t it_state;
    bool outcome; /* of the even condition of an IT block */
} Position;

/* Where paths meet. */
typedef struct Label {
    Position position;
    Machine machine;
    GHashTable *joins;
    struct Label *variant; /* the next at this address */
    bool is_queued;
} Label;

typedef struct {
    Scope scope;
    const Routine *(*routine_at)(Binary *binary, uint32_t entry); /* follows a callee first */
    GHashTable *labels;  /* by address; NULL for the target of a branch that is not reached yet */
    GHashTable *visited; /* a set of addresses */
    GHashTable *calls;   /* a set of the Calls that the routine has, with no cell as the target */
    GPtrArray *owned;
    GQueue queue;
    Label *exit;   /* all returns */
    Label *unseen; /* the deepest state from which control may go where no branch leads */
} Walker;

/* All but `routine_at` are set. */
Walker walker_new(Scope scope);
void walker_clear(Walker *walker);

void walker_obstruct(Walker *walker, Obstacle obstacle, uint32_t address);

const Image *walker_image(const Walker *walker);

/* NULL unless one starts there. */
const Symbol *walker_function_at(const Walker *walker, uint32_t address);

bool walker_has_trait(const Walker *walker, uint32_t entry, Trait trait);

void walker_arrive(Walker *walker, Position position, const Machine *machine);

void walker_go_to(Walker *walker, uint32_t address, const Machine *machine);

/* Control may go from here to code that no branch leads to. */
void walker_note_unseen_way(Walker *walker, const Machine *machine);

/* A call by pointer gets cells of its own. */
Call walker_record_call(Walker *walker, const Machine *machine, Call call);

CellId walker_result_cell(Walker *walker, uint32_t entry);

/* The routine returns. */
void walker_leave(Walker *walker, Machine machine, uint32_t address);
