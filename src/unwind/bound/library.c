#include "unwind/bound/library.h"

#include "unwind/bound/bound.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct {
    Trait trait;
    const char *const *names;
} TRAITS[] = {
    { TRAIT_LONG_JUMP,
      NAMES("longjmp", "_longjmp", "siglongjmp", "__restore_core_regs", "restore_core_regs") },
    { TRAIT_SET_JUMP, NAMES("setjmp", "_setjmp", "sigsetjmp") },
    { TRAIT_NO_RETURN, NAMES("_Unwind_Resume", "__cxa_end_cleanup") },
    { TRAIT_START_UP, NAMES("_start", "_mainCRTStartup") },
    { TRAIT_COPIES, NAMES("memcpy", "memmove", "__aeabi_memcpy", "__aeabi_memcpy4",
                          "__aeabi_memcpy8", "__wrap_memcpy") },
    { TRAIT_FILLS,
      NAMES("memset", "__aeabi_memclr", "__aeabi_memclr4", "__aeabi_memclr8", "__wrap_memset") },
    { TRAIT_TASK_EXIT, NAMES("prvTaskExitError", "osThreadExit") },
    { TRAIT_NO_STREAM, NAMES("_cleanup_r", "cleanup_stdio") },
    { TRAIT_SETS_SIGNAL, NAMES("signal", "_signal_r") },
    { TRAIT_TASK_WRAPPER, NAMES("z_thread_entry") },
};

enum { NONE = NO_ARGUMENT };

static const TaskCreator CREATORS[] = {
    { "xTaskCreate", 0, 1, 2, .size_unit = 4 },
    { "xTaskCreateStatic", 0, 1, 2, .size_unit = 4 },
    { "xTaskCreateAffinitySet", 0, 1, 2, .size_unit = 4 },
    { "xTaskCreateStaticAffinitySet", 0, 1, 2, .size_unit = 4 },
    { "xTaskCreateRestricted", 0, 1, 2, 4, .takes_structure = true },
    { "xTaskCreateRestrictedStatic", 0, 1, 2, 4, .takes_structure = true },
    { "MPU_xTaskCreate", 0, 1, 2, .size_unit = 4 },
    { "MPU_xTaskCreateStatic", 0, 1, 2, .size_unit = 4 },
    { "MPU_xTaskCreateRestricted", 0, 1, 2, 4, .takes_structure = true },
    { "MPU_xTaskCreateRestrictedStatic", 0, 1, 2, 4, .takes_structure = true },
    { "osThreadNew", 0, NONE, NONE, .wrapper = "osThreadEntry" },
    { "_tx_thread_create", 2, 1, 5, 1, .wrapper = "_tx_thread_shell_entry" },
    { "_txe_thread_create", 2, 1, 5, 1, .wrapper = "_tx_thread_shell_entry" },
    { "z_impl_k_thread_create", 3, NONE, 2, 1, .wrapper = "z_thread_entry" },
    { "z_setup_new_thread", 3, NONE, 2, 1, .wrapper = "z_thread_entry" },
    { "multicore_launch_core1", 0, NONE, NONE, 0, "core1_wrapper", .starts_core = true },
    { "multicore_launch_core1_with_stack", 0, NONE, 2, 1, "core1_wrapper", .starts_core = true },
};

const KernelTask KERNEL_TASKS[] = {
    { "prvIdleTask", "IDLE", "vTaskSwitchContext" },
    { "prvPassiveIdleTask", NULL, "vTaskSwitchContext" },
    { "prvTimerTask", "Tmr Svc", "vTaskSwitchContext" },
    { "osRtxIdleThread", NULL, "osRtxInfo" },
    { "osRtxTimerThread", NULL, "osRtxInfo" },
    { "bg_thread_main", "main", "z_thread_entry" },
    { "idle", "idle", "z_thread_entry" },
    { 0 },
};

const KnownCallers KNOWN_CALLERS[] = {
    { "*::TaskStorage*::poll", NULL, "an async task is not polled from within another", NULL,
      NULL },
    { "*::fmt", "*fmt*", "only Rust's formatting calls a `fmt` method by pointer",
      "*Write>::write_str", "core::fmt::write" },
    { 0 },
};

static const char NEWLIB_STREAMS[] = "newlib's streams and locales use newlib's own functions";
static const char NEWLIB_SIGNALS[] = "no signal has a handler, since nothing calls signal()";
static const char CXX_RUNTIME[] = "C++ exceptions and type_info use the runtime's own functions";
static const char NEWLIB_RECURSION[] =
    "newlib's stdio calls itself only once, to set up or to buffer a stream";

