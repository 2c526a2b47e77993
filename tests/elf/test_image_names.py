"""Functions and their names, against nm and c++filt."""

import pytest
from harness.firmware import build, source_file, symbols
from harness.image import cxxfilt, describe, frames, functions


def assemble(text, compiler="gcc"):
    """Firmware that keeps all of this assembly."""
    start = '.syntax unified\n.thumb\n.section .text.main, "ax"\n.global main\n'
    main = ".type main, %function\nmain: b .\n.size main, 2\n"
    return build(source_file(start + main + text, "main.s"), compiler)


def function(name):
    return f'.type "{name}", %function\n"{name}": bx lr\n.size "{name}", 2\n'


def shown_names(raw_names):
    result = describe(assemble("".join(map(function, raw_names))))
    shown = {function["raw_name"]: function["name"] for function in result["functions"]}
    return {name: shown[name] for name in raw_names}


LONG_NAME = "_ZN" + "9namespace" * 130 + "4leafEv"
NAMES = {
    "filter.constprop.0": "filter",
    "filter.isra.0.part.1": "filter",
    "filter.cold": "filter",
    "filter.lto_priv.2": "filter",
    "filter.llvm.1234567890": "filter",
    "filter.__uniq.8842.llvm.77": "filter",
    "filter.17": "filter",
    "OUTLINED_FUNCTION_12": "OUTLINED_FUNCTION",
    "lower.pass": "lower.pass",
    "_Reset": "_Reset",
    "_ZN3dsp5scaleEi.constprop.3": "dsp::scale",
    "_ZN3dsp3maxIiEET_S1_S1_": "dsp::max<int>",
    LONG_NAME: "namespace::" * 130 + "leaf",
    "_ZN3app4step17h0123456789abcdefE": "app::step",
    "_ZN3app4step17hfedcba9876543210E.llvm.42": "app::step",
    "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE": "app::main::{{closure}}",
    "_RNvCs1234_3app4step": "app::step",
    "_RNvCsZyx9_3app4step.llvm.42": "app::step",
    "_RINvCs1234_3app3fooAhj4_EB2_": "app::foo::<[u8; 4]>",
}


def test_names_lose_what_varies_between_builds():
    assert shown_names(NAMES) == NAMES


def test_a_name_that_expands_without_bound_stays_mangled():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1fI1AIiiE" + "".join(f"S0_IS{n}_S{n}_E" for n in digits[1:]) + "Evv"
    assert shown_names([bomb]) == {bomb: bomb}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cxx_names_agree_with_cxxfilt_whether_inlined_or_not(compiler):
    flags = ["-fno-exceptions", "-fno-function-sections"]
    result = describe(build("image/names.cpp", compiler, flags=flags), source=True)
    shown = {function["raw_name"]: function["name"] for function in result["functions"]}
    assert shown == cxxfilt(shown)
    inlined = {frame[0] for stack in frames(result).values() for frame in stack[:-1]}
    lambdas = {name for name in inlined if name.startswith("main::")}
    assert len(lambdas) == 1
    assert inlined - lambdas - {"semihost"} == {
        "dsp::Filter<short, 4>::Filter",
        "dsp::Filter<short, 4>::~Filter",
        "dsp::Filter<short, 4>::operator()",
        "dsp::scale",
        "dsp::(anonymous namespace)::hidden",
        "dsp::file_local",
        "plain",
    }


def test_an_overloaded_name_finds_each_function():
    elf = assemble(function("_ZN3dsp5scaleEi") + function("_ZN3dsp5scaleEf"))
    found = describe(elf, symbols=["dsp::scale", "_ZN3dsp5scaleEf", "scale"])["symbols"]
    integer, real = ([symbols(elf)[f"_ZN3dsp5scaleE{type}"], 2] for type in "if")
    assert found == {"dsp::scale": [integer, real], "_ZN3dsp5scaleEf": [real], "scale": []}


ASSEMBLY = """
.type sized, %function
sized: nop
inner_loop: b inner_loop
.size sized, . - sized
    nop
.global untyped
untyped: nop
local_loop: b local_loop
.type unsized, %function
unsized: nop
    bx lr
.type table, %object
table: .word 1, 2
.size table, 8
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_assembly_labels_and_data_in_code(compiler):
    elf = assemble(ASSEMBLY, compiler)
    at, found = symbols(elf), functions(describe(elf))
    assert found["sized"] == range(at["sized"], at["sized"] + 4)
    assert found["untyped"] == range(at["untyped"], at["unsized"])
    assert found["unsized"] == range(at["unsized"], at["table"])
    assert not {"inner_loop", "local_loop", "table", "__Vectors"} & set(found)


def test_weak_aliases_yield_to_the_function_that_they_name():
    elf = assemble("")
    assert symbols(elf)["NMI_Handler"] == functions(describe(elf))["Default_Handler"].start


ALIASES = """
.global Cube_Default_Handler, snprintf, sniprintf
Cube_Default_Handler:
Infinite_Loop: b Infinite_Loop
.size Cube_Default_Handler, 2
.weak ADC_IRQHandler
.thumb_set ADC_IRQHandler, Cube_Default_Handler
.thumb_set sniprintf, snprintf
"""


def test_the_alias_that_the_user_knows_wins():
    found = functions(describe(assemble(ALIASES + function("snprintf"))))
    assert {"Cube_Default_Handler", "snprintf"} <= set(found)


def test_control_characters_in_a_name_are_made_harmless(tmp_path):
    elf = tmp_path / "escape.elf"
    elf.write_bytes(assemble(function("red_text")).read_bytes().replace(b"red_", b"\x1b[1\xff"))
    (name,) = (name for name in functions(describe(elf)) if name.endswith("text"))
    assert name.isprintable()
