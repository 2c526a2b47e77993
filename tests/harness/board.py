"""Runs programs against the virtual board, and compares what they say with its truth."""

import contextlib
import json
import math
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Optional, Sequence

from .firmware import symbols
from .paths import FPPROF, SIMBOARD
from .run import ENVIRONMENT, TIMEOUT_SECONDS, parse_folded, run

Stack = tuple[str, ...]
Report = dict[str, Any]

OPENOCD_ADAPTER = ["adapter driver cmsis-dap", "transport select swd", "adapter speed 10000"]
# For the probes whose names start so.
OTHER_ADAPTERS = {
    "stlink": ["source [find interface/stlink-dap.cfg]", "transport select dapdirect_swd",
               "adapter speed 10000"],
    "jlink": ["adapter driver jlink", "transport select swd", "adapter speed 10000"],
}


def openocd_target(*ports: int, dap: str = "") -> list[str]:
    """OpenOCD's commands for cores behind these access ports, with nothing chip-specific."""
    commands = ["swd newdap chip cpu -enable"]
    commands += [f"dap create chip.dap -chain-position chip.cpu {dap}"]
    for core, port in enumerate(ports):
        commands += [f"target create chip.core{core} cortex_m -dap chip.dap -ap-num {port:#x}"]
    return [*commands, "targets chip.core0"]


