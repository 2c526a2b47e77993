"""The source keeps to the table of folders in docs/architecture.md."""

import re

from harness.paths import ROOT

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
