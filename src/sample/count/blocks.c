#include "sample/count/blocks.h"

#include "elf/code.h"
#include "target/memory.h"

enum { MAX_BLOCKS = TOKEN_RESUMPTION >> TOKEN_NUMBER_SHIFT };
enum { SP_BIT = 1 << CPU_SP, PC_BIT = 1 << CPU_PC };

Blocks blocks_new(const Image *image, Target *target)
{
    return (Blocks){ image, target, g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free),
                     g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                           (GDestroyNotify)g_bytes_unref, g_free) };
}

void blocks_clear(Blocks *blocks)
{
    g_ptr_array_unref(blocks->by_number);
    g_ptr_array_unref(blocks->translations);
    g_hash_table_unref(blocks->tokens);
}

bool function_is_veneer(const Symbol *function)
{
    return function && g_str_has_prefix(function->raw_name, "__") &&
           (g_str_has_suffix(function->raw_name, "_veneer") ||
            strstr(function->raw_name, "Thunk_"));
}

static bool fetch(const Blocks *blocks, uint32_t address, uint16_t code[2], GError **error)
{
    bool readable;
    code[0] = code_halfword(blocks->image, address);
    code[1] = code_halfword(blocks->image, address + 2);
    return image_is_code(blocks->image, address) ||
           target_read_bytes(blocks->target, address, code, 2 * sizeof *code, &readable, error);
}

static BlockExit exit_of(const ThumbInstruction *instruction, uint16_t code, const Symbol *function)
{
    switch (instruction->operation) {
    case THUMB_BRANCH:
    case THUMB_BRANCH_IF:
        return EXIT_BRANCH;
    case THUMB_CALL:
        return EXIT_CALL;
    case THUMB_CALL_REGISTER:
        return EXIT_CALL_REGISTER;
    case THUMB_TABLE_BRANCH:
        return EXIT_JUMP;
    default:
        break;
    }
    if (!(instruction->writes & PC_BIT))
        return code >> 8 == THUMB_SVC_HIGH_BYTE ? EXIT_SVC : EXIT_NEXT;
    return thumb_is_return(instruction) && !function_is_veneer(function) ? EXIT_RETURN : EXIT_JUMP;
}

/* `on_stack` has the registers that point into the present stack, and is brought up to date. */
static bool switches_stack(const ThumbInstruction *instruction, uint16_t *on_stack)
{
    uint16_t loaded = 0;
    for (size_t i = 0; instruction->operation == THUMB_LOAD && i < instruction->count; i++)
        loaded |= 1 << instruction->list[i];
    if (instruction->operation == THUMB_LOAD_INDEXED)
        loaded = instruction->writes;
    uint16_t derived = instruction->reads & *on_stack ? instruction->writes & ~loaded : 0;
    *on_stack = (*on_stack & ~instruction->writes) | derived | SP_BIT;
    return instruction->writes & ~derived & SP_BIT ||
           instruction->operation == THUMB_SELECT_STACK || instruction->operation == THUMB_SET_PSP;
}

/* QEMU does not sleep in a WFE. */
static bool is_wfi(const uint16_t code[2])
{
    return code[0] == 0xBF30 || (code[0] == 0xF3AF && code[1] == 0x8003);
}

/* Whether it loads callee-saved registers in bulk, from somewhere else than its own stack. */
static bool loads_saved_registers(const ThumbInstruction *instruction)
{
    enum { R5_TO_R7 = 0x00E0, R8_TO_R11 = 0x0F00 };
    return instruction->operation == THUMB_LOAD && instruction->rn != CPU_SP &&
           ((instruction->writes & R5_TO_R7) == R5_TO_R7 ||
            (instruction->writes & R8_TO_R11) == R8_TO_R11);
}

static bool sets_psp(const Image *image, const Symbol *function)
{
    for (Sweep sweep = sweep_new(image, function->range); sweep_next(&sweep);)
        if (sweep.instruction.operation == THUMB_SET_PSP)
            return true;
    return false;
}

/* Shifts, arithmetic, moves and comparisons, and of the wide instructions the commonest. */
static bool is_arithmetic(const uint16_t code[2])
{
    enum { FIRST_NARROW_OTHER = 0x4700 };
    bool has_immediate = (code[0] & 0xF800) == 0xF000 && !(code[1] & 0x8000);
    bool has_shifted_register = (code[0] & 0xFE00) == 0xEA00;
    return code[0] < FIRST_NARROW_OTHER || has_immediate || has_shifted_register;
}

