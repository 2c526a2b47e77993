/* The shared decoder leaves out what cannot move a frame. Pointers also pass through scaled
 * indices and products, so those encodings are taken apart here. */
#include "unwind/bound/execute.h"

#include "arm/encoding.h"
#include "elf/code.h"
#include "elf/rom.h"
#include "unwind/bound/memory.h"

/* A number that was not relocated, and is below this, is no address. */
enum { MIN_UNRELOCATED_ADDRESS = 1 << 16 };

enum { SYSM_MSP = 8, SYSM_PSP = 9 };

typedef struct {
    Scope scope;
    Machine *machine;
    const ThumbInstruction *instruction;
    uint32_t address;
    uint32_t code; /* a wide one has its first halfword on top */
    Effect effect;
} Step;

static bool is(const Step *step, uint32_t mask, uint32_t value)
{
    return (step->code & mask) == value && (step->instruction->length == 4) == (mask > 0xFFFF);
}

static Term constant(uint32_t value, uint32_t origin)
{
    return (Term){ .kind = TERM_CONSTANT, .id = origin, .value = value };
}

static Term number(uint32_t value)
{
    bool is_small = MIN(value, -value) < MIN_UNRELOCATED_ADDRESS;
    return constant(value, is_small ? 0 : value);
}

static Term get(const Step *step, unsigned source)
{
    return source == CPU_PC ? constant(step->address + 4, step->address + 4)
                            : step->machine->registers[source];
}

static void set(Step *step, unsigned destination, Term term)
{
    if (destination == CPU_PC) {
        step->effect.pc = term;
    } else if (destination == CPU_SP && term.kind != TERM_STACK) {
        step->effect.sets_sp = true;
        step->effect.sp = term;
    } else {
        step->machine->registers[destination] = term;
    }
}

static Term plus(const Step *step, Term term, uint32_t addend)
{
    return term_plus(step->scope, step->machine, term, addend);
}

static Term indexed(const Step *step, Term address, uint32_t addend)
{
    return machine_index(step->scope, step->machine, address, addend);
}

static void leak(const Step *step, Term term)
{
    machine_leak(step->scope, step->machine, term);
}

static bool is_on_stack(Term term)
{
    return term.kind == TERM_STACK || term.kind == TERM_DYNAMIC;
}

static Term mix(const Step *step, Term a, Term b)
{
    leak(step, a);
    leak(step, b);
    return is_on_stack(a) || is_on_stack(b) ? (Term){ .kind = TERM_DYNAMIC }
                                            : term_cell(COMPUTED_VALUE);
}

static Term shift_left(const Step *step, Term term, unsigned amount)
{
    if (amount == 0)
        return term;
    if (term.kind == TERM_CONSTANT)
        return number(term.value << amount);
    bool keeps_addend = term.kind == TERM_CELL || term.kind == TERM_INDEX;
    if (!keeps_addend)
        leak(step, term);
    return (Term){ .kind = TERM_INDEX, .value = keeps_addend ? term.value << amount : 0 };
}

static uint32_t magnitude(Term term)
{
    return term.id ? MIN(term.value, -term.value) : 0;
}

static Term add(const Step *step, Term a, Term b)
{
    if (a.kind == TERM_CONSTANT && b.kind == TERM_CONSTANT)
        return magnitude(a) > magnitude(b) ? plus(step, a, b.value) : plus(step, b, a.value);
    if (a.kind == TERM_INDEX || b.kind == TERM_INDEX)
        return a.kind == TERM_INDEX ? indexed(step, b, a.value) : indexed(step, a, b.value);
    if (b.kind != TERM_CONSTANT && a.kind != TERM_CONSTANT)
        return mix(step, a, b);
    Term known = a.kind == TERM_CONSTANT ? a : b, other = a.kind == TERM_CONSTANT ? b : a;
    /* Beside anything but sp, a relocated constant may be the pointer, and the other an offset. */
    return known.id && !is_on_stack(other) ? mix(step, a, b) : plus(step, other, known.value);
}

/* With no literals, Armv6-M builds an address byte by byte, and a low one looks like a number. */
static Term add_immediate(const Step *step, Term term, uint32_t addend)
{
    Term sum = plus(step, term, addend);
    bool is_function = sum.kind == TERM_CONSTANT && !sum.id && addend && term.value % 256 == 0 &&
                       points_to_function(step->scope.binary->image, sum.value | 1);
    return is_function ? constant(sum.value, sum.value) : sum;
}

static Term subtract(const Step *step, Term a, Term b)
{
    if (a.kind == TERM_CONSTANT && b.kind == TERM_CONSTANT && b.id)
        return number(a.value - b.value);
    if (b.kind == TERM_CONSTANT)
        return plus(step, a, -b.value);
    return b.kind == TERM_INDEX ? indexed(step, a, -b.value) : mix(step, a, b);
}

