"""Runs the tools that look at the unwinder alone, with no probe in between."""

import itertools
import json
from pathlib import Path
from typing import Any, Iterable, NamedTuple

from .firmware import build, source_file
from .frame_sizes import usage_flags
from .paths import BUILD
from .run import run

JUDGE = BUILD / "checked" / "judge"
INSPECT = BUILD / "checked" / "inspect"


def judge(elf: Path, cpu: str, *options: Any, program: Path = JUDGE) -> dict[str, Any]:
    """How each method's stacks compare with the true ones. See `judge --help` for the options."""
    return json.loads(run([program, "--cpu", cpu, elf, *options]).stdout)


def whole_libraries(cpu: str, *libraries: str) -> Path:
    """An ELF with every function of these prebuilt libraries, for reading and not for running."""
    flags = ["-Wl,--no-gc-sections,--unresolved-symbols=ignore-all,--allow-multiple-definition"]
    flags += ["-Wl,--whole-archive", *(f"-l{name}" for name in libraries), "-Wl,--no-whole-archive"]
    return build(source_file("int main(void) { return 0; }"), cpu=cpu, link_flags=flags)


def audit(elf: Path) -> dict[str, Any]:
    return json.loads(run([INSPECT, "audit", elf]).stdout)


class Build(NamedTuple):
    """One way to compile a workload of tests/firmware/unwind."""

    source: str
    compiler: str
    cpu: str
    opt: str
    frame_pointer: bool = False
    debug: bool = True
    extra: tuple[str, ...] = ()

    def flags(self) -> list[str]:
        return [f"-f{'no-' if self.frame_pointer else ''}omit-frame-pointer", *self.extra]

    def options(self) -> list[str]:
        chosen = {"-g": self.debug, "+fp": self.frame_pointer}
        return [self.opt, *(word for word in chosen if chosen[word]), *self.extra]

    def __str__(self) -> str:
        return " ".join([self.source, self.compiler, self.cpu, *self.options()])

    def elf(self) -> Path:
        """Without `debug`, the libraries lose their CFI too."""
        return build(
            f"unwind/{self.source}",
            self.compiler,
            self.cpu,
            self.opt,
            [*self.flags(), *(usage_flags(str(self)) if self.compiler == "gcc" else [])],
            debug=self.debug,
            link_flags=[] if self.debug else ["-Wl,--strip-debug"],
        )


def _builds(source: str, *choices: Iterable[Any]) -> list[Build]:
    every = itertools.product(("gcc", "clang"), ("m0", "m4f", "m33"), *choices)
    return [Build(source, *values) for values in every]


MATRIX = [
    *_builds("varied.c", ("-O0", "-O2", "-Os"), (False, True), (True, False)),
    *_builds("varied.c", ("-Oz",)),
    *_builds("varied.c", ("-O3",), (False,), (True,), [("-flto",)]),
    *_builds("objects.cpp", ("-O0", "-O2", "-Os")),
    *_builds("logger.c", ("-O0", "-O2", "-Os")),
    *_builds("logger.c", ("-Oz",), (True,), (False,)),
]


def judge_build(variant: Build, samples: int, program: Path = JUDGE) -> dict[str, Any]:
    result = judge(variant.elf(), variant.cpu, "--samples", samples, "--gap", 53, program=program)
    assert result["samples"] == samples, f"{variant} stopped running"
    assert result["auto"]["broken_promises"] == 0, variant
    return result


def exact_share(result: dict[str, Any]) -> float:
    """The share of `auto`'s stacks that a user sees whole."""
    return float(result["auto"]["exact"]) / int(result["samples"])


def avoidably_truncated_share(result: dict[str, Any]) -> float:
    """The share of `auto`'s stacks that end although the next return address was there."""
    return float(result["auto"]["truncated"]) / int(result["samples"])
