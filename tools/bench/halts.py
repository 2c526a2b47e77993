"""How long a sample halts the core: fpprof beside the real OpenOCD and GDB, on the virtual board.

Times are modelled from the traffic between the halting and the resuming packet, both included.
"""

import argparse
import functools
import math
import socket
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from harness import rtos
from harness.board import Board, Stack, by_address, true_stacks
from harness.duktape import duktape
from harness.firmware import build, symbols
from harness.paths import FPPROF
from harness.run import parse_folded


class Workload(NamedTuple):
    name: str
    build: Callable[[], Path]
    board: tuple[str, ...] = ()  # simboard's options
    stack_size: int = 1 << 20  # The most that OpenOCD's scripts need to read.


def cached_workload(name: str, make: Callable[[], Path], **options: Any) -> Workload:
    return Workload(name, functools.cache(make), **options)


SHALLOW = cached_workload("shallow", lambda: build("shallow.c"))
VARIED = cached_workload("varied", lambda: build("varied.c"))
RTOS = cached_workload("rtos", lambda: rtos.build("rtos/shares.c"), stack_size=512)
CHURN = cached_workload("churn", lambda: rtos.build("rtos/churn.c"), stack_size=512)
LARGE_FRAMES = cached_workload("large-frames", lambda: build("twin_paths.c"))
DUKTAPE = cached_workload("duktape", lambda: duktape("m4f"))


class Goal(NamedTuple):
    """The most that fpprof may take with no option."""

    mean_ms: float = math.inf
    median_waits: float = math.inf


class Probe(NamedTuple):
    name: str  # simboard's
    description: str
    goals: dict[Workload, Goal]
    fewest_pcs: int = 60  # In a round trip of --mode pc.
    alone: bool = False  # OpenOCD takes too long through it.


PROBES = [
    Probe(
        "debugprobe",
        "CMSIS-DAP, 6 packets of 64 bytes",
        {
            SHALLOW: Goal(0.40),
            VARIED: Goal(0.9),
            RTOS: Goal(0.55),
            CHURN: Goal(0.70),
            # A quarter less than the 1.1 and 1.818 ms that they took with one guess in a plan.
            LARGE_FRAMES: Goal(0.825),
            DUKTAPE: Goal(1.36),
        },
    ),
    Probe("mcu-link", "CMSIS-DAP, 8 of 512", {SHALLOW: Goal(0.20), VARIED: Goal(0.40)}),
    # OpenOCD 0.12 fills its packets only if they differ in size from the endpoint's, as these do.
    Probe("free-dap", "CMSIS-DAP, 16 of 1024", {VARIED: Goal(0.40)}),
    # A burst of 84 pcs is one command, and takes three more to check.
    Probe(
        "stlink-v2",
        "ST-Link V2-1, with batches",
        {SHALLOW: Goal(1.3), VARIED: Goal(2.0), RTOS: Goal()},
        fewest_pcs=10,
    ),
    Probe("stlink-v2-j29", "ST-Link V2-1, no batches", {VARIED: Goal()}, fewest_pcs=0, alone=True),
    Probe("stlink-v3", "ST-Link V3", {VARIED: Goal()}, fewest_pcs=10),
    Probe(
        "jlink",
        "J-Link at full speed",
        {workload: Goal(median_waits=2) for workload in (SHALLOW, VARIED, RTOS)},
    ),
]

# Both scripts fetch what an unwinder needs, in one read, and leave the unwinding for later.
READ_STACK = "read_memory $sp 32 [expr {($top - $sp > $most ? $most : $top - $sp) / 4}]"
PLAIN_SAMPLE = f"halt; set sp [dict get [get_reg {{pc lr sp}}] sp]; {READ_STACK}; resume"
# get_reg works only while OpenOCD believes that the core is halted.
BEST_SETUP = "halt; poll off; write_memory 0xE000EDF0 32 0xA05F0001"
BEST_SAMPLE = f"""
write_memory 0xE000EDF0 32 0xA05F0003
set sp [dict get [get_reg -force {{pc lr sp}}] sp]
{READ_STACK}
write_memory 0xE000EDF0 32 0xA05F0001
"""
GDB_SAMPLE = """
monitor halt
maintenance flush register-cache
maintenance flush dcache
backtrace
monitor resume
"""


