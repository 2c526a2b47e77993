#include "sample/crash/backtrace.h"

#include "arm/debug_registers.h"
#include "sample/crash/dump_memory.h"
#include "sample/crash/faults.h"
#include "sample/crash/lockup.h"
#include "sample/crash/overflow.h"
#include "sample/handlers.h"
#include "sample/planner/sampler.h"
#include "sample/tasks.h"
#include "target/memory.h"

static const RegisterSet BANKED_REGISTERS = ~(REGISTER_BIT(CPU_MSP_NS) - 1);

/* How far above a stack pointer a dump goes: in known RAM, and where the end of RAM is unknown. */
enum { MAX_STACK_BYTES = 16 * 1024, BLOCK_BYTES = 1024 };

static bool read_banked_registers(Target *target, Dump *dump, GError **error)
{
    uint32_t features;
    bool readable;
    if (!target_read_word(target, ID_PFR1, &features, &readable, error))
        return false;
    if (!readable || !(features & ID_PFR1_SECURITY))
        return true;
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    snapshot->registers = dump->registers;
    Plan plan = { .registers = registers_named() & BANKED_REGISTERS };
    Outcome outcome = { 0 };
    if (!target->ops->snapshot(target, &plan, snapshot, &outcome, error))
        return false;
    if (outcome.result == PLAN_DONE)
        dump->registers = snapshot->registers;
    return true;
}

/* A stack pointer that is not `in_use` may hold anything, so it counts only inside known RAM. */
static bool read_stack(Target *target, const Image *image, uint32_t sp, bool in_use, Dump *dump,
                       GError **error)
{
    uint64_t start = sp & ~3u;
    const Range *ram = image ? image_ram_at(image, sp) : NULL;
    const uint64_t first_device = 0x40000000, first_external_ram = 0x60000000,
                   first_external_device = 0xA0000000;
    bool may_be_ram =
        start < first_device || (start >= first_external_ram && start < first_external_device);
    if (!ram && !(in_use && may_be_ram))
        return true;
    uint64_t end = ram ? MIN(start + MAX_STACK_BYTES, range_end(*ram)) & ~3ull
                       : (start / BLOCK_BYTES + 1) * BLOCK_BYTES;
    return dump_read_range(target, start, end, dump, error);
}

static bool read_stacks(Target *target, const Image *image, Backtrace *backtrace, GError **error)
{
    static const CpuRegister pointers[] = { CPU_SP,     CPU_MSP,   CPU_PSP,  CPU_MSP_NS,
                                            CPU_PSP_NS, CPU_MSP_S, CPU_PSP_S };
    Dump *dump = backtrace->dump;
    for (const CpuRegister *sp = pointers; sp < pointers + G_N_ELEMENTS(pointers); sp++)
        if (registers_has(&dump->registers, *sp) &&
            !read_stack(target, image, dump->registers.value[*sp], *sp == CPU_SP, dump, error))
            return false;
    for (size_t i = 0; i < backtrace->stack.depth; i++) {
        uint32_t sp = backtrace->stack.frames[i].sp;
        if (sp && !dump_holds(dump, sp) && !read_stack(target, image, sp, false, dump, error))
            return false;
    }
    return true;
}

/* Keeps what the walk read beyond the dump's other regions, so that the dump gives the same walk.
 */
static void keep_walked_words(const Snapshot *snapshot, Dump *dump)
{
    const uint32_t *words = snapshot->words;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        Span span = snapshot->spans[i];
        g_autofree uint32_t *held = g_new(uint32_t, span.count);
        if (!dump_words(dump, span, held))
            dump_add(dump, span.address, g_bytes_new(words, 4 * span.count));
        words += span.count;
    }
}

static bool has_lost_pc(const Backtrace *backtrace)
{
    return is_lockup_address(backtrace->dump->registers.value[CPU_PC]);
}

static bool read_halted_core(Target *target, const Sample *sample, const BacktraceOptions *options,
                             Backtrace *backtrace, GError **error)
{
    Dump *dump = backtrace->dump;
    dump->registers = sample->snapshot.registers;
    dump->state = has_lost_pc(backtrace) ? CORE_LOCKED_UP : sample->found;
    dump->elf_id = options->image ? g_strdup(image_file(options->image, 0)->identity) : NULL;
    backtrace->stack = sample->stack;
    if ((options->whole_stacks || has_lost_pc(backtrace)) &&
        !(read_banked_registers(target, dump, error) &&
          read_stacks(target, options->image, backtrace, error)))
        return false;
    bool in_handler = registers_in_handler(&dump->registers);
    if ((options->whole_stacks || in_handler || dump->state == CORE_LOCKED_UP) &&
        !faults_read_registers(target, dump, error))
        return false;
    keep_walked_words(&sample->snapshot, dump);
    return true;
}

