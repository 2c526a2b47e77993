"""The source keeps to the table of folders in docs/architecture.md."""

import re

from harness.paths import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]*)\|$", PAGE, re.MULTILINE)
FOLDERS = [folder for folder, _ in ROWS]


def included_by(folder):
    paths = [*ROOT.glob(f"src/{folder}/*.c"), *ROOT.glob(f"include/{folder}/*.h")]
    text = "".join(path.read_text() for path in paths)
    return set(re.findall(r'#include "(\w+)/', text)) - {folder, "base"}


def test_every_folder_has_a_row():
    assert {path.parent.name for path in ROOT.glob("src/*/*.c")} == set(FOLDERS)


def test_a_folder_includes_what_its_row_says_and_nothing_below_it():
    for index, (folder, uses) in enumerate(ROWS):
        assert included_by(folder) <= set(FOLDERS[:index]), folder
        if uses.strip() != "any above":
            assert included_by(folder) == set(re.findall(r"\w+", uses)), folder
