/* A core's view of memory, through whatever probe. The unit of work is a batch, because round
 * trips set the halt time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef enum {
    ACCESS_READ,    /* `count` consecutive words */
    ACCESS_POLL,    /* the same word, `count` times */
    ACCESS_WRITE,   /* one word; `into`, unless NULL, gets the probe's clock if it has one */
    ACCESS_MATCH,   /* see below */
    ACCESS_REGISTER /* r0 to r15 of the halted core, with the number as `address` */
} AccessKind;

/* ACCESS_MATCH sets `into` to 1 if word & `mask` is `value`, and otherwise skips the rest of its
 * section. The mask has bits 31:12 all set. */
typedef struct {
    AccessKind kind;
    uint32_t address;
    uint32_t count;
    uint32_t value;
    uint32_t mask;
    uint32_t *into;
    bool starts_section; /* only if `traits.matches` */
} Access;

static inline Access access_read(uint32_t address, uint32_t count, uint32_t *into)
{
    return (Access){ .kind = ACCESS_READ, .address = address, .count = count, .into = into };
}

static inline Access access_poll(uint32_t address, uint32_t count, uint32_t *into)
{
    return (Access){ .kind = ACCESS_POLL, .address = address, .count = count, .into = into };
}

static inline Access access_write(uint32_t address, uint32_t value)
{
    return (Access){ .kind = ACCESS_WRITE, .address = address, .value = value };
}

static inline Access access_match(uint32_t address, uint32_t mask, uint32_t value, uint32_t *held)
{
    return (Access){ ACCESS_MATCH, address, .value = value, .mask = mask, .into = held };
}

typedef enum {
    BUS_DONE,
    BUS_ERROR,     /* the target refused an access, as it does where there is no memory */
    BUS_LINK_ERROR /* an SWD error; the link was recovered, so retry the batch */
} BusResult;

typedef struct {
    BusResult result;
    size_t
        done; /* accesses that surely took place or were skipped; after an error, more may have */
} BusOutcome;

typedef struct Bus Bus;
typedef struct Link Link;

/* Microseconds, roughly, and what the back end can do. */
typedef struct {
    double wait;   /* one more batch */
    double access; /* one more access at a new address */
    double word;
    bool matches;
    double section;       /* one more of them */
    double skipped_share; /* of an access's cost, which is paid even if a match skips it */
    bool reads_registers;
    uint32_t clock_hz; /* of the timestamps of writes; 0 if there are none */
} BusTraits;

struct Bus {
    /* Performs `batch` in order, and after an error nothing but, perhaps, later sections. Is false,
     * with FAILURE_TARGET, only if the link cannot be recovered. */
    bool (*run)(Bus *bus, const Access *batch, size_t count, BusOutcome *outcome, GError **error);
    Link *link;
    BusTraits traits;
    uint32_t rom_table; /* the address of the chip's CoreSight ROM table, or 0 */
    uint32_t target_id; /* the debug port's TARGETID, or 0 */
    bool is_at_dhcsr;   /* if it `matches`: otherwise a batch that halts begins with a round trip */
    /* The last batch's round trips after the first, or after the one that resumed the core. */
    unsigned late_trips;
};

typedef struct {
    /* Borrows the bus of the next AHB port, or of OpenOCD's next target; NULL if there is no more.
     * Not each of them need lead to a core. */
    bool (*next_bus)(Link *link, Bus **bus, GError **error);
    /* Puts back what connecting changed, as far as it can, and frees `link` and its buses. */
    void (*close)(Link *link);
} LinkOps;

/* A probe that is connected to a chip. The first member of each back end's own structure. */
struct Link {
    const LinkOps *ops;
    GPtrArray *buses; /* that have been lent, in order */
    char *description;
    char *details;          /* for a bug report; may be NULL */
    bool holds_halted_core; /* so the debug logic must stay powered */
};
