#include "soc/coprocessors.h"

#include <math.h>

enum { GPIO = 0, DCP = 4, RCP = 7 };

#define RCP_SALT_IS_VALID 0xA500A500u

/* An instruction's opc1, CRm and opc2. The names are those of the SDK's dcp_instr.inc.S. */
#define CODE(opc1, crm, opc2) ((opc1) << 8 | (crm) << 4 | (opc2))

enum { NTDC = CODE(8, 0, 2), NRDC = CODE(8, 0, 3) };
enum {
    WXMD = CODE(0, 0, 0),
    WYMD = CODE(0, 1, 0),
    WEFD = CODE(0, 2, 0),
    WXUP = CODE(1, 0, 0),
    WYUP = CODE(1, 1, 0),
    WXYU = CODE(1, 2, 0),
    WXUC = CODE(6, 0, 0),
    WXIC = CODE(7, 0, 0),
    WXDC = CODE(8, 0, 0),
    WXFC = CODE(9, 2, 0),
};
enum {
    RCMP = CODE(0, 0, 1),
    RDFA = CODE(0, 2, 0),
    RDFG = CODE(0, 2, 5),
    RDIC = CODE(0, 3, 0),
    RDUC = CODE(0, 3, 1),
};
enum { RXMD = CODE(0, 8, 0), RYMD = CODE(0, 9, 0), REFD = CODE(0, 10, 0) };

/* In the order of RDFA to RDFG, and of RDDA to RDDG. */
enum { SUM, DIFFERENCE, PRODUCT, QUOTIENT, ROOT, OPERAND };
enum { ENGAGED = 1 << 0, ROUNDS = 1 << 1 };

typedef union {
    uint64_t bits;
    double value;
} Double;

typedef union {
    uint32_t bits;
    float value;
} Single;

static unsigned code_of(const CoprocessorAccess *access)
{
    return CODE(access->opc1, access->crm, access->opc2);
}

static double compute(const Dcp *dcp, unsigned operation)
{
    double x = dcp->x, y = dcp->y;
    const double results[] = { [SUM] = x + y,      [DIFFERENCE] = x - y, [PRODUCT] = x * y,
                               [QUOTIENT] = x / y, [ROOT] = sqrt(x),     [OPERAND] = x };
    return results[operation];
}

static int64_t to_integer(const Dcp *dcp, double lowest, double highest)
{
    return (int64_t)fmin(fmax(dcp->rounds ? nearbyint(dcp->x) : dcp->x, lowest), highest);
}

/* As flags: N is engaged, Z equal, C not less, and V unordered. */
static uint32_t compare(const Dcp *dcp)
{
    return (uint32_t)dcp->engaged << 31 | (dcp->x == dcp->y) << 30 | (dcp->x >= dcp->y) << 29 |
           (isunordered(dcp->x, dcp->y) ? 1 << 28 : 0);
}

static void load_integer(Dcp *dcp, double value)
{
    dcp->x = value;
    dcp->y = 0;
}

static void write_pair(Dcp *dcp, unsigned code, uint64_t data)
{
    dcp->engaged = true;
    if (code == WXMD || code == WXUP || code == WXDC) {
        dcp->x = (Double){ data }.value;
    } else if (code == WYMD || code == WYUP) {
        dcp->y = (Double){ data }.value;
    } else if (code == WXYU || code == WXFC) {
        dcp->x = (Single){ data }.value;
        dcp->y = (Single){ data >> 32 }.value;
    } else if (code == WXUC || code == WXIC) {
        load_integer(dcp, code == WXIC ? (double)(int32_t)data : (double)(uint32_t)data);
    } else if (code == WEFD) {
        dcp->engaged = data & ENGAGED;
        dcp->rounds = data & ROUNDS;
    }
}

static bool read_word(Dcp *dcp, CoprocessorAccess *access)
{
    unsigned code = code_of(access);
    if (code == RCMP)
        access->data = compare(dcp);
    else if (code >= RDFA && code <= RDFG)
        access->data = (Single){ .value = (float)compute(dcp, code - RDFA) }.bits;
    else if (code == RDIC)
        access->data = to_integer(dcp, INT32_MIN, INT32_MAX);
    else if (code == RDUC)
        access->data = to_integer(dcp, 0, UINT32_MAX);
    else
        return false;
    dcp->engaged &= access->is_alternative;
    return true;
}

static bool read_pair(Dcp *dcp, CoprocessorAccess *access)
{
    unsigned code = code_of(access);
    access->data = 0;
    if (code == RXMD || code == RYMD) {
        access->data = (Double){ .value = code == RXMD ? dcp->x : dcp->y }.bits;
    } else if (code == REFD) {
        access->data = (dcp->engaged ? ENGAGED : 0) | (dcp->rounds ? ROUNDS : 0);
        dcp->engaged = false;
        /* PEFD is read for the operands' classes. */
        return !access->is_alternative;
    } else if (access->crm == 0 && access->opc1 / 2 <= OPERAND) {
        access->data = (Double){ .value = compute(dcp, access->opc1 / 2) }.bits;
        dcp->engaged &= access->is_alternative;
    }
    return true;
}

static bool execute_dcp(Dcp *dcp, CoprocessorAccess *access)
{
    switch (access->kind) {
    case COPROCESSOR_CDP:
        if (code_of(access) == NTDC || code_of(access) == NRDC)
            dcp->rounds = code_of(access) == NRDC;
        return true;
    case COPROCESSOR_MCRR:
        write_pair(dcp, code_of(access), access->data);
        return true;
    case COPROCESSOR_MRC:
        return read_word(dcp, access);
    case COPROCESSOR_MRRC:
        return read_pair(dcp, access);
    default:
        return false;
    }
}

bool coprocessors_execute(Dcp *dcp, CoprocessorAccess *access)
{
    if (access->number == DCP)
        return execute_dcp(dcp, access);
    access->data = access->number == RCP ? RCP_SALT_IS_VALID : 0;
    /* The redundancy coprocessor's only CDP is its panic. */
    return access->number == GPIO || (access->number == RCP && access->kind != COPROCESSOR_CDP);
}
