#include "commands/stack/fill.h"

#include "elf/symbols.h"
#include "fpprof.h"
#include "target/memory.h"

enum { SCAN_WORDS = 128, CANARY_WORDS = FILL_CANARY_BYTES / 4, MAX_CANARY_BYTES = 64 };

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
static bool is_deliberate(Target *target, const StackUsage *usage, uint32_t pattern,
                          uint32_t default_pattern, bool *deliberate, GError **error)
{
    *deliberate = pattern == default_pattern || pattern == FPPROF_PAINT_PATTERN ||
                  is_firmware_pattern(pattern);
    if (*deliberate || pattern == 0)
        return true;
    uint32_t below = 0;
    bool readable;
    if (!target_read_word(target, usage->low - 4, &below, &readable, error))
        return false;
    *deliberate = below != pattern;
    return true;
}

/* Firmware fills a stack from its very end. Our paint skips that end, or else it runs on below the
 * stack because it was made for a larger one. */
static bool is_leftover(Target *target, const StackUsage *usage, Fill found,
                        uint32_t default_pattern, bool *leftover, GError **error)
{
    uint32_t below = 0;
    bool is_ours = found.pattern == default_pattern || found.pattern == FPPROF_PAINT_PATTERN;
    bool readable;
    if (is_ours && found.low == usage->low &&
        !target_read_word(target, usage->low - 4, &below, &readable, error))
        return false;
    *leftover =
        (is_ours && below == found.pattern) || (found.low == usage->low + FILL_CANARY_BYTES &&
                                                (is_ours || !is_firmware_pattern(found.pattern)));
    return true;
}

bool fill_find(Target *target, StackUsage *usage, uint32_t default_pattern, GError **error)
{
    uint32_t bottom[CANARY_WORDS + 1] = { 0 };
    bool readable;
    if (!target_read_bytes(target, usage->low, bottom, sizeof bottom, &readable, error))
        return false;
    if (!readable) {
        stack_usage_exclude(usage, "the target has no memory at 0x%08x", usage->low);
        return true;
    }
    uint32_t start = usage->low + FILL_CANARY_BYTES;
    Fill run = { FILL_FOUND, bottom[CANARY_WORDS], start,
                 .high = usage->low + MAX_CANARY_BYTES + 4 };
    uint32_t end = start;
    bool deliberate;
    if (!is_deliberate(target, usage, run.pattern, default_pattern, &deliberate, error) ||
        (deliberate && !fill_scan(target, run, &end, error)))
        return false;
    if (end < run.high) {
        bool is_canary = end > start && bottom[CANARY_WORDS - 1] == run.pattern;
        start = is_canary ? end : start;
        usage->fill = (Fill){ FILL_NONE, default_pattern, start, .high = start };
        return true;
    }
    for (size_t i = CANARY_WORDS; i-- > 0 && bottom[i] == run.pattern;)
        run.low -= 4;
    run.high = usage->high ? usage->high : usage->task.stack_high;
    usage->fill = run;
    return is_leftover(target, usage, run, default_pattern, &usage->fill.is_leftover, error);
}

bool fill_find_window(Target *target, StackUsage *usage, uint32_t pattern, GError **error)
{
    for (int64_t size = WINDOW_MIN_BYTES; 2 * size < stack_usage_size(usage); size *= 2) {
        Fill window = { FILL_FOUND, pattern, usage->high - size, usage->high, true, true };
        uint32_t word = 0;
        bool readable;
        if (!target_read_word(target, window.low, &word, &readable, error))
            return false;
        if (readable && word == pattern)
            usage->fill = window;
    }
    return true;
}

bool fill_find_stub(Target *target, const Image *image, StackUsage *usage, GError **error)
{
    const Symbol *symbol = image ? image_find_symbol(image, "fpprof_paint") : NULL;
    FpprofPaint paint = { 0 };
    bool readable;
    if (symbol &&
        !target_read_bytes(target, symbol->range.address, &paint, sizeof paint, &readable, error))
        return false;
    if (paint.version != FPPROF_PAINT_VERSION || paint.low % 4 || paint.low >= paint.high ||
        !stack_usage_holds(usage, paint.high) || paint.high - paint.low > STACK_USAGE_MAX_BYTES)
        return true;
    /* A larger region asks how far the stack goes beyond what was filled. */
    if (usage->kind == STACK_REGION && paint.low > usage->low + FILL_CANARY_BYTES)
        return true;
    /* FPPROF_STACK_LIMIT may have told the firmware what the linker does not tell. */
    if (!usage->low) {
        usage->low = paint.low;
        usage->is_excluded = false;
    }
    usage->fill =
        (Fill){ FILL_FOUND, paint.pattern, MAX(paint.low, usage->low), .high = paint.high };
    return true;
}

enum { EXCEPTION_FRAME_BYTES = 256, GROWTH = 3 };

/* Between two words that the firmware writes. */
static uint64_t largest_gap(FrameSizes frames)
{
    return (uint64_t)frames.largest + EXCEPTION_FRAME_BYTES;
}

void window_place(StackUsage *usage, uint32_t sp, FrameSizes frames)
{
    uint64_t depth = MAX(usage->high - sp, GROWTH * MAX(stack_usage_used(usage), 0));
    uint64_t size = WINDOW_MIN_BYTES;
    while (size < depth + WINDOW_MIN_BYTES / 2 + 2 * largest_gap(frames))
        size *= 2;
    if (2 * size >= usage->high - usage->low)
        return;
    usage->fill.low = usage->fill.high = usage->high - size;
    usage->fill.is_window = true;
}

uint32_t window_edge(Fill fill, FrameSizes frames)
{
    return MIN(fill.low + largest_gap(frames), fill.high);
}
