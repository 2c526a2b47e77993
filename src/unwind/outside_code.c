#include "unwind/outside_code.h"

#include "elf/rom.h"
#include "unwind/analysis/return_path.h"
#include "unwind/outside.h"
#include "unwind/walk.h"

enum { MAX_BLOCKS = 256 };

struct OutsideCode {
    GHashTable *blocks;
    GHashTable *rules; /* by position */
};

typedef struct {
    OutsideCode *code;
    const Image *image;
    BlockReader *read; /* NULL for a place that may not be code at all */
    void *data;
} Source;

static void unref_block(void *block)
{
    if (block)
        g_bytes_unref(block);
}

OutsideCode *outside_code_new(void)
{
    OutsideCode *code = g_new(OutsideCode, 1);
    code->blocks = g_hash_table_new_full(NULL, NULL, NULL, unref_block);
    code->rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return code;
}

void outside_code_free(OutsideCode *code)
{
    g_hash_table_unref(code->rules);
    g_hash_table_unref(code->blocks);
    g_free(code);
}

const Rule *outside_code_rule_at(const OutsideCode *code, uint32_t position)
{
    return g_hash_table_lookup(code->rules, GUINT_TO_POINTER(position));
}

static bool fetch_halfword(const Source *source, uint32_t address, uint16_t *halfword)
{
    GHashTable *blocks = source->code->blocks;
    uint32_t offset = address % OUTSIDE_BLOCK_BYTES;
    void *key = GUINT_TO_POINTER(address - offset);
    if (source->read && image_may_be_rom(source->image, address) &&
        !g_hash_table_contains(blocks, key) && g_hash_table_size(blocks) < MAX_BLOCKS) {
        uint8_t bytes[OUTSIDE_BLOCK_BYTES];
        bool is_read = source->read(source->data, address - offset, bytes);
        g_hash_table_insert(blocks, key, is_read ? g_bytes_new(bytes, sizeof bytes) : NULL);
    }
    GBytes *block = g_hash_table_lookup(blocks, key);
    if (!block)
        return false;
    const uint8_t *bytes = (const uint8_t *)g_bytes_get_data(block, NULL) + offset;
    *halfword = bytes[0] | bytes[1] << 8;
    return true;
}

static bool fetch(void *source, uint32_t address, ThumbInstruction *instruction)
{
    uint16_t first, second = 0;
    if (!fetch_halfword(source, address, &first) || (thumb_decode(address, first, 0).length == 4 &&
                                                     !fetch_halfword(source, address + 2, &second)))
        return false;
    *instruction = thumb_decode(address, first, second);
    return true;
}

/* The length of the call that ends at `address`, or 0. */
static unsigned find_call_before(Source source, uint32_t address)
{
    ThumbInstruction call;
    source.read = NULL;
    for (unsigned length = 2; length <= 4; length += 2)
        if (fetch(&source, address - length, &call) && call.length == length &&
            thumb_is_call(&call))
            return length;
    return 0;
}

static bool add_rule(Source *source, uint32_t position)
{
    enum { BLX_LENGTH = 2 };
    bool is_call = position % 2;
    uint32_t address = position + is_call;
    unsigned call_length = is_call ? find_call_before(*source, address) : 0;
    if (outside_code_rule_at(source->code, position) || (is_call && !call_length) ||
        !image_may_be_rom(source->image, position))
        return false;
    Rule rule = return_path_rule(source->image, address, is_call, fetch, source);
    return (rule.kind == RULE_STEP || (rule.kind == RULE_ROOT && call_length == BLX_LENGTH)) &&
           g_hash_table_insert(source->code->rules, GUINT_TO_POINTER(position),
                               g_memdup2(&rule, sizeof rule));
}

/* Nothing tells instructions from data here, and nothing need: a rule for data is never used. */
static void add_rules_of_block(Source source, uint32_t start)
{
    source.read = NULL;
    for (uint32_t position = start; position < start + OUTSIDE_BLOCK_BYTES; position++)
        add_rule(&source, position);
}

bool unwinder_learn_outside(const Unwinder *unwinder, const Stack *stack, BlockReader *read,
                            void *data)
{
    Source source = { unwinder->outside, unwinder->image, read, data };
    uint32_t position = stack->outside;
    uint16_t halfword;
    if (!position || !fetch_halfword(&source, position & ~1u, &halfword) ||
        !add_rule(&source, position))
        return false;
    add_rules_of_block(source, position - position % OUTSIDE_BLOCK_BYTES);
    return true;
}

GHashTable *unwinder_outside_blocks(const Unwinder *unwinder)
{
    return unwinder->outside->blocks;
}