/* Fills in what the last instruction of `block` decides, and returns its token's flags. */
static uint32_t end_block(const Image *image, Block *block, const uint16_t code[2],
                          uint16_t *on_stack)
{
    ThumbInstruction instruction = thumb_decode(block->last, code[0], code[1]);
    block->exit = exit_of(&instruction, code[0], block->function);
    block->next = block->last + instruction.length;
    bool has_target = block->exit == EXIT_BRANCH || block->exit == EXIT_CALL;
    block->target = has_target ? instruction.immediate : block->next;
    block->selects_stack = instruction.operation == THUMB_SELECT_STACK && !block->in_handler;
    bool switches = switches_stack(&instruction, on_stack);
    block->switches_stack |= switches;
    bool restores = block->in_handler && block->function && loads_saved_registers(&instruction) &&
                    sets_psp(image, block->function);
    bool is_quiet =
        is_arithmetic(code) && block->length > 1 && !(instruction.writes & (SP_BIT | PC_BIT));
    return (is_quiet ? TOKEN_IS_QUIET : 0) | (block->in_handler ? 0 : TOKEN_IN_THREAD) |
           (block->is_entry ? TOKEN_ENTERS : 0) | (restores ? TOKEN_RESTORES : 0) |
           (switches ? TOKEN_SWITCHES : 0) | (block->selects_stack ? TOKEN_PAUSES : 0) |
           (block_is_indirect(block) ? TOKEN_JUMPS : 0) | (is_wfi(code) ? TOKEN_SLEEPS : 0) |
           (code[0] == THUMB_SEMIHOSTING_BKPT ? TOKEN_SEMIHOSTS : 0);
}

static void add_translation(Blocks *blocks, uint32_t *words, size_t length, const uint16_t *code,
                            bool in_handler)
{
    Block *translation = g_new(Block, length);
    g_ptr_array_add(blocks->translations, translation);
    uint16_t on_stack = SP_BIT | 1 << CPU_R7;
    for (size_t i = 0; i < length; i++) {
        Block *block = &translation[i];
        const Symbol *function = image_function_at(blocks->image, words[i]);
        bool begins = i == 0 || function != block[-1].function || block[-1].exit != EXIT_NEXT;
        *block = !begins ? block[-1]
                         : (Block){ .start = words[i],
                                    .is_entry = function && function->range.address == words[i],
                                    .in_handler = in_handler,
                                    .function = function };
        block->last = words[i];
        block->length++;
        words[i] = blocks->by_number->len << TOKEN_NUMBER_SHIFT | (begins ? TOKEN_BEGINS : 0) |
                   end_block(blocks->image, block, &code[2 * i], &on_stack);
        g_ptr_array_add(blocks->by_number, block);
    }
}

Block *blocks_skip_first(Blocks *blocks, const Block *block)
{
    size_t length = block->length - 1;
    Block *rest = g_memdup2(block + 1 - length, length * sizeof *rest);
    g_ptr_array_add(blocks->translations, rest);
    for (size_t i = 0; i < length; i++) {
        rest[i].start = rest->last;
        rest[i].length--;
        rest[i].is_entry = false;
        rest[i].latest = NULL;
    }
    return &rest[length - 1];
}

bool blocks_translate(Blocks *blocks, uint32_t *words, size_t length, bool in_handler,
                      GError **error)
{
    struct {
        uint32_t start, in_handler;
        uint16_t code[2 * MAX_BLOCK_INSTRUCTIONS];
    } source = { words[0], in_handler, { 0 } };
    for (size_t i = 0; i < length; i++)
        if (!fetch(blocks, words[i], &source.code[2 * i], error))
            return false;
    /* QEMU translates the same code again after each reset, and each time that it is copied. */
    g_autoptr(GBytes) key = g_bytes_new(&source, (2 + length) * sizeof *words);
    const uint32_t *known = g_hash_table_lookup(blocks->tokens, key);
    if (known) {
        memcpy(words, known, length * sizeof *words);
        return true;
    }
    if (blocks->by_number->len + length > MAX_BLOCKS)
        return fail(error, FAILURE_TARGET,
                    "the firmware has run more than %d different instructions\n"
                    "hint: it may have jumped into empty memory; leave out --mode count",
                    MAX_BLOCKS);
    add_translation(blocks, words, length, source.code, in_handler);
    g_hash_table_insert(blocks->tokens, g_steal_pointer(&key),
                        g_memdup2(words, length * sizeof *words));
    return true;
}