/* Rounding sp down costs the most when it was just short of the next multiple. */
static Term clear_bits(const Step *step, Term term, uint32_t bits_cleared)
{
    bool aligns = (bits_cleared & (bits_cleared + 1)) == 0;
    if (term.kind == TERM_STACK && aligns)
        return plus(step, term, -(bits_cleared & ~3u));
    if (term.kind == TERM_CONSTANT)
        return constant(term.value & ~bits_cleared, term.id);
    return term_is_entry(term, CPU_LR) ? term : mix(step, term, term);
}

static Term set_bits(const Step *step, Term term, uint32_t bits_set)
{
    if (term.kind == TERM_CONSTANT)
        return constant(term.value | bits_set, term.id);
    bool is_same_target = bits_set == 1 && (term.kind == TERM_CELL || term.kind == TERM_ENTRY);
    return is_same_target || term_is_entry(term, CPU_LR) ? term : mix(step, term, term);
}

static Term load_literal(const Step *step, uint32_t address)
{
    uint32_t word;
    if (!image_read(step->scope.binary->image, address, &word, sizeof word))
        return term_cell(OUTSIDE_VALUE);
    g_hash_table_add(step->scope.binary->literals, GUINT_TO_POINTER(address));
    return constant(GUINT32_FROM_LE(word), GUINT32_FROM_LE(word));
}

/* A register may have been pushed only to make room for a variable, which others may then set. */
static Term load_word(const Step *step, Term base, uint32_t offset)
{
    Term word = machine_load(step->scope, step->machine, base, offset, 4);
    bool is_pop = step->instruction->rn == CPU_SP && step->instruction->writeback;
    if (is_pop || !step->machine->frame_escaped || word.kind != TERM_ENTRY || word.id == CPU_LR)
        return word;
    leak(step, word);
    return term_cell(ANY_POINTER);
}

static void load(Step *step)
{
    const ThumbInstruction *instruction = step->instruction;
    Term base = get(step, instruction->rn);
    Term words[G_N_ELEMENTS(instruction->list)];
    for (unsigned i = 0; i < instruction->count; i++) {
        uint32_t offset = instruction->immediate + 4 * i;
        words[i] = instruction->rn == CPU_PC
                       ? load_literal(step, literal_base(step->address) + offset)
                       : load_word(step, base, offset);
    }
    /* Parts of words, and the FPU's registers, are not followed. */
    Term part = term_cell(COMPUTED_VALUE);
    if (!instruction->count && instruction->rn != CPU_PC && base.kind != TERM_STACK) {
        leak(step, machine_load(step->scope, step->machine, base, instruction->immediate,
                                instruction->size));
        /* A boot ROM's table has addresses of 16 bits. */
        if (base.kind == TERM_CONSTANT && image_may_be_rom(step->scope.binary->image, base.value))
            part = term_cell(OUTSIDE_VALUE);
    }
    for (unsigned rest = instruction->writes; rest; rest &= rest - 1)
        if (!instruction->count && (unsigned)__builtin_ctz(rest) != CPU_SP)
            set(step, __builtin_ctz(rest), part);
    if (instruction->writeback)
        set(step, instruction->rn, plus(step, base, instruction->writeback));
    for (unsigned i = 0; i < instruction->count; i++)
        set(step, instruction->list[i], words[i]);
}

/* Compilers also push spare registers along with lr, only to make room. */
static bool is_saved(const Step *step, Term term)
{
    const ThumbInstruction *push = step->instruction;
    if (push->rn != CPU_SP || !push->writeback)
        return term_is_entry(term, CPU_LR) || term.kind == TERM_LINK;
    bool has_lr = push->list[push->count - 1] == CPU_LR;
    return term.kind == TERM_STACK || term.kind == TERM_LINK || term.kind == TERM_STALE ||
           (term.kind == TERM_ENTRY && (has_lr || term.id > 3));
}

static void store(Step *step)
{
    const ThumbInstruction *instruction = step->instruction;
    Term base = get(step, instruction->rn);
    for (unsigned i = 0; i < instruction->count; i++) {
        Term term = get(step, instruction->list[i]);
        uint32_t offset = instruction->immediate + 4 * i;
        if (term.kind == TERM_STACK)
            machine_escape_frame(step->machine);
        if (base.kind == TERM_STACK && is_saved(step, term))
            machine_save(step->scope, step->machine, (int32_t)(base.value + offset), term);
        else
            machine_store(step->scope, step->machine, base, offset, 4, term);
    }
    if (!instruction->count) {
        for (unsigned rest = instruction->reads & ~(1u << instruction->rn); rest; rest &= rest - 1)
            leak(step, get(step, __builtin_ctz(rest)));
        machine_store(step->scope, step->machine, base, instruction->immediate, instruction->size,
                      term_cell(ANY_POINTER));
    }
    if (instruction->writeback)
        set(step, instruction->rn, plus(step, base, instruction->writeback));
}

