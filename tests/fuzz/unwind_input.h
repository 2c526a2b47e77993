/* Reads any bytes as a core, its stack and its code, and checks what every walk promises. */
#pragma once

#include <elf.h>

#include "elf/code.h"
#include "fuzz.h"
#include "unwind/analysis/audit.h"
#include "unwind/unwind.h"

enum { CODE_ADDRESS = 0x1000, CODE_BYTES = 512, FUNCTION_BYTES = 32 };
enum { STACK_ADDRESS = 0x20000000, STACK_WORDS = 96 };

typedef struct {
    uint16_t code[CODE_BYTES / 2];
    uint32_t registers[CPU_REGISTER_COUNT];
    uint32_t stack[STACK_WORDS];
} UnwindInput;

/* The code as functions of equal size, the first of which is the entry. */
static inline Image *image_of(const UnwindInput *input)
{
    enum { FUNCTIONS = CODE_BYTES / FUNCTION_BYTES };
    struct File {
        Elf32_Ehdr header;
        Elf32_Shdr sections[4];
        Elf32_Sym symbols[FUNCTIONS + 1];
        char names[8];
        uint16_t code[CODE_BYTES / 2];
    } file = {
        .header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
                    .e_type = ET_EXEC,
                    .e_machine = EM_ARM,
                    .e_version = EV_CURRENT,
                    .e_entry = CODE_ADDRESS | 1,
                    .e_shoff = offsetof(struct File, sections),
                    .e_ehsize = sizeof(Elf32_Ehdr),
                    .e_shentsize = sizeof(Elf32_Shdr),
                    .e_shnum = 4,
                    .e_shstrndx = 3 },
        .sections = { [1] = { 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, CODE_ADDRESS,
                              offsetof(struct File, code), CODE_BYTES, 0, 0, 4, 0 },
                      [2] = { 1, SHT_SYMTAB, 0, 0, offsetof(struct File, symbols),
                              sizeof file.symbols, 3, 1, 4, sizeof(Elf32_Sym) },
                      [3] = { 1, SHT_STRTAB, 0, 0, offsetof(struct File, names), sizeof file.names,
                              0, 0, 1, 0 } },
        .names = "\0name",
    };
    for (unsigned i = 0; i < FUNCTIONS; i++)
        file.symbols[i + 1] = (Elf32_Sym){ 1,
                                           (CODE_ADDRESS + i * FUNCTION_BYTES) | 1,
                                           FUNCTION_BYTES,
                                           ELF32_ST_INFO(STB_GLOBAL, STT_FUNC),
                                           0,
                                           1 };
    memcpy(file.code, input->code, CODE_BYTES);
    const char *paths[] = { fuzz_file((const uint8_t *)&file, sizeof file), NULL };
    return image_open(paths, NULL);
}

static inline void check_stack(const Image *image, const Stack *stack)
{
    g_assert(stack->depth >= 1 && stack->depth <= STACK_MAX_FRAMES);
    g_assert(stack->frames[0].kind == FRAME_HALTED && stack_end_describe(stack->end));
    for (const StackFrame *frame = stack->frames; frame < stack->frames + stack->depth; frame++)
        g_assert(frame->kind != FRAME_CALLER || thumb_call_ends_at(image, frame->address));
}

/* Starts with nothing, and supplies only what the walk names. */
static inline void walk_on_demand(const Unwinder *unwinder, const Snapshot *all, Stack *stack)
{
    static Snapshot some;
    snapshot_clear(&some);
    for (;;) {
        unwinder_walk(unwinder, &some, stack);
        uint32_t word;
        if (stack->end == END_NEEDS_REGISTER) {
            g_assert(stack->missing < CPU_REGISTER_COUNT);
            g_assert(!registers_has(&some.registers, stack->missing));
            registers_set(&some.registers, stack->missing, all->registers.value[stack->missing]);
        } else if (stack->end == END_NEEDS_WORD && snapshot_word(all, stack->missing, &word)) {
            g_assert(!snapshot_word(&some, stack->missing, &word));
            *snapshot_add(&some, (Span){ stack->missing, 1 }) = word;
        } else {
            return;
        }
    }
}

/* Returns the depth of the deepest walk. */
static inline size_t exercise(const UnwindInput *input)
{
    static Snapshot all;
    static Stack dense, sparse;
    snapshot_clear(&all);
    for (CpuRegister number = 0; number < CPU_REGISTER_COUNT; number++)
        registers_set(&all.registers, number, input->registers[number]);
    memcpy(snapshot_add(&all, (Span){ STACK_ADDRESS, STACK_WORDS }), input->stack,
           sizeof input->stack);

    g_autoptr(Image) image = image_of(input);
    g_assert(image);
    audit_free(audit_new(image));
    size_t deepest = 0;
    for (UnwindMethod method = UNWIND_AUTO; method <= UNWIND_FP; method++) {
        g_autoptr(Unwinder) unwinder = unwinder_new(image, (UnwindOptions){ method, true });
        for (uint32_t offset = 0; offset < CODE_BYTES; offset += 2) {
            all.registers.value[CPU_PC] = input->registers[CPU_PC] + offset;
            unwinder_walk(unwinder, &all, &dense);
            walk_on_demand(unwinder, &all, &sparse);
            check_stack(image, &dense);
            check_stack(image, &sparse);
            /* Knowing xPSR can end a walk sooner, but nothing may change a frame. */
            g_assert(dense.depth <= sparse.depth);
            for (size_t i = 0; i < dense.depth; i++)
                g_assert(dense.frames[i].address == sparse.frames[i].address);
            deepest = MAX(deepest, dense.depth);
        }
    }
    return deepest;
}
