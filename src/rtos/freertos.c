/* FreeRTOS, for one core or several. The names are those of its tasks.c, list.h and heap_N.c. */
#include "elf/symbols.h"
#include "elf/types.h"
#include "rtos/rtos.h"
#include "target/memory.h"

enum {
    MAX_STRUCTURE_BYTES = 16384, /* a control block may hold newlib's whole struct _reent */
    MAX_STACK_BYTES = 16 << 20,
    MAX_CORES = 32,
    STACK_ALIGNMENT = 8,
    ATTRIBUTE_IS_IDLE = 1 << 0
};

static const uint32_t STACK_FILL = 0xA5A5A5A5;
static const uint32_t BLOCK_ALLOCATED = 1u << 31;

/* A member of a structure. Its size is 0 if this configuration has none. */
typedef struct {
    uint32_t offset;
    uint32_t size;
} Field;

typedef struct {
    Field top_of_stack, stack, end_of_stack, name, priority, attributes;
    Field state_item;
    Field owner, container; /* of the state item */
    uint32_t used_bytes;    /* how much of the TCB covers these fields */
} TaskLayout;

typedef struct {
    uint32_t size;
    Field end, first; /* the end marker, and its link */
    Field next;       /* of an item */
} ListLayout;

/* A task that an interrupt has readied is on xPendingReadyList and still on one of these. */
static const char *const LIST_NAMES[] = { "xTasksWaitingTermination", "pxReadyTasksLists",
                                          "xDelayedTaskList1", "xDelayedTaskList2",
                                          "xSuspendedTaskList" };
enum { TERMINATION_LIST, LIST_COUNT = G_N_ELEMENTS(LIST_NAMES) };

typedef struct {
    Rtos base;
    const Image *image;
    TaskLayout task;
    ListLayout list;
    Range lists[LIST_COUNT];
    uint32_t idle_handle;
    Range heap; /* ucHeap */
    bool is_heap_1;
    Field block_size; /* heap_2, heap_4 and heap_5 */
    uint32_t block_header_bytes;
} FreeRtos;

/* Whether a pointer is worth following. Reading a device's register can change it. */
static bool is_valid_pointer(uint32_t address)
{
    return address != 0 && address % 4 == 0 && !is_device_address(address);
}

static Range variable(const Image *image, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, name);
    return symbol && !symbol->is_function ? symbol->range : (Range){ 0 };
}

static uint32_t word_address(const Image *image, const char *name)
{
    Range range = variable(image, name);
    return range.size >= 4 && range.address % 4 == 0 ? range.address : 0;
}

static Field field(const Type *type, const char *name)
{
    uint32_t offset = 0;
    uint32_t size = type_size(type_member(type, name, &offset));
    return (uint64_t)offset + size <= MAX_STRUCTURE_BYTES ? (Field){ offset, size } : (Field){ 0 };
}

static Field inner_field(const Type *type, const char *name, const char *inner_name)
{
    uint32_t offset = 0;
    Field inner = field(type_member(type, name, &offset), inner_name);
    bool exists = inner.size && field(type, name).size;
    return exists ? (Field){ offset + inner.offset, inner.size } : (Field){ 0 };
}

static uint32_t value_of(const uint8_t *structure, Field member)
{
    uint32_t value = 0;
    memcpy(&value, structure + member.offset, MIN(member.size, sizeof value));
    return value;
}

static TaskLayout task_layout(const Type *tcb)
{
    /* Before version 9 the state item was xGenericListItem, and by default pxContainer is
     * pvContainer. */
    const char *item = field(tcb, "xStateListItem").size ? "xStateListItem" : "xGenericListItem";
    Field container = inner_field(tcb, item, "pxContainer");
    TaskLayout layout = {
        .top_of_stack = field(tcb, "pxTopOfStack"),
        .stack = field(tcb, "pxStack"),
        .end_of_stack = field(tcb, "pxEndOfStack"),
        .name = field(tcb, "pcTaskName"),
        .priority = field(tcb, "uxPriority"),
        .attributes = field(tcb, "uxTaskAttributes"),
        .state_item = field(tcb, item),
        .owner = inner_field(tcb, item, "pvOwner"),
        .container = container.size ? container : inner_field(tcb, item, "pvContainer"),
    };
    const Field used[] = { layout.top_of_stack, layout.stack,    layout.end_of_stack,
                           layout.name,         layout.priority, layout.attributes,
                           layout.owner,        layout.container };
    for (size_t i = 0; i < G_N_ELEMENTS(used); i++)
        layout.used_bytes = MAX(layout.used_bytes, used[i].offset + used[i].size);
    return layout;
}

