/* Where a function can go without leaving a frame behind. */
#pragma once

#include "unwind/unwind.h"

/* A site is the address just after one of the function's own jumps, like a return address. */
typedef struct {
    GHashTable *sites; /* each `const Symbol *` that it reaches, to the site that leads there */
    uint32_t indirect_site; /* leads to a jump through a pointer, and so anywhere; or 0 */
} TailCalls;

TailCalls *tail_calls_find(const Unwinder *unwinder, const Symbol *function);
void tail_calls_free(TailCalls *calls);

/* 0 if `callee` cannot be reached. */
uint32_t tail_calls_site(const TailCalls *calls, const Symbol *callee);
