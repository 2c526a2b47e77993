#include "target/dump/dump.h"

static void clear_region(void *region)
{
    g_bytes_unref(((DumpRegion *)region)->bytes);
}

Dump *dump_new(void)
{
    Dump *dump = g_new(Dump, 1);
    *dump =
        (Dump){ .state = CORE_HALTED, .regions = g_array_new(FALSE, FALSE, sizeof(DumpRegion)) };
    g_array_set_clear_func(dump->regions, clear_region);
    return dump;
}

void dump_free(Dump *dump)
{
    g_array_unref(dump->regions);
    g_free(dump->elf_id);
    g_free(dump);
}

void dump_add(Dump *dump, uint32_t address, GBytes *bytes)
{
    DumpRegion region = { address, bytes };
    g_array_append_val(dump->regions, region);
}

static bool dump_word(const Dump *dump, uint64_t address, uint32_t *word)
{
    for (size_t i = 0; i < dump->regions->len; i++) {
        const DumpRegion *region = &g_array_index(dump->regions, DumpRegion, i);
        size_t size;
        const uint8_t *bytes = g_bytes_get_data(region->bytes, &size);
        if (address >= region->address && address - region->address + sizeof *word <= size) {
            memcpy(word, bytes + (address - region->address), sizeof *word);
            return true;
        }
    }
    return false;
}

bool dump_words(const Dump *dump, Span span, uint32_t *words)
{
    for (uint64_t i = 0; i < span.count; i++)
        if (!dump_word(dump, span.address + 4 * i, &words[i]))
            return false;
    return true;
}

uint32_t dump_word_or_zero(const Dump *dump, uint32_t address)
{
    uint32_t word;
    return dump_word(dump, address, &word) ? word : 0;
}

typedef struct {
    Target target;
    Dump *dump;
} DumpTarget;

static Dump *dump_of(Target *target)
{
    return ((DumpTarget *)target)->dump;
}

static bool dump_snapshot(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                          GError **error)
{
    snapshot->registers = dump_of(target)->registers;
    outcome->found = dump_of(target)->state;
    return target_read_plan(target, plan, snapshot, outcome, error);
}

static bool dump_resume(Target *target G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool dump_state(Target *target, CoreState *state, GError **error G_GNUC_UNUSED)
{
    *state = dump_of(target)->state;
    return true;
}

static bool dump_read(Target *target, Span span, uint32_t *words, bool *readable,
                      GError **error G_GNUC_UNUSED)
{
    *readable = dump_words(dump_of(target), span, words);
    return true;
}

static bool refuse_change(Target *target, GError **error)
{
    return fail(error, FAILURE_INPUT, "%s cannot be reset or changed", target->description);
}

static bool dump_write_memory(Target *target, Span span G_GNUC_UNUSED,
                              const uint32_t *words G_GNUC_UNUSED, GError **error)
{
    return refuse_change(target, error);
}

static bool dump_write_register(Target *target, CpuRegister number G_GNUC_UNUSED,
                                uint32_t value G_GNUC_UNUSED, GError **error)
{
    return refuse_change(target, error);
}

static bool dump_close(Target *target, GError **error G_GNUC_UNUSED)
{
    dump_free(dump_of(target));
    g_free(target->description);
    g_free(target);
    return true;
}

static const TargetOps DUMP_OPS = {
    .snapshot = dump_snapshot,
    .resume = dump_resume,
    .state = dump_state,
    .read = dump_read,
    .write = dump_write_memory,
    .write_register = dump_write_register,
    .reset = refuse_change,
    .close = dump_close,
};

Target *dump_target_new(Dump *dump, const char *path)
{
    DumpTarget *target = g_new(DumpTarget, 1);
    *target = (DumpTarget){
        .target = { .ops = &DUMP_OPS,
                    .costs.word = 1,
                    .caps.may_have_rom = true,
                    .description = g_strdup_printf("the dump %s", path) },
        .dump = dump,
    };
    return &target->target;
}
