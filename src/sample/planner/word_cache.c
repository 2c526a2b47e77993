#include "sample/planner/word_cache.h"

#include <math.h>

#include "unwind/analysis/call_graph.h"

enum { CACHE_BITS = 14, ENTRY_VALUES = 6 };

/* The calls to a function are listed during a halt, so these bound the work. */
enum { MAX_CALLS = 64, MAX_TAIL_CALLS_IN_A_ROW = 2 };
/* Among more than these, only a call from a frame that has been seen in its place is likely. */
enum { FEW_CALLS = 6 };

/* What is left of a sighting's weight after each later one. */
static const float DECAY = 0.9F;
/* The weight of all the values that an entry has not seen. */
static const double UNSEEN = 0.5;
/* A caller that has been seen at the right depth is this much likelier than one that has not. */
static const double SEEN_CALLER = 20;
/* The weight of a call that only the code shows, beside one that a sample has just shown. */
static const double UNSEEN_CALL = 0.2;
/* Where the values seen leave less than this to others, no such call is worth a guess. */
static const double MIN_ROOM_FOR_CALLS = 0.1;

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
    const Unwinder *unwinder;
    Entry by_address[1 << CACHE_BITS];
    Entry by_offset[1 << CACHE_BITS];
};

WordCache *word_cache_new(const Unwinder *unwinder)
{
    WordCache *cache = g_new0(WordCache, 1);
    cache->unwinder = unwinder;
    return cache;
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

typedef struct {
    uint32_t address; /* of the word that holds the return address */
    size_t edges_left;
    size_t count;
    WordValue values[MAX_CALLS];
} Calls;

/* A return address is nearly always the top word of its frame. */
static void add_calls(Calls *calls, const CallNode *function, unsigned tail_calls)
{
    for (const GSList *item = function->in; item && calls->edges_left > 0; item = item->next) {
        const CallEdge *edge = item->data;
        calls->edges_left--;
        if (edge->kind == EDGE_JUMP && tail_calls < MAX_TAIL_CALLS_IN_A_ROW)
            add_calls(calls, edge->from, tail_calls + 1);
        if (edge->kind != EDGE_CALL || edge->frame_size == 0)
            continue;
        Position next = { { END_NEEDS_WORD, .missing = calls->address + edge->frame_size },
                          edge->from->function->range.address,
                          .offset = edge->frame_size - 4 };
        calls->values[calls->count++] = (WordValue){ edge->return_address | 1, .next = next };
    }
}

/* None if the word has been seen to hold something else, such as a frame pointer. */
static void list_calls(const WordCache *cache, Position position, Calls *calls)
{
    const CallGraph *graph = unwinder_call_graph(cache->unwinder);
    const CallNode *function = graph ? call_graph_node_at(graph, position.function) : NULL;
    const Sighting *seen = find(cache->by_offset, position.offset, position.function)->sightings;
    calls->address = position.walk.missing;
    calls->edges_left = MAX_CALLS;
    calls->count = 0;
    if (function && (seen->weight == 0 || seen->value & 1))
        add_calls(calls, function, 0);
}

/* `count` if there is none. */
static size_t index_of(const WordValue *values, size_t count, uint32_t value)
{
    size_t i = 0;
    while (i < count && values[i].value != value)
        i++;
    return i;
}

/* Those of the function at any depth, with each weight as the probability. */
static size_t list_other_values(const WordCache *cache, Position position, WordValue *values)
{
    size_t count = list_values(find(cache->by_offset, position.offset, position.function),
                               position.walk.missing, values);
    for (WordValue *word = values; word < values + count; word++)
        word->probability =
            sqrt(word->probability) * (word_cache_has(cache, word->next) ? SEEN_CALLER : 1);
    return count;
}

/* Adds to those the calls that no sample has shown, and returns the new count. */
static size_t add_unseen_calls(const WordCache *cache, Position position, WordValue *values,
                               size_t count)
{
    Calls calls;
    list_calls(cache, position, &calls);
    for (WordValue *call = calls.values;
         call < calls.values + calls.count && count < MAX_WORD_VALUES - ENTRY_VALUES; call++) {
        bool fits = word_cache_has(cache, call->next);
        call->probability = UNSEEN_CALL * (fits ? SEEN_CALLER : 1);
        if ((fits || calls.count <= FEW_CALLS) && index_of(values, count, call->value) == count)
            values[count++] = *call;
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

    WordValue others[MAX_WORD_VALUES - ENTRY_VALUES];
    size_t other_count = list_other_values(cache, position, others);
    if (rest >= MIN_ROOM_FOR_CALLS)
        other_count = add_unseen_calls(cache, position, others, other_count);
    normalize(others, other_count, rest);

    for (const WordValue *other = others; other < others + other_count; other++) {
        size_t i = index_of(values, count, other->value);
        if (i < count)
            values[i].probability += other->probability;
        else
            values[count++] = *other;
    }
    return count;
}

static bool find_next(const WordValue *values, size_t count, uint32_t value, Position *next)
{
    size_t i = index_of(values, count, value);
    if (i < count)
        *next = values[i].next;
    return i < count;
}

bool word_cache_follow(const WordCache *cache, Position position, uint32_t value, Position *next)
{
    uint32_t address = position.walk.missing;
    const Entry *entries[] = { find(cache->by_address, address, position.function),
                               find(cache->by_offset, position.offset, position.function) };
    WordValue values[ENTRY_VALUES];
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (find_next(values, list_values(entries[i], address, values), value, next))
            return true;
    Calls calls;
    list_calls(cache, position, &calls);
    return find_next(calls.values, calls.count, value, next);
}
