/* Builds an Image from its files, step by step. */
#include "elf/debug_info.h"
#include "elf/internal.h"

static void loaded_file_free(void *data)
{
    LoadedFile *file = data;
    g_clear_pointer(&file->debug, debug_info_free);
    g_array_unref(file->handlers);
    g_strfreev(file->producers);
    g_free(file->identity);
    elf_file_free(file->elf);
    g_free(file);
}

static char *hash_segments(const Image *image, unsigned file)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    for (size_t i = 0; i < image->segments->len; i++) {
        const Segment *segment = &g_array_index(image->segments, Segment, i);
        uint32_t address = GUINT32_TO_LE(segment->range.address);
        if (segment->file != file)
            continue;
        g_checksum_update(checksum, (const uint8_t *)&address, sizeof address);
        g_checksum_update(checksum, segment->bytes, segment->range.size);
    }
    return g_strdup(g_checksum_get_string(checksum));
}

static bool add_file(Image *image, const char *path, GError **error)
{
    ElfFile *elf = elf_file_open(path, error);
    if (!elf)
        return false;
    LoadedFile *file = g_new(LoadedFile, 1);
    *file = (LoadedFile){ .index = image->files->len, .elf = elf, .handlers = ARRAY_OF(uint32_t) };
    g_ptr_array_add(image->files, file);
    if (!memory_add_segments(image, file, error))
        return false;
    file->identity = elf_file_build_id(elf);
    if (!file->identity)
        file->identity = hash_segments(image, file->index);
    file->producers = elf_file_comments(elf);
    file->facts = (ImageFile){
        .path = elf->path,
        .identity = file->identity,
        .producers = (const char *const *)file->producers,
    };
    return true;
}

Image *image_open(const char *const *paths, GError **error)
{
    g_autoptr(Image) image = g_new(Image, 1);
    *image = (Image){
        .files = g_ptr_array_new_with_free_func(loaded_file_free),
        .segments = ARRAY_OF(Segment),
        .ram = ARRAY_OF(Range),
        .cfi_rows = ARRAY_OF(CfiRow),
        .text = g_string_chunk_new(4096),
        .warnings = g_queue_new(),
    };
    for (; *paths; paths++)
        if (!add_file(image, *paths, error))
            return NULL;
    if (!symbols_load(image, error))
        return NULL;
    for (size_t i = 0; i < image->files->len; i++) {
        LoadedFile *file = image->files->pdata[i];
        vectors_find(image, file);
        file->debug = debug_info_open(image, file);
    }
    memory_find_ram(image);
    cfi_load(image);
    return g_steal_pointer(&image);
}

void image_free(Image *image)
{
    if (!image)
        return;
    g_ptr_array_unref(image->files);
    g_array_unref(image->segments);
    g_array_unref(image->ram);
    g_clear_pointer(&image->symbols, symbol_table_free);
    g_array_unref(image->cfi_rows);
    g_clear_pointer(&image->rom, rom_unref);
    g_string_chunk_free(image->text);
    g_queue_free_full(image->warnings, g_free);
    g_free(image);
}
