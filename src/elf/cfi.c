#include "elf/debug_info.h"

/* A dropped function may be just as long as the one that is at 0. Their rows then lie side by side,
 * and can be trusted only if they agree. */
static bool rows_from_zero_agree(const GArray *rows)
{
    const CfiRow *previous = NULL;
    for (size_t i = 0; i < rows->len; i++) {
        const CfiRow *row = &g_array_index(rows, CfiRow, i);
        if (row->function.address)
            continue;
        if (previous && range_contains(previous->range, row->range.address) &&
            memcmp(previous, row, sizeof *row) != 0)
            return false;
        previous = row;
    }
    return true;
}

static void add_rows(Image *image, LoadedFile *file)
{
    g_auto(DwarfTables) tables;
    dwarf_tables_init(&tables);
    debug_info_read_frames(file->debug, &tables);
    g_array_sort(tables.cfi_rows, range_compare);
    bool trust_zero = rows_from_zero_agree(tables.cfi_rows);
    for (size_t i = 0; i < tables.cfi_rows->len; i++) {
        const CfiRow *row = &g_array_index(tables.cfi_rows, CfiRow, i);
        if (row->function.address || trust_zero) {
            g_array_append_val(image->cfi_rows, *row);
            file->facts.has_cfi = true;
        }
    }
}

void cfi_load(Image *image)
{
    for (size_t i = 0; i < image->files->len; i++)
        add_rows(image, image->files->pdata[i]);
    g_array_sort(image->cfi_rows, range_compare);
    ranges_drop_overlaps(image->cfi_rows, offsetof(CfiRow, range));
}

const CfiRow *image_cfi_at(const Image *image, uint32_t address)
{
    return ranges_find(image->cfi_rows, offsetof(CfiRow, range), address);
}

const CfiRow *image_cfi_rows(const Image *image, size_t *count)
{
    *count = image->cfi_rows->len;
    return (const CfiRow *)image->cfi_rows->data;
}
