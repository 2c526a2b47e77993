#include "sample/outside_reader.h"

#include "target/memory.h"
#include "unwind/outside.h"

/* A link that has failed is for the next sample to report. */
static bool read_block(void *target, uint32_t address, uint8_t *bytes)
{
    bool readable;
    return target_read_bytes(target, address, bytes, OUTSIDE_BLOCK_BYTES, &readable, NULL) &&
           readable;
}

bool outside_reader_learn(Target *target, const Unwinder *unwinder, const Stack *stack)
{
    return unwinder_learn_outside(unwinder, stack, read_block, target);
}

static void add_block(void *address, void *bytes, void *dump)
{
    if (bytes)
        dump_add(dump, GPOINTER_TO_UINT(address), g_bytes_ref(bytes));
}

void outside_reader_add_to_dump(const Unwinder *unwinder, Dump *dump)
{
    g_hash_table_foreach(unwinder_outside_blocks(unwinder), add_block, dump);
}
