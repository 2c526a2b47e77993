#include "sample/planner/stack_map.h"

/* A walk that rises further than this may have crossed from one stack to another. */
enum { MAX_SEEN_STACK = 32 * 1024 };

StackMap stack_map_new(const Image *image)
{
    const VectorTable *vectors = image ? image_file(image, 0)->vectors : NULL;
    return (StackMap){ .image = image, .main_top = vectors ? vectors->initial_sp & ~3u : 0 };
}

static const Range *known_ram(const StackMap *map, uint32_t address)
{
    return map->image ? image_ram_at(map->image, address) : NULL;
}

Span stack_map_to_top(const StackMap *map, Range task_stack, uint32_t address)
{
    uint32_t top = range_contains(task_stack, address) ? range_end(task_stack) : map->main_top;
    const Range *ram = known_ram(map, address);
    bool reaches = ram && address < top && range_contains(*ram, top - 1);
    return (Span){ address, reaches ? (top - address) / 4 : 0 };
}

Span stack_map_ahead(const StackMap *map, uint32_t address, uint32_t limit)
{
    /* Walks on a stack that has been seen ended where it does, so nothing beyond is of use. */
    const Range *ram = known_ram(map, address);
    for (size_t i = 0; i < map->seen_count; i++)
        if (range_contains(map->seen[i], address))
            ram = &map->seen[i];
    uint32_t known = ram ? (range_end(*ram) - address) / 4 : 0;
    return (Span){ address, MAX(MIN(known, limit), 1) };
}

static bool stayed_on_one_stack(const Stack *stack)
{
    for (size_t i = 1; i < stack->depth; i++)
        if (stack->frames[i].kind == FRAME_INTERRUPTED || stack->frames[i].lent_stack)
            return false;
    return stack->extent > stack->frames[0].sp &&
           stack->extent - stack->frames[0].sp <= MAX_SEEN_STACK;
}

void stack_map_learn(StackMap *map, const Stack *stack)
{
    if (stack->end != END_ROOT || !stayed_on_one_stack(stack))
        return;
    uint32_t low = stack->frames[0].sp;
    uint32_t high = stack->extent;
    for (size_t i = 0; i < map->seen_count; i++) {
        Range *seen = &map->seen[i];
        if (low < range_end(*seen) && seen->address < high) {
            low = MIN(low, seen->address);
            *seen = (Range){ low, MAX(high, range_end(*seen)) - low };
            return;
        }
    }
    if (map->seen_count < STACK_MAP_MAX_SEEN)
        map->seen[map->seen_count++] = (Range){ low, high - low };
}
