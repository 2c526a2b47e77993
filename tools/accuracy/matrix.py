"""Judges every build of the matrix, and prints the results as Markdown tables.

Fails if `auto` is ever wrong, or if in more than 0.1% of a build's samples it stops short of a
return address that was there to be found.
"""

import collections
import concurrent.futures
import os
import sys
from typing import Any

from harness.paths import BUILD
from harness.unwinding import MATRIX, Build, avoidably_truncated_share, exact_share, judge_build

SAMPLES = 12000
METHODS = ("fp", "dwarf", "auto")

Result = dict[str, Any]
Results = dict[Build, Result]


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def percent(count: int, total: int) -> str:
    """Only all is 100, and only none is 0."""
    if count in (0, total):
        return str(100 * count // total)
    return f"{min(max(100 * count / total, 0.01), 99.99):.2f}"


def verdicts(results: list[Result], method: str) -> str:
    def total(*keys: str) -> int:
        return sum(result[method][key] for result in results for key in keys)

    samples = sum(result["samples"] for result in results)
    counts = [total("exact"), total("truncated", "never_saved"), total("wrong")]
    return " / ".join(percent(count, samples) for count in counts)


def summary_row(name: str, group: Results) -> list[str]:
    results = list(group.values())
    with_cfi = [result for build, result in group.items() if build.debug]
    return [
        name,
        str(len(results)),
        f"{sum(result['samples'] for result in results):,}",
        verdicts(results, "fp"),
        verdicts(with_cfi, "dwarf"),
        verdicts(results, "auto"),
        f"{min(exact_share(result) for result in results) * 100:.2f}",
    ]


def summary(results: Results) -> str:
    groups: dict[str, Results] = collections.defaultdict(dict)
    for build, result in results.items():
        groups[f"`{build.source}`"][build] = result
    groups["All"] = results
    methods = ["`fp`", "`dwarf`, builds with CFI", "`auto`"]
    head = ["Workload", "Builds", "Samples", *methods, "`auto` exact, worst build"]
    return table(head, [summary_row(name, group) for name, group in groups.items()])


def misses(results: Results) -> str:
    counts: collections.Counter[tuple[str, str, str]] = collections.Counter()
    for build, result in results.items():
        for place, count in result["auto"]["places"].items():
            verdict, function = place.split(" in ", 1)
            counts[verdict.replace("_", " "), f"`{function}`", f"`{build.source}`"] += count
    rows = [[*key, f"{count:,}"] for key, count in sorted(counts.items())]
    return table(["Verdict", "Last right frame", "Workload", "Samples"], rows)


def builds(results: Results) -> str:
    rows = [
        [f"`{build.source}`", build.compiler, build.cpu, f"`{' '.join(build.options())}`"]
        + [verdicts([result], method) for method in METHODS]
        + [percent(result["auto"]["never_saved"], result["samples"])]
        for build, result in results.items()
    ]
    methods = [f"`{method}`" for method in METHODS]
    return table(["Workload", "Compiler", "Core", "Options", *methods, "Never saved"], rows)


def measure(build: Build) -> Result:
    result = judge_build(build, SAMPLES, BUILD / "judge")
    print(build, verdicts([result], "auto"), result["auto"]["places"], file=sys.stderr)
    return result


def main() -> None:
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        results = dict(zip(MATRIX, pool.map(measure, MATRIX)))
    print("Cells are percent exact / truncated / wrong. Never saved is the part of auto's")
    print("truncated share where the stack holds no return address.\n")
    print(builds(results), misses(results), summary(results), sep="\n")
    failed = [
        build
        for build, result in results.items()
        if result["auto"]["wrong"] or avoidably_truncated_share(result) > 0.001
    ]
    if failed:
        sys.exit(f"auto misses its goal in {failed}")


if __name__ == "__main__":
    main()
