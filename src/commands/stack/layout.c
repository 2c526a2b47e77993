#include "commands/stack/layout.h"

#include "elf/main_stacks.h"
#include "elf/symbols.h"

void layout_add_main_stacks(const Image *image, GPtrArray *usages)
{
    MainStack stacks[MAX_MAIN_STACKS];
    size_t count = main_stacks_find(image, stacks);
    for (const MainStack *stack = stacks; stack < stacks + count; stack++) {
        StackUsage *usage = stack_usage_new(stack->name, STACK_MAIN, stack->low, stack->high);
        g_ptr_array_add(usages, usage);
        if (!stack->low) {
            stack_usage_exclude(usage,
                                "no linker symbol says where it ends; name it with --region");
        } else if (!main_stack_is_in_one_memory(image, *stack)) {
            stack_usage_exclude(usage,
                                "its ends, 0x%08x and 0x%08x, seem to lie in different memories; "
                                "name it with --region",
                                usage->low, usage->high);
            usage->low = 0;
        }
    }
}

static bool overlaps(Range range, const StackUsage *usage)
{
    return range.size && range.address < usage->high && range_end(range) > usage->low;
}

void layout_check_neighbours(const Image *image, StackUsage *usage)
{
    size_t count = 0;
    const Symbol *symbols = image ? image_symbols(image, &count) : NULL;
    for (const Symbol *symbol = symbols; count-- > 0; symbol++) {
        bool is_container = !symbol->is_function && range_contains(symbol->range, usage->low) &&
                            range_contains(symbol->range, usage->high - 1);
        /* TI's run-time library marks the low end with a variable that it never uses. */
        is_container |=
            symbol->range.address == usage->low && g_str_equal(symbol->raw_name, "__stack");
        /* A bootloader's variables are dead once the firmware runs. */
        if (symbol->file == 0 && !is_container && overlaps(symbol->range, usage)) {
            stack_usage_exclude(usage, "%s lies in it, at 0x%08x", symbol_name(image, symbol),
                                symbol->range.address);
            return;
        }
    }
}

static const char *const START_NAMES[] = { "__sheap", "__HeapBase", "__heap_start",
                                           "__end__", "_end",       "end",
                                           NULL };
static const char *const LIMIT_NAMES[] = { "__HeapLimit", "__heap_end", "__eheap", NULL };
/* In STM32Cube's sbrk, in newlib's and pico-sdk's, and in picolibc's. */
static const char *const BREAK_NAMES[] = { "__sbrk_heap_end", "heap_end", "brk", NULL };

static uint32_t first_address(const Image *image, const char *const *names)
{
    for (; *names; names++) {
        const Symbol *symbol = image_find_symbol(image, *names);
        if (symbol && symbol->file == 0 && symbol->range.size == 0)
            return symbol->range.address;
    }
    return 0;
}

/* Compilers name a function's static variable heap_end.0 or _sbrk.heap_end. */
static bool is_break(const Symbol *symbol)
{
    g_auto(GStrv) parts = g_strsplit(symbol->raw_name, ".", 3);
    for (char **part = parts; *part; part++)
        if (g_strv_contains(BREAK_NAMES, *part))
            return true;
    return false;
}

/* Optimisation may leave no more of a Rust allocator than its state, which is HEAP by custom. */
static bool shows_allocator(const Symbol *symbol)
{
    static const char *const signs[] = { "sbrk", "malloc", "_alloc", "5alloc", "4HEAP" };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (symbol->range.size && strstr(symbol->raw_name, signs[i]))
            return true;
    return false;
}

Heap heap_find(const Image *image)
{
    Heap heap = { 0 };
    bool allocates = false;
    size_t count = 0;
    const Symbol *symbols = image ? image_symbols(image, &count) : NULL;
    for (const Symbol *symbol = symbols; count-- > 0; symbol++) {
        allocates |= shows_allocator(symbol);
        if (!symbol->is_function && symbol->range.size == 4 && is_break(symbol))
            heap.break_variable = symbol->range.address;
    }
    uint32_t start = allocates || heap.break_variable ? first_address(image, START_NAMES) : 0;
    if (!start)
        return (Heap){ 0 };
    uint32_t limit = first_address(image, LIMIT_NAMES);
    const Symbol *reserve = image_find_symbol(image, "_Min_Heap_Size");
    /* With no limit it takes at least its first word, and so excludes a stack that ends there. */
    uint32_t size = limit >= start ? limit - start : reserve ? reserve->range.address : 4;
    heap.range = (Range){ start, size };
    return heap;
}

bool heap_check(const Heap *heap, Target *target, StackUsage *usage, GError **error)
{
    uint32_t start = heap->range.address;
    /* A task's stack may well have been allocated from it. */
    if (!start || start >= usage->high || usage->task.state != TASK_INVALID)
        return true;
    uint32_t end;
    if (!rtos_read_word(target, heap->break_variable, &end, error))
        return false;
    if (end > usage->low && end > start)
        stack_usage_exclude(usage, "the heap has grown into it, as far as 0x%08x", end);
    else if (heap->range.size && (uint64_t)start + heap->range.size > usage->low)
        stack_usage_exclude(
            usage,
            "it shares its memory with the heap, which starts at 0x%08x; name the part "
            "that is only stack with --region",
            start);
    return true;
}
