#include "elf/main_stacks.h"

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

static bool follow(const Image *image, const Convention *convention, MainStack *stack)
{
    uint32_t top = value_of(image, convention->top);
    uint32_t size = value_of(image, convention->size);
    uint32_t low = size ? top - size : value_of(image, convention->bottom);
    stack->low = (low + 3) & ~3u;
    stack->high = top & ~3u;
    return stack->low && stack->low < stack->high;
}

/* Zephyr's stacks are arrays. */
static bool follow_array(const Image *image, const char *array, MainStack *stack)
{
    const Symbol *symbol = image_find_symbol(image, array);
    if (!symbol || symbol->is_function || !symbol->range.address || !symbol->range.size ||
        symbol->range.size > MAIN_STACK_MAX_BYTES ||
        (symbol->range.address | symbol->range.size) % 4 || range_end(symbol->range) > UINT32_MAX)
        return false;
    stack->low = symbol->range.address;
    stack->high = range_end(symbol->range);
    return true;
}

/* Older versions of flip-link put the stack below the data, and give no symbol for the start of
 * RAM. Firmware that starts well into its flash may share that RAM with a radio stack. */
static bool follow_flip_link(const Image *image, MainStack *stack)
{
    const uint32_t bank_bytes = 1 << 20, max_boot_block = 0x400;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    stack->high = value_of(image, "_stack_start") & ~3u;
    stack->low = (stack->high - 1) & ~(bank_bytes - 1);
    bool is_flipped = stack->high && stack->low && value_of(image, "__sdata") >= stack->high;
    return is_flipped && vectors && vectors->address % bank_bytes <= max_boot_block;
}

static MainStack find_first(const Image *image)
{
    MainStack stack = { .name = "main" };
    for (size_t i = 0; i < G_N_ELEMENTS(CONVENTIONS); i++)
        if (follow(image, &CONVENTIONS[i], &stack))
            return stack;
    if (follow_array(image, "z_main_stack", &stack) || follow_flip_link(image, &stack))
        return stack;
    const VectorTable *vectors = image_file(image, 0)->vectors;
    return (MainStack){ stack.name, 0, vectors ? vectors->initial_sp & ~3u : 0 };
}

size_t main_stacks_find(const Image *image, MainStack stacks[MAX_MAIN_STACKS])
{
    size_t count = 0;
    stacks[count++] = find_first(image);
    stacks[count].name = "core1";
    count += follow(image, &PICO_SECOND_CORE, &stacks[count]);
    stacks[count].name = "interrupts";
    count += follow_array(image, "z_interrupt_stacks", &stacks[count]);
    return count;
}

bool main_stack_is_in_one_memory(const Image *image, MainStack stack)
{
    const Range *ram = image_ram_at(image, stack.high - 1);
    return stack.high - stack.low <= MAIN_STACK_MAX_BYTES &&
           (!ram || range_contains(*ram, stack.low));
}
