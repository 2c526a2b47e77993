#include "../harness/unit.h"

#include "output/labels.h"
#include "profile/origin.h"

#define LONG "std::pair<std::basic_string<char>, std::allocator<unsigned long long> >"
#define ITER_NEXT "<core::slice::iter::Iter<T> as core::iter::traits::iterator::Iterator>::next"
#define RUST_CORE "/rustc/90b35a62/library/core/src/"

enum { MAX_TOGETHER = 3 };

typedef struct {
    const char *name;
    const char *label;
} Named;

static void assert_labels(const Named *functions, size_t count)
{
    g_autoptr(Profile) profile = profile_new();
    for (size_t i = 0; i < count && functions[i].name; i++)
        profile_intern_frame(profile, (ProfileFrame){ .name = functions[i].name });
    g_autoptr(Labels) labels = labels_new(profile, (Detail){ .inlines = true });
    for (size_t i = 0; i < count && functions[i].name; i++)
        assert_string_equal(labels_get(labels, functions[i].name), functions[i].label);
}

static void names_keep_their_useful_end(void **state)
{
    static const Named cases[] = {
        { "HAL_RCCEx_PeriphCLKConfig_with_a_name_longer_than_most",
          "HAL_RCCEx_PeriphCLKConfig_with_a_name_longer_than_most" },
        { "app::dsp::checksum", "checksum" },
        { ITER_NEXT, "Iter::next" },
        { "core::ptr::read_volatile", "ptr::read_volatile" },
        { "compiler_builtins::mem::memcpy", "memcpy" },
        { "core::num::<impl u32>::wrapping_add", "u32::wrapping_add" },
        { "core::fmt::num::imp::<impl core::fmt::Display for u8>::fmt", "u8::fmt" },
        { "<app::uart::Uart<fn() -> u8> as embedded_io::Write>::write_all", "Uart::write_all" },
        { "<&mut [u8] as app::Sink>::put", "<&mut [u8]>::put" },
        { "app::sum::<core::option::Option<u8>>", "sum" },
        { "app::net::send::{{closure}}", "send" },
        { "app::net::send::{closure#0}", "send" },
        { "app::net::send::{{closure}}::{{closure}}", "send::{closure}" },
        { "app::__blink_task::{{closure}}", "blink" },
        { "app::__blink_task::__blink_task_inner_function::{{closure}}", "blink" },
        { "app::____embassy_main_task::{{closure}}", "main" },
        { "app::__cortex_m_rt_SysTick", "SysTick" },
        { "std::vector<" LONG " >::push_back", "vector::push_back" },
        { "a::b::map<" LONG " >::operator<<", "map::operator<<" },
        { "ptr<" LONG " >::operator->", "ptr::operator->" },
        { "operator-<" LONG " >", "operator-" },
        { "net::Frame::operator net::Bytes", "Frame::operator Bytes" },
        { "net::frame::~frame", "frame::~frame" },
        { "(anonymous namespace)::parse", "parse" },
        { "dsp::run(int)::{lambda(int)#2}::operator()", "run::{lambda#2}" },
        { "dsp::Fir::run() const::{lambda(auto:1)#1}::operator()<int>", "Fir::run::{lambda#1}" },
        { "dsp::run(int)::$_0::operator()", "run::{lambda}" },
        { "dsp::Less::operator()<int>", "Less::operator()" },
        { "unmatched<" LONG, "unmatched<" LONG },
        { "trailing::", "trailing::" },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_labels(&cases[i], 1);
}

static void functions_keep_what_tells_them_apart(void **state)
{
    static const Named cases[][MAX_TOGETHER] = {
        { { "app::uart::init", "uart::init" },
          { "app::spi::init", "spi::init" },
          { "init", "init" } },
        { { "a::net::run", "a::net::run" }, { "b::net::run", "b::net::run" } },
        { { "<app::Id as core::fmt::Debug>::fmt", "<Id as Debug>::fmt" },
          { "<app::Id as core::fmt::Display>::fmt", "<Id as Display>::fmt" } },
        { { "app::Ring<int>::push", "Ring<int>::push" },
          { "app::Ring<app::Event>::push", "Ring<Event>::push" } },
        { { "<a::Id as T>::get", "a::Id::get" }, { "<b::Id as T>::get", "b::Id::get" } },
        { { "Lock<Raw>::with<int>", "Lock::with<int>" },
          { "Lock<Raw>::with<char>", "Lock::with<char>" } },
        { { "<raw::Storage<app::__a_task::__a_task_inner_function::{closure#0}>>::poll",
            "Storage<a>::poll" },
          { "<raw::Storage<app::____embassy_main_task::{closure#0}>>::poll",
            "Storage<main>::poll" },
          { "<raw::Storage<app::run::{closure#1}>>::poll", "Storage<run::{closure#1}>::poll" } },
        { { "<time::wheel::Queue>::next", "wheel::Queue::next" },
          { "<time::Queue>::next", "time::Queue::next" } },
        { { "Box<Map<Zip<Fuse<" LONG ", u8>>>>::get", "Box::get #2" },
          { "Box<Map<Zip<Fuse<" LONG ", i8>>>>::get", "Box::get #1" } },
        { { "app::sum", "sum" }, { "app::sum::{{closure}}", "sum::{closure}" } },
        { { "app::blink", "app::blink" },
          { "app::__blink_task", "app::__blink_task" },
          { "app::__blink_task::{{closure}}", "blink" } },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_labels(cases[i], MAX_TOGETHER);
}

/* Most of these names are malformed, as those of a damaged ELF may be. */
static void random_names_never_share_a_label(void **state)
{
    static const char *const PIECES[] = {
        "a",
        "B",
        "::",
        "::",
        "<",
        ">",
        "(",
        ")",
        " as ",
        "<impl ",
        " ",
        "__",
        "_task",
        "é",
        "operator",
        "::{{closure}}",
        "::{lambda()#1}::operator()",
    };
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Profile) profile = profile_new();
    for (int i = 0; i < 5000; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 8); left > 0; left--)
            g_string_append(name, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
        profile_intern_frame(profile, (ProfileFrame){ .name = name->str });
    }
    g_autoptr(Labels) labels = labels_new(profile, (Detail){ .inlines = true });
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const char *name = profile_frame(profile, id)->name, *label = labels_get(labels, name);
        if (!*label || !g_utf8_validate(label, -1, NULL) ||
            !g_hash_table_add(seen, (void *)(uintptr_t)label))
            fail_msg("'%s' has the label '%s'", name, label);
    }
}