def run_fpprof(board: Board, workload: Workload, samples: int, *target: Any) -> str:
    arguments = ["--samples", samples, "--rate", "max", "--no-inline", *target]
    return board.run([FPPROF, "sample", "--elf", workload.build(), *arguments]).stdout


def run_fpprof_through_openocd(board: Board, workload: Workload, samples: int) -> str:
    with board.reach("openocd") as target:
        return run_fpprof(board, workload, samples, *target)


def run_script(board: Board, workload: Workload, samples: int, setup: str, sample: str) -> None:
    limits = f"set top {symbols(workload.build())['__StackTop']}; set most {workload.stack_size}"
    loop = f"{limits}; {setup}; for {{set i 0}} {{$i < {samples}}} {{incr i}} {{{sample}}}"
    with board.openocd() as server, socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(f"catch {{{loop}}}\x1a".encode())
        if link.recv(1) != b"0":
            raise RuntimeError(f"OpenOCD failed at: {loop}")


def run_plain_script(board: Board, workload: Workload, samples: int) -> None:
    run_script(board, workload, samples, "", PLAIN_SAMPLE)


def run_best_script(board: Board, workload: Workload, samples: int) -> None:
    run_script(board, workload, samples, BEST_SETUP, BEST_SAMPLE)


def run_gdb(board: Board, workload: Workload, samples: int) -> None:
    script = board.folder / "sample.gdb"
    with board.openocd(gdb=True) as server:
        script.write_text(
            "set trust-readonly-sections on\nset print frame-arguments none\n"
            f"target extended-remote 127.0.0.1:{server.gdb_port}\nmonitor resume\n"
            + GDB_SAMPLE * samples
        )
        command = ["gdb-multiarch", "-nx", "-batch", "-x", script, workload.build()]
        output = board.run(command).stdout
    if output.count("#0 ") != samples:
        raise RuntimeError(f"GDB did not print {samples} backtraces:\n{output}")


class Method(NamedTuple):
    name: str
    samples: int
    run: Callable[[Board, Workload, int], Optional[str]]  # Returns folded stacks, if it makes any.


FPPROF_ALONE = Method("fpprof", 2000, run_fpprof)
METHODS = [
    FPPROF_ALONE,
    Method("fpprof through OpenOCD", 300, run_fpprof_through_openocd),
    Method("OpenOCD, best script", 200, run_best_script),
    Method("OpenOCD, halt and resume", 100, run_plain_script),
    Method("GDB through OpenOCD", 100, run_gdb),
]


class Result(NamedTuple):
    halts: list[dict[str, Any]]
    samples: int
    inexact: Optional[int]  # Samples that are wrong, missing or one too many.

    def mean(self, field: str) -> float:
        """For each sample, so a halt that gave none counts too."""
        return float(sum(halt[field] for halt in self.halts)) / self.samples

    def percentile(self, field: str, fraction: float) -> float:
        values = sorted(halt[field] for halt in self.halts)
        return float(values[math.ceil(fraction * len(values)) - 1])

    def against(self, goal: Goal) -> list[tuple[bool, str]]:
        """For each part of the goal, whether it is met, and the two figures."""
        parts = [
            ("mean ms", self.mean("microseconds") / 1000, goal.mean_ms),
            ("median waits", self.percentile("waits", 0.5), goal.median_waits),
        ]
        return [
            (value <= most, f"{name} {value:.3f}, and the goal is at most {most}")
            for name, value, most in parts
            if most < math.inf
        ]


def without_tasks(stacks: Counter[Stack]) -> Counter[Stack]:
    """The shadow stack knows of none."""
    merged: Counter[Stack] = Counter()
    for stack, count in stacks.items():
        merged[tuple(name for name in stack if not name.startswith("[task "))] += count
    return merged


