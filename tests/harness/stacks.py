"""Runs `fpprof stack`, and reads its JSON."""

import json
from typing import Any, NamedTuple, Sequence

from . import board
from .run import fpprof

MACHINE = "mps2-an385"
JSON = ("--format", "json")


class Measured(NamedTuple):
    stacks: dict[str, dict[str, Any]]
    samples: dict[str, dict[str, Any]]
    notes: str
    stderr: str
    report: board.Report


def parse(stdout: str, stderr: str = "", report: Any = None) -> Measured:
    document = json.loads(stdout)
    stacks, samples = (
        {row["name"]: row for row in document[key]} for key in ("stacks", "deepest_samples")
    )
    return Measured(stacks, samples, "\n".join(document["notes"]), stderr, report)


def on_qemu(elf, *arguments: Any, duration: str = "50ms", status: int = 0) -> Measured:
    target = ("--qemu", MACHINE, "--elf", elf, "--duration", duration)
    result = fpprof("stack", *target, *JSON, *arguments, status=status)
    return parse(result.stdout, result.stderr)


def on_board(elf, *arguments: Any, duration: str = "0.2", **options: Any) -> Measured:
    """With a rate, so that painting does not pause between its halts."""
    rate = () if "--rate" in arguments else ("--rate", 100)
    command = ("stack", "--duration", duration, *JSON, *rate, *arguments)
    return parse(*board.on_board(elf, *command, **options))


def watch(*stacks: tuple[int, int]) -> list[str]:
    """The board's options for stacks given by their lowest address and size."""
    return [f"--watch={low:#x}:{size}" for low, size in stacks]


def memory_writes(report: board.Report) -> Sequence[dict[str, Any]]:
    """The debugger's writes to RAM."""
    return [write for write in report["writes"] if write["address"] < 0x40000000]
