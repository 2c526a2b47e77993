"""How `fpprof report` copes with ten million samples, and whether a long run takes more memory."""

import itertools
import math
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from harness.board import Board
from harness.firmware import build
from harness.paths import FPPROF
from harness.profiles import write_recording
from harness.run import parse_folded

MB = 1_000_000
SAMPLES, STACKS, FUNCTIONS = 10_000_000, 20_000, 2_000
MAX_SECONDS, MAX_MEMORY = 5, 200 * MB
MAX_FILTER_RATIO = 2
# Those that keep nearly every sample cost the most.
FILTERS = [
    "--focus _1..$",
    "--hide 7$",
    "--callers function_7",
    "--time 1s..",
    "--time 1s.. --no-idle --focus function --ignore _77$ --hide 7$",
]
SHORT_RUN, LONG_RUN = 10_000, 1_000_000
# Less than one byte for each further sample.
MAX_GROWTH = LONG_RUN - SHORT_RUN


class Cost(NamedTuple):
    seconds: float
    memory: int
    processor_seconds: float


def measure(folder: Path, arguments: Sequence[Any], **options: Any) -> Cost:
    """GNU time does the measuring, since a child of this process would start out with its size."""
    command = ["time", "-f%M %U %S", "-omemory", FPPROF, *arguments]
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], cwd=folder, check=True, **options)
    seconds = time.perf_counter() - start
    kilobytes, user, system = (folder / "memory").read_text().split()
    return Cost(seconds, int(kilobytes) * 1024, float(user) + float(system))


def check_count(folder: Path, samples: int) -> None:
    assert sum(parse_folded((folder / "out.folded").read_text()).values()) == samples


def draw_samples() -> list[str]:
    draw = random.Random(1)
    names = [f"function_{number}" for number in range(FUNCTIONS)]
    stacks = [";".join(draw.choices(names, k=draw.randint(4, 20))) for _ in range(STACKS)]
    return draw.choices(stacks, k=SAMPLES)


def add_addresses(path: Path) -> Path:
    """Turns a recording of version 1 into version 2, with an address for each frame."""

    def with_raw(stack: re.Match[str]) -> str:
        addresses = (f"r{0x8000000 + 64 * int(frame):x}" for frame in reversed(stack[1].split()))
        return f"{stack[0]}\nraw {next(numbers)} {' '.join(addresses)}"

    numbers = itertools.count()
    text = path.read_text().replace("recording v1", "recording v2", 1)
    path.write_text(re.sub(r"\nstack (.*)", with_raw, text))
    return path


def report_is_fast(folder: Path) -> bool:
    size = add_addresses(write_recording(folder / "long.fpprof", draw_samples())).stat().st_size
    cost = min(measure(folder, ["report", "long.fpprof", "-o", "out.folded"]) for _ in range(3))
    check_count(folder, SAMPLES)
    print(
        f"{SAMPLES:,} samples of {STACKS:,} stacks, a recording of {size / MB:.0f} MB: "
        f"folded in {cost.seconds:.2f} s and {cost.memory / MB:.0f} MB"
    )
    return cost.seconds < MAX_SECONDS and cost.memory < MAX_MEMORY


def filters_are_fast(folder: Path) -> bool:
    """In turns and by processor time, so that a busy host slows all alike."""
    best = dict.fromkeys(["", *FILTERS], math.inf)
    for options in [*best] * 3:
        arguments = ["report", "long.fpprof", "-o", "out.folded", *options.split()]
        cost = measure(folder, arguments, stderr=subprocess.DEVNULL)
        best[options] = min(best[options], cost.processor_seconds)
    for options in FILTERS:
        print(f"{options}: {best[options] / best['']:.2f} times the {best['']:.2f} s of no filter")
    return max(best.values()) <= MAX_FILTER_RATIO * best[""]


def live_memory(folder: Path, samples: int) -> int:
    """With the two outputs that keep every sample."""
    elf = build("shallow.c")
    outputs = ["--save", "out.fpprof", "-o", "out.speedscope.json", "-o", "out.folded"]
    with Board(elf, "--probe", "mcu-link") as board:
        arguments = ["sample", "--elf", elf, "--mode", "pc", "--samples", samples, *outputs]
        cost = measure(folder, arguments, env=board.environment, stderr=subprocess.DEVNULL)
    check_count(folder, samples)
    print(f"a live run of {samples:,} samples: {cost.memory / MB:.1f} MB")
    return cost.memory


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        fast = all([report_is_fast(Path(name)), filters_are_fast(Path(name))])
        short, long = (live_memory(Path(name), samples) for samples in (SHORT_RUN, LONG_RUN))
    if fast and long - short < MAX_GROWTH:
        return 0
    print(
        f"MISSED: the goal is {MAX_SECONDS} s, {MAX_MEMORY // MB} MB, at most {MAX_FILTER_RATIO} "
        "times as long with a filter, and no growth while live"
    )
    return 1


if __name__ == "__main__":
    sys.exit(main())
