#include "target/memory.h"

#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

bool target_read_word(Target *target, uint32_t address, uint32_t *word, bool *readable,
                      GError **error)
{
    return target_read_bytes(target, address, word, sizeof *word, readable, error);
}

bool target_read_bytes(Target *target, uint32_t address, void *bytes, uint32_t size, bool *readable,
                       GError **error)
{
    *readable = (uint64_t)address + size <= (uint64_t)UINT32_MAX + 1;
    if (size == 0 || !*readable)
        return true;
    Span span = span_covering(address, size);
    g_autofree uint32_t *words = g_new(uint32_t, span.count);
    if (!target->ops->read(target, span, words, readable, error))
        return false;
    if (*readable)
        memcpy(bytes, (const uint8_t *)words + address % 4, size);
    return true;
}

bool target_read_spans(Target *target, const Span *spans, size_t count, uint32_t *words,
                       bool *readable, GError **error)
{
    if (target->ops->read_spans && count > 0)
        return target->ops->read_spans(target, spans, count, words, readable, error);
    *readable = true;
    for (size_t i = 0; i < count && *readable; words += spans[i++].count)
        if (!target->ops->read(target, spans[i], words, readable, error))
            return false;
    return true;
}

bool target_is_asleep(Target *target)
{
    CoreState state;
    return target->ops->state(target, &state, NULL) && state == CORE_SLEEPING;
}

bool target_write_word(Target *target, uint32_t address, uint32_t word, GError **error)
{
    return target->ops->write(target, (Span){ address, 1 }, &word, error);
}

bool target_write_bytes(Target *target, uint32_t address, const void *bytes, uint32_t size,
                        GError **error)
{
    if (size == 0)
        return true;
    Span span = span_covering(address, size);
    g_autofree uint32_t *words = g_new(uint32_t, span.count);
    bool readable;
    if (!target->ops->read(target, span, words, &readable, error))
        return false;
    if (!readable)
        return fail(error, FAILURE_TARGET, "the target has no memory at 0x%08x", address);
    memcpy((uint8_t *)words + address % 4, bytes, size);
    return target->ops->write(target, span, words, error);
}
