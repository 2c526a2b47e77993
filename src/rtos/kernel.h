/* What the file of each kernel is built from. */
#pragma once

#include "elf/symbols.h"
#include "elf/types.h"
#include "rtos/status.h"

enum {
    MAX_STRUCTURE_BYTES = 16384, /* a control block may hold newlib's whole struct _reent */
    MAX_STACK_BYTES = 16 << 20,
    MAX_KERNEL_CORES = 32,
    CALLEE_WORDS = 8,       /* r4 to r11 */
    CALLEE_FLOAT_WORDS = 16 /* s16 to s31 */
};

/* For a port that saves no EXC_RETURN: to a thread on the PSP, with no floating-point state. */
static const uint32_t EXC_RETURN_TO_TASK = 0xFFFFFFFD;

/* Each kernel's rtos_detect(). */
Rtos *freertos_detect(const Image *image, char **warning);
Rtos *zephyr_detect(const Image *image, char **warning);
Rtos *threadx_detect(const Image *image, char **warning);
Rtos *rtx_detect(const Image *image, char **warning);

/* The `warning` for a kernel whose `source` file was compiled without debug information. */
char *kernel_lacks_types(const char *kernel, const char *source);

/* Empty, or 0, if there is no such variable. */
Range kernel_variable(const Image *image, const char *name);
uint32_t kernel_word(const Image *image, const char *name);

/* Its address, or 0. */
uint32_t kernel_function(const Image *image, const char *name);

/* The variable that holds `address`, or NULL. */
const Symbol *kernel_variable_at(const Image *image, uint32_t address);

/* Whether a pointer is worth following. Reading a device's register can change it. */
bool is_valid_pointer(uint32_t address);

/* A member of a structure. Its size is 0 if this configuration has none. */
typedef struct {
    uint32_t offset;
    uint32_t size;
} Field;

/* `path` is a member's name, or several joined by dots. */
Field field_find(const Type *type, const char *path);

/* The first of the two that exists, for a member that was renamed. */
Field field_find_either(const Type *type, const char *path, const char *other_path);

/* How many bytes of a structure cover the fields of `layout`, a struct of nothing but Fields. */
#define FIELDS_EXTENT(layout) fields_extent(&(layout), sizeof(layout))
uint32_t fields_extent(const void *layout, size_t size);

/* A copy of the start of a structure in target memory. */
typedef struct {
    uint32_t address;
    uint32_t size; /* 0 if it could not be read */
    uint8_t *bytes;
} Structure;

/* Reads nothing through a pointer that is not valid. */
bool structure_read(Target *target, uint32_t address, uint32_t size, Structure *structure,
                    GError **error);
void structure_clear(Structure *structure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Structure, structure_clear)

/* Up to the field's first four bytes; 0 if it does not exist or was not read. */
uint32_t structure_get(const Structure *structure, Field field);

/* Adds the words that `field` lies in, as far as there is room. */
void watch_add(Watch *watch, const Structure *structure, Field field);

/* Adds to `handles` the control blocks from `first` on, by their `link`, until one comes round
 * again or its `id` field is no task's. */
bool kernel_walk_tasks(Target *target, uint32_t first, Field link, Field id,
                       bool (*is_task)(uint32_t id), GArray *handles, GError **error);

/* Gives `task` the whole words of the stack that these fields describe, and adds them to its
 * identity. False if that can be no stack. */
bool task_take_stack(Task *task, const Structure *block, Field start, Field size);

/* Names `task` from the Rtos's `task_name` in its control block, or else after the variable that
 * the block is, or else after its `entry`. Adds the name to the task's identity, so add the
 * other fields first. */
bool task_read_name(const Rtos *rtos, Target *target, const Structure *block, Task *task,
                    GError **error);

/* The printable text at `address`, from the ELF if it is constant. Empty if there is none. */
bool kernel_read_text(const Rtos *rtos, Target *target, uint32_t address,
                      char text[TASK_NAME_BYTES], GError **error);

/* Reads `count` words of a saved context. Those that cannot be read are 0. */
bool context_read_words(Target *target, uint32_t address, uint32_t *words, unsigned count,
                        GError **error);

/* Sets the registers from r4 to r11 in `callee`, which may be NULL, and from `frame`, a copy of the
 * first 8 words of the exception frame at `address`. False, and sets none, if that is no thread's
 * frame. Of `exc_return` only the bit for floating-point state counts. */
bool context_set_registers(const Rtos *rtos, const uint32_t *callee, const uint32_t *frame,
                           uint32_t address, uint32_t exc_return, TaskContext *context);

/* The same, for a frame that is still to be read. */
bool context_read_frame(const Rtos *rtos, Target *target, const uint32_t *callee, uint32_t address,
                        uint32_t exc_return, TaskContext *context, GError **error);

/* The same, for a port that pushed s16 to s31 if they were in use, and then r4 to r11, between
 * `address` and the frame. Sets none for a Non-secure task that was stopped in Secure code. */
bool context_read_pushed(const Rtos *rtos, Target *target, uint32_t address, uint32_t exc_return,
                         bool r8_is_first, TaskContext *context, GError **error);
