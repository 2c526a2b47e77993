#include "target/dump/dump.h"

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

static bool dump_resume(Target *target, GError **error)
{
    (void)target;
    (void)error;
    return true;
}

static bool dump_state(Target *target, CoreState *state, GError **error)
{
    (void)error;
    *state = dump_of(target)->state;
    return true;
}

static bool dump_read(Target *target, Span span, uint32_t *words, bool *readable, GError **error)
{
    (void)error;
    *readable = dump_words(dump_of(target), span, words);
    return true;
}

static bool refuse_change(Target *target, GError **error)
{
    return fail(error, FAILURE_INPUT, "%s cannot be reset or changed", target->description);
}

static bool dump_write_memory(Target *target, Span span, const uint32_t *words, GError **error)
{
    (void)span;
    (void)words;
    return refuse_change(target, error);
}

static bool dump_write_register(Target *target, CpuRegister number, uint32_t value, GError **error)
{
    (void)number;
    (void)value;
    return refuse_change(target, error);
}

static bool dump_close(Target *target, GError **error)
{
    (void)error;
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
                    .description = g_strdup_printf("the dump %s", path) },
        .dump = dump,
    };
    return &target->target;
}