/* The kernel's current task joins the dump, so that the dump gives the same stack. */
static bool leave_out_last_task(Target *target, const Rtos *rtos, Backtrace *backtrace,
                                GError **error)
{
    Dump *dump = backtrace->dump;
    if (!rtos || !rtos->idles_in_pendsv || !registers_in_handler(&dump->registers))
        return true;
    if (!dump_holds(dump, rtos->current) &&
        !dump_read_range(target, rtos->current, rtos->current + 4, dump, error))
        return false;
    uint32_t current;
    if (dump_words(dump, (Span){ rtos->current, 1 }, &current))
        stack_end_at_idle_handler(&backtrace->stack, rtos, current);
    return true;
}

/* A vector table that has moved joins the dump, so that the dump gives the same names. */
static bool restore_handlers(Target *target, const BacktraceOptions *options, Backtrace *backtrace,
                             GError **error)
{
    g_autoptr(Handlers) handlers = handlers_new(options->image, options->unwinder, target);
    const Stack *whole =
        handlers_restore(handlers, &backtrace->stack, &backtrace->dump->registers, error);
    if (whole && whole != &backtrace->stack)
        backtrace->stack = *whole;
    Span table;
    const uint32_t *vectors = handlers_moved_table(handlers, &table);
    if (vectors && !dump_holds(backtrace->dump, table.address))
        dump_add(backtrace->dump, table.address, g_bytes_new(vectors, 4 * table.count));
    return whole;
}

bool backtrace_try(Target *target, const BacktraceOptions *options, Backtrace **result,
                   GError **error)
{
    *result = NULL;
    g_autoptr(Sampler) sampler =
        sampler_new(target, options->image, options->unwinder, options->unwind);
    sampler_also_read_registers(sampler, registers_named() & ~BANKED_REGISTERS);
    g_autoptr(Backtrace) backtrace = g_new0(Backtrace, 1);
    backtrace->dump = dump_new();
    g_autofree char *warning = NULL;
    g_autoptr(Rtos) rtos = rtos_detect(options->image, &warning);
    const Sample *sample = sampler_hold(sampler, error);
    if (!sample || sample->failed)
        return sample;
    if (!read_halted_core(target, sample, options, backtrace, error) ||
        !leave_out_last_task(target, rtos, backtrace, error))
        return false;
    if (has_lost_pc(backtrace))
        lockup_recover(backtrace, options);
    if (options->hook.read && !options->hook.read(options->hook.data, backtrace, error))
        return false;
    /* A core that is in good health need not wait for the kernel to be asked. */
    bool is_healthy = stack_is_complete(&backtrace->stack) &&
                      !faults_are_active(backtrace->dump, &backtrace->stack);
    if ((!is_healthy && !overflow_examine(target, rtos, options, backtrace, error)) ||
        (sample->found != CORE_HALTED && !target->ops->resume(target, error)) ||
        (is_healthy && !overflow_examine(target, rtos, options, backtrace, error)) ||
        (!has_lost_pc(backtrace) && !restore_handlers(target, options, backtrace, error)))
        return false;
    backtrace->last_words =
        last_words_read(target, options->image, &backtrace->stack, &backtrace->dump->registers,
                        core_is_stopped(backtrace->dump->state));
    *result = g_steal_pointer(&backtrace);
    return true;
}

Backtrace *backtrace_take(Target *target, const BacktraceOptions *options, GError **error)
{
    Backtrace *backtrace;
    if (!backtrace_try(target, options, &backtrace, error) || backtrace)
        return backtrace;
    if (target->ended)
        error_set(error, FAILURE_TARGET, "there is no stack to show: %s", target->ended);
    else
        error_set(error, FAILURE_TARGET,
                  "every attempt to read the stack met a link error or a reset\n"
                  "hint: check the wiring and the power, or try a lower --speed");
    return NULL;
}

void backtrace_free(Backtrace *backtrace)
{
    last_words_clear(&backtrace->last_words);
    dump_free(backtrace->dump);
    g_free(backtrace);
}
