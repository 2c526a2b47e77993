"""Symbols, DWARF and images in the shapes that Keil, IAR, TI, GCC's optimiser and signing tools
give them."""

import pytest
from harness.board import Board, on_board, sample
from harness.firmware import build, source_file, symbols
from harness.image import describe, frames, functions, llvm_frames, sections
from harness.run import fpprof, parse_folded, run

MACROS = r"""
.syntax unified; .thumb; .text
.macro local name; .type "\name", %function; "\name":; .endm
.macro public name; .global \name; local \name; .endm
"""


def assemble(text, *others, **options):
    return build([source_file(MACROS + text, "code.s"), *others], **options)


# Each label is a local symbol with the type of a function and no size. So is a static function.
TYPED_LABELS = """
public main; push {r4, lr}
local ??main_0; bl crunch; bl hidden; b "??main_0"
.size main, . - main
public crunch; push {r4, lr}; movs r4, #30
local $C$L1; subs r4, #1; b "??crunch_1"
.type "??crunch_0", %object; "??crunch_0": .word 0
local ??crunch_1; bne "$C$L1"; pop {r4, pc}
.size crunch, . - crunch
".text_5": nop
local $C$L2; local hidden; push {r4, lr}; movs r4, #30
local again; subs r4, #1; beq done; b again
local done; b "$C$L3"
local $C$L3; pop {r4, lr}; b.w tail
local tail; movs r0, #30; 1: subs r0, #1; bne 1b; bx lr
"""


def test_labels_with_the_type_of_a_function_are_no_frames():
    stacks = sample(assemble(TYPED_LABELS), 100).stacks
    assert {stack[:2] for stack in stacks} == {("Reset_Handler", "main")}
    assert {stack[2:] for stack in stacks} - {()} == {("crunch",), ("hidden",), ("tail",)}


def test_a_label_behind_a_literal_pool_is_a_function_only_if_it_is_called():
    elf = assemble("""
        public main; bl called; cmp r0, #0; beq far; b main; .word 0
        far: b main; .word 0
        called: bx lr""")
    assert {"far", "called"} & set(functions(describe(elf))) == {"called"}


@pytest.mark.parametrize("first", ["push {r4, lr}", "mrs r0, psp"], ids=["narrow", "wide"])
def test_a_handler_with_no_size_does_not_keep_that_of_the_weak_one(first):
    code = f"public SysTick_Handler; {first}; nop; spin: subs r0, #1; bne spin; bx lr\n"
    elf = build(["vectors.c", source_file(MACROS + code + "public main; b .", "handler.s"),
                 "junk_startup.c"], runtime=False)
    listing = run(["arm-none-eabi-nm", "--print-size", elf]).stdout
    assert "00000002 T SysTick_Handler" in listing
    at, found = symbols(elf), functions(describe(elf))
    assert found["SysTick_Handler"] == range(at["SysTick_Handler"], at["main"])
    assert "spin" not in found


BLOCK2, BLOCK4, DATA2, BLOCK, BLOCK1, DATA1, SDATA, UDATA, INDIRECT, EXPRLOC = (
    0x03, 0x04, 0x05, 0x09, 0x0A, 0x0B, 0x0D, 0x0F, 0x16, 0x18
)
PLUS_300 = ".byte 0x23; .uleb128 300"
# Ways to say that a member lies at 300.
OFFSETS = [
    (DATA2, ".short 300"),
    (UDATA, ".uleb128 300"),
    (SDATA, ".sleb128 300"),
    (BLOCK, f".uleb128 3; {PLUS_300}"),
    (BLOCK1, f".byte 3; {PLUS_300}"),
    (BLOCK2, f".short 3; {PLUS_300}"),
    (BLOCK4, f".word 3; {PLUS_300}"),
    (EXPRLOC, f".uleb128 3; {PLUS_300}"),
    (INDIRECT, f".uleb128 {BLOCK}, 3; {PLUS_300}"),
    (BLOCK, ".byte 4, 0x10; .uleb128 300; .byte 0x22"),  # constu, plus
    (BLOCK, ".byte 6, 0x0A; .short 296; .byte 0x34, 0x22, 0x22"),  # const2u, lit4, plus, plus
]


def with_members(offsets):
    """A structure `record` with members m0, m1..., and a main whose DW_AT_external is a number, as
    is its DW_AT_MIPS_linkage_name."""
    abbreviations = entries = ""
    for index, (form, value) in enumerate(offsets):
        abbreviations += f".byte {5 + index}, 0x0D, 0, 3, 8, 0x49, 0x13, 0x38, {form}, 0, 0\n"
        entries += f'.byte {5 + index}; .asciz "m{index}"; .word int - unit; {value}\n'
    return assemble(
        f"""public main; b .; .size main, 2
        .section .debug_abbrev
        abbreviations: .byte 1, 0x11, 1, 0x11, 1, 0x12, 6, 0, 0
        .byte 2, 0x24, 0, 0x0B, {DATA1}, 0, 0
        .byte 3, 0x2E, 0, 3, 8, 0x3F, {DATA1}; .uleb128 0x2007; .byte {DATA1}, 0, 0
        .byte 4, 0x13, 1, 3, 8, 0, 0
        {abbreviations} .byte 0
        .section .debug_info
        unit: .word end - unit - 4; .short 4; .word abbreviations; .byte 4
        .byte 1; .word main, 2
        int: .byte 2, 4
        .byte 3; .asciz "main"; .byte 1, 42
        .byte 4; .asciz "record"
        {entries} .byte 0, 0
        end:""",
        debug=False,
    )


