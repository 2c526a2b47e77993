#include "report.h"

#include "chip/bus.h"
#include "cpu/give_up.h"

#define INTEGER(value) ((json_int_t)(value))

static const char *const state_names[] = {
    [CPU_RUNNING] = "running",
    [CPU_SLEEPING] = "sleeping",
    [CPU_HALTED] = "halted",
    [CPU_LOCKED_UP] = "locked up",
};

static void set_integer(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer(INTEGER(value)));
}

static void add_core_registers(json_t *registers, const Core *core)
{
    static const struct {
        const char *name;
        uint32_t address, mask;
    } kept[] = {
        { "DHCSR", DHCSR, 0xFFFF },
        { "DEMCR", 0xE000EDFC, UINT32_MAX },
        { "DWT_CTRL", 0xE0001000, UINT32_MAX },
        { "FP_CTRL", 0xE0002000, UINT32_MAX },
        { "FP_COMP0", 0xE0002008, UINT32_MAX },
        { "FP_COMP1", 0xE000200C, UINT32_MAX },
        { "FP_COMP2", 0xE0002010, UINT32_MAX },
        { "FP_COMP3", 0xE0002014, UINT32_MAX },
        { "FP_COMP4", 0xE0002018, UINT32_MAX },
        { "FP_COMP5", 0xE000201C, UINT32_MAX },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        g_autofree char *key = g_strdup_printf("core%u.%s", core->index, kept[i].name);
        set_integer(registers, key, cpu_peek_private(core->cpu, kept[i].address) & kept[i].mask);
    }
}

json_t *report_debug_registers(Chip *chip)
{
    json_t *registers = json_object();
    for (unsigned i = 0; i < chip->core_count; i++)
        add_core_registers(registers, &chip->cores[i]);
    for (unsigned i = 0; i < MAX_VENDOR_REGISTERS && chip->model->registers[i].address; i++) {
        g_autofree char *key = g_strdup_printf("0x%08x", chip->model->registers[i].address);
        set_integer(registers, key, chip->vendor_values[i]);
    }
    return registers;
}

static json_t *describe_frames(const GArray *frames, const Program *program)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < frames->len; i++) {
        const ShadowFrame *frame = &g_array_index(frames, ShadowFrame, i);
        const ProgramSymbol *function =
            program_function_at(program, frame->address - !frame->is_pc);
        json_array_append_new(
            list, json_pack("{sI ss? sI sb si}", "address", INTEGER(frame->address), "function",
                            function ? function->name : NULL, "sp", INTEGER(frame->sp), "is_pc",
                            frame->is_pc, "exception", frame->exception));
    }
    return list;
}

static json_t *describe_stack(const TrueStack *stack, const Program *program)
{
    return json_pack("{si sI so}", "core", stack->core, "cycle", INTEGER(stack->cycle), "stack",
                     describe_frames(stack->frames, program));
}

static void add_traffic(json_t *object, Traffic traffic, Timing timing)
{
    set_integer(object, "waits", traffic.waits);
    set_integer(object, "packets", traffic.packets);
    set_integer(object, "transfers", traffic.transfers);
    json_object_set_new(object, "microseconds", json_real(timing_microseconds(timing, traffic)));
}

static json_t *describe_halts(const Record *record, const Program *program, Timing timing)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < record->halts->len; i++) {
        const Halt *halt = &g_array_index(record->halts, Halt, i);
        json_t *object = describe_stack(&halt->stack, program);
        json_object_update_new(object,
                               json_pack("{sb ss sb}", "requested", halt->requested, "interrupted",
                                         state_names[halt->interrupted], "resumed", halt->resumed));
        Traffic spent = { halt->last.waits - halt->first.waits,
                          halt->last.packets - halt->first.packets,
                          halt->last.transfers - halt->first.transfers };
        add_traffic(object, spent, timing);
        json_object_set_new(object, "waits_before", json_integer(halt->first.waits));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *describe_entries(const Record *record, const Program *program)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < record->entries->len; i++)
        json_array_append_new(
            list, describe_stack(&g_array_index(record->entries, TrueStack, i), program));
    return list;
}

