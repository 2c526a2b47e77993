#include "board.h"

#include <string.h>

#include "soc/soc.h"

struct Board {
    Program *program;
    Banks *banks;
    Soc *soc;
    unsigned core_count;
    Cpu *cpu;
    GArray *frames;
};

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* Unicorn never frees what it notes about pages whose code was overwritten. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libunicorn";
}
#endif

Board *board_new(BoardOptions options, const char *const *paths)
{
    Board *board = g_new(Board, 1);
    board->program = program_load(paths);
    board->banks = banks_new(board->program);
    board->soc =
        soc_new(options.chip ? options.chip : "generic", options.rom, board->program, board->banks);
    const CpuModel models[] = { cpu_model_named(options.cpu), cpu_model_named(options.cpu) };
    board->core_count = options.core || soc_rom_size(board->soc) ? 2 : 1;
    soc_add_cores(board->soc, models, board->core_count);
    board->cpu = soc_core(board->soc, options.core != 0);
    board->frames = g_array_new(FALSE, FALSE, sizeof(TrueFrame));
    return board;
}

void board_free(Board *board)
{
    g_array_unref(board->frames);
    soc_free(board->soc);
    banks_free(board->banks);
    program_free(board->program);
    g_free(board);
}

bool board_run(Board *board, uint64_t cycles)
{
    soc_run(board->soc, cycles);
    bool runs = true;
    for (unsigned i = 0; i < board->core_count; i++) {
        CpuState state = cpu_state(soc_core(board->soc, i));
        runs &= state == CPU_RUNNING || state == CPU_SLEEPING;
    }
    return runs;
}

void board_follow_stack(Board *board, void (*follower)(void *context, uint32_t pc, uint32_t sp),
                        void *context)
{
    cpu_follow_stack(board->cpu, follower, context);
}

uint32_t board_register(Board *board, CpuRegister number)
{
    return cpu_register(board->cpu, number);
}

bool board_word(Board *board, uint32_t address, uint32_t *word)
{
    return banks_read_word(board->banks, address, word) ||
           cpu_read_private(board->cpu, address, word);
}

bool board_read(Board *board, uint32_t address, void *bytes, uint32_t size)
{
    const uint8_t *memory = banks_at(board->banks, address, size);
    if (memory)
        memcpy(bytes, memory, size);
    return memory != NULL;
}

bool board_is_named(Board *board, uint32_t address, const char *name)
{
    const ProgramSymbol *function = program_function_at(board->program, address);
    if (!function || g_str_equal(function->name, name))
        return true;
    const GArray *symbols = board->program->symbols;
    for (unsigned i = 0; i < symbols->len; i++) {
        const ProgramSymbol *alias = &g_array_index(symbols, ProgramSymbol, i);
        if (alias->address == function->address && g_str_equal(alias->name, name))
            return true;
    }
    return false;
}

const GArray *board_true_stack(Board *board)
{
    const GArray *shadow = cpu_true_stack(board->cpu);
    g_array_set_size(board->frames, shadow->len);
    for (size_t i = 0; i < shadow->len; i++) {
        const ShadowFrame *frame = &g_array_index(shadow, ShadowFrame, i);
        g_array_index(board->frames, TrueFrame, i) =
            (TrueFrame){ frame->address, frame->sp, frame->is_pc, frame->exception };
    }
    return board->frames;
}
