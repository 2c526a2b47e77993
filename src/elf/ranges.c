#include "elf/ranges.h"

static char *element(const GArray *array, size_t index)
{
    /* GLib asks for a mutable array, but only reads it. */
    return array->data + index * g_array_get_element_size((GArray *)(uintptr_t)array);
}

static Range range_of(const char *holder, size_t offset)
{
    return *(const Range *)(holder + offset);
}

int range_compare(const void *a, const void *b)
{
    const Range *first = a, *second = b;
    int order = COMPARE(first->address, second->address);
    return order ? order : COMPARE(second->size, first->size);
}

static char *floor_among(const GArray *array, size_t offset, size_t first, size_t count,
                         uint32_t address)
{
    size_t low = first, high = first + count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (range_of(element(array, middle), offset).address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first ? element(array, low - 1) : NULL;
}

void *ranges_floor(const GArray *array, size_t offset, uint32_t address)
{
    return floor_among(array, offset, 0, array->len, address);
}

void *ranges_find_among(const GArray *array, size_t offset, size_t first, size_t count,
                        uint32_t address)
{
    char *found = floor_among(array, offset, first, count, address);
    return found && range_contains(range_of(found, offset), address) ? found : NULL;
}

void *ranges_find(const GArray *array, size_t offset, uint32_t address)
{
    return ranges_find_among(array, offset, 0, array->len, address);
}

void ranges_drop_overlaps(GArray *array, size_t offset)
{
    size_t kept = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < array->len; i++) {
        Range range = range_of(element(array, i), offset);
        if (range.address < end)
            continue;
        memmove(element(array, kept++), element(array, i), g_array_get_element_size(array));
        end = range_end(range);
    }
    g_array_set_size(array, kept);
}

void ranges_merge(GArray *array)
{
    g_array_sort(array, range_compare);
    Range *ranges = (Range *)array->data;
    size_t kept = 0;
    for (size_t i = 0; i < array->len; i++) {
        Range *last = kept ? &ranges[kept - 1] : NULL;
        if (!last || ranges[i].address > range_end(*last))
            ranges[kept++] = ranges[i];
        else if (range_end(ranges[i]) > range_end(*last))
            last->size = MIN(range_end(ranges[i]) - last->address, UINT32_MAX);
    }
    g_array_set_size(array, kept);
}
