"""Judges fpprof on other people's code. Fails below 99.9% whole stacks, or on one wrong stack.

Each workload is judged twice against the true stacks: the unwinder alone, by addresses and
symbols, and what `fpprof sample` prints through the virtual probe, by names.
"""

import argparse
import concurrent.futures
import itertools
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Optional

from harness.board import Report, Stack, sample, true_stacks
from harness.firmware import symbols
from harness.paths import BUILD
from harness.unwinding import judge
from workloads import WORKLOADS, Workload

GOAL = 0.999
GAP = 500
RP_ROM_SIZE = 0x8000


class Verdicts(NamedTuple):
    exact: int
    truncated: int
    wrong: int
    misses: Counter[str]

    def total(self) -> int:
        return self.exact + self.truncated + self.wrong

    def passes(self) -> bool:
        return self.wrong == 0 and self.exact >= GOAL * self.total()


def board_options(workload: Workload, roms: Optional[Path]) -> list[str]:
    options = ["--chip", workload.chip, "--cpu", workload.cpu]
    if roms and workload.has_rom():
        options += ["--rom", str(roms / f"{workload.chip}.bin")]
    return options


def judge_unwinder(workload: Workload, samples: int, board: list[str]) -> Verdicts:
    options = [*board, "--core", workload.core, "--names", "--samples", samples, "--gap", GAP]
    result = judge(workload.build(), workload.cpu, *options, program=BUILD / "judge")
    if result["samples"] != samples:
        raise RuntimeError(f"{workload.name} stopped running")
    auto = result["auto"]
    truncated = auto["truncated"] + auto["never_saved"]
    return Verdicts(auto["exact"], truncated, auto["wrong"], Counter(auto["places"]))


def name_true_frames(report: Report, has_rom: bool) -> None:
    frames = [frame for halt in report["halts"] for frame in halt["stack"]]
    mangled = sorted({frame["function"] or "" for frame in frames})
    demangler = ["arm-none-eabi-c++filt", "--no-params"]
    plain = subprocess.check_output(demangler, input="\n".join([*mangled, ""]), text=True)
    names = dict(zip(mangled, plain.splitlines()))
    for frame in frames:
        in_rom = has_rom and frame["address"] < RP_ROM_SIZE
        frame["function"] = "[rom]" if in_rom else names[frame["function"] or ""]


def identify(name: str, addresses: dict[str, int]) -> str:
    """Makes aliases equal, and two spellings of one C++ name."""
    if name.startswith("[rom]"):
        return "[rom]"
    name = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::|(?<=operator)[<>=-]+", "", name)
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", name)) != name:
        name = shorter
    return str(addresses.get(name, name.split("::")[-1].strip()))


def comparable(stack: Stack, addresses: dict[str, int]) -> Stack:
    """The ROM's own calls count as one frame."""
    runs = itertools.groupby(identify(name, addresses) for name in stack)
    return tuple(each for name, run in runs for each in ([name] if name == "[rom]" else run))


def judge_output(workload: Workload, samples: int, board: list[str]) -> Verdicts:
    elf = workload.build()
    result = sample(elf, samples, "--core", workload.core, board=board)
    name_true_frames(result.report, workload.has_rom())
    addresses = symbols(elf)
    truth: Counter[Stack] = Counter()
    for stack, count in true_stacks(result.report, workload.core).items():
        truth[comparable(stack, addresses)] += count
    if any("isr_hardfault" in stack or "Default_Handler" in stack for stack in result.stacks):
        raise RuntimeError(f"{workload.name} crashed")

    exact = truncated = wrong = 0
    misses: Counter[str] = Counter()
    for stack, count in result.stacks.items():
        if "[truncated]" in stack:
            truncated += count
            misses[";".join(stack[: stack.index("[truncated]") + 2])] += count
            continue
        matched = min(count, truth[comparable(stack, addresses)])
        truth[comparable(stack, addresses)] -= matched
        exact += matched
        wrong += count - matched
        misses[f"wrong: {';'.join(stack)}"] += count - matched
    return Verdicts(exact, truncated, wrong, +misses)


def print_row(name: str, judged: str, verdicts: Verdicts) -> None:
    counts = "".join(f"{count:>10}" for count in verdicts[:3])
    whole = int(10000 * verdicts.exact / verdicts.total()) / 100
    print(f"{name:<24}{judged:<9}{counts}{whole:>8.2f}%{'' if verdicts.passes() else '  FAILED'}")
    for place, count in verdicts.misses.most_common(0 if verdicts.passes() else 6):
        print(f"{count:>10}  {place[:200]}")
    sys.stdout.flush()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="only workloads with one of these in their names")
    parser.add_argument("--walks", type=int, default=30000, help="samples for the unwinder alone")
    parser.add_argument("--samples", type=int, default=2000, help="samples through the probe")
    parser.add_argument("--roms", type=Path, help="a folder with rp2040.bin and rp2350.bin")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    parts = arguments.rows or [""]
    chosen = [each for each in WORKLOADS if any(part in each.name for part in parts)]
    if not chosen:
        sys.exit(f"the workloads are: {', '.join(each.name for each in WORKLOADS)}")

    def measure(workload: Workload) -> dict[str, Verdicts]:
        board = board_options(workload, arguments.roms)
        return {
            "unwinder": judge_unwinder(workload, arguments.walks, board),
            "output": judge_output(workload, arguments.samples, board),
        }

    failed = set()
    print(f"{'workload':<24}{'judged':<9}{'exact':>10}{'truncated':>10}{'wrong':>10}{'whole':>9}")
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        # Both cores of a chip share one build.
        concurrent.futures.wait([pool.submit(each.build) for each in chosen if each.core == 0])
        for workload, results in zip(chosen, pool.map(measure, chosen)):
            for judged, verdicts in results.items():
                print_row(workload.name, judged, verdicts)
                if not verdicts.passes():
                    failed.add(workload.name)
    if failed:
        sys.exit(f"short of {GOAL:.1%} whole with none wrong: {', '.join(sorted(failed))}")


if __name__ == "__main__":
    main()
