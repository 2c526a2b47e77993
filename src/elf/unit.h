/* One compilation unit's entries and lines. */
#pragma once

#include "elf/debug_info.h"

/* An entry in its unit. Both are NULL for none. */
typedef struct {
    Unit *unit;
    DwarfEntry *entry;
} Node;

/* The unit with code at `address`, or NULL. It may not be read yet. */
Unit *unit_at(const Image *image, uint32_t address);

/* Returns `unit`, with its tables filled and its sequences sorted like its functions. */
Unit *unit_read(Unit *unit);

Node unit_node(Unit *unit, size_t index);

/* Of a unit that is read. */
Node unit_function_at(Unit *unit, uint32_t address);
const DwarfLine *unit_line_at(const Unit *unit, uint32_t address);

/* Printable; NULL for none. */
const char *unit_text(const Unit *unit, TextOffset offset);

Node node_first_child(Node parent);
Node node_next_sibling(Node node);

/* The entry at an offset that `from` holds, in whichever unit. */
Node node_follow(Node from, uint32_t offset);

/* No valid chain of origins, typedefs or scopes is longer. */
enum { MAX_CHAIN = 64 };

/* The first of `node` and its origins whose uint32_t member at `offset` is not 0, if any. */
Node node_providing(Node node, size_t offset);
#define NODE_PROVIDING(node, member) node_providing(node, offsetof(DwarfEntry, member))

/* The name that the entry or one of its origins has, or NULL. */
const char *node_name(Node node);

/* A function's name as its symbol would show it. NULL if it has none. */
const char *node_function_name(Node node);