static void names_and_paths_tell_whose_code_it_is(void **state)
{
    static const struct {
        const char *name;
        const char *file;
        bool helper;
        bool library;
    } cases[] = {
        { ITER_NEXT, RUST_CORE "slice/iter/macros.rs", true, true },
        { "<usize as core::slice::SliceIndex<[T]>>::index", RUST_CORE "slice/index.rs", true,
          true },
        { "fold<u8>", "C:\\Users\\me\\rust\\library\\core\\src\\iter\\mod.rs", true, true },
        { "core::ptr::read", NULL, true, true },
        { "std::min<int>", "/opt/gcc/include/c++/12/bits/stl_algobase.h", true, true },
        { "__DSB", "Drivers/CMSIS/Include/cmsis_gcc.h", true, true },
        { "SysTick_Config", "Drivers/CMSIS/Include/core_cm4.h", false, true },
        { "HAL_Delay", "Drivers/STM32F4xx_HAL_Driver/Src/stm32f4xx_hal.c", false, true },
        { "nb::block", "/home/me/.cargo/registry/src/x/nb/lib.rs", false, true },
        { "<embassy_time::Timer as core::future::Future>::poll", "lib/time/timer.rs", false, true },
        { "embassy_demo::main", "src/main.rs", false, false },
        { "core::Scheduler::run", "src/core/scheduler.cpp", false, false },
        { "app::log", RUST_CORE "macros/mod.rs", false, false },
        { "<app::Taps as core::iter::Iterator>::next", "src/taps.rs", false, false },
        { "__swap", "Core/Src/main.c", false, false },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ProfileFrame frame = { cases[i].name, cases[i].file, .inlined = true };
        if (frame_is_helper(&frame) != cases[i].helper ||
            frame_is_library(&frame) != cases[i].library)
            fail_msg("%s is taken for other code", frame.name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_keep_their_useful_end),
        cmocka_unit_test(functions_keep_what_tells_them_apart),
        cmocka_unit_test(random_names_never_share_a_label),
        cmocka_unit_test(names_and_paths_tell_whose_code_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
