"""Segments, RAM, vector tables and several files, against objdump and nm."""

import re

import pytest
from harness.firmware import Layout, build, source_file, symbols
from harness.image import describe, frames, functions, objcopy
from harness.run import run

IN_RAM = """
volatile int counter = 1, zeroed;
__attribute__((noinline, section(".ramfunc"))) void in_ram(void) { counter += zeroed; }
int main(void) { for (;;) in_ram(); }
"""
APPLICATION = Layout(flash=0x08008000)


def build_in_ram(compiler="gcc", **options):
    return build(source_file(IN_RAM), compiler, **options)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_segments_agree_with_objdump(compiler):
    elf = build_in_ram(compiler)
    table = run(["arm-none-eabi-objdump", "--section-headers", "--wide", elf]).stdout
    rows = re.findall(r"\d+ (\S+) +(\w{8}) +(\w{8}) +(\w{8}) .*ALLOC, LOAD(.*)", table)
    assert describe(elf)["segments"] == [
        {
            "name": name,
            "range": [int(address, 16), int(size, 16)],
            "load_address": int(stored, 16),
            "executable": "CODE" in flags,
        }
        for name, size, address, stored, flags in rows
        if int(size, 16)
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_code_in_ram_has_a_name_a_line_and_cfi(compiler):
    elf = build_in_ram(compiler)
    result, address = describe(elf, source=True), symbols(elf)["in_ram"]
    assert address >> 28 == 2
    assert frames(result)[address] == [("in_ram", str(source_file(IN_RAM)), 3)]
    assert address in (row["range"][0] for row in result["cfi"])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_ram_runs_from_the_data_to_the_initial_sp(compiler):
    layout = Layout(ram=0x24000000, ram_size=0x8000)
    assert describe(build_in_ram(compiler, layout=layout))["ram"] == [[0x24000000, 0x8000]]


BEHIND_A_HEADER = """
ENTRY(Reset_Handler)
SECTIONS { .boot 0x07FFFF00 : { LONG(0x20001000) LONG(main | 1) . = 0x100; } }
"""


@pytest.mark.parametrize(
    "options",
    [
        {"layout": Layout(flash=0)},
        {"layout": APPLICATION},
        {"link_flags": ["-Wl,--entry=0", "-Wl,--undefined=Reset_Handler"]},
        {"link_flags": ["-T", str(source_file(BEHIND_A_HEADER, "header.ld"))]},
    ],
    ids=["at-zero", "moved", "no-entry", "behind-a-header"],
)
def test_the_vector_table_is_found(options):
    elf = build_in_ram(**options)
    at, (file,) = symbols(elf), describe(elf)["files"]
    assert file["entry"] == at["Reset_Handler"]
    assert file["vectors"]["address"] == at["__Vectors"]
    assert file["vectors"]["initial_sp"] == at["__StackTop"]
    assert file["vectors"]["handlers"][14:] == [at["Default_Handler"]] * 10


def test_an_application_and_its_bootloader_are_both_named():
    application = build_in_ram(layout=APPLICATION)
    bootloader = build(["image/inlines.c", "image/checksum.c"], layout=Layout(ram=0x20020000))
    both = describe(application, bootloader, source=True)
    alone = [describe(elf, source=True) for elf in (application, bootloader)]
    assert frames(both) == {**frames(alone[0]), **frames(alone[1])}
    assert both["files"] == alone[0]["files"] + alone[1]["files"]
    assert both["cfi"] == sorted(alone[0]["cfi"] + alone[1]["cfi"], key=lambda row: row["range"])
    assert both["warnings"] == []


def test_where_files_overlap_the_first_counts():
    first = build_in_ram()
    both = describe(first, build(["image/inlines.c", "image/checksum.c"]))
    assert functions(both) == functions(describe(first))
    assert "overlaps an earlier ELF" in both["warnings"][0]


def identity(elf):
    return describe(elf)["files"][0]["identity"]


def test_identity_is_the_build_id():
    placement = source_file("SECTIONS { .note 0x09000000 : { *(.note.gnu.build-id) } }", "id.ld")
    elf = build_in_ram(link_flags=["-Wl,--build-id=0xc0ffee42", "-T", str(placement)])
    assert identity(elf) == "c0ffee42"


def test_without_a_build_id_identity_follows_the_code_alone(tmp_path):
    elf = build_in_ram()
    assert identity(elf) == identity(objcopy(elf, tmp_path / "bare.elf", "--strip-debug"))
    assert identity(elf) != identity(build_in_ram(opt="-O0"))
