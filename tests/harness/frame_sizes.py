"""The sizes of frames, as GCC's -fstack-usage gives them."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Optional

from .paths import BUILD
from .run import run

NODE = re.compile(r'^node: { title: "(?:[^"]*:)?([^":]+)" label: ".*\\n(\d+) bytes \(', re.M)


class Usage(NamedTuple):
    name: str
    size: Optional[int]  # None if it is dynamic


def usage_folder(key: str) -> Path:
    return BUILD / "firmware" / "stack-usage" / re.sub(r"\W", "_", key)


def usage_flags(key: str) -> list[str]:
    """Options that leave the sizes in `usage_folder(key)`. The call graph has their symbols."""
    usage_folder(key).mkdir(parents=True, exist_ok=True)
    return ["-fstack-usage", "-fcallgraph-info=su", "-dumpdir", f"{usage_folder(key)}/"]


def stack_usage(elf: Path, folder: Path) -> dict[int, Usage]:
    """By address, for the functions whose names are unambiguous."""
    sizes: dict[str, set[Optional[int]]] = defaultdict(set)
    for path in folder.rglob("*.su"):
        nodes = NODE.findall(path.with_suffix(".ci").read_text())
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        assert [size for _, size in nodes] == [size for _, size, _ in rows], path
        for (name, _), (_, size, kind) in zip(nodes, rows):
            sizes[name.lstrip("*")].add(None if kind == "dynamic" else int(size))
    addresses = defaultdict(set)
    for row in map(str.split, run(["arm-none-eabi-nm", elf]).stdout.splitlines()):
        if len(row) == 3 and row[1] in "tTW":
            addresses[row[2]].add(int(row[0], 16))
    return {
        min(addresses[name]): Usage(name, next(iter(found)))
        for name, found in sizes.items()
        if len(found) == len(addresses[name]) == 1
    }
