/* The names of tasks and of what they wait for. */
#include "base/text.h"
#include "rtos/kernel.h"

static void copy_printable(char text[TASK_NAME_BYTES], const char *bytes, size_t size)
{
    g_autofree char *raw = g_strndup(bytes, size);
    g_autofree char *printable = text_printable(raw);
    g_strlcpy(text, printable, TASK_NAME_BYTES);
    /* The copy may have stopped in the middle of a character. */
    const char *end;
    g_utf8_validate(text, -1, &end);
    text[end - text] = '\0';
}

void task_set_name(Task *task, const char *bytes, size_t size)
{
    copy_printable(task->name, bytes, size);
    task->is_unnamed = !*task->name;
    if (task->is_unnamed)
        g_snprintf(task->name, sizeof task->name, "0x%08x", task->handle);
}

void task_name_after_entry(Task *task, const Image *image, uint32_t entry)
{
    const Symbol *function = entry ? image_function_at(image, entry) : NULL;
    const char *name = function ? symbol_name(image, function) : NULL;
    if (name)
        copy_printable(task->name, name, strlen(name));
}

/* The name of a larger variable, such as a pool, would not tell its tasks apart. */
static void name_after_symbol(const Rtos *rtos, const Structure *block, Task *task)
{
    const Symbol *symbol = kernel_variable_at(rtos->image, task->handle);
    if (!symbol || symbol->range.size != rtos->task_bytes) {
        symbol = task->entry ? image_function_at(rtos->image, task->entry) : NULL;
        watch_add(&task->identity, block,
                  (Field){ rtos->task_entry.address, rtos->task_entry.size });
    }
    if (!symbol)
        return;
    const char *name = symbol_name(rtos->image, symbol);
    task_set_name(task, name, strlen(name));
}

/* The text at `place` in `memory`, of which `watch` gains as much as decides it. */
static void take_text(const Structure *memory, Field place, char text[TASK_NAME_BYTES],
                      Watch *watch)
{
    *text = '\0';
    if (!place.size || place.offset + place.size > memory->size)
        return;
    const char *bytes = (const char *)memory->bytes + place.offset;
    copy_printable(text, bytes, place.size);
    place.size = MIN(place.size, (uint32_t)strnlen(bytes, place.size) + 1);
    watch_add(watch, memory, place);
}

static bool read_text(const Image *image, Target *target, uint32_t address,
                      char text[TASK_NAME_BYTES], Watch *watch, GError **error)
{
    *text = '\0';
    if (!address)
        return true;
    const Segment *segment = image_segment_at(image, address);
    if (segment && !segment->writable) {
        uint32_t offset = address - segment->range.address;
        copy_printable(text, (const char *)segment->bytes + offset,
                       MIN(TASK_NAME_BYTES, segment->range.size - offset));
        return true;
    }
    /* A text at the very end of a memory can be read only in a smaller piece. */
    for (uint32_t size = TASK_NAME_BYTES; size >= 4; size /= 4) {
        g_auto(Structure) memory = { 0 };
        if (!structure_read(target, address & ~3u, size, &memory, error))
            return false;
        take_text(&memory, (Field){ address % 4, size - address % 4 }, text, watch);
        if (memory.size)
            break;
    }
    return true;
}

bool kernel_read_text(const Rtos *rtos, Target *target, uint32_t address,
                      char text[TASK_NAME_BYTES], GError **error)
{
    return read_text(rtos->image, target, address, text, &(Watch){ 0 }, error);
}

bool rtos_name_in_copy(const Rtos *rtos, Target *target, const uint32_t *words, uint32_t count,
                       char name[TASK_NAME_BYTES], GError **error)
{
    uint32_t skipped = rtos->task_name.address % 4;
    if (rtos->name_is_pointer)
        return kernel_read_text(rtos, target, words[0], name, error);
    copy_printable(name, (const char *)words + skipped,
                   MIN(rtos->task_name.size, 4 * count - skipped));
    return true;
}

bool task_read_name(const Rtos *rtos, Target *target, const Structure *block, Task *task,
                    GError **error)
{
    Field field = { rtos->task_name.address, rtos->task_name.size };
    char text[TASK_NAME_BYTES];
    if (rtos->name_is_pointer) {
        watch_add(&task->identity, block, field);
        if (!read_text(rtos->image, target, structure_get(block, field), text, &task->identity,
                       error))
            return false;
    } else {
        take_text(block, field, text, &task->identity);
    }
    task_set_name(task, text, sizeof text);
    if (task->is_unnamed)
        name_after_symbol(rtos, block, task);
    return true;
}
