"""Runs `--mode count`."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from .remote import MACHINE
from .run import fpprof, parse_folded


def count(
    elf: Path, *arguments: Any, machine: str = MACHINE, **options: Any
) -> subprocess.CompletedProcess[str]:
    command = ["sample", "--mode", "count", "--qemu", machine, "--elf", elf]
    return fpprof(*command, *arguments, **options)


def counted_stacks(elf: Path, *arguments: Any, **options: Any) -> Counter[tuple[str, ...]]:
    return parse_folded(count(elf, *arguments, **options).stdout)


def function_rows(text: str) -> dict[str, Any]:
    """Those of a JSON table, by name."""
    return {row["name"]: row for row in json.loads(text)["functions"]}
