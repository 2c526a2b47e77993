"""Lines, inlined frames, CFI and types, against llvm-symbolizer, readelf and GDB."""

import pytest
from harness.firmware import Layout, build, source_file
from harness.image import (
    assert_frames_agree_with_llvm,
    describe,
    frames,
    functions,
    objcopy,
    our_cfi,
    readelf_cfi,
)
from harness.run import run

INLINES = ["image/inlines.c", "image/checksum.c"]
BUILDS = {
    "gcc-dwarf5": ("gcc", "m4f", "-O2", ["-gdwarf-5"]),
    "gcc-dwarf4": ("gcc", "m0", "-Os", ["-gdwarf-4"]),
    "gcc-dwarf2": ("gcc", "m4f", "-O2", ["-gdwarf-2"]),
    "gcc-macros": ("gcc", "m33", "-O0", ["-g3"]),
    "gcc-one-section": ("gcc", "m4f", "-O2", ["-fno-function-sections"]),
    "gcc-lto": ("gcc", "m4f", "-O2", ["-flto"]),
    "clang-dwarf5": ("clang", "m4f", "-O2", ["-gdwarf-5"]),
    "clang-dwarf4": ("clang", "m0", "-Os", ["-gdwarf-4"]),
    "clang-lines-only": ("clang", "m33", "-O2", ["-gline-tables-only"]),
    "clang-lto": ("clang", "m4f", "-O2", ["-flto"]),
}


def inner_names(stacks):
    return {frame[0] for stack in stacks.values() for frame in stack[:-1]}


@pytest.mark.parametrize("name", BUILDS)
def test_frames_at_every_address_agree_with_llvm(name):
    elf = build(INLINES, *BUILDS[name])
    description = describe(elf, source=True)
    assert_frames_agree_with_llvm(elf, frames(description))
    assert {"scramble", "twice", "rounds"} <= inner_names(frames(description))
    assert description["warnings"] == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lto_names_a_function_inlined_from_another_file(compiler):
    stacks = frames(describe(build(INLINES, *BUILDS[f"{compiler}-lto"]), source=True))
    chains = {tuple(frame[0] for frame in stack) for stack in stacks.values()}
    assert ("scramble", "checksum", "variable_frame") in chains


@pytest.mark.parametrize("name", BUILDS)
def test_cfi_agrees_with_readelf(name):
    elf = build(INLINES, *BUILDS[name])
    ours = our_cfi(describe(elf))
    assert ours == readelf_cfi(elf)
    assert any(cfa.startswith("r7") for cfa, _ in ours.values())


LINE_TABLE = """
.syntax unified; .thumb
.file 0 "/source" "zero.c"
.file 1 "/source/build/.." "one.c"
.global main; .type main, %function
main:
.loc 1 10; nop
.loc 0 20; nop
.loc 1 30 0 epilogue_begin; nop
.loc 1 40; bx lr
.size main, . - main
.section .debug_abbrev
abbreviations: .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0, 0
.section .debug_info
.word 21; .short 5; .byte 1, 4; .word abbreviations; .byte 1; .word lines, main, 8
.section .debug_line
lines:
"""


def test_the_default_file_and_the_epilogue_mark_which_libdwarf_misreads():
    elf = build(source_file(LINE_TABLE, "lines.s"), "clang", flags=["-gdwarf-5"])
    result = describe(elf, source=True)
    places = [frames(result)[address][0][1:] for address in functions(result)["main"][::2]]
    files = ["/source/one.c", "/source/zero.c", "/source/one.c", "/source/one.c"]
    assert places == list(zip(files, [10, 20, 30, 40]))


@pytest.mark.parametrize("method", ["zlib-gabi", "zlib-gnu"])
def test_compressed_sections_give_the_same_result(method, tmp_path):
    elf = build(INLINES, *BUILDS["gcc-dwarf5"])
    packed = objcopy(elf, tmp_path / "packed.elf", f"--compress-debug-sections={method}")
    assert packed.stat().st_size < elf.stat().st_size
    assert describe(packed, source=True) == describe(elf, source=True)


def test_zstd_is_read_or_named_as_the_cause(tmp_path):
    elf = build(INLINES, *BUILDS["gcc-dwarf5"])
    packed = objcopy(elf, tmp_path / "packed.elf", "--compress-debug-sections=zstd")
    result = describe(packed, source=True)
    if result != describe(elf, source=True):
        assert "--compress-debug-sections=zlib" in result["warnings"][0]
        assert functions(result) == functions(describe(elf))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf_keeps_lines_and_says_what_is_missing(compiler):
    whole = frames(describe(build(INLINES, compiler), source=True))
    result = describe(build(INLINES, compiler, flags=["-gsplit-dwarf"]), source=True)
    split = frames(result)
    assert {at: split[at][0][1:] for at in split} == {at: whole[at][0][1:] for at in whole}
    assert "-gsplit-dwarf" in result["warnings"][0]


