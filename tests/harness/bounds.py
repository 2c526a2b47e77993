"""Holds the bounds of `stack --static` against runs on the virtual core, and against GCC."""

import json
import re
import statistics
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Optional, Sequence

from .firmware import symbols
from .frame_sizes import stack_usage
from .paths import BUILD
from .run import fpprof, run

DEPTHS = BUILD / "checked" / "depths"

Report = dict[str, Any]


def static(elf: Path, *options: Any) -> Report:
    return dict(
        json.loads(fpprof("stack", "--static", "--elf", elf, "--format=json", *options).stdout)
    )


def stacks(report: Report) -> dict[str, Report]:
    return {stack["name"]: stack for stack in report["stacks"]}


def observe(elf: Path, *options: Any, program: Path = DEPTHS) -> Report:
    """See `depths --help` for the options. The tables are by functions' entries."""
    seen = dict(json.loads(run([program, elf, *options]).stdout))
    assert seen["runs"], f"{elf} stopped running"
    for table in ("depths", "handlers", "active"):
        seen[table] = {int(entry): number for entry, number in seen[table].items()}
    return seen


def main_depth(elf: Path, seen: Report, core: int = 0) -> int:
    addresses = symbols(elf)
    top = addresses.get("__StackOneTop" if core else "__StackTop") or addresses["__stack"]
    return int(top - seen["lowest_sp"])


class Pair(NamedTuple):
    name: str
    depth: int
    bound: Optional[int]


def pair_roots(elf: Path, report: Report, seen: Report, core: int) -> list[Pair]:
    """The main stack, and then the handlers that ran."""
    rows = stacks(report)
    main = "core1" if core else "main"
    pairs = [Pair(main, main_depth(elf, seen, core), rows[main]["bound"])]
    names = {function["address"]: function["name"] for function in report["functions"]}
    for entry, depth in seen["handlers"].items():
        row = rows.get(names[entry]) or rows["[installed]"]
        pairs.append(Pair(names[entry], depth, row["bound"]))
    return pairs


def pair_functions(report: Report, seen: Report) -> list[Pair]:
    return [
        Pair(function["name"], seen["depths"][function["address"]], function["bound"])
        for function in report["functions"]
        if function["address"] in seen["depths"]
    ]


def claims_from_run(report: Report, seen: Report) -> set[str]:
    """Options that say, of each function that costs a bound, what it did in the run."""

    def most(table: str, name: str) -> int:
        entries = [each["address"] for each in report["functions"] if each["name"] == name]
        return max(int(seen[table].get(entry, 0)) for entry in entries)

    claims = set()
    for cause in (cause for stack in report["stacks"] for cause in stack["unresolved"]):
        if match := re.match(r"(?:possible )?recursion (?:through a pointer )?in (.*?): ", cause):
            claims.add(f"--recursion={match[1]}={max(most('active', match[1]), 1)}")
        elif "outside the ELF" in cause:
            claims.add(f"--assume=[outside]={seen['outside']}")
        elif match := re.match(r".* in (.*), at 0x", cause):
            claims.add(f"--assume={match[1]}={most('depths', match[1])}")
    return claims


def with_claims(elf: Path, report: Report, seen: Report) -> Report:
    """Each round shows the cycles that the last one's hid."""
    claims: set[str] = set()
    while more := claims_from_run(report, seen) - claims:
        claims |= more
        report = static(elf, *sorted(claims))
    return report


class Frames(NamedTuple):
    equal: int
    explained: int
    different: list[str]


