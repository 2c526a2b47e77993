/* One ELF file, checked to be linked Cortex-M firmware. */
#pragma once

#include <libelf.h>
#include <stdio.h>

#include "elf/image.h"

typedef struct {
    const char *name;
    Elf_Scn *handle;
    Elf32_Shdr header;
} ElfSection;

typedef struct {
    char *path; /* printable */
    FILE *stream;
    Elf *elf;
    Elf32_Ehdr header;
    ElfSection *sections; /* by their index in the file */
    size_t section_count;
} ElfFile;

/* No section of the result reaches past the end of the file. */
ElfFile *elf_file_open(const char *path, GError **error);
void elf_file_free(ElfFile *file);

/* The first section with this name or type, or NULL. */
const ElfSection *elf_file_section_named(const ElfFile *file, const char *name);
const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type);

/* The section's bytes as the file stores them; NULL if there are none. Once read they stay in
 * memory, whatever becomes of the file. */
const uint8_t *elf_section_bytes(const ElfSection *section);

/* The section with this ".debug_" name, or its older compressed form. NULL if it has no bytes. */
const ElfSection *elf_file_debug_section(const ElfFile *file, const char *name);

/* The size that the section has once it is uncompressed. */
uint64_t elf_section_full_size(const ElfSection *section);

/* The section's contents; NULL if they are damaged, too large, or beyond this libelf. */
const Elf_Data *elf_section_uncompress(const ElfSection *section);

/* Where a programmer stores the section. */
uint32_t elf_file_load_address(const ElfFile *file, const ElfSection *section);

/* A new string of hex digits, or NULL if the file has no build id. */
char *elf_file_build_id(const ElfFile *file);

/* A new list of the distinct strings in .comment, printable. */
char **elf_file_comments(const ElfFile *file);