def measure(method: Method, workload: Workload, probe: str) -> Result:
    elf = workload.build()
    with Board(elf, "--probe", probe, *workload.board) as board:
        folded = method.run(board, workload, method.samples)
    halts = board.report["halts"]
    if len(halts) < method.samples:
        raise RuntimeError(f"{method.name} made {len(halts)} halts for {method.samples} samples")
    if folded is None:
        # Any before these were part of attaching.
        return Result(halts[-method.samples:], method.samples, None)
    found = by_address(without_tasks(parse_folded(folded)), elf)
    exact = (found & by_address(true_stacks(board.report), elf)).total()
    inexact = min(max(method.samples, found.total()) - exact, method.samples)
    return Result(halts, method.samples, inexact)


def describe(method: Method, result: Result) -> str:
    counts = [result.mean(field) for field in ("waits", "packets", "transfers")]
    times = [result.mean("microseconds"), result.percentile("microseconds", 0.99)]
    exact = "" if result.inexact is None else f"{method.samples - result.inexact}/{method.samples}"
    cells = [*(f"{count:.2f}" for count in counts), *(f"{time / 1000:.3f} ms" for time in times)]
    return f"| {method.name} | {' | '.join(cells)} | {exact} |"


def compare(probe: Probe, workload: Workload, methods: list[Method]) -> list[str]:
    """Prints a table, and returns the misses."""
    goal = probe.goals.get(workload, Goal())
    print(f"\n{workload.name} on {probe.name} ({probe.description}); counts are means\n")
    print("| Method | Waits | Packets | Transfers | Mean | 99th percentile | Exact stacks |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    verdicts = []
    for method in methods:
        result = measure(method, workload, probe.name)
        print(describe(method, result), flush=True)
        if method is FPPROF_ALONE:
            verdicts += result.against(goal)
        if result.inexact:
            verdicts.append((False, f"{result.inexact} stacks of {method.name} are not exact"))
    for is_met, text in verdicts:
        print(f"\n{'Met' if is_met else 'MISSED'}: {text}")
    return [f"{probe.name}/{workload.name}: {text}" for is_met, text in verdicts if not is_met]


def sampling_trips(report: dict[str, Any], samples: int) -> float:
    """Leaves out the checks for a crash. They go by the host's clock, so a busy host makes more of
    them in a run. Each reads pcs that are not samples."""
    pcs_in_a_check, trips_in_a_check = 8, 2
    checks = (int(report["pc_reads"]) - samples) / pcs_in_a_check
    return int(report["waits"]) - trips_in_a_check * checks


def pcs_in_a_round_trip(probe: Probe) -> float:
    """The difference of two runs leaves out the traffic of attaching."""
    counts = (1000, 22000)
    waits = []
    for samples in counts:
        with Board(SHALLOW.build(), "--probe", probe.name) as board:
            taken = parse_folded(run_fpprof(board, SHALLOW, samples, "--mode", "pc")).total()
        if taken != samples:
            raise RuntimeError(f"--mode pc gave {taken} of {samples} samples")
        waits.append(sampling_trips(board.report, samples))
    return (counts[1] - counts[0]) / (waits[1] - waits[0])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="parts of PROBE/WORKLOAD, such as debugprobe/churn")
    parser.add_argument("--alone", action="store_true", help="leave out OpenOCD and GDB")
    parser.add_argument("--elf", type=Path, help="measure this firmware instead")
    parser.add_argument("--cpu", default="m4f", help="its core")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    elf: Optional[Path] = arguments.elf
    own = [cached_workload(elf.name, elf.absolute, board=("--cpu", arguments.cpu))] if elf else []

    def is_chosen(probe: Probe, row: str) -> bool:
        return any(part in f"{probe.name}/{row}" for part in arguments.rows or [""])

    misses = []
    for probe in PROBES:
        methods = [FPPROF_ALONE] if arguments.alone or probe.alone else METHODS
        for workload in own or probe.goals:
            if is_chosen(probe, workload.name):
                misses += compare(probe, workload, methods)
        if not own and probe.fewest_pcs and is_chosen(probe, "pc"):
            pcs = pcs_in_a_round_trip(probe)
            print(f"\n--mode pc on {probe.name}: {pcs:.0f} samples a round trip")
            if pcs < probe.fewest_pcs:
                misses.append(f"--mode pc on {probe.name}: the goal is {probe.fewest_pcs}")
    for miss in misses:
        print(f"MISSED: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
