#include "sample/planner/word_cache.h"

#include <math.h>

enum { CACHE_BITS = 14, ENTRY_VALUES = MAX_WORD_VALUES / 2 };

/* What is left of a sighting's weight after each later one. */
static const float DECAY = 0.9F;
/* The weight of all the values that an entry has not seen. */
static const double UNSEEN = 0.5;
/* A caller that has been seen at the right depth is this much likelier than one that has not. */
static const double SEEN_CALLER = 20;

typedef struct {
    uint32_t value;
    float weight;  /* 0 if there is none */
    Position next; /* its `missing` counts from this word's address */
} Sighting;

typedef struct {
    uint32_t place; /* an address, or an offset in the frame */
    uint32_t function;
    Sighting sightings[ENTRY_VALUES];
} Entry;

/* Both are direct-mapped. */
struct WordCache {
    Entry by_address[1 << CACHE_BITS];
    Entry by_offset[1 << CACHE_BITS];
};

WordCache *word_cache_new(void)
{
    return g_new0(WordCache, 1);
}

static size_t slot(uint32_t place, uint32_t function)
{
    const uint32_t golden_ratio = 0x9E3779B1;
    return (place * golden_ratio + function) * golden_ratio >> (32 - CACHE_BITS);
}

/* An empty entry if there is none. */
static const Entry *find(const Entry *table, uint32_t place, uint32_t function)
{
    static const Entry empty;
    const Entry *entry = &table[slot(place, function)];
    return entry->place == place && entry->function == function ? entry : &empty;
}

static void add_sighting(Entry *table, uint32_t place, uint32_t function, Sighting fresh)
{
    Entry *entry = &table[slot(place, function)];
    if (entry != find(table, place, function))
        *entry = (Entry){ .place = place, .function = function };
    Sighting *same = NULL, *rarest = entry->sightings;
    for (Sighting *old = entry->sightings; old < entry->sightings + ENTRY_VALUES; old++) {
        old->weight *= DECAY;
        same = old->weight > 0 && old->value == fresh.value ? old : same;
        rarest = old->weight < rarest->weight ? old : rarest;
    }
    fresh.weight += same ? same->weight : 0;
    *(same ? same : rarest) = fresh;
}

void word_cache_add(WordCache *cache, Position position, uint32_t value, Position next)
{
    Sighting sighting = { value, 1, next };
    sighting.next.walk.missing -= position.walk.missing;
    add_sighting(cache->by_address, position.walk.missing, position.function, sighting);
    add_sighting(cache->by_offset, position.offset, position.function, sighting);
}

bool word_cache_has(const WordCache *cache, Position position)
{
    return find(cache->by_address, position.walk.missing, position.function)->sightings[0].weight >
           0;
}

/* With each weight as the probability. */
static size_t list_values(const Entry *entry, uint32_t address, WordValue *values)
{
    size_t count = 0;
    for (const Sighting *seen = entry->sightings; seen < entry->sightings + ENTRY_VALUES; seen++) {
        if (seen->weight > 0) {
            values[count] = (WordValue){ seen->value, seen->weight, seen->next };
            values[count++].next.walk.missing += address;
        }
    }
    return count;
}

/* Turns weights into shares of `whole`, and returns the share that is left for other values. */
static double normalize(WordValue *values, size_t count, double whole)
{
    double total = UNSEEN;
    for (size_t i = 0; i < count; i++)
        total += values[i].probability;
    for (size_t i = 0; i < count; i++)
        values[i].probability *= whole / total;
    return UNSEEN * whole / total;
}

size_t word_cache_values(const WordCache *cache, Position position, WordValue *values)
{
    uint32_t address = position.walk.missing;
    size_t count =
        list_values(find(cache->by_address, address, position.function), address, values);
    double rest = normalize(values, count, 1);

    WordValue others[ENTRY_VALUES];
    size_t other_count =
        list_values(find(cache->by_offset, position.offset, position.function), address, others);
    for (WordValue *other = others; other < others + other_count; other++)
        other->probability =
            sqrt(other->probability) * (word_cache_has(cache, other->next) ? SEEN_CALLER : 1);
    normalize(others, other_count, rest);

    for (const WordValue *other = others; other < others + other_count; other++) {
        size_t i = 0;
        while (i < count && values[i].value != other->value)
            i++;
        if (i < count)
            values[i].probability += other->probability;
        else
            values[count++] = *other;
    }
    return count;
}