class Board:
    """A board that is powered inside a `with` block. After it, `report` holds what it saw.

    `options` are simboard's. Leaving the block fails if the protocol was broken.
    """

    def __init__(self, elf: Path, *options: Any):
        self.arguments = ["--elf", str(elf), *map(str, options)]
        probe = str(options[options.index("--probe") + 1]) if "--probe" in options else ""
        self.adapter = OTHER_ADAPTERS.get(probe.split("-")[0], OPENOCD_ADAPTER)  # For OpenOCD.
        self.report: Report = {}

    def __enter__(self) -> "Board":
        self._folder = tempfile.TemporaryDirectory(prefix="board")
        self.folder = Path(self._folder.name)
        files = ["--report", self.folder / "report.json", "--pid-file", self.folder / "pid"]
        holder = ["sh", "-c", 'echo "$LD_PRELOAD"; echo "$UMOCKDEV_DIR"; exec cat']
        self._process = subprocess.Popen(
            [SIMBOARD, *self.arguments, *files, "--", *holder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        )
        assert self._process.stdout
        preload, testbed = (self._process.stdout.readline().strip() for _ in range(2))
        assert testbed, self._process.communicate()[1]
        self.environment = {**ENVIRONMENT, "LD_PRELOAD": preload, "UMOCKDEV_DIR": testbed}
        return self

    def __exit__(self, *exception: Any) -> None:
        with self._folder:
            _, complaints = self._process.communicate(timeout=TIMEOUT_SECONDS)
            assert self._process.returncode == 0, complaints
            self.report = json.loads((self.folder / "report.json").read_text())

    def signalled(self, command: Sequence[Any]) -> list[str]:
        """Wraps `command`, so that it is the one to get the signals of `--fault signal@...`."""
        words = [self.folder / "pid", *command]
        return ["sh", "-c", 'echo $$ >"$0"; exec "$@"', *map(str, words)]

    def run(
        self, command: Sequence[Any], status: Optional[int] = 0, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        return run(command, status, **{"env": self.environment, **options})

    def fpprof(
        self, *arguments: Any, status: Optional[int] = 0, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        return self.run(self.signalled([FPPROF, *arguments]), status, **options)

    @contextlib.contextmanager
    def openocd(
        self, target: Sequence[str] = openocd_target(0), gdb: bool = False
    ) -> Iterator["OpenOcd"]:
        """Runs the real OpenOCD on free loopback ports."""
        ports = ["tcl_port 0", f"gdb_port {0 if gdb else 'disabled'}", "telnet_port disabled"]
        if not gdb:
            # Said of each target, this spares fpprof the second that it takes to look for a GDB.
            ports.append("foreach name [target names] {$name configure -gdb-port disabled}")
        command = ["openocd", *openocd_options([*self.adapter, *target, *ports, "init"], "-c")]
        log = self.folder / "openocd.log"
        with log.open("w") as file:
            process = subprocess.Popen(command, env=self.environment, stderr=file)
        with process:
            try:
                yield _await_ports(process, log)
            finally:
                process.terminate()

    @contextlib.contextmanager
    def reach(self, via: str, target: Sequence[str] = openocd_target(0)) -> Iterator[list[Any]]:
        """Gives fpprof's options for going `via` "usb" or "openocd"."""
        if via == "usb":
            yield []
            return
        with self.openocd(target) as openocd:
            yield ["--openocd", openocd.port]


class OpenOcd(NamedTuple):
    process: "subprocess.Popen[bytes]"
    port: int
    gdb_port: Optional[int]


def _await_ports(process: "subprocess.Popen[bytes]", log: Path) -> OpenOcd:
    while "for tcl connections" not in log.read_text():
        assert process.poll() is None, f"OpenOCD gave up:\n{log.read_text()}"
        time.sleep(0.01)
    ports = {name: int(port) for port, name in re.findall(r"port (\d+) for (\w+)", log.read_text())}
    return OpenOcd(process, ports["tcl"], ports.get("gdb"))


def openocd_options(commands: Sequence[str], option: str = "--openocd-command") -> list[str]:
    return [word for command in commands for word in (option, command)]


class Run(NamedTuple):
    stdout: str
    stderr: str
    report: Report


def on_board(
    elf: Path,
    *arguments: Any,
    board: Sequence[Any] = (),
    via: str = "usb",
    openocd: Sequence[str] = openocd_target(0),
    status: Optional[int] = 0,
) -> Run:
    """Runs `fpprof ARGUMENTS --elf ELF` on a fresh board, `via` "usb" or "openocd"."""
    with Board(elf, *board) as powered, powered.reach(via, openocd) as target:
        result = powered.fpprof(*arguments, *target, "--elf", elf, status=status)
    return Run(result.stdout, result.stderr, powered.report)


class Sampled(NamedTuple):
    stacks: Counter[Stack]
    stats: dict[str, Any]
    stderr: str
    report: Report


def sample(elf: Path, samples: int, *arguments: Any, **options: Any) -> Sampled:
    """As `on_board`, for `sample` at full rate and without inlined frames, as the truth is."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        usual = ["--samples", samples, "--rate", "max", "--no-inline", "--stats", stats]
        result = on_board(elf, "sample", *usual, *arguments, **options)
        numbers = json.loads(stats.read_text()) if stats.exists() else {}
    return Sampled(parse_folded(result.stdout), numbers, result.stderr, result.report)


def fold(frames: Sequence[dict[str, Any]], nested: bool = False) -> Stack:
    """A true stack as fpprof should print it, from the root to the leaf."""
    names: list[str] = []
    for frame, caller in zip(frames, [*frames[1:], None]):
        if caller and (frame["function"] or "").startswith(f"{caller['function']}.part."):
            continue
        names.append(re.sub(r"\.(constprop|isra|part)\.\d+", "", frame["function"] or "[unknown]"))
        if frame["exception"] and (caller is None or caller["is_pc"]):
            names.append("[interrupt]")
            if not nested:
                break
    return tuple(reversed(names))


def true_stacks(report: Report, core: int = 0, nested: bool = False) -> Counter[Stack]:
    """The stack of each halt that a debugger asked for."""
    return Counter(
        fold(halt["stack"], nested) + (("[sleep]",) if halt["interrupted"] == "sleeping" else ())
        for halt in report["halts"]
        if halt["requested"] and halt["core"] == core
    )


def untrue(stacks: Counter[Stack], report: Report, **options: Any) -> Counter[Stack]:
    """The samples that no halt accounts for. Each halt accounts for one."""
    return stacks - true_stacks(report, **options)


def by_address(stacks: Counter[Stack], elf: Path) -> Counter[Stack]:
    """Makes a function's aliases equal, of which libgcc has many."""
    addresses = symbols(elf)
    merged: Counter[Stack] = Counter()
    for stack, count in stacks.items():
        merged[tuple(str(addresses.get(name, name)) for name in stack)] += count
    return merged


def assert_share(found: float, true: float, samples: int) -> None:
    """Within four standard errors."""
    assert abs(found - true) <= 4 * math.sqrt(true * (1 - true) / samples), (found, true)


def assert_unharmed(report: Report) -> None:
    """Every core runs, and the debug registers are as they were found."""
    assert all(core["state"] in ("running", "sleeping") for core in report["cores"])
    assert report["registers_after"] == report["registers_before"]