def test_without_debug_information_functions_keep_their_names(tmp_path):
    elf = build(INLINES, *BUILDS["gcc-dwarf5"])
    result = describe(objcopy(elf, tmp_path / "bare.elf", "--strip-debug"), source=True)
    assert frames(result)[functions(result)["main"].start] == [("main", None, 0)]
    assert "compile with -g" in result["warnings"][0]


UNUSED = f"""
void HardFault_Handler(void) {{ for (;;); }}
#ifndef CLEAN
static inline __attribute__((always_inline)) void dropped_inline(volatile int *p) {{ *p += 3; }}
void dropped(volatile int *p) {{ volatile int room[40]; {"dropped_inline(p + room[3]);" * 500} }}
#endif
"""


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_dropped_function_leaves_no_trace_in_flash_at_zero(compiler, version):
    options = {"flags": [f"-gdwarf-{version}"], "layout": Layout(flash=0)}
    sources = [source_file(UNUSED, "unused.c"), *INLINES]
    littered = build(sources, compiler, **options)
    options["flags"] += ["-DCLEAN"]
    clean = describe(build(sources, compiler, **options), source=True)
    result = describe(littered, source=True)
    assert b"dropped_inline" in littered.read_bytes()
    assert functions(result)["main"].stop < 4096
    assert result["source"] == clean["source"]
    assert result["cfi"] == clean["cfi"]


AT_ZERO = """
volatile int sink;
static inline __attribute__((always_inline)) void ghost(void) { sink += 1; }
static inline __attribute__((always_inline)) void real(void) { sink += 2; }
void dropped_before(void) { ghost(); }
__attribute__((noinline, section(".itcm"))) void fast(void) { real(); }
void dropped_after(void) { ghost(); }
int main(void) { for (;;) fast(); }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_function_that_truly_starts_at_zero_is_told_from_dropped_twins(compiler):
    placement = source_file("SECTIONS { .itcm 0 : { *(.itcm) } }", "itcm.ld")
    elf = build(
        source_file(AT_ZERO), compiler, flags=["-fno-ipa-icf"] * (compiler == "gcc"),
        link_flags=["-T", str(placement)],
    )
    result = describe(elf, source=True)
    fast = functions(result)["fast"]
    inside = [stack for address, stack in frames(result).items() if address in fast]
    assert fast.start == 0
    assert {(name, line) for stack in inside for name, _, line in stack} == {
        ("real", 4),
        ("fast", 6),
    }
    assert all(our_cfi(result).get(at) in (None, ("r13+0", {})) for at in fast)


# In describe's notation: the object in GDB's, and the structure that it is a member of.
TYPES = {
    "task_t": ("task_t", None),
    "list_item": ("struct list_item", None),
    "current_task": ("current_task", None),
    "current_task.*.top_of_stack": ("current_task->top_of_stack", "*current_task"),
    "current_task.*.name": ("current_task->name", "*current_task"),
    "current_task.*.item.owner": ("current_task->item.owner", "current_task->item"),
    "current_task.*.high": ("current_task->high", "*current_task"),
    "current_task.*.state": ("current_task->state", "*current_task"),
    "ready_lists": ("ready_lists", None),
    "declared_first": ("declared_first", None),
}
# Offsets that GDB does not find in every build.
BEYOND_GDB = {"ready_lists.*.next": 4, "some_queue.*.waiting": 4}
ABSENT = ["no_such_type", "task_t.no_such_member", "task_t.ready", "task_t.item.owner.*"]


@pytest.mark.parametrize(
    "compiler, flag",
    [
        ("gcc", "-gdwarf-5"),
        ("gcc", "-gdwarf-2"),
        ("gcc", "-flto"),
        ("clang", "-gdwarf-5"),
        ("clang", "-flto"),
    ],
)
def test_types_agree_with_gdb(compiler, flag):
    elf = build(["image/types.c", "image/queue.c"], compiler, opt="-O0", flags=[flag])
    command = ["gdb-multiarch", "-nx", "-batch", elf, "-ex", "set language c"]
    for whole, parent in TYPES.values():
        offset = f"(char *)&({whole}) - (char *)&({parent})" if parent else "0"
        command += ["-ex", f'printf "%d %d\\n", sizeof({whole}), {offset}']
    expected = [tuple(map(int, line.split())) for line in run(command).stdout.splitlines()]
    types = describe(elf, types=[*TYPES, *ABSENT, "task_t.tail", *BEYOND_GDB])["types"]
    assert [(types[name]["size"], types[name]["offset"]) for name in TYPES] == expected
    lengths = [types[name]["length"] for name in ("ready_lists", "declared_first", "task_t.tail")]
    assert lengths == [15, 7, 0]
    assert {name: types[name]["offset"] for name in BEYOND_GDB} == BEYOND_GDB
    assert [types[name] for name in ABSENT] == [None] * len(ABSENT)
