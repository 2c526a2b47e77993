/* The layout of the firmware's data, from its debug information.
 *
 * A search reads compilation units until it succeeds, so ask only while the core runs. */
#pragma once

#include "elf/image.h"

/* Typedefs and qualifiers are seen through, and a structure that one unit only declares is
 * completed from another. Each function here takes a NULL type as one with no size or parts. */
typedef struct Type Type;

/* By the name of a typedef, structure, union or enumeration. NULL if there is none. */
const Type *image_find_type(const Image *image, const char *name);

/* The type of a global or file-static variable, or NULL. image_find_symbol() has its address. */
const Type *image_variable_type(const Image *image, const char *name);

/* In bytes; 0 if unknown. */
uint32_t type_size(const Type *type);

/* The type of a structure's member, and its `offset` in bytes. NULL if there is no such member,
 * or it is a bit-field. Anonymous structures and unions are searched too. */
const Type *type_member(const Type *type, const char *name, uint32_t *offset);

/* An array's number of elements, over all its dimensions; 0 if unknown or not an array. */
uint32_t type_length(const Type *type);

/* What an array holds or a pointer points to; NULL for void and for any other type. */
const Type *type_element(const Type *type);

/* As it is declared, without its scopes; NULL if it has no name. */
const char *type_name(const Type *type);

/* A new string: the namespaces around it, as in "app::net". Empty if there are none. */
char *type_namespace(const Type *type);

bool type_is_pointer(const Type *type);

typedef struct {
    const char *name; /* may be NULL */
    const Type *type;
    uint32_t offset;
    const char *file; /* of its declaration; NULL if unknown */
    uint32_t line;
} TypeMember;

/* A structure's own members in turn. False past the last. */
bool type_member_at(const Type *type, size_t index, TypeMember *member);

/* For a Rust enum or future: the member that says which variant it holds. False for other types. */
bool type_tag(const Type *type, TypeMember *tag);

/* The members that such a type can hold, in turn. False past the last. */
bool type_variant_at(const Type *type, size_t index, TypeMember *variant);

/* The member that such a type holds when its tag is `tag`. False if there is none. */
bool type_variant(const Type *type, uint32_t tag, TypeMember *variant);
