/* Deep sleep takes SCR.SLEEPDEEP, so firmware that never comes near SCR has none. */
#include "session/sleep_use.h"

#include "arm/debug_registers.h"
#include "elf/code.h"
#include "elf/symbols.h"

static const uint32_t SYSTEM_CONTROL_SPACE = 0xE000E000;

/* A sweep that follows constants through straight-line code. 0 stands for an unknown value. */
typedef struct {
    Sweep sweep;
    uint32_t base;   /* what the instruction's `rn` holds */
    uint32_t result; /* the constant that it loads */
    uint32_t values[16];
} Scan;

static uint32_t constant_loaded(const Scan *scan)
{
    const Sweep *sweep = &scan->sweep;
    const ThumbInstruction *instruction = &sweep->instruction;
    uint32_t value = 0;
    if (instruction->operation == THUMB_CONSTANT)
        return instruction->immediate;
    if (instruction->operation == THUMB_MOVE_TOP)
        return instruction->immediate << 16 | (scan->values[instruction->rd] & 0xFFFF);
    if (instruction->operation == THUMB_LOAD && instruction->rn == CPU_PC)
        image_read(sweep->image, ((sweep->address + 4) & ~3u) + instruction->immediate, &value,
                   sizeof value);
    return value;
}

static bool scan_next(Scan *scan)
{
    const ThumbInstruction *instruction = &scan->sweep.instruction;
    if (!sweep_next(&scan->sweep))
        return false;
    scan->base = scan->values[instruction->rn % 16];
    scan->result = constant_loaded(scan);
    bool jumps = instruction->operation == THUMB_BRANCH || instruction->writes >> CPU_PC & 1;
    for (size_t i = 0; i < 16; i++)
        if (jumps || instruction->writes >> i & 1)
            scan->values[i] = jumps ? 0 : scan->result;
    return true;
}

/* Whether a function that loads `base` may get from there to SCR. One that accesses nothing through
 * a pointer hands `base` on, as unoptimized Rust does. */
static bool may_reach_scr(const Image *image, Range function, uint32_t base)
{
    bool uses_pointers = false;
    for (Scan scan = { .sweep = sweep_new(image, function) }; scan_next(&scan);) {
        const ThumbInstruction *instruction = &scan.sweep.instruction;
        ThumbOperation operation = instruction->operation;
        bool accesses = operation == THUMB_LOAD || operation == THUMB_STORE;
        bool may_use_base = (accesses || operation == THUMB_ADD_IMMEDIATE) &&
                            instruction->rn != CPU_SP && instruction->rn != CPU_PC &&
                            (!scan.base || scan.base == base);
        /* Armv6-M keeps a large offset in a register. */
        bool is_offset = may_use_base || (operation == THUMB_CONSTANT && base < CPUID);
        if (is_offset && base + instruction->immediate == SCR)
            return true;
        uses_pointers |= accesses && may_use_base;
    }
    return base == SCR || (base >= CPUID && !uses_pointers);
}

static SleepDepth deepest_in(const Image *image, Range function)
{
    SleepDepth depth = SLEEP_NEVER;
    for (Scan scan = { .sweep = sweep_new(image, function) }; scan_next(&scan);) {
        if (scan.result >= SYSTEM_CONTROL_SPACE && scan.result <= SCR &&
            may_reach_scr(image, function, scan.result))
            return SLEEP_DEEP;
        if (sleep_starts_at(image, scan.sweep.address))
            depth = SLEEP_LIGHT;
    }
    return depth;
}

SleepDepth deepest_sleep(const Image *image)
{
    size_t count = 0;
    if (image)
        image_functions(image, &count);
    SleepDepth depth = count > 0 ? SLEEP_NEVER : SLEEP_DEEP;
    for (size_t i = 0; i < count && depth < SLEEP_DEEP; i++) {
        SleepDepth own = deepest_in(image, sweep_own_range(image, i));
        depth = MAX(depth, own);
    }
    return depth;
}
