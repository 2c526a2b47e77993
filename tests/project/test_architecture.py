"""The source keeps to the table of folders in docs/architecture.md."""

import graphlib
import re

import pytest
from harness.paths import BUILD, ROOT
from harness.run import run

PAGE = (ROOT / "docs" / "architecture.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]*)\|$", PAGE, re.MULTILINE)
FOLDERS = [folder for folder, _ in ROWS]


def headers_included_by(folder):
    paths = [*ROOT.glob(f"src/{folder}/**/*.[ch]"), *ROOT.glob(f"include/{folder}/**/*.h")]
    text = "".join(path.read_text() for path in paths)
    return set(re.findall(rf'#include "(?!{folder}/)(\w+/[\w/]+\.h)"', text))


def test_every_folder_has_a_row():
    assert {path.name for path in ROOT.glob("src/*")} == set(FOLDERS)


def test_a_folder_includes_only_what_its_row_says_and_nothing_below_it():
    for index, (folder, uses) in enumerate(ROWS):
        used = {header.split("/")[0] for header in headers_included_by(folder)}
        assert used <= set(FOLDERS[:index]), folder
        if uses.strip() != "any above":
            assert used <= {"base", "os", "arm", *re.findall(r"\w+", uses)}, folder


def test_no_folder_includes_a_private_header_of_another():
    for folder in FOLDERS:
        for header in headers_included_by(folder):
            assert (ROOT / "include" / header).exists(), f"{folder} includes {header}"


def test_the_parts_of_probe_share_only_adi_and_are_reached_through_the_table_of_drivers():
    for path in [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/**/*.h")]:
        folders = path.relative_to(ROOT).parts[1:-1]
        parts = set(re.findall(r'#include "probe/(\w+)/', path.read_text()))
        if folders[0] != "probe":
            assert parts <= {"openocd"}, path
        else:
            assert parts <= ({"adi", *folders[1:]} if folders[1:] else set()), path


# The circles that remain: each file counts as part of its partner.
PARTNERS = {
    "probe/cmsis_dap/driver": "probe/usb_probes",
    "profile/read_folded": "profile/reader",
    "profile/read_recording": "profile/reader",
    "target/cortex_m/breakpoints": "target/cortex_m/halt",
    "target/cortex_m/reset": "target/cortex_m/cortex_m",
    "target/gdb/access": "target/gdb/client",
    "unwind/analysis/flow_step": "unwind/analysis/flow",
    "unwind/kernel_steps": "unwind/step",  # it tries each size of frame by walking on
}


def test_files_do_not_use_each_other_in_a_circle():
    objects = BUILD / "checked" / "src"
    names = [str(path.relative_to(ROOT / "src"))[:-2] for path in ROOT.glob("src/**/*.c")]
    listing = run(["nm", "-APg", *(objects / f"{name}.o" for name in names)]).stdout
    rows = re.findall(rf"^{re.escape(str(objects))}/(\S+)\.o: (\S+) (\w)", listing, re.MULTILINE)
    rows = [(PARTNERS.get(file, file), symbol, kind) for file, symbol, kind in rows]
    homes = {symbol: file for file, symbol, kind in rows if kind != "U"}
    uses = {file: set() for file, _, _ in rows}
    for file, symbol, _ in rows:
        uses[file] |= {homes.get(symbol, file)} - {file}
    assert "elf/elf_file" in uses["elf/open"]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" <- ".join(circle.args[1]))
