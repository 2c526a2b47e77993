"""Judges `stack --static` on every build of the matrix, or on those that the arguments are part of.

Fails if a run goes deeper than a bound, or the size of a frame is not GCC's.
"""

import collections
import concurrent.futures
import os
import sys

from harness.bounds import Verdict, judge_bounds, summarize
from harness.frame_sizes import usage_folder
from harness.paths import BUILD
from harness.unwinding import MATRIX, Build


def measure(build: Build) -> Verdict:
    board = ["--cpu", build.cpu]
    verdict = judge_bounds(build.elf(), board, usage_folder(str(build)), program=BUILD / "depths")
    print(build, verdict.claimed_main, *verdict.faults, sep="; ", file=sys.stderr)
    return verdict


def main() -> None:
    chosen = [each for each in MATRIX if any(part in str(each) for part in sys.argv[1:] or [""])]
    groups: dict[str, list[Verdict]] = collections.defaultdict(list)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = dict(zip(chosen, pool.map(measure, chosen)))
    for build, verdict in verdicts.items():
        groups[f"`{build.source}`"].append(verdict)
    print(summarize(groups))
    if failed := [str(build) for build, verdict in verdicts.items() if verdict.faults]:
        sys.exit(f"a bound or a frame is wrong in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
