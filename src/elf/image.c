/* An Image's files and warnings, and which addresses hold code, constants and RAM. */
#include "base/error.h"
#include "base/text.h"
#include "elf/internal.h"

/* Addresses this close are taken to lie in one memory. */
enum { BANK_BYTES = 1 << 20 };

/* No hole between two memories is this small. */
enum { MAX_PADDING_BYTES = 256 };

static Range section_range(const ElfSection *section)
{
    return (Range){ section->header.sh_addr, section->header.sh_size };
}

static bool occupies_memory(const ElfSection *section)
{
    const Elf32_Shdr *header = &section->header;
    bool is_thread_template = header->sh_flags & SHF_TLS && header->sh_type == SHT_NOBITS;
    return header->sh_flags & SHF_ALLOC && header->sh_size && !is_thread_template &&
           range_end(section_range(section)) <= UINT32_MAX;
}

static int compare_segments(const void *a, const void *b)
{
    return range_compare(&((const Segment *)a)->range, &((const Segment *)b)->range);
}

static bool overlaps_segment(const Image *image, Range range)
{
    const Segment *last =
        ranges_floor(image->segments, offsetof(Segment, range), range_end(range) - 1);
    return last && range_end(last->range) > range.address;
}

static GArray *read_segments(const Image *image, const LoadedFile *file)
{
    GArray *segments = ARRAY_OF(Segment);
    for (size_t i = 0; i < file->elf->section_count; i++) {
        const ElfSection *section = &file->elf->sections[i];
        const uint8_t *bytes = occupies_memory(section) ? elf_section_bytes(section) : NULL;
        if (!bytes)
            continue;
        Segment segment = {
            .name = image_printable(image, section->name),
            .range = section_range(section),
            .load_address = elf_file_load_address(file->elf, section),
            .bytes = bytes,
            .executable = section->header.sh_flags & SHF_EXECINSTR,
            .writable = section->header.sh_flags & SHF_WRITE,
            .file = file->index,
        };
        g_array_append_val(segments, segment);
    }
    return segments;
}

bool memory_add_segments(Image *image, const LoadedFile *file, GError **error)
{
    g_autoptr(GArray) segments = read_segments(image, file);
    g_autoptr(GArray) visible = ARRAY_OF(Segment);
    const Segment *hidden_code = NULL;
    bool has_code = false;
    for (size_t i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, Segment, i);
        has_code |= segment->executable;
        if (!overlaps_segment(image, segment->range))
            g_array_append_val(visible, *segment);
        else if (segment->executable)
            hidden_code = segment;
    }
    if (!has_code)
        return fail(error, FAILURE_INPUT,
                    "%s has no code sections\nhint: give the ELF file as the linker wrote it, "
                    "not a stripped or debug-only copy",
                    file->elf->path);
    if (hidden_code)
        image_warn(image,
                   "%s: section %s at 0x%08x overlaps an earlier ELF file and is left out\n"
                   "hint: give only files that are on the target together",
                   file->elf->path, hidden_code->name, hidden_code->range.address);
    g_array_append_vals(image->segments, visible->data, visible->len);
    g_array_sort(image->segments, compare_segments);
    ranges_drop_overlaps(image->segments, offsetof(Segment, range));
    return true;
}

static void add_zeroed_sections(GArray *ram, const ElfFile *elf)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const ElfSection *section = &elf->sections[i];
        Range range = section_range(section);
        if (occupies_memory(section) && section->header.sh_type == SHT_NOBITS &&
            section->header.sh_flags & SHF_WRITE)
            g_array_append_val(ram, range);
    }
}

/* The ELF need not say where a stack ends. It has at most the room down to the data below it, or
 * to the start of its memory. */
static void add_main_stack(GArray *ram, uint32_t initial_sp)
{
    const Range *below = ranges_floor(ram, 0, initial_sp - 1);
    bool is_near = below && range_end(*below) + BANK_BYTES >= initial_sp;
    uint32_t low = is_near ? below->address : (initial_sp - 1) & ~(BANK_BYTES - 1u);
    Range stack = { low, initial_sp - low };
    g_array_append_val(ram, stack);
    ranges_merge(ram);
}

