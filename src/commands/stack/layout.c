#include "commands/stack/layout.h"

#include "elf/symbols.h"

typedef struct {
    const char *top;
    const char *bottom; /* or NULL, with */
    const char *size;
} Convention;

/* The first that fits counts. */
static const Convention CONVENTIONS[] = {
    { "__StackTop", "__StackBottom", NULL }, /* pico-sdk, whose __StackLimit ends the heap */
    { "__StackTop", "__StackLimit", NULL },  /* CMSIS */
    { "_estack", NULL, "_Min_Stack_Size" },  /* STM32Cube */
    { "_stack_start", "_stack_end", NULL },  /* cortex-m-rt */
    { "_stack_start", "__sheap", NULL },     /* its versions without _stack_end */
    { "STACK$$Limit", "STACK$$Base", NULL }, /* Keil */
    { "Image$$ARM_LIB_STACK$$ZI$$Limit", "Image$$ARM_LIB_STACK$$ZI$$Base", NULL },
    { "CSTACK$$Limit", "CSTACK$$Base", NULL },    /* IAR */
    { "_estack", "_sstack", NULL },               /* Microchip */
    { "_vStackTop", "_vStackBase", NULL },        /* MCUXpresso */
    { "__STACK_END", "__stack", NULL },           /* TI */
    { "__stack", NULL, "__stack_size" },          /* picolibc */
    { "__stack_end__", "__stack_start__", NULL }, /* SEGGER */
};

static const Convention PICO_SECOND_CORE = { "__StackOneTop", "__StackOneBottom", NULL };

static uint32_t value_of(const Image *image, const char *name)
{
    const Symbol *symbol = name ? image_find_symbol(image, name) : NULL;
    return symbol && symbol->file == 0 ? symbol->range.address : 0;
}

static StackUsage *follow(const Image *image, const Convention *convention, const char *name)
{
    uint32_t top = value_of(image, convention->top);
    uint32_t size = value_of(image, convention->size);
    uint32_t low = size ? top - size : value_of(image, convention->bottom);
    low = (low + 3) & ~3u;
    top &= ~3u;
    return low && low < top ? stack_usage_new(name, STACK_MAIN, low, top) : NULL;
}

/* A stack that was moved to another RAM may leave its low end's symbol behind. */
static bool is_in_one_memory(const Image *image, const StackUsage *usage)
{
    const Range *ram = image_ram_at(image, usage->high - 1);
    return usage->high - usage->low <= STACK_USAGE_MAX_BYTES &&
           (!ram || range_contains(*ram, usage->low));
}

/* Zephyr's stacks are arrays. */
static StackUsage *follow_array(const Image *image, const char *array, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, array);
    if (!symbol || symbol->is_function || !symbol->range.address || !symbol->range.size ||
        symbol->range.size > STACK_USAGE_MAX_BYTES ||
        (symbol->range.address | symbol->range.size) % 4 || range_end(symbol->range) > UINT32_MAX)
        return NULL;
    return stack_usage_new(name, STACK_MAIN, symbol->range.address, range_end(symbol->range));
}

/* Older versions of flip-link put the stack below the data, and give no symbol for the start of
 * RAM. Firmware that starts well into its flash may share that RAM with a radio stack. */
static StackUsage *follow_flip_link(const Image *image)
{
    const uint32_t bank_bytes = 1 << 20, max_boot_block = 0x400;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    uint32_t top = value_of(image, "_stack_start") & ~3u;
    uint32_t low = (top - 1) & ~(bank_bytes - 1);
    bool is_flipped = top && low && value_of(image, "__sdata") >= top;
    return is_flipped && vectors && vectors->address % bank_bytes <= max_boot_block
               ? stack_usage_new("main", STACK_MAIN, low, top)
               : NULL;
}

static StackUsage *find_main_stack(const Image *image)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONVENTIONS); i++) {
        StackUsage *usage = follow(image, &CONVENTIONS[i], "main");
        if (usage && !is_in_one_memory(image, usage)) {
            stack_usage_exclude(
                usage,
                "its ends, 0x%08x and 0x%08x, seem to lie in different memories; name "
                "it with --region",
                usage->low, usage->high);
            usage->low = 0;
        }
        if (usage)
            return usage;
    }
    StackUsage *usage = follow_array(image, "z_main_stack", "main");
    if (!usage)
        usage = follow_flip_link(image);
    if (usage)
        return usage;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    usage = stack_usage_new("main", STACK_MAIN, 0, vectors ? vectors->initial_sp & ~3u : 0);
    stack_usage_exclude(usage, "no linker symbol says where it ends; name it with --region");
    return usage;
}

void layout_add_main_stacks(const Image *image, GPtrArray *usages)
{
    g_ptr_array_add(usages, find_main_stack(image));
    StackUsage *others[] = { follow(image, &PICO_SECOND_CORE, "core1"),
                             follow_array(image, "z_interrupt_stacks", "interrupts") };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (others[i])
            g_ptr_array_add(usages, others[i]);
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