def test_every_form_of_an_offset_is_read_and_odd_forms_are_no_damage():
    names = [f"record.m{index}" for index in range(len(OFFSETS))]
    result = describe(with_members(OFFSETS), types=names)
    assert [result["types"][name]["offset"] for name in names] == [300] * len(names)
    assert result["warnings"] == []


@pytest.mark.parametrize(
    "expression", [".byte 1, 0x06", ".byte 2, 0x23, 0x80", ".byte 0"], ids=["deref", "cut", "empty"]
)
def test_an_offset_that_cannot_be_read_is_never_zero(expression):
    elf = with_members([(BLOCK, expression), OFFSETS[0]])
    result = describe(elf, types=["record.m0", "record.m1"])
    assert result["types"]["record.m0"] is None and result["types"]["record.m1"]["offset"] == 300
    assert "offset of a structure's member" in result["warnings"][0]


# GCC splits a function behind a cheap test, if the function has several uses.
SPLIT = """
volatile unsigned paused, total, table[16];
void step(void)
{
    if (paused) { total = 0; return; }
    for (unsigned i = 0; i < 16; i++) {
        table[i] = table[i] * 3 + total;
        if (table[i] & 64) total += table[15 - i] >> 2; else total ^= table[(i * 5) & 15];
        if (table[i] & 32) total += table[14 - i % 8] >> 3; else total ^= table[(i * 7) & 15];
    }
}
void (*volatile hook)(void) = step;
"""
LOOP = "void step(void); extern void (*volatile hook)(void); int main() { for (;;) hook(); }"


@pytest.mark.parametrize("part", ["inlined back", "called by an inlined head", "called"])
def test_a_function_that_gcc_split_is_one_frame(part):
    if part == "inlined back":
        elf = build([source_file(SPLIT, "step.c"), source_file(LOOP)], opt="-Os")
        middle = (symbols(elf)["step"] + 40) & ~1
        theirs = llvm_frames(elf, [middle], heads=True)[middle]
        assert [frame[0] for frame in theirs] == ["step", "step"]
    else:
        call = "hook(); if (paused) { step(); step(); }" if part == "called" else "step(); step();"
        program = source_file(SPLIT + f"int main() {{ for (;;) {{ {call} }} }}")
        elf = build(program, flags=["-fno-optimize-sibling-calls"])
        assert "step.part.0" in symbols(elf)
    stacks = parse_folded(on_board(elf, "sample", "--samples", 30, "--rate", "max").stdout)
    assert {stack for stack in stacks if "step" in stack} == {("Reset_Handler", "main", "step")}


RECURSIVE = """
volatile int sink;
static inline int fib(int n)
{
    return n < 2 ? sink : fib(n - 1) + fib(n - 2);
}
int main(void) { for (;;) sink = fib(sink); }
"""


def test_inlined_recursion_keeps_its_frames():
    stacks = frames(describe(build(source_file(RECURSIVE), opt="-O3"), source=True)).values()
    assert any([frame[0] for frame in stack[:2]] == ["fib", "fib"] for stack in stacks)


SIGNED = """
const volatile unsigned crc __attribute__((section(".text.crc"))) = 0;
volatile unsigned sink;
int main(void) { for (;;) sink += crc; }
"""


@pytest.mark.parametrize(
    "symbol, offset, status",
    [("crc", 0, 0), ("__Vectors", 13 * 4, 0), ("__Vectors", 14 * 4, 2), ("NMI_Handler", 0, 2)],
)
def test_a_patched_checksum_is_accepted_and_patched_code_is_not(symbol, offset, status, tmp_path):
    elf = build(source_file(SIGNED))
    content, at = bytearray(elf.read_bytes()), symbols(elf)
    first_byte = min(section.start for section in sections(elf).values() if section)
    content[first_byte + at[symbol] + offset - at["__Vectors"]] ^= 4
    (tmp_path / "signed.elf").write_bytes(content)
    with Board(tmp_path / "signed.elf") as board:
        result = board.fpprof("sample", "--elf", elf, "--samples", 2, status=status)
    assert ("does not run" in result.stderr) == bool(status)


# The i.MX RT's header names the reset handler, or a stack and that handler.
BOOT_HEADER = """
.global header
header: .word 0x402000D1, {target}, 0, 0, 0, header, 0, 0
two_vectors: .word 0x20001000, start
public start; {load}; bl main; b .; .ltorg; .size start, . - start
public main; b .
"""


@pytest.mark.parametrize(
    "target, load, sp",
    [
        ("two_vectors", "nop", 0x20001000),
        ("two_vectors", "ldr r2, =0x20008010; movs r0, #1; mov sp, r2", 0x20008010),
        ("start", "movw r1, #0x8010; movt r1, #0x2000; mov sp, r1", 0x20008010),
    ],
)
def test_a_boot_header_stands_in_for_the_vector_table(target, load, sp):
    code = BOOT_HEADER.format(target=target, load=load)
    elf = assemble(code, runtime=False, link_flags=["-Wl,--entry=header"])
    (file,) = describe(elf)["files"]
    assert (file["entry"], file["vectors"]["initial_sp"]) == (symbols(elf)["start"], sp)
    assert "Ready" in fpprof("check", "--elf", elf, "--strict").stdout