def left_out_by_gcc(elf: Path) -> dict[int, int]:
    """The part of each function's frame that -fstack-usage does not count: room for arguments that
    came in registers, and the word that a handler may skip to align sp."""
    listing = run(["arm-none-eabi-objdump", "-d", "--no-show-raw-insn", elf]).stdout
    spills = {}
    for address, body in re.findall(r"^([0-9a-f]{8}) <.*>:\n((?:.+\n)+)", listing, re.M):
        first = re.search(r"\tpush\t{(.*)}|\tsub\tsp, #(\d+)", body)
        if re.search(r"\tbic.w\tr1, r0, #7\n.*\tmov\tsp, r1", body):
            spills[int(address, 16)] = 4
        elif first and first[2] and int(first[2]) <= 16:
            spills[int(address, 16)] = int(first[2])
        elif first and re.fullmatch(r"(r[0-2], )*r3", first[1] or ""):
            spills[int(address, 16)] = 4 * first[1].count("r")
    return spills


def compare_frames(elf: Path, report: Report, folder: Path) -> Frames:
    theirs, spills = stack_usage(elf, folder), left_out_by_gcc(elf)
    equal, explained, different = 0, 0, []
    for function in report["functions"]:
        usage = theirs.get(function["address"])
        if usage and function["frame"] == usage.size:
            equal += 1
        elif usage and function["frame"] == (usage.size or 0) + spills.get(function["address"], 0):
            explained += 1
        elif usage:
            different.append(f"{usage.name} has a frame of {function['frame']}, not {usage.size}")
    return Frames(equal, explained, different)


class Verdict(NamedTuple):
    stacks: list[Report]
    roots: list[Pair]
    functions: list[Pair]
    claimed_main: Pair
    frames: Frames
    faults: list[str]


def judge_bounds(
    elf: Path, board: Sequence[Any], folder: Path, core: int = 0, program: Path = DEPTHS
) -> Verdict:
    """`folder` has what -fstack-usage wrote, if anything."""
    report, seen = static(elf), observe(elf, *board, "--core", core, program=program)
    claimed = with_claims(elf, report, seen)
    roots, functions = pair_roots(elf, report, seen, core), pair_functions(report, seen)
    claimed_roots = pair_roots(elf, claimed, seen, core)
    frames = compare_frames(elf, report, folder)
    pairs = {*roots, *functions, *claimed_roots, *pair_functions(claimed, seen)}
    faults = [
        f"{name} reached {depth} bytes, past its bound of {bound}"
        for name, depth, bound in pairs
        if bound is not None and depth > bound
    ]
    return Verdict(
        report["stacks"], roots, functions, claimed_roots[0], frames, faults + frames.different
    )


def _ratios(pairs: Iterable[Pair]) -> str:
    ratios = [bound / depth for _, depth, bound in pairs if bound is not None and depth]
    return f"{statistics.median(ratios):.2f} / {max(ratios):.2f}" if ratios else "-"


def _bounded(bounds: Sequence[Optional[int]]) -> str:
    return f"{sum(bound is not None for bound in bounds):,} of {len(bounds):,}"


def _row(name: str, group: Sequence[Verdict]) -> list[str]:
    rows = [stack for verdict in group for stack in verdict.stacks]
    functions = [pair for verdict in group for pair in verdict.functions]
    frames = [verdict.frames for verdict in group]
    return [
        name,
        _bounded([stack["bound"] for stack in rows if stack["kind"] == "main"]),
        _bounded([stack["bound"] for stack in rows if stack["kind"] == "handler"]),
        _ratios(pair for verdict in group for pair in verdict.roots),
        _bounded([pair.bound for pair in functions]),
        _ratios(functions),
        _ratios(verdict.claimed_main for verdict in group),
        f"{sum(each.equal for each in frames):,} + {sum(each.explained for each in frames)}",
    ]


def summarize(groups: dict[str, list[Verdict]]) -> str:
    """A Markdown table. Ratios are of the bound to the depth: the median, and the greatest."""
    head = ["Workload", "Main stacks", "Handlers", "Ratio", "Functions that ran", "Ratio"]
    head += ["Main, with options", "Frames"]
    lines = [head, ["---"] * len(head), *(_row(name, group) for name, group in groups.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
