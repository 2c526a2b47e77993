"""Judges `stack --static` on other people's code, or on the workloads that the arguments name.

Fails if a run goes deeper than a bound, or the size of a frame is not GCC's.
"""

import sys

from harness.bounds import Verdict, judge_bounds, summarize
from harness.paths import BUILD
from workloads import WORKLOADS, Workload

INSTRUCTIONS = 10_000_000


def measure(workload: Workload) -> Verdict:
    board = ["--chip", workload.chip, "--cpu", workload.cpu, "--instructions", INSTRUCTIONS]
    verdict = judge_bounds(
        workload.build(), board, workload.usage_folder(), workload.core, BUILD / "depths"
    )
    print(workload.name, verdict.claimed_main, *verdict.faults, sep="; ", file=sys.stderr)
    return verdict


def main() -> None:
    parts = sys.argv[1:] or [""]
    chosen = [each for each in WORKLOADS if any(part in each.name for part in parts)]
    verdicts = {workload.name: [measure(workload)] for workload in chosen}
    print(summarize(verdicts))
    if failed := [name for name, (verdict,) in verdicts.items() if verdict.faults]:
        sys.exit(f"a bound or a frame is wrong in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
