#include "commands/annotate/pc_counts.h"

#include "elf/code.h"
#include "profile/raw_sample.h"

typedef struct {
    PcCount count;        /* first, for pc_counts_list() */
    uint64_t last_sample; /* that added to `callees`, so that recursion counts once */
} Entry;

struct PcCounts {
    const Image *image;
    GHashTable *entries; /* by address */
    uint64_t samples;
};

static Entry *entry_at(PcCounts *counts, uint32_t address)
{
    Entry *entry = g_hash_table_lookup(counts->entries, GUINT_TO_POINTER(address));
    if (!entry) {
        entry = g_new0(Entry, 1);
        entry->count.address = address;
        g_hash_table_insert(counts->entries, GUINT_TO_POINTER(address), entry);
    }
    return entry;
}

static void count_sample(void *data, const ProfileSample *sample)
{
    PcCounts *counts = data;
    const RawSample *raw = sample->raw;
    counts->samples++;
    for (size_t i = 0; i < raw->depth; i++) {
        const StackFrame *frame = &raw->frames[i];
        if (i > 0 && frame->kind != FRAME_CALLER)
            continue;
        bool is_asleep = i == 0 && raw->state == STATE_ASLEEP;
        bool is_past = frame->kind == FRAME_CALLER ||
                       (is_asleep && sleep_ends_at(counts->image, frame->address));
        Entry *entry = entry_at(counts, frame->address - is_past);
        if (i == 0 && !is_asleep) {
            entry->count.self += sample->weight;
        } else if (entry->last_sample != counts->samples) {
            entry->count.callees += sample->weight;
            entry->last_sample = counts->samples;
        }
    }
}

PcCounts *pc_counts_new(const Image *image, Profile *profile)
{
    PcCounts *counts = g_new(PcCounts, 1);
    *counts = (PcCounts){ image, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0 };
    profile_listen(profile, (ProfileListener){ .sample = count_sample, .data = counts });
    return counts;
}

void pc_counts_free(PcCounts *counts)
{
    if (!counts)
        return;
    g_hash_table_unref(counts->entries);
    g_free(counts);
}

GList *pc_counts_list(const PcCounts *counts)
{
    return g_hash_table_get_values(counts->entries);
}

PcCount pc_counts_in(const PcCounts *counts, Range instruction)
{
    PcCount sum = { .address = instruction.address };
    for (uint32_t i = 0; i < instruction.size; i++) {
        const Entry *entry =
            g_hash_table_lookup(counts->entries, GUINT_TO_POINTER(instruction.address + i));
        sum.self += entry ? entry->count.self : 0;
        sum.callees += entry ? entry->count.callees : 0;
    }
    return sum;
}
