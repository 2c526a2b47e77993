#include "sample/code_reader.h"

#include "profile/fingerprint.h"
#include "target/memory.h"

enum { BLOCK_BYTES = 256, BLOCK_WORDS = BLOCK_BYTES / 4, PIECE_WORDS = FINGERPRINT_BYTES / 4 };
enum { MAX_BLOCKS = 256 };

struct CodeReader {
    Target *target;
    Profile *profile;
    GHashTable *done; /* the addresses of blocks */
    unsigned attempts;
};

CodeReader *code_reader_new(Target *target, Profile *profile)
{
    CodeReader *reader = g_new(CodeReader, 1);
    *reader = (CodeReader){ target, profile, .done = g_hash_table_new(NULL, NULL) };
    return reader;
}

void code_reader_free(CodeReader *reader)
{
    if (reader)
        g_hash_table_unref(reader->done);
    g_free(reader);
}

static bool has_zero_word(const uint32_t *piece)
{
    for (size_t i = 0; i < PIECE_WORDS; i++)
        if (!piece[i])
            return true;
    return false;
}

/* Some chips' buses stall or read as zeros while the core sleeps. A later sample then retries. */
static bool read_block(CodeReader *reader, uint32_t address, GError **error)
{
    g_autoptr(GError) failure = NULL;
    uint32_t words[BLOCK_WORDS];
    bool readable;
    reader->attempts++;
    if (!target_read_bytes(reader->target, address, words, sizeof words, &readable, &failure)) {
        if (target_is_asleep(reader->target))
            return true;
        error_add(error, failure);
        return false;
    }
    /* OpenOCD reports a stall as it does missing memory. */
    bool is_done = !readable && !target_is_asleep(reader->target);
    for (uint32_t i = 0; readable && i < BLOCK_WORDS; i += PIECE_WORDS) {
        if (has_zero_word(&words[i]))
            continue;
        fingerprint_add_code(reader->profile, address + 4 * i, &words[i]);
        is_done = true;
    }
    if (is_done)
        g_hash_table_add(reader->done, GUINT_TO_POINTER(address));
    return true;
}

bool code_reader_read(CodeReader *reader, const RawSample *sample, GError **error)
{
    for (size_t i = 0; i < sample->depth && reader->attempts < MAX_BLOCKS; i++) {
        uint32_t block = sample->frames[i].address / BLOCK_BYTES * BLOCK_BYTES;
        bool is_new = !g_hash_table_contains(reader->done, GUINT_TO_POINTER(block));
        if (is_new && !is_device_address(block) && !read_block(reader, block, error))
            return false;
    }
    return true;
}
