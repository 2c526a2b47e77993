#include "unwind/analysis/sweep.h"

#include "elf/symbols.h"

bool sweep_next(Sweep *sweep)
{
    sweep->address += sweep->instruction.length;
    while (range_contains(sweep->range, sweep->address) &&
           image_is_literal(sweep->image, sweep->address))
        sweep->address += 2;
    return range_contains(sweep->range, sweep->address) &&
           thumb_fetch(sweep->image, sweep->address, &sweep->instruction);
}

Range sweep_own_range(const Image *image, size_t index)
{
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    Range range = functions[index].range;
    if (index + 1 < count)
        range.size = MIN(range.size, functions[index + 1].range.address - range.address);
    return range;
}
