/* Runs firmware on the virtual core, and watches sp at every instruction. Prints as JSON how deep
 * each function and handler went, by the shadow stack. */
#include <jansson.h>

#include "board.h"
#include "elf/code.h"
#include "elf/symbols.h"

static struct {
    BoardOptions board;
    int instructions;
    char **paths;
} arguments = { .instructions = 2000000 };

/* The tables hold the greatest number for each function's entry. */
typedef struct {
    const Image *image;
    Board *board;
    uint32_t lowest_sp;
    GHashTable *depths;   /* with its callees, and without exceptions */
    GHashTable *handlers; /* the same, with the exception frame */
    GHashTable *active;   /* calls of it that were under way at once */
    GHashTable *counts;   /* of the present stack */
    uint32_t outside;     /* the depth of code in no ELF */
} Watch;

static uint32_t get(GHashTable *table, uint32_t entry)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, GUINT_TO_POINTER(entry)));
}

static void raise_to(GHashTable *table, uint32_t entry, uint32_t number)
{
    g_hash_table_insert(table, GUINT_TO_POINTER(entry),
                        GUINT_TO_POINTER(MAX(number, get(table, entry))));
}

static uint32_t entry_at(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    return function ? function->range.address : 0;
}

/* The function that `caller` called, although that may have gone on to the one at `address`. */
static uint32_t callee_of(const Image *image, const TrueFrame *caller, uint32_t address)
{
    ThumbInstruction call;
    bool is_direct = thumb_fetch(image, caller->address - 4, &call) &&
                     call.operation == THUMB_CALL && call.length == 4;
    return is_direct ? call.immediate : entry_at(image, address);
}

static void count_active(Watch *watch, uint32_t entry)
{
    raise_to(watch->counts, entry, get(watch->counts, entry) + 1);
    raise_to(watch->active, entry, get(watch->counts, entry));
}

static void note_handler(Watch *watch, unsigned exception, uint32_t depth)
{
    const VectorTable *vectors = image_file(watch->image, 0)->vectors;
    uint32_t table = 0, vector = 0;
    enum { VTOR = 0xE000ED08 };
    if (board_word(watch->board, VTOR, &table) &&
        board_word(watch->board, (table ? table : vectors->address) + 4 * exception, &vector))
        raise_to(watch->handlers, vector & ~1u, depth);
}

static void on_deeper(void *context, uint32_t pc, uint32_t sp)
{
    Watch *watch = context;
    const GArray *stack = board_true_stack(watch->board);
    const TrueFrame *frames = (const TrueFrame *)(void *)stack->data;
    /* A boot ROM starts on a stack of its own. */
    if (!image_is_code(watch->image, stack->len > 1 ? frames[stack->len - 1].address : pc))
        return;
    watch->lowest_sp = MIN(watch->lowest_sp, sp);
    g_hash_table_remove_all(watch->counts);
    for (guint i = 0; i + 1 < stack->len; i++) {
        const TrueFrame *caller = &frames[i + 1];
        uint32_t address = i ? frames[i].address - 1 : pc;
        uint32_t depth = caller->sp > sp ? caller->sp - sp : 0;
        if (caller->is_pc) {
            note_handler(watch, frames[i].exception, depth);
            break;
        }
        if (!image_is_code(watch->image, address))
            watch->outside = MAX(watch->outside, depth);
        uint32_t callee = callee_of(watch->image, caller, address);
        raise_to(watch->depths, callee, depth);
        count_active(watch, callee);
        if (entry_at(watch->image, address) != callee)
            count_active(watch, entry_at(watch->image, address));
    }
}

static json_t *take_table(GHashTable *table)
{
    json_t *object = json_object();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table);
    for (void *entry, *number; g_hash_table_iter_next(&iterator, &entry, &number);) {
        g_autofree char *key = g_strdup_printf("%u", GPOINTER_TO_UINT(entry));
        json_object_set_new(object, key, json_integer(GPOINTER_TO_UINT(number)));
    }
    g_hash_table_unref(table);
    return object;
}

static json_t *run(const Image *image, Board *board)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    Watch watch = { .image = image,
                    .board = board,
                    .lowest_sp = UINT32_MAX,
                    .depths = g_hash_table_new(NULL, NULL),
                    .handlers = g_hash_table_new(NULL, NULL),
                    .active = g_hash_table_new(NULL, NULL),
                    .counts = counts };
    board_follow_stack(board, on_deeper, &watch);
    bool runs = board_run(board, arguments.instructions);
    return json_pack("{sb sI sI so so so}", "runs", runs, "lowest_sp", (json_int_t)watch.lowest_sp,
                     "outside", (json_int_t)watch.outside, "depths", take_table(watch.depths),
                     "handlers", take_table(watch.handlers), "active", take_table(watch.active));
}

int main(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        { "cpu", 0, 0, G_OPTION_ARG_STRING, &arguments.board.cpu, "The core, such as m4f", "NAME" },
        { "chip", 0, 0, G_OPTION_ARG_STRING, &arguments.board.chip, "As in simboard", "NAME" },
        { "core", 0, 0, G_OPTION_ARG_INT, &arguments.board.core, "Watch this one", "N" },
        { "instructions", 0, 0, G_OPTION_ARG_INT, &arguments.instructions, "How many to run", "N" },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.paths, NULL, "ELF" },
        { 0 },
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    bool is_complete = g_option_context_parse(context, &argc, &argv, &error) &&
                       arguments.board.cpu && arguments.paths;
    const char *const *paths = (const char *const *)arguments.paths;
    g_autoptr(Image) image = is_complete ? image_open(paths, &error) : NULL;
    if (!image) {
        g_printerr("depths: %s\n", error ? error->message : "give --cpu and an ELF");
        return 2;
    }
    g_autoptr(Board) board = board_new(arguments.board, paths);
    json_auto_t *result = run(image, board);
    return json_dumpf(result, stdout, 0) ? 2 : 0;
}