static Term wide_indexed_address(const Step *step)
{
    return add(step, get(step, bits(step->code, 19, 16)),
               shift_left(step, get(step, bits(step->code, 3, 0)), bits(step->code, 5, 4)));
}

static Term narrow_indexed_address(const Step *step)
{
    return add(step, get(step, bits(step->code, 5, 3)), get(step, bits(step->code, 8, 6)));
}

static void store_indexed(Step *step, Term address, unsigned source, unsigned size)
{
    machine_store(step->scope, step->machine, address, 0, size, get(step, source));
}

/* Clang aligns sp on Armv6-M with LSRS and then LSLS by as much. */
static bool shifts_there_and_back(const Step *step, uint32_t address)
{
    enum { LSRS = 0x0800, OPERATION = 0xF800 };
    uint16_t right = code_halfword(step->scope.binary->image, address);
    uint16_t left = code_halfword(step->scope.binary->image, address + 2);
    return (right & OPERATION) == LSRS && bits(left, 5, 3) == bits(right, 2, 0) &&
           left >> 6 == bits(right, 10, 6) && bits(left, 2, 0) == bits(right, 2, 0);
}

/* False if it is none of those that are followed. */
static bool execute_narrow(Step *step)
{
    uint32_t code = step->code;
    unsigned rd = bits(code, 2, 0);
    Term source = get(step, bits(code, 5, 3));
    if (is(step, 0xFC00, 0x5000) || is(step, 0xFE00, 0x5400)) /* STR, STRH, STRB */
        store_indexed(step, narrow_indexed_address(step), rd, 4 >> bits(code, 10, 9));
    else if (is(step, 0xFFC0, 0x4340)) /* MULS */
        set(step, rd, shift_left(step, mix(step, get(step, rd), source), 1));
    else if (is(step, 0xFFC0, 0x4380) && source.kind == TERM_CONSTANT) /* BICS */
        set(step, rd, clear_bits(step, get(step, rd), source.value));
    else if (is(step, 0xFFC0, 0x4300) && source.kind == TERM_CONSTANT) /* ORRS */
        set(step, rd, set_bits(step, get(step, rd), source.value));
    else if (source.kind == TERM_STACK && shifts_there_and_back(step, step->address))
        set(step, rd, clear_bits(step, source, (1u << bits(code, 10, 6)) - 1));
    else
        return false;
    return true;
}

/* The immediate of a data-processing instruction, by way of the MOV that has the same. */
static uint32_t modified_immediate(uint32_t code)
{
    return thumb_decode(0, 0xF04F | (code >> 16 & 0x400), code & 0x70FF).immediate;
}

static bool execute_wide(Step *step)
{
    uint32_t code = step->code;
    unsigned rd = bits(code, 11, 8), ra = bits(code, 15, 12);
    unsigned shift = bits(code, 14, 12) << 2 | bits(code, 7, 6);
    Term rn = get(step, bits(code, 19, 16)), rm = get(step, bits(code, 3, 0));
    bool is_store = is(step, 0xFF900FC0, 0xF8000000); /* STR, STRH, STRB */
    if (!is_store && !step->instruction->writes)
        return false;
    if (is_store)
        store_indexed(step, wide_indexed_address(step), ra, 1 << bits(code, 22, 21));
    else if (is(step, 0xFFE08030, 0xEB000000)) /* ADD, with LSL */
        set(step, rd, add(step, rn, shift_left(step, rm, shift)));
    else if (is(step, 0xFFF000F0, 0xFB000000)) /* MUL, MLA */
        set(step, rd, indexed(step, ra == CPU_PC ? number(0) : get(step, ra), 0));
    else if (is(step, 0xFBE08000, 0xF0200000)) /* BIC */
        set(step, rd, clear_bits(step, rn, modified_immediate(code)));
    else if (is(step, 0xFBE08000, 0xF0400000)) /* ORR */
        set(step, rd, set_bits(step, rn, modified_immediate(code)));
    else if (is(step, 0xFFFFF0E0, 0xF36F0000)) /* BFC from bit 0 */
        set(step, rd, clear_bits(step, get(step, rd), (2u << bits(code, 4, 0)) - 1));
    else if (is(step, 0xFFFFF0FF, 0xF3EF8000 | SYSM_PSP)) /* MRS */
        set(step, rd, (Term){ .kind = TERM_PSP });
    else
        return false;
    return true;
}

static bool is_arithmetic(const Step *step)
{
    bool is_select = is(step, 0xFFF08000, 0xEA508000);
    return step->instruction->length == 2 || is(step, 0xF8008000, 0xF0000000) ||
           is(step, 0xFE000000, 0xFA000000) || (is(step, 0xFE000000, 0xEA000000) && !is_select);
}

