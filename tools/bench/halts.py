"""How long a sample halts the core: fpprof beside the real OpenOCD and GDB, on the virtual board.

Times are modelled from the traffic between the halting and the resuming packet, both included.
"""

import math
import socket
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from harness.board import Board, by_address, true_stacks
from harness.firmware import build, symbols
from harness.paths import FPPROF
from harness.run import parse_folded

# OpenOCD 0.12 fills its packets only if they differ in size from the endpoint's, as the last's do.
PROBES = {"debugprobe": "64 x 6", "mcu-link": "512 x 8", "free-dap": "1024 x 16"}
# The longest median halt over USB, in milliseconds.
GOALS = {
    ("shallow.c", "debugprobe"): 0.65,
    ("shallow.c", "mcu-link"): 0.20,
    ("varied.c", "debugprobe"): 1.1,
    ("varied.c", "mcu-link"): 0.40,
    ("varied.c", "free-dap"): 0.40,
}
FEWEST_PCS = 60

# Both scripts fetch what an unwinder needs, in one read, and leave the unwinding for later.
READ_STACK = "read_memory $sp 32 [expr {($top - $sp) / 4}]"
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


def run_fpprof(board: Board, elf: Path, samples: int, *target: Any) -> str:
    arguments = ["--elf", elf, "--samples", samples, "--rate", "max", "--no-inline", *target]
    return board.run([FPPROF, "sample", *arguments]).stdout


def run_fpprof_through_openocd(board: Board, elf: Path, samples: int) -> str:
    with board.reach("openocd") as target:
        return run_fpprof(board, elf, samples, *target)


def run_script(board: Board, elf: Path, samples: int, setup: str, sample: str) -> None:
    top = symbols(elf)["__StackTop"]
    loop = f"set top {top}; {setup}; for {{set i 0}} {{$i < {samples}}} {{incr i}} {{{sample}}}"
    with board.openocd() as server, socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(f"catch {{{loop}}}\x1a".encode())
        if link.recv(1) != b"0":
            raise RuntimeError(f"OpenOCD failed at: {loop}")


def run_plain_script(board: Board, elf: Path, samples: int) -> None:
    run_script(board, elf, samples, "", PLAIN_SAMPLE)


def run_best_script(board: Board, elf: Path, samples: int) -> None:
    run_script(board, elf, samples, BEST_SETUP, BEST_SAMPLE)


def run_gdb(board: Board, elf: Path, samples: int) -> None:
    script = board.folder / "sample.gdb"
    with board.openocd(gdb=True) as server:
        script.write_text(
            "set trust-readonly-sections on\nset print frame-arguments none\n"
            f"target extended-remote 127.0.0.1:{server.gdb_port}\nmonitor resume\n"
            + GDB_SAMPLE * samples
        )
        output = board.run(["gdb-multiarch", "-nx", "-batch", "-x", script, elf]).stdout
    if output.count("#0 ") != samples:
        raise RuntimeError(f"GDB did not print {samples} backtraces:\n{output}")


class Method(NamedTuple):
    name: str
    samples: int
    run: Callable[[Board, Path, int], Optional[str]]  # Returns folded stacks, if it makes any.


METHODS = [
    Method("fpprof", 2000, run_fpprof),
    Method("fpprof through OpenOCD", 300, run_fpprof_through_openocd),
    Method("OpenOCD, best script", 200, run_best_script),
    Method("OpenOCD, halt and resume", 100, run_plain_script),
    Method("GDB through OpenOCD", 100, run_gdb),
]


def percentile(halts: list[dict[str, Any]], field: str, fraction: float) -> float:
    return float(sorted(halt[field] for halt in halts)[math.ceil(fraction * len(halts)) - 1])


class Result(NamedTuple):
    halts: list[dict[str, Any]]
    inexact: Optional[int]  # Samples that are wrong, missing or one too many.


def measure(method: Method, source: str, probe: str) -> Result:
    elf = build(source)
    with Board(elf, "--probe", probe) as board:
        folded = method.run(board, elf, method.samples)
    # Any before these were part of attaching.
    halts = board.report["halts"][-method.samples:]
    if len(halts) < method.samples:
        raise RuntimeError(f"{method.name} made {len(halts)} halts for {method.samples} samples")
    if folded is None:
        return Result(halts, None)
    found = by_address(parse_folded(folded), elf)
    exact = (found & by_address(true_stacks(board.report), elf)).total()
    return Result(halts, min(max(method.samples, found.total()) - exact, method.samples))


def describe(method: Method, result: Result) -> str:
    counts = [percentile(result.halts, field, 0.5) for field in ("waits", "packets", "transfers")]
    times = [percentile(result.halts, "microseconds", fraction) / 1000 for fraction in (0.5, 0.99)]
    exact = "" if result.inexact is None else f"{method.samples - result.inexact}/{method.samples}"
    cells = [*(f"{count:.0f}" for count in counts), *(f"{time:.2f} ms" for time in times), exact]
    return f"| {method.name} | {' | '.join(cells)} |"


def pcs_in_a_round_trip() -> float:
    """The difference of two runs leaves out the traffic of attaching."""
    elf = build("shallow.c")
    counts = (1000, 22000)
    waits = []
    for samples in counts:
        with Board(elf) as board:
            taken = parse_folded(run_fpprof(board, elf, samples, "--mode", "pc")).total()
        if taken != samples:
            raise RuntimeError(f"--mode pc gave {taken} of {samples} samples")
        waits.append(int(board.report["waits"]))
    return (counts[1] - counts[0]) / (waits[1] - waits[0])


def main() -> int:
    misses = []
    for (source, probe), goal in GOALS.items():
        print(f"\n{source}, packets of {PROBES[probe]}; counts are medians\n")
        print("| Method | Waits | Packets | Transfers | Median | 99th percentile | Exact stacks |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for method in METHODS:
            result = measure(method, source, probe)
            print(describe(method, result), flush=True)
            median = percentile(result.halts, "microseconds", 0.5) / 1000
            if result.inexact or (method.run is run_fpprof and median > goal):
                misses.append(f"{method.name} on {source} with {probe} (the goal is {goal} ms)")
    pcs = pcs_in_a_round_trip()
    print(f"\n--mode pc, packets of 64 x 6: {pcs:.0f} samples a round trip")
    if pcs < FEWEST_PCS:
        misses.append(f"--mode pc (the goal is {FEWEST_PCS})")
    for miss in misses:
        print(f"Too slow or not exact: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
