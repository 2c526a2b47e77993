#include "unwind/analysis/tail_calls.h"

#include "elf/code.h"

static bool jumps_through_pointer(const ThumbInstruction *instruction)
{
    if (instruction->operation == THUMB_ADD_IMMEDIATE)
        return instruction->rd == CPU_PC && instruction->rn != CPU_LR;
    return instruction->operation == THUMB_LOAD && instruction->rn != CPU_SP &&
           memchr(instruction->list, CPU_PC, instruction->count);
}

/* Notes where `function` jumps to. `site` led to it, and is 0 for the first function. */
static void scan(const Image *image, const Symbol *function, uint32_t site, TailCalls *calls,
                 GQueue *pending)
{
    for (Sweep sweep = sweep_new(image, function->range); sweep_next(&sweep);) {
        const ThumbInstruction *instruction = &sweep.instruction;
        uint32_t from = site ? site : sweep.address + instruction->length;
        if (jumps_through_pointer(instruction) && !calls->indirect_site)
            calls->indirect_site = from;
        if (instruction->operation != THUMB_BRANCH && instruction->operation != THUMB_BRANCH_IF)
            continue;
        void *callee = (void *)(uintptr_t)image_function_at(image, instruction->immediate);
        if (callee && callee != function && !g_hash_table_contains(calls->sites, callee)) {
            g_hash_table_insert(calls->sites, callee, GUINT_TO_POINTER(from));
            g_queue_push_tail(pending, callee);
        }
    }
}

TailCalls *tail_calls_find(const Image *image, const Symbol *function)
{
    TailCalls *calls = g_new(TailCalls, 1);
    *calls = (TailCalls){ .sites = g_hash_table_new(NULL, NULL) };
    GQueue pending = G_QUEUE_INIT;
    scan(image, function, 0, calls, &pending);
    for (const Symbol *callee; (callee = g_queue_pop_head(&pending));)
        scan(image, callee, tail_calls_site(calls, callee), calls, &pending);
    return calls;
}

void tail_calls_free(TailCalls *calls)
{
    g_hash_table_unref(calls->sites);
    g_free(calls);
}

uint32_t tail_calls_site(const TailCalls *calls, const Symbol *callee)
{
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(calls->sites, callee));
    return site ? site : calls->indirect_site;
}
