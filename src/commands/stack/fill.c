#include "commands/stack/fill.h"

#include "commands/stack/window.h"
#include "elf/symbols.h"
#include "fpprof.h"
#include "target/memory.h"

enum { SCAN_WORDS = 128, SPARED_WORDS = FILL_SPARED_BYTES / 4, LONGEST_CANARY = 64 };

/* FreeRTOS's, cortex-m-rt's and Zephyr's. */
static bool is_firmware_pattern(uint32_t pattern)
{
    return pattern == 0xA5A5A5A5 || pattern == 0xCCCCCCCC || pattern == 0xAAAAAAAA;
}

bool fill_scan(Target *target, Fill fill, uint32_t *end, GError **error)
{
    for (*end = fill.low; *end < fill.high;) {
        uint32_t words[SCAN_WORDS];
        Span span = { *end, MIN(SCAN_WORDS, (fill.high - *end + 3) / 4) };
        bool readable;
        if (!target->ops->read(target, span, words, &readable, error))
            return false;
        if (!readable) {
            *end = 0;
            return true;
        }
        for (uint32_t i = 0; i < span.count; i++, *end += 4)
            if (words[i] != fill.pattern)
                return true;
    }
    return true;
}

/* A run of another value that goes on below the stack may be a buffer that overflowed it. */
static bool is_deliberate(Target *target, const Mark *mark, uint32_t pattern, uint32_t usual,
                          bool *deliberate, GError **error)
{
    *deliberate =
        pattern == usual || pattern == FPPROF_PAINT_PATTERN || is_firmware_pattern(pattern);
    if (*deliberate || pattern == 0)
        return true;
    uint32_t below = 0;
    bool readable;
    if (!target_read_word(target, mark->low - 4, &below, &readable, error))
        return false;
    *deliberate = below != pattern;
    return true;
}

/* Firmware fills a stack from its very end. Our paint spares that end, or else it runs on below the
 * stack because it was made for a larger one. */
static bool is_leftover(Target *target, const Mark *mark, Fill found, uint32_t usual,
                        bool *leftover, GError **error)
{
    uint32_t below = 0;
    bool is_ours = found.pattern == usual || found.pattern == FPPROF_PAINT_PATTERN;
    bool readable;
    if (is_ours && found.low == mark->low &&
        !target_read_word(target, mark->low - 4, &below, &readable, error))
        return false;
    *leftover =
        (is_ours && below == found.pattern) || (found.low == mark->low + FILL_SPARED_BYTES &&
                                                (is_ours || !is_firmware_pattern(found.pattern)));
    return true;
}

bool fill_find(Target *target, Mark *mark, uint32_t usual_pattern, GError **error)
{
    uint32_t bottom[SPARED_WORDS + 1] = { 0 };
    bool readable;
    if (!target_read_bytes(target, mark->low, bottom, sizeof bottom, &readable, error))
        return false;
    if (!readable) {
        mark_bar(mark, "the target has no memory at 0x%08x", mark->low);
        return true;
    }
    uint32_t start = mark->low + FILL_SPARED_BYTES;
    Fill run = { FILL_FOUND, bottom[SPARED_WORDS], start, .high = mark->low + LONGEST_CANARY + 4 };
    uint32_t end = start;
    bool deliberate;
    if (!is_deliberate(target, mark, run.pattern, usual_pattern, &deliberate, error) ||
        (deliberate && !fill_scan(target, run, &end, error)))
        return false;
    if (end < run.high) {
        bool is_canary = end > start && bottom[SPARED_WORDS - 1] == run.pattern;
        start = is_canary ? end : start;
        mark->fill = (Fill){ FILL_NONE, usual_pattern, start, .high = start };
        return true;
    }
    for (size_t i = SPARED_WORDS; i-- > 0 && bottom[i] == run.pattern;)
        run.low -= 4;
    run.high = mark->high ? mark->high : mark->task.stack_high;
    mark->fill = run;
    return is_leftover(target, mark, run, usual_pattern, &mark->fill.is_leftover, error);
}

bool fill_find_window(Target *target, Mark *mark, uint32_t pattern, GError **error)
{
    for (int64_t size = WINDOW_MIN_BYTES; 2 * size < mark_size(mark); size *= 2) {
        Fill window = { FILL_FOUND, pattern, mark->high - size, mark->high, true, true };
        uint32_t word = 0;
        bool readable;
        if (!target_read_word(target, window.low, &word, &readable, error))
            return false;
        if (readable && word == pattern)
            mark->fill = window;
    }
    return true;
}

bool fill_find_stub(Target *target, const Image *image, Mark *mark, GError **error)
{
    const Symbol *symbol = image ? image_find_symbol(image, "fpprof_paint") : NULL;
    FpprofPaint paint = { 0 };
    bool readable;
    if (symbol &&
        !target_read_bytes(target, symbol->range.address, &paint, sizeof paint, &readable, error))
        return false;
    if (paint.version != FPPROF_PAINT_VERSION || paint.low % 4 || paint.low >= paint.high ||
        !mark_holds(mark, paint.high) || paint.high - paint.low > MARK_MAX_BYTES)
        return true;
    /* A larger region asks how far the stack goes beyond what was filled. */
    if (mark->kind == MARK_REGION && paint.low > mark->low + FILL_SPARED_BYTES)
        return true;
    /* FPPROF_STACK_LIMIT may have told the firmware what the linker does not tell. */
    if (!mark->low) {
        mark->low = paint.low;
        mark->is_barred = false;
    }
    mark->fill = (Fill){ FILL_FOUND, paint.pattern, MAX(paint.low, mark->low), .high = paint.high };
    return true;
}
