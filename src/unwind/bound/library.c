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
    { TRAIT_ENDS_TASK, NAMES("vTaskDelete") },
    { TRAIT_NO_STREAM, NAMES("_cleanup_r", "cleanup_stdio") },
    { TRAIT_SETS_SIGNAL, NAMES("signal", "_signal_r") },
    { TRAIT_TASK_WRAPPER, NAMES("z_thread_entry") },
};

enum { NONE = NO_ARGUMENT };

static const TaskCreator CREATORS[] = {
    { "xTaskCreate", 0, 1, 2, .size_unit = 4 },
    { "xTaskCreateStatic", 0, 1, 2, .size_unit = 4 },
    { "prvCreateTask", 0, 1, 2, .size_unit = 4 },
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

#define PICO_SDK "__unhandled_user_irq" /* no other start-up code has it */

/* The pico-sdk's. An alarm's time takes r2 and r3. */
static const Registrar REGISTRARS[] = {
    { "irq_set_exclusive_handler", CALLBACK_HANDLER, .argument = 1 },
    { "irq_add_shared_handler", CALLBACK_HANDLER, .argument = 1 },
    { "exception_set_exclusive_handler", CALLBACK_HANDLER, .argument = 1 },
    { "exception_restore_handler", CALLBACK_HANDLER, .argument = 1 },
    { "alarm_pool_add_alarm_at", CALLBACK_ALARM, .argument = 4 },
    { "alarm_pool_add_alarm_at_force_in_context", CALLBACK_ALARM, .argument = 4 },
    { "alarm_pool_add_repeating_timer_us", CALLBACK_ALARM, .argument = 4 },
    { "stdio_set_driver_enabled", CALLBACK_DRIVER, .fields = 3 },
    { "stdio_set_chars_available_callback", CALLBACK_INPUT, .argument = 0 },
    { "vfctprintf", CALLBACK_PRINTER, .argument = 0 },
};

/* FreeRTOS's stacks are named as by the kernel and its manual, STM32CubeMX and CMSIS-FreeRTOS. */
const KernelTask KERNEL_TASKS[] = {
    { "prvIdleTask", "IDLE", "vTaskSwitchContext",
      NAMES("uxIdleTaskStack", "xIdleStack", "Idle_Stack") },
    { "prvPassiveIdleTask", NULL, "vTaskSwitchContext", NULL },
    { "prvTimerTask", "Tmr Svc", "vTaskSwitchContext",
      NAMES("uxTimerTaskStack", "xTimerStack", "Timer_Stack") },
    { "osRtxIdleThread", NULL, "osRtxInfo", NULL },
    { "osRtxTimerThread", NULL, "osRtxInfo", NULL },
    { "bg_thread_main", "main", "z_thread_entry", NULL },
    { "idle", "idle", "z_thread_entry", NULL },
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
static const char PICO_CALLBACKS[] =
    "the pico-sdk's vectors, alarms and stdio lead only to what its own functions are given";
static const char PICO_ROM[] = "the pico-sdk's pointers into the boot ROM lead nowhere else";
static const char PICO_RECURSION[] = "the pico-sdk's pow and printf recurse as in its version 2.3";

const KnownCalls KNOWN_CALLS[] = {
    { NAMES("__sfvwrite_r", "__sflush_r", "__srefill_r", "_fclose_r", "fclose", "_fseeko_r",
            "_ftello_r", "_freopen_r"),
      NAMES("__sread", "__swrite", "__sseek", "__sclose", "__seofread", "fmemreader", "fmemwriter",
            "fmemseeker", "fmemcloser", "memwriter", "memseeker", "memcloser", "funreader",
            "funwriter", "funseeker", "funcloser", "fcreader", "fcwriter", "fcseeker", "fccloser"),
      NEWLIB_STREAMS, "__swrite", 0, 0 },
    { NAMES("_vf*printf_r", "_svf*printf_r", "__s*vf*scanf_r", "_mbtowc_r", "_mbrtowc_r",
            "_wctomb_r", "_wcrtomb_r", "_wcsnrtombs_l", "_wcsnrtombs_r"),
      NAMES("__*_mbtowc", "__*_wctomb"), NEWLIB_STREAMS, "__global_locale", 0, 0 },
    { NAMES("raise", "_raise_r"), NAMES(NULL), NEWLIB_SIGNALS, "_kill_r", TRAIT_SETS_SIGNAL, 0 },
    { NAMES("__gnu_Unwind_RaiseException", "__gnu_Unwind_Resume", "unwind_phase2"),
      NAMES("__gxx_personality_v0", "__gcc_personality_v0", "__aeabi_unwind_cpp_pr?"), CXX_RUNTIME,
      "__gxx_personality_v0", 0, 0 },
    { NAMES("_Unwind_DeleteException"), NAMES("__gxx_*exception_cleanup"), CXX_RUNTIME,
      "__gxx_personality_v0", 0, 0 },
    { NAMES("__cxa_type_match", "__dynamic_cast", "*_type_info::__do_*",
            "*_type_info::__pointer_*"),
      NAMES("*type_info::__do_*", "*type_info::__is_*", "*type_info::__pointer_*"), CXX_RUNTIME,
      "_ZTVN10__cxxabiv117__class_type_infoE", 0, 0 },
    { NAMES(NEW_VECTORS_NAME), NAMES("irq_add_tail_to_free_list"), PICO_CALLBACKS, PICO_SDK, 0,
      CALLBACK_HANDLER },
    { NAMES("alarm_pool_irq_handler"), NAMES(NULL), PICO_CALLBACKS, PICO_SDK, 0, CALLBACK_ALARM },
    { NAMES("chars_available_callback"), NAMES(NULL), PICO_CALLBACKS, PICO_SDK, 0, CALLBACK_INPUT },
    { NAMES("_out_fct"), NAMES(NULL), PICO_CALLBACKS, PICO_SDK, 0, CALLBACK_PRINTER },
    { NAMES("stdio_out_chars_crlf", "stdio_out_chars_no_crlf"), NAMES(NULL), PICO_CALLBACKS,
      PICO_SDK, 0, CALLBACK_DRIVER },
    { NAMES("stdio_put_string", "stdio_puts", "stdio_puts_raw", "stdio_putchar",
            "stdio_putchar_raw", "stdio_vprintf", "stdio_flush", "stdio_get_until", "stdio_getchar",
            "stdio_getchar_timeout_us", "stdio_buffered_printer"),
      NAMES("stdio_out_chars_*crlf"), PICO_CALLBACKS, PICO_SDK, 0, CALLBACK_DRIVER },
    { NAMES("_vsnprintf", "_out_rev", "_ftoa", "_etoa", "_ntoa_*"),
      NAMES("_out_buffer", "_out_null", "_out_char", "_out_fct"), PICO_CALLBACKS, PICO_SDK, 0,
      CALLBACK_PRINTER },
    { NAMES("lazy_vsnprintf"), NAMES("_vsnprintf"), PICO_CALLBACKS, PICO_SDK, 0, 0 },
    { NAMES("sd_table", "sf_table", "*_table_shim_on_use_helper"), NAMES(OUTSIDE_NAME, "*_shim"),
      PICO_ROM, PICO_SDK, 0, 0 },
    { NAMES("rom_func_lookup", "rom_funcs_lookup", "rom_data_lookup", "rom_reset_usb_boot",
            "runtime_init_*bootrom_reset", "flash_range_erase", "flash_range_program",
            "aeabi_mem_funcs", "aeabi_bits_funcs", "sf_clz_func", "fatan2_shim"),
      NAMES(OUTSIDE_NAME), PICO_ROM, PICO_SDK, 0, 0 },
    { 0 },
};

const KnownRecursion KNOWN_RECURSIONS[] = {
    /* It calls printf again with a buffered stream, for which printf has no need of it. */
    { "__sbprintf", 1, NEWLIB_RECURSION, "__sbprintf" },
    /* It sets its flag before it makes the streams, which would otherwise call it. */
    { "__sinit", 2, NEWLIB_RECURSION, "__sinit" },
    /* Once more for a negative base. */
    { "?pow_0", 2, PICO_RECURSION, PICO_SDK },
    /* Each call halves an exponent of at most 32. */
    { "?pow_int2", 6, PICO_RECURSION, PICO_SDK },
    /* It passes on a number below a million, unless it was given a subnormal one. */
    { "_etoa", 2, PICO_RECURSION, PICO_SDK },
    { 0 },
};

struct Library {
    GHashTable *traits, *creators, *registrars; /* by entry */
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

/* By its raw name, since a compiler's clone of it has other arguments. */
static void add_row(GHashTable *rows, const Image *image, const char *name, size_t row)
{
    const Symbol *function = image_find_symbol(image, name);
    if (function && g_str_equal(function->raw_name, name))
        g_hash_table_insert(rows, key_of(function), GSIZE_TO_POINTER(row + 1));
}

Library *library_new(const Image *image)
{
    Library *library = g_new(Library, 1);
    *library = (Library){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                          g_hash_table_new(NULL, NULL) };
    for (size_t i = 0; i < G_N_ELEMENTS(TRAITS); i++)
        for (const char *const *name = TRAITS[i].names; *name; name++)
            add_trait(library, image, *name, TRAITS[i].trait);
    for (size_t i = 0; i < G_N_ELEMENTS(CREATORS); i++)
        add_row(library->creators, image, CREATORS[i].function, i);
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRARS); i++)
        add_row(library->registrars, image, REGISTRARS[i].function, i);
    return library;
}

void library_free(Library *library)
{
    g_hash_table_unref(library->traits);
    g_hash_table_unref(library->creators);
    g_hash_table_unref(library->registrars);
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

const Registrar *library_registrar(const Library *library, uint32_t entry)
{
    size_t row =
        GPOINTER_TO_SIZE(g_hash_table_lookup(library->registrars, GUINT_TO_POINTER(entry)));
    return row ? &REGISTRARS[row - 1] : NULL;
}

/* The pico-sdk chains shared handlers by code that it writes to RAM, which pushes two words. */
uint32_t library_dispatch_bytes(const Image *image)
{
    return image_find_symbol(image, "irq_add_shared_handler") ? 8 : 0;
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
