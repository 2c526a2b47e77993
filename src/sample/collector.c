#include "sample/collector.h"

#include "arm/exception.h"
#include "sample/code_reader.h"

RawSample collector_sample_of(const Collector *collector, const Stack *stack,
                              const Registers *registers)
{
    bool in_handler = registers_in_handler(registers);
    return (RawSample){
        .exception = in_handler ? registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK : 0,
        .is_handler_root = stack->end == END_INTERRUPT ||
                           (in_handler && !collector->setup.unwind.through_interrupts),
        .argument = stack->argument,
        .extent = stack_is_complete(stack) ? EXTENT_WHOLE : EXTENT_TRUNCATED,
        .depth = stack->depth,
        .frames = stack->frames,
    };
}

bool collector_emit(Collector *collector, RawSample sample, double time, GError **error)
{
    const Cores *cores = collector->setup.cores;
    sample.time = time;
    sample.weight = 1;
    sample.core = collector->setup.core;
    bool is_on_core = sample.state == STATE_RUNNING || sample.state == STATE_ASLEEP;
    sample.is_multicore = is_on_core && cores->count > 1;
    collector->samples += is_on_core;
    /* First, so that a recording that is cut off has the fingerprints of its addresses. */
    bool read = !collector->code_reader || code_reader_read(collector->code_reader, &sample, error);
    /* The crash monitor would take a waiting task's stack for the core's. */
    for (size_t i = 0; i < cores->sink_count && is_on_core; i++)
        cores->sinks[i].add(cores->sinks[i].data, &sample);
    symbolizer_add_sample(collector->setup.symbolizer, &sample);
    return read;
}

bool collectors_start(Collectors *collectors, const Cores *cores, CollectorSetup setup,
                      Profile *profile, CollectorFactory *make, GError **error)
{
    setup.cores = cores;
    setup.symbolizer = collectors->symbolizer = symbolizer_new(setup.image, profile);
    symbolizer_set_rom(setup.symbolizer, setup.rom);
    for (size_t i = 0; i < cores->count; i++) {
        setup.target = cores->core[i].target;
        setup.core = cores->core[i].number;
        Collector *collector = make(&setup, error);
        if (!collector)
            return false;
        if (!setup.image && profile_wants_addresses(profile))
            collector->code_reader = code_reader_new(setup.target, profile);
        collectors->of_core[collectors->count++] = collector;
    }
    return true;
}

bool collectors_close(Collectors *collectors, GError **error)
{
    bool closed = true;
    while (collectors->count > 0) {
        g_autoptr(GError) failure = NULL;
        Collector *collector = collectors->of_core[--collectors->count];
        code_reader_free(collector->code_reader);
        closed &= collector->ops->close(collector, &failure);
        error_add(error, failure);
    }
    g_clear_pointer(&collectors->symbolizer, symbolizer_free);
    return closed;
}
