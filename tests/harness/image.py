"""What src/elf makes of an ELF, and what other readers make of it."""

import json
import os
import re
from pathlib import Path
from typing import Any, Iterable, Optional

from .paths import BUILD
from .run import run

DESCRIBE = Path(os.environ.get("DESCRIBE", BUILD / "checked" / "describe")).absolute()

# A function, a file and a line. The innermost comes first in a list of them.
Frame = tuple[Optional[str], Optional[str], int]
# The CFA and the saved registers in readelf's notation: ("r13+8", {"r14": "c-4"}).
Rule = tuple[str, dict[str, str]]


def describe(
    *elves: Path, source: bool = False, types: Iterable[str] = (), symbols: Iterable[str] = ()
) -> dict[str, Any]:
    """The output of tools/describe."""
    options = [f"--type={name}" for name in types] + [f"--symbol={name}" for name in symbols]
    return json.loads(run([DESCRIBE, *options, *(["--source"] if source else []), *elves]).stdout)


def functions(description: dict[str, Any]) -> dict[str, range]:
    """The addresses of each function, by its shown name."""
    ranges = ((function["name"], *function["range"]) for function in description["functions"])
    return {name: range(start, start + size) for name, start, size in ranges}


def frames(description: dict[str, Any]) -> dict[int, list[Frame]]:
    """The frames at each address that lies in a function."""
    return {
        address: [_frame(*frame) for frame in stack]
        for address, stack in description["source"]
        if stack[-1][0]
    }


def _without_heads(stack: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drops the frame of a function that calls a part of itself from its first line."""
    heads = [False] + [
        caller["FunctionName"].split(".")[0] == callee["FunctionName"]
        and caller["Line"] == callee["StartLine"]
        for callee, caller in zip(stack, stack[1:])
    ]
    return [frame for frame, is_head in zip(stack, heads) if not is_head]


def llvm_frames(elf: Path, addresses: Iterable[int], heads: bool = False) -> dict[int, list[Frame]]:
    """The same from llvm-symbolizer, with the linker's names."""
    command = ["llvm-symbolizer", f"--obj={elf}", "--output-style=JSON", "--no-demangle"]
    output = run(command, input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return {
        int(answer["Address"], 16): [
            _frame(frame["FunctionName"], frame["FileName"], frame["Line"])
            for frame in (answer["Symbol"] if heads else _without_heads(answer["Symbol"]))
        ]
        for answer in map(json.loads, output.splitlines())
    }


def assert_frames_agree_with_llvm(elf: Path, ours: dict[int, list[Frame]]) -> None:
    """The outermost function's name is left out, since aliases give it several."""
    theirs = llvm_frames(elf, ours)
    shown = cxxfilt(frame[0] for stack in theirs.values() for frame in stack[:-1])
    for address, stack in ours.items():
        assert [frame[1:] for frame in stack] == [frame[1:] for frame in theirs[address]]
        assert [frame[0] for frame in stack[:-1]] == [shown[f[0]] for f in theirs[address][:-1]]


def _frame(function: Optional[str], file: Optional[str], line: int) -> Frame:
    return function, os.path.normpath(file) if file and line else None, line


def cxxfilt(names: Iterable[str]) -> dict[str, str]:
    """Each name as c++filt shows it without parameters, hashes and clone suffixes."""
    raw = sorted(set(names))
    suffix = r"(\.[a-z_]+)?\.\d+(\.\w+)*$|(?<=OUTLINED_FUNCTION)_\d+"
    bare = "".join(re.sub(suffix, "", name) + "\n" for name in raw)
    command = ["c++filt", "--no-params", "--no-verbose", "--no-recurse-limit"]
    return dict(zip(raw, run(command, input=bare).stdout.splitlines()))


def readelf_cfi(elf: Path) -> dict[int, Rule]:
    """For each address: the CFA, and each core register that is stored relative to it."""
    text = run(["arm-none-eabi-readelf", "--debug-dump=frames-interp", elf]).stdout
    rules = {}
    for block in text.split("\n\n"):
        header = re.search(r"FDE .* pc=(\w+)\.\.(\w+)", block)
        if not header or int(header[1], 16) == 0:
            continue
        start, end = (int(address, 16) & ~1 for address in header.groups())
        table = [line.split() for line in block.strip().splitlines()[1:]]
        headings, *rows = table or (["LOC", "CFA"], [header[1], "r13+0"])
        rules.update(dict.fromkeys(range(start, end, 2), ("r13+0", {})))
        for row in rows:
            cells = zip((name.replace("ra", "r14") for name in headings[2:]), row[2:])
            saved = {r: cell for r, cell in cells if cell[0] == "c" and int(r[1:]) <= 14}
            rules.update(dict.fromkeys(range(int(row[0], 16) & ~1, end, 2), (row[1], saved)))
    return rules


def our_cfi(description: dict[str, Any]) -> dict[int, Rule]:
    """The same from a description."""
    at_offset = 1
    rules = {}
    for row in description["cfi"]:
        start, size = row["range"]
        saved = enumerate(row["rules"])
        saved = {f"r{n}": f"c{offset:+}" for n, (place, offset) in saved if place == at_offset}
        rule = ("r{}{:+}".format(*row["cfa"]), saved)
        rules.update(dict.fromkeys(range(start, start + size, 2), rule))
    return rules


def objcopy(elf: Path, output: Path, *options: str) -> Path:
    run(["arm-none-eabi-objcopy", *options, elf, output])
    return output


def sections(elf: Path) -> dict[str, range]:
    """Where in the file each section is stored, by readelf."""
    table = run(["arm-none-eabi-readelf", "--sections", "--wide", elf]).stdout
    rows = re.findall(r"\] (\.\S+) +(?!NOBITS)\w+ +\w{8} (\w+) (\w+)", table)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for name, at, size in rows}