/* The decoder does not name every operand of the rarer instructions, so all fields count. */
static unsigned possible_operands(const Step *step)
{
    uint32_t code = step->code;
    bool moves_core_register = is(step, 0xEF000010, 0xEE000010) || is(step, 0xEFE00000, 0xEC400000);
    if (is_arithmetic(step) || is(step, 0xF8008000, 0xF0008000))
        return step->instruction->reads;
    if (is(step, 0xEC000000, 0xEC000000) && !moves_core_register)
        return bits(code, 11, 9) == 7 ? 1u << bits(code, 19, 16) | 1u << bits(code, 3, 0) : 0;
    return 1u << bits(code, 19, 16) | 1u << bits(code, 15, 12) | 1u << bits(code, 3, 0);
}

static void execute_other(Step *step)
{
    const ThumbInstruction *instruction = step->instruction;
    if (instruction->length == 2 ? execute_narrow(step) : execute_wide(step))
        return;
    if (instruction->sets_flags && !instruction->writes)
        return;
    Term result = term_cell(is_arithmetic(step) ? COMPUTED_VALUE : ANY_POINTER);
    for (unsigned rest = possible_operands(step) & ~(1u << CPU_PC); rest; rest &= rest - 1) {
        Term operand = get(step, __builtin_ctz(rest));
        leak(step, operand);
        if (is_on_stack(operand) && is_arithmetic(step))
            result = (Term){ .kind = TERM_DYNAMIC };
    }
    for (unsigned rest = instruction->writes; rest; rest &= rest - 1)
        set(step, __builtin_ctz(rest), result);
}

static Term compute(const Step *step)
{
    const ThumbInstruction *instruction = step->instruction;
    uint32_t immediate = instruction->immediate;
    Term n = get(step, instruction->rn), m = get(step, instruction->rm);
    switch (instruction->operation) {
    case THUMB_CONSTANT: {
        bool is_adr = is(step, 0xF800, 0xA000) || is(step, 0xFB5F8000, 0xF20F0000);
        return is_adr ? constant(immediate, immediate) : number(immediate);
    }
    case THUMB_MOVE_TOP:
        immediate = immediate << 16 | (n.value & 0xFFFF);
        return n.kind == TERM_CONSTANT ? constant(immediate, immediate) : mix(step, n, n);
    case THUMB_ADD_IMMEDIATE:
        return add_immediate(step, n, immediate);
    case THUMB_ADD:
        return add(step, n, m);
    case THUMB_SUBTRACT:
        return subtract(step, n, m);
    case THUMB_SHIFT_LEFT:
        if (n.kind == TERM_STACK && shifts_there_and_back(step, step->address - 2))
            return n;
        return shift_left(step, n, immediate);
    case THUMB_NEGATE:
        return n.kind == TERM_CONSTANT ? number(-n.value) : mix(step, n, n);
    default:
        return machine_load(step->scope, step->machine,
                            instruction->length == 2 ? narrow_indexed_address(step)
                                                     : wide_indexed_address(step),
                            0, 4);
    }
}

static void select_stack(Step *step)
{
    if (bits(step->code, 7, 0) == SYSM_MSP)
        set(step, CPU_SP, get(step, bits(step->code, 19, 16)));
}

static bool uses_fpu(const Step *step)
{
    unsigned coprocessor = bits(step->code, 11, 8);
    return is(step, 0xEC000000, 0xEC000000) && coprocessor >= 8;
}

Effect execute(Scope scope, Machine *machine, const ThumbInstruction *instruction, uint32_t address)
{
    const Image *image = scope.binary->image;
    Step step = { scope,          machine, instruction, address, code_halfword(image, address),
                  { .pc = { 0 } } };
    if (instruction->length == 4)
        step.code = step.code << 16 | code_halfword(image, address + 2);
    scope.binary->has_fpu |= uses_fpu(&step);
    scope.binary->exceeds_armv6m |= instruction->length == 4 && !is(&step, 0xF8008000, 0xF0008000);
    switch (instruction->operation) {
    case THUMB_LOAD:
        load(&step);
        break;
    case THUMB_STORE:
        store(&step);
        break;
    case THUMB_SELECT_STACK:
        select_stack(&step);
        break;
    case THUMB_SET_PSP:
        machine->wrote_psp = scope.binary->sets_psp = true;
        break;
    case THUMB_OTHER:
        execute_other(&step);
        break;
    case THUMB_BRANCH_IF: /* a low-overhead loop counts in lr */
        if (instruction->writes)
            set(&step, CPU_LR, term_cell(COMPUTED_VALUE));
        break;
    default:
        if (instruction->writes)
            set(&step, instruction->rd, compute(&step));
    }
    if (instruction->writes >> CPU_SP & 1)
        machine_drop_popped(machine);
    return step.effect;
}
