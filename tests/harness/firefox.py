"""Reads a file for Firefox Profiler, and makes one in each mode."""

import gzip
import itertools
import json
from collections import Counter
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from . import rtos, stub
from .board import on_board
from .chips import build_for_chip
from .paths import ROOT
from .remote import MACHINE, qemu_firmware
from .run import fpprof

Stack = tuple[str, ...]


class Sample(NamedTuple):
    milliseconds: float
    stack: Optional[Stack]
    weight: float
    busy_nanoseconds: int  # since the sample before


def rows_of(table: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {key: column for key, column in table.items() if isinstance(column, list)}
    assert {len(column) for column in columns.values()} == {table["length"]}
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


class Profile:
    def __init__(self, path: Path) -> None:
        self.text = gzip.decompress(path.read_bytes()).decode()
        self.json = json.loads(self.text)
        shared = self.json["shared"]
        self.strings: list[str] = shared["stringArray"]
        self.tables = {key: rows_of(shared[key]) for key in shared if key != "stringArray"}
        stacks: list[Stack] = []
        for row in self.tables["stackTable"]:
            below = () if row["prefix"] is None else stacks[row["prefix"]]
            stacks.append((*below, self.name_of(self.tables["frameTable"][row["frame"]])))
        self.tracks: dict[tuple[str, str], list[Sample]] = {}
        for thread in self.json["threads"]:
            rows = rows_of(thread["samples"])
            assert all(row["timeDeltas"] >= 0 for row in rows)
            self.tracks[thread["pid"], thread["name"]] = [
                Sample(
                    round(time, 6),
                    None if row["stack"] is None else stacks[row["stack"]],
                    row["weight"],
                    row["threadCPUDelta"],
                )
                for time, row in zip(itertools.accumulate(row["timeDeltas"] for row in rows), rows)
            ]

    def name_of(self, frame: dict[str, Any]) -> str:
        name: int = self.tables["funcTable"][frame["func"]]["name"]
        return self.strings[name]

    def stacks(self) -> Counter[Stack]:
        total: dict[Stack, Any] = Counter()
        for sample in itertools.chain(*self.tracks.values()):
            if sample.weight:
                assert sample.stack
                total[sample.stack] += sample.weight
        return Counter(total)

    def loads(self, core: int = 0) -> list[tuple[float, float]]:
        """The points of the graph: a time, and the CPU load since the point before."""
        (counter,) = (counter for counter in self.json["counters"] if counter["pid"] == str(core))
        rows = rows_of(counter["samples"])
        return [
            (row["time"], row["count"] / (row["time"] - before["time"]))
            for before, row in zip(rows, rows[1:])
        ]


def on_qemu(elf: Path, *arguments: Any) -> object:
    return fpprof("sample", "--qemu", MACHINE, "--elf", elf, *arguments)


def tasks() -> Path:
    return rtos.build("rtos/shares.c", MACHINE)


# Each takes the options for its outputs.
RUNS: dict[str, Callable[..., object]] = {
    "recording": lambda *outputs: fpprof("report", ROOT / "tests/recordings/v4.fpprof", *outputs),
    "count": lambda *outputs: on_qemu(tasks(), "--mode", "count", "--duration", "250ms", *outputs),
    "qemu": lambda *outputs: on_qemu(tasks(), "--samples", 200, *outputs),
    "wall": lambda *outputs: on_qemu(tasks(), "--wall", "--samples", 50, *outputs),
    "passes": lambda *outputs: on_qemu(
        qemu_firmware("count/known.S"),
        *("--mode", "count", "--from", "spin", "--until", "spin", *outputs),
    ),
    "halt": lambda *outputs: on_board(
        rtos.build("rtos/shares.c"), "sample", "--samples", 100, *outputs
    ),
    "pc": lambda *outputs: on_board(
        build_for_chip("two_cores.c", "rp2040"),
        *("sample", "--mode", "pc", "--core", "all", "--samples", 2000, *outputs),
        board=["--chip", "rp2040"],
    ),
    "stub": lambda *outputs: on_board(
        stub.build("stub/split.c", "sampler", "SAMPLER_VECTOR=IRQ7_Handler"),
        *("sample", "--mode", "stub", "--samples", 50, *outputs),
        board=["--follow-exception", stub.IRQ7],
    ),
    "trace": lambda *outputs: on_board(
        stub.build("stub/split.c", "trace"), "trace", "--events", 300, *outputs
    ),
}