const KnownCalls KNOWN_CALLS[] = {
    { NAMES("__sfvwrite_r", "__sflush_r", "__srefill_r", "_fclose_r", "fclose", "_fseeko_r",
            "_ftello_r", "_freopen_r"),
      NAMES("__sread", "__swrite", "__sseek", "__sclose", "__seofread", "fmemreader", "fmemwriter",
            "fmemseeker", "fmemcloser", "memwriter", "memseeker", "memcloser", "funreader",
            "funwriter", "funseeker", "funcloser", "fcreader", "fcwriter", "fcseeker", "fccloser"),
      NEWLIB_STREAMS, "__swrite", 0 },
    { NAMES("_vf*printf_r", "_svf*printf_r", "__s*vf*scanf_r", "_mbtowc_r", "_mbrtowc_r",
            "_wctomb_r", "_wcrtomb_r", "_wcsnrtombs_l", "_wcsnrtombs_r"),
      NAMES("__*_mbtowc", "__*_wctomb"), NEWLIB_STREAMS, "__global_locale", 0 },
    { NAMES("raise", "_raise_r"), NAMES(NULL), NEWLIB_SIGNALS, "_kill_r", TRAIT_SETS_SIGNAL },
    { NAMES("__gnu_Unwind_RaiseException", "__gnu_Unwind_Resume", "unwind_phase2"),
      NAMES("__gxx_personality_v0", "__gcc_personality_v0", "__aeabi_unwind_cpp_pr?"), CXX_RUNTIME,
      "__gxx_personality_v0", 0 },
    { NAMES("_Unwind_DeleteException"), NAMES("__gxx_*exception_cleanup"), CXX_RUNTIME,
      "__gxx_personality_v0", 0 },
    { NAMES("__cxa_type_match", "__dynamic_cast", "*_type_info::__do_*",
            "*_type_info::__pointer_*"),
      NAMES("*type_info::__do_*", "*type_info::__is_*", "*type_info::__pointer_*"), CXX_RUNTIME,
      "_ZTVN10__cxxabiv117__class_type_infoE", 0 },
    { 0 },
};

const KnownRecursion KNOWN_RECURSIONS[] = {
    /* It calls printf again with a buffered stream, for which printf has no need of it. */
    { "__sbprintf", 1, NEWLIB_RECURSION },
    /* It sets its flag before it makes the streams, which would otherwise call it. */
    { "__sinit", 2, NEWLIB_RECURSION },
    { 0 },
};

struct Library {
    GHashTable *traits, *creators; /* by entry */
};

static void *key_of(const Symbol *function)
{
    return GUINT_TO_POINTER(function->range.address);
}

static void add_trait(Library *library, const Image *image, const char *name, Trait trait)
{
    g_autoptr(GPtrArray) found = image_find_symbols(image, name);
    for (guint i = 0; i < found->len; i++) {
        void *key = key_of(found->pdata[i]);
        unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(library->traits, key));
        g_hash_table_insert(library->traits, key, GUINT_TO_POINTER(traits | trait));
    }
}

Library *library_new(const Image *image)
{
    Library *library = g_new(Library, 1);
    *library = (Library){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
    for (size_t i = 0; i < G_N_ELEMENTS(TRAITS); i++)
        for (const char *const *name = TRAITS[i].names; *name; name++)
            add_trait(library, image, *name, TRAITS[i].trait);
    for (size_t i = 0; i < G_N_ELEMENTS(CREATORS); i++) {
        /* By its raw name, since a compiler's clone of it has other arguments. */
        const Symbol *function = image_find_symbol(image, CREATORS[i].function);
        if (function && g_str_equal(function->raw_name, CREATORS[i].function))
            g_hash_table_insert(library->creators, key_of(function), GSIZE_TO_POINTER(i + 1));
    }
    return library;
}

void library_free(Library *library)
{
    g_hash_table_unref(library->traits);
    g_hash_table_unref(library->creators);
    g_free(library);
}

bool library_has_trait(const Library *library, uint32_t entry, Trait trait)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(library->traits, GUINT_TO_POINTER(entry))) & trait;
}

const TaskCreator *library_task_creator(const Library *library, uint32_t entry)
{
    size_t row = GPOINTER_TO_SIZE(g_hash_table_lookup(library->creators, GUINT_TO_POINTER(entry)));
    return row ? &CREATORS[row - 1] : NULL;
}

const char *library_task_wrapper(const Image *image)
{
    for (const TaskCreator *each = CREATORS; each < CREATORS + G_N_ELEMENTS(CREATORS); each++)
        if (each->wrapper && !each->starts_core && image_find_symbol(image, each->wrapper))
            return each->wrapper;
    return NULL;
}

bool is_task_wrapper(const char *name)
{
    for (const TaskCreator *each = CREATORS; each < CREATORS + G_N_ELEMENTS(CREATORS); each++)
        if (g_strcmp0(each->wrapper, name) == 0)
            return true;
    return false;
}