static bool is_beside_ram(const GArray *ram, Range range)
{
    const Range *near = ranges_floor(ram, 0, MIN(range_end(range) + BANK_BYTES, UINT32_MAX));
    return near && range_end(*near) + BANK_BYTES > range.address;
}

/* Linkers mark tables such as .init_array writable although they stay in flash. Real data is
 * copied from elsewhere, or lies beside other RAM. */
static void add_initialised_data(Image *image, bool copied)
{
    g_autoptr(GArray) data = ARRAY_OF(Range);
    for (size_t i = 0; i < image->segments->len; i++) {
        const Segment *segment = &g_array_index(image->segments, Segment, i);
        if (segment->writable && (copied ? segment->load_address != segment->range.address
                                         : is_beside_ram(image->ram, segment->range)))
            g_array_append_val(data, segment->range);
    }
    g_array_append_vals(image->ram, data->data, data->len);
    ranges_merge(image->ram);
}

static void add_padding(GArray *array)
{
    Range *ram = (Range *)array->data;
    for (size_t i = 1; i < array->len; i++)
        if (ram[i].address - range_end(ram[i - 1]) <= MAX_PADDING_BYTES)
            ram[i - 1].size = ram[i].address - ram[i - 1].address;
    ranges_merge(array);
}

void memory_find_ram(Image *image)
{
    for (size_t i = 0; i < image->files->len; i++)
        add_zeroed_sections(image->ram, ((const LoadedFile *)image->files->pdata[i])->elf);
    add_initialised_data(image, true);
    for (size_t i = 0; i < image->files->len; i++)
        if (image_file(image, i)->vectors)
            add_main_stack(image->ram, image_file(image, i)->vectors->initial_sp);
    add_initialised_data(image, false);
    add_padding(image->ram);
}

bool memory_is_code_of(const Image *image, const LoadedFile *file, Range range)
{
    const Segment *segment = image_segment_at(image, range.address);
    return segment && segment->executable && segment->file == file->index &&
           range_end(range) <= range_end(segment->range);
}

const Segment *image_segments(const Image *image, size_t *count)
{
    *count = image->segments->len;
    return (const Segment *)image->segments->data;
}

const Segment *image_segment_at(const Image *image, uint32_t address)
{
    return ranges_find(image->segments, offsetof(Segment, range), address);
}

bool image_is_code(const Image *image, uint32_t address)
{
    const Segment *segment = image_segment_at(image, address);
    return segment && segment->executable;
}

bool image_read(const Image *image, uint32_t address, void *buffer, uint32_t size)
{
    const Segment *segment = image_segment_at(image, address);
    if (!segment || (segment->writable && !segment->executable) ||
        range_end((Range){ address, size }) > range_end(segment->range))
        return false;
    memcpy(buffer, segment->bytes + (address - segment->range.address), size);
    return true;
}

const Range *image_ram(const Image *image, size_t *count)
{
    *count = image->ram->len;
    return (const Range *)image->ram->data;
}

const Range *image_ram_at(const Image *image, uint32_t address)
{
    return ranges_find(image->ram, 0, address);
}

const char *image_printable(const Image *image, const char *text)
{
    const char *at = text;
    while (g_ascii_isprint(*at))
        at++;
    if (!*at)
        return text;
    g_autofree char *printable = text_printable(text);
    return g_string_chunk_insert_const(image->text, printable);
}

void image_warn(const Image *image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_queue_push_tail(image->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

char *image_take_warning(const Image *image)
{
    return g_queue_pop_head(image->warnings);
}

size_t image_file_count(const Image *image)
{
    return image->files->len;
}

const ImageFile *image_file(const Image *image, size_t index)
{
    const LoadedFile *file = image->files->pdata[index];
    return &file->facts;
}