static void find_lists(FreeRtos *kernel)
{
    const Type *list = type_element(image_variable_type(kernel->image, "pxReadyTasksLists"));
    if (!list)
        list = image_find_type(kernel->image, "List_t");
    uint32_t offset;
    ListLayout layout = {
        .size = type_size(list),
        .end = field(list, "xListEnd"),
        .first = inner_field(list, "xListEnd", "pxNext"),
        .next = field(type_element(type_member(list, "pxIndex", &offset)), "pxNext"),
    };
    if (!layout.first.size || !layout.next.size ||
        layout.first.offset + layout.first.size > layout.size)
        return;
    kernel->list = layout;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        Range range = variable(kernel->image, LIST_NAMES[i]);
        if (range.size >= layout.size && range.size <= MAX_STRUCTURE_BYTES)
            kernel->lists[i] = range;
    }
}

static void find_heap(FreeRtos *kernel)
{
    const Type *block = image_find_type(kernel->image, "BlockLink_t");
    kernel->heap = variable(kernel->image, "ucHeap");
    kernel->is_heap_1 = word_address(kernel->image, "xNextFreeByte");
    kernel->block_size = field(block, "xBlockSize");
    kernel->block_header_bytes = (type_size(block) + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
}

static Range variable_containing(const Image *image, uint32_t address)
{
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (!symbols[i].is_function && range_contains(symbols[i].range, address))
            return symbols[i].range;
    return (Range){ 0 };
}

/* The size of the heap block that starts at `address`, or 0. */
static bool read_block_size(const FreeRtos *kernel, Target *target, uint32_t address,
                            uint32_t *size, GError **error)
{
    uint32_t header = kernel->block_header_bytes;
    uint32_t word = 0;
    if (kernel->block_size.size &&
        !rtos_read_word(target, address - header + kernel->block_size.offset, &word, error))
        return false;
    bool is_block = word > BLOCK_ALLOCATED + header && word % STACK_ALIGNMENT == 0;
    *size = is_block ? word - BLOCK_ALLOCATED - header : 0;
    return true;
}

/* By default the kernel does not record where a stack ends, but its array or heap block may show
 * it. */
static bool find_stack_size(const FreeRtos *kernel, Target *target, uint32_t last_word, Task *task,
                            GError **error)
{
    uint32_t low = task->stack_low;
    Range variable_range = variable_containing(kernel->image, low);
    uint32_t max_size =
        variable_range.size ? variable_range.address + variable_range.size - low : UINT32_MAX - low;
    max_size = MIN(max_size, MAX_STACK_BYTES);
    bool tcb_follows = task->handle > low && task->handle - low <= max_size;
    if (tcb_follows)
        max_size = task->handle - low;

    uint32_t size = 0;
    bool in_heap = range_contains(kernel->heap, low);
    if (last_word > low && last_word - low < max_size) /* The kernel rounded it down. */
        size = MIN((last_word + 4 - low + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT, max_size);
    else if (in_heap ? kernel->is_heap_1 && tcb_follows : variable_range.address == low)
        size = max_size;
    else if (!read_block_size(kernel, target, low, &size, error))
        return false;
    task->has_stack_size = size > 0 && size <= max_size;
    task->stack_high = low + (task->has_stack_size ? size : max_size);
    return true;
}

static TaskState state_of(const FreeRtos *kernel, uint32_t handle, const uint8_t *tcb)
{
    uint32_t container = value_of(tcb, kernel->task.container);
    if (!container || value_of(tcb, kernel->task.owner) != handle)
        return TASK_UNLISTED;
    return range_contains(kernel->lists[TERMINATION_LIST], container) ? TASK_DELETED : TASK_LISTED;
}

static bool detect_idle(const FreeRtos *kernel, Target *target, const uint8_t *tcb, Task *task,
                        GError **error)
{
    if (kernel->task.attributes.size) {
        task->is_idle = value_of(tcb, kernel->task.attributes) & ATTRIBUTE_IS_IDLE;
        return true;
    }
    if (value_of(tcb, kernel->task.priority) != 0)
        return true;
    /* A compiler drops the handle if nothing reads it. */
    uint32_t idle;
    if (!rtos_read_word(target, kernel->idle_handle, &idle, error))
        return false;
    task->is_idle = idle ? idle == task->handle : g_str_has_prefix(task->name, "IDLE");
    return true;
}

static bool read_task(const Rtos *rtos, Target *target, uint32_t handle, Task *task, GError **error)
{
    const FreeRtos *kernel = (const FreeRtos *)rtos;
    const TaskLayout *layout = &kernel->task;
    g_autofree uint8_t *tcb = g_malloc0(layout->used_bytes);
    bool readable = false;
    if (is_valid_pointer(handle) &&
        !target_read_bytes(target, handle, tcb, layout->used_bytes, &readable, error))
        return false;
    *task = (Task){ .handle = handle,
                    .saved_sp = value_of(tcb, layout->top_of_stack),
                    .stack_low = value_of(tcb, layout->stack) };
    if (!readable || !is_valid_pointer(task->stack_low))
        return true;
    task->state = state_of(kernel, handle, tcb);
    task_set_name(task, (const char *)tcb + layout->name.offset, layout->name.size);
    return detect_idle(kernel, target, tcb, task, error) &&
           find_stack_size(kernel, target, value_of(tcb, layout->end_of_stack), task, error);
}

/* Follows the links from `item` to the marker at `end`, and stops at any that leads to no task. */
static bool walk_list(const FreeRtos *kernel, Target *target, uint32_t item, uint32_t end,
                      GArray *handles, GError **error)
{
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    while (item != end && is_valid_pointer(item) && handles->len < RTOS_MAX_TASKS &&
           handles_add(seen, item)) {
        uint32_t handle = item - kernel->task.state_item.offset;
        uint32_t owner;
        if (!rtos_read_word(target, handle + kernel->task.owner.offset, &owner, error) ||
            !rtos_read_word(target, item + kernel->list.next.offset, &item, error))
            return false;
        if (owner != handle)
            break;
        handles_add(handles, handle);
    }
    return true;
}

static bool walk_lists(const FreeRtos *kernel, Target *target, Range lists, GArray *handles,
                       GError **error)
{
    const ListLayout *layout = &kernel->list;
    g_autofree uint8_t *bytes = g_malloc(lists.size);
    bool readable;
    if (!target_read_bytes(target, lists.address, bytes, lists.size, &readable, error))
        return false;
    for (uint32_t at = 0; readable && lists.size - at >= layout->size; at += layout->size)
        if (!walk_list(kernel, target, value_of(bytes + at, layout->first),
                       lists.address + at + layout->end.offset, handles, error))
            return false;
    return true;
}

static bool list_tasks(const Rtos *rtos, Target *target, GArray *handles, GError **error)
{
    const FreeRtos *kernel = (const FreeRtos *)rtos;
    for (size_t i = 0; i < LIST_COUNT; i++)
        if (kernel->lists[i].size && !walk_lists(kernel, target, kernel->lists[i], handles, error))
            return false;
    return true;
}

Rtos *freertos_detect(const Image *image, char **warning)
{
    static const RtosOps ops = { read_task, list_tasks };
    bool is_smp = word_address(image, "pxCurrentTCBs");
    const char *current = is_smp ? "pxCurrentTCBs" : "pxCurrentTCB";
    if (!word_address(image, current))
        return NULL;
    const Type *pointer = image_variable_type(image, current);
    const Type *tcb = type_element(is_smp ? type_element(pointer) : pointer);
    TaskLayout layout = task_layout(tcb);
    if (!layout.name.size || !layout.stack.size || !layout.top_of_stack.size) {
        *warning = g_strdup("the firmware has FreeRTOS, but no debug information describes its "
                            "tasks, so they are left out\nhint: compile tasks.c with -g");
        return NULL;
    }

    FreeRtos *kernel = g_new(FreeRtos, 1);
    uint32_t idle_handles = word_address(image, "xIdleTaskHandles");
    *kernel = (FreeRtos){
        .base = {
            .ops = &ops,
            .name = "FreeRTOS",
            .task_name = { layout.name.offset, layout.name.size },
            .core_count = MIN(variable(image, current).size / 4, MAX_CORES),
            .current = word_address(image, current),
            .started = word_address(image, "xSchedulerRunning"),
            .task_count = word_address(image, "uxCurrentNumberOfTasks"),
            .changes = word_address(image, "uxTaskNumber"),
            .fill = STACK_FILL,
            .always_fills = image_find_symbol(image, "uxTaskGetStackHighWaterMark") ||
                            image_find_symbol(image, "uxTaskGetStackHighWaterMark2"),
            .size_hint = "set configRECORD_STACK_HIGH_ADDRESS to 1",
        },
        .image = image,
        .task = layout,
        .idle_handle = idle_handles ? idle_handles : word_address(image, "xIdleTaskHandle"),
    };
    find_lists(kernel);
    find_heap(kernel);
    return &kernel->base;
}
