"""Runs the sanitized fpprof, and reads what it prints."""

import errno
import os
import shutil
import subprocess
from collections import Counter
from typing import Any, Optional, Sequence

from .paths import FPPROF

# A sanitizer's usual status, 1, would pass for a failed gate.
SANITIZER_STATUS = 99
ENVIRONMENT = {
    **os.environ,
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
    "G_DEBUG": "fatal-criticals",
    "LC_ALL": "C.UTF-8",
}

# Only there to end a hang, so it is generous.
TIMEOUT_SECONDS = 300


def require_program(name: str) -> None:
    """For one that another program will start."""
    if not shutil.which(name):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def run(
    command: Sequence[Any], status: Optional[int] = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs `command` and checks its exit status, unless `status` is None.

    `options` go to subprocess.run. Output is captured as text unless they say otherwise.
    """
    defaults = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
        "env": ENVIRONMENT,
        "timeout": TIMEOUT_SECONDS,
    }
    words = [str(word) for word in command]
    if "--qemu" in words:
        require_program("qemu-system-arm")
    result = subprocess.run(words, **{**defaults, **options})
    as_expected = result.returncode != SANITIZER_STATUS and status in (None, result.returncode)
    assert as_expected, f"status {result.returncode} from {' '.join(words)}\n{result.stderr}"
    return result


def fpprof(
    *arguments: Any, status: Optional[int] = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """As `run`, for fpprof with no board attached."""
    return run([FPPROF, *arguments], status, **options)


def parse_folded(text: str) -> Counter[tuple[str, ...]]:
    """The count of each stack, as a tuple of frames from the root to the leaf."""
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in text.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";"))] += int(count)
    return stacks


def share(stacks: Counter[tuple[str, ...]], frame: str) -> float:
    """The fraction of the total that has `frame` anywhere in its stack."""
    return sum(count for stack, count in stacks.items() if frame in stack) / sum(stacks.values())
