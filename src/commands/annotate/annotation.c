#include "commands/annotate/annotation.h"

#include "elf/code.h"
#include "profile/namesakes.h"
#include "profile/origin.h"

/* The innermost of `frames` that is written in the function at `index`: it or one of its closures.
 */
static size_t find_written(const SourceFrame *frames, size_t index)
{
    size_t inner = 0;
    while (inner < index && !(frames[inner].function &&
                              is_closure_of(frames[inner].function, frames[index].function)))
        inner++;
    return inner;
}

static ProfileFrame function_at(const Image *image, uint32_t address, const char *name,
                                size_t level)
{
    return (ProfileFrame){ .name = name, .definition = image_definition_at(image, address, level) };
}

/* False if the code at `address` is no part of `function`. */
static bool locate(const Image *image, uint32_t address, const ProfileFrame *function,
                   AnnotatedInstruction *instruction)
{
    SourceFrame frames[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(image, address, frames);
    for (size_t i = 0; i < count; i++) {
        ProfileFrame frame = function_at(image, address, frames[i].function, count - 1 - i);
        if (!frames_share_function(&frame, function))
            continue;
        size_t written = find_written(frames, i);
        *instruction = (AnnotatedInstruction){
            .host = image_function_at(image, address),
            .source = frames[written],
            .inlined = written > 0 ? function_at(image, address, frames[0].function, count - 1)
                                   : (ProfileFrame){ 0 }
        };
        return instruction->host != NULL;
    }
    return false;
}

static int compare_addresses(gconstpointer left, gconstpointer right)
{
    uint32_t a = (*(const Symbol *const *)left)->range.address;
    uint32_t b = (*(const Symbol *const *)right)->range.address;
    return (a > b) - (a < b);
}

static GPtrArray *find_hosts(const Image *image, const PcCounts *counts,
                             const ProfileFrame *function)
{
    GPtrArray *hosts = g_ptr_array_new();
    g_autoptr(GList) sampled = pc_counts_list(counts);
    for (const GList *item = sampled; item; item = item->next) {
        AnnotatedInstruction instruction;
        if (locate(image, ((const PcCount *)item->data)->address, function, &instruction) &&
            !g_ptr_array_find(hosts, instruction.host, NULL))
            g_ptr_array_add(hosts, (void *)(uintptr_t)instruction.host);
    }
    g_ptr_array_sort(hosts, compare_addresses);
    return hosts;
}

static void add_host(Annotation *annotation, const Image *image, const PcCounts *counts,
                     const Symbol *host)
{
    for (Sweep sweep = sweep_new(image, host->range); sweep_next(&sweep);) {
        AnnotatedInstruction instruction;
        if (!locate(image, sweep.address, annotation->function, &instruction) ||
            instruction.host != host)
            continue;
        instruction.count =
            pc_counts_in(counts, (Range){ sweep.address, sweep.instruction.length });
        annotation->self += instruction.count.self;
        annotation->callees += instruction.count.callees;
        g_array_append_val(annotation->instructions, instruction);
    }
}

Annotation annotation_new(const Image *image, const PcCounts *counts, const ProfileFrame *function)
{
    Annotation annotation = { .function = function,
                              .hosts = find_hosts(image, counts, function),
                              .instructions =
                                  g_array_new(FALSE, FALSE, sizeof(AnnotatedInstruction)) };
    for (guint i = 0; i < annotation.hosts->len; i++)
        add_host(&annotation, image, counts, annotation.hosts->pdata[i]);
    return annotation;
}

void annotation_clear(Annotation *annotation)
{
    g_ptr_array_unref(annotation->hosts);
    g_array_unref(annotation->instructions);
}
