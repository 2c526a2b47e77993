/* Where values flow in the whole firmware, whatever the order. A cell stands for all the values
 * that one place can hold, and has the cells that flow into it as its sources. */
#pragma once

#include "elf/image.h"

typedef uint32_t CellId;

/* These exist from the start. */
enum {
    NO_VALUE,       /* nothing that could be called */
    ANY_POINTER,    /* all that was stored, or that the analysis lost sight of */
    OUTSIDE_VALUE,  /* read from outside the ELF's memory, such as from a boot ROM */
    COMPUTED_VALUE, /* the result of arithmetic */
    VECTOR_TABLES,  /* written to VTOR */
    NEW_VECTORS     /* stored through the value of VTOR */
};

typedef enum {
    CELL_PLACE,       /* no more than its sources */
    CELL_CONSTANT,    /* `value`, made from the address `origin` unless that is 0 */
    CELL_ADDRESS,     /* some address in `range` */
    CELL_ARGUMENT,    /* register number `value` on entry to the routine at `origin` */
    CELL_RESULT,      /* of the routine at `origin` */
    CELL_LOAD,        /* some word of `range` */
    CELL_STORE,       /* stored somewhere in `range` */
    CELL_FIELD,       /* loaded `value` bytes past an unknown pointer */
    CELL_SLOT,        /* the same, where that pointer was itself just loaded, as a vtable's is */
    CELL_FIELD_STORE, /* stored `value` bytes past an unknown pointer */
} CellKind;

/* What a kind does not use is 0. */
typedef struct {
    CellKind kind;
    uint32_t value, origin;
    Range range;
} Cell;

typedef struct Cells Cells;

Cells *cells_new(void);
void cells_free(Cells *cells);

/* Equal cells get equal ids, which count up from 0. */
CellId cells_intern(Cells *cells, Cell cell);
CellId cells_find(const Cells *cells, Cell cell); /* NO_VALUE if there is none */
CellId cells_add_place(Cells *cells);
CellId cells_count(const Cells *cells);
const Cell *cells_get(const Cells *cells, CellId id);

/* False if it flowed there already. */
bool cells_flow(Cells *cells, CellId from, CellId to);

/* Of CellIds, as pointers. */
const GSList *cells_sources(const Cells *cells, CellId id);