static json_t *describe_writes(const Record *record)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < record->writes->len; i++) {
        const DebuggerWrite *write = &g_array_index(record->writes, DebuggerWrite, i);
        json_array_append_new(
            list, json_pack("{si sI sI sI sI sI ss}", "core", write->core, "address",
                            INTEGER(write->address), "value", INTEGER(write->value), "lanes",
                            INTEGER(write->lanes), "msp", INTEGER(write->msp), "psp",
                            INTEGER(write->psp), "state", state_names[write->state]));
    }
    return list;
}

static json_t *describe_functions(const Core *core, const Program *program)
{
    json_t *functions = json_object();
    const ShadowCounts *counts = cpu_true_counts(core->cpu);
    for (unsigned i = 0; i < program->functions->len; i++) {
        if (counts[i].instructions)
            json_object_set_new(functions, g_array_index(program->functions, ProgramSymbol, i).name,
                                json_pack("{sI sI}", "calls", INTEGER(counts[i].calls),
                                          "instructions", INTEGER(counts[i].instructions)));
    }
    return functions;
}

static json_t *describe_cores(const Chip *chip, const Program *program)
{
    json_t *list = json_array();
    for (const Core *core = chip->cores; core < chip->cores + chip->core_count; core++)
        json_array_append_new(list, json_pack("{ss sI sI so so}", "state",
                                              state_names[cpu_state(core->cpu)], "cycles",
                                              INTEGER(cpu_cycles(core->cpu)), "cycles_asleep",
                                              INTEGER(cpu_cycles_asleep(core->cpu)), "stack",
                                              describe_frames(cpu_true_stack(core->cpu), program),
                                              "functions", describe_functions(core, program)));
    return list;
}

static json_t *describe_watched(const Banks *banks)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < banks->watched->len; i++) {
        const WatchedRange *range = &g_array_index(banks->watched, WatchedRange, i);
        uint32_t end = range->start + range->size;
        json_array_append_new(
            list, json_pack("{sI sI sI sI}", "start", INTEGER(range->start), "size",
                            INTEGER(range->size), "used", INTEGER(end - range->lowest_write),
                            "used_since_paint", INTEGER(end - range->lowest_since_paint)));
    }
    return list;
}

static json_t *describe_misconduct(const Board *board)
{
    const Record *record = board->record;
    json_t *violations = json_array(), *stray_reads = json_array();
    for (unsigned i = 0; i < record->violations->len; i++)
        json_array_append_new(violations, json_string(record->violations->pdata[i]));
    for (unsigned i = 0; i < record->stray_reads->len; i++)
        json_array_append_new(stray_reads,
                              json_integer(g_array_index(record->stray_reads, uint32_t, i)));
    return json_pack("{so so}", "violations", violations, "stray_reads", stray_reads);
}

static unsigned count_injected(const Board *board)
{
    unsigned count = 0;
    for (unsigned i = 0; i < board->faults->len; i++)
        count += g_array_index(board->faults, Fault, i).injected;
    return count;
}

void report_write(const char *path, Board *board, const Program *program, const UsbDevice *device,
                  json_t *registers_before)
{
    const Record *record = board->record;
    Timing timing = device ? device->probe->kind->timing(device->probe) : (Timing){ 0, 0, 0 };
    json_t *report = describe_misconduct(board);
    add_traffic(report, record->traffic, timing);
    set_integer(report, "resets", record->resets);
    set_integer(report, "register_writes", record->register_writes);
    set_integer(report, "pc_reads", record->pc_reads);
    set_integer(report, "hasty_aborts", record->hasty_aborts);
    set_integer(report, "faults_injected", count_injected(board));
    set_integer(report, "khz", device ? device->probe->khz : 0);
    set_integer(report, "ctrl_stat",
                board->wire.ports[0].ctrl_stat | board->wire.ports[1].ctrl_stat);
    json_object_set_new(report, "kernel_driver", json_boolean(device && device->has_kernel_driver));
    json_object_set_new(report, "registers_before", registers_before);
    json_object_set_new(report, "registers_after", report_debug_registers(board->chip));
    json_object_set_new(report, "cores", describe_cores(board->chip, program));
    json_object_set_new(report, "watched", describe_watched(board->chip->banks));
    json_object_set_new(report, "writes", describe_writes(record));
    json_object_set_new(report, "halts", describe_halts(record, program, timing));
    json_object_set_new(report, "entries", describe_entries(record, program));
    if (json_dump_file(report, path, JSON_COMPACT | JSON_REAL_PRECISION(12)) != 0)
        give_up("cannot write %s", path);
    json_decref(report);
}
