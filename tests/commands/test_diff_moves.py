"""Work that moves between functions is no regression, and work that is added is one."""

import json

import pytest
from harness.firmware import build_for_qemu, source_file
from harness.profiles import shuffled, write_folded, write_recording
from harness.remote import MACHINE, on_qemu
from harness.run import fpprof

# Each stack has its cost before and after, in percent. Other work makes up the rest.
MOVES = {
    "renamed": {"work;old": (30, 0), "work;new": (0, 30)},
    "caller renamed": {"old;leaf": (30, 0), "new;leaf": (0, 30)},
    "merged under one caller": {"work;a": (20, 35), "work;b": (15, 0)},
    "merged across callers": {"rx;a": (20, 20), "tx;b": (15, 0), "tx;a": (0, 15)},
    "still used on a cold path": {"work;old": (30, 1), "work;new": (0, 29)},
    "switched to a routine in use": {
        "rx;a": (9, 9),
        "tx;b": (9, 9),
        "work;a": (20, 0),
        "work;b": (0, 20),
    },
    "inlined": {"rx": (5, 25), "rx;crc": (20, 0), "tx;crc": (10, 10)},
    "no longer inlined": {"rx": (25, 5), "rx;crc": (0, 20), "tx;crc": (10, 10)},
    "wrapped": {"work;copy": (30, 15), "work;wrapper;copy": (0, 15)},
    "built on a library": {
        "work;old": (30, 0),
        "work;new;lib;core": (0, 30),
        "tx;lib;core": (9, 9),
    },
}


def record(folder, costs):
    rest = 100 - sum(before for before, _ in costs.values())
    for side in 0, 1:
        counts = {f"main;{stack}": 100 * cost[side] for stack, cost in costs.items()}
        counts["main;other"] = 100 * rest
        yield write_recording(folder / str(side), shuffled(counts), [sum(counts.values())] * 3)


def blamed(*arguments, status):
    report = json.loads(fpprof("diff", *arguments, "--format", "json", status=status).stdout)
    rows = [row for row in report["functions"] if row["verdict"] == "regression"]
    return {row["name"] for row in rows if row["scope"] == "own"}


@pytest.mark.parametrize("move", MOVES)
def test_moved_work_passes(tmp_path, move):
    paths = list(record(tmp_path, MOVES[move]))
    fpprof("diff", *paths)
    fpprof("diff", *paths, "--shares")


@pytest.mark.parametrize("move", ["renamed", "caller renamed", "merged under one caller"])
def test_work_that_comes_with_a_move_is_named(tmp_path, move):
    paths = record(tmp_path, {**MOVES[move], "work;log": (0, 4)})
    assert blamed(*paths, status=1) == {"log"}


def test_a_rename_hides_no_slower_function_beside_it(tmp_path):
    paths = record(tmp_path, {"old": (4, 0), "new": (0, 4), "sum": (5, 9)})
    assert blamed(*paths, status=1) == {"sum"}


def test_a_speed_up_elsewhere_does_not_pay_for_new_work(tmp_path):
    paths = record(tmp_path, {"rx;parse": (30, 25), "tx;send": (9, 9), "tx;log": (0, 5)})
    assert blamed(*paths, status=1) == {"log"}


def test_a_faster_replacement_passes(tmp_path):
    base = {"main;[sleep]": 5000, "main;work;slow": 4000, "main;work": 1000}
    new = {"main;[sleep]": 8500, "main;work;fast": 500, "main;work": 1000}
    paths = write_folded(tmp_path / "base", base), write_folded(tmp_path / "new", new)
    assert "the total fell by 70.0%" in fpprof("diff", *paths).stdout
    assert blamed(*reversed(paths), status=1) == {"slow"}


def test_stacks_that_become_whole_are_no_rise(tmp_path):
    base = {"[truncated];leaf": 6000, "main;work;leaf": 6000, "main;other": 8000}
    new = {"main;work;leaf": 12000, "main;other": 8000}
    paths = write_folded(tmp_path / "base", base), write_folded(tmp_path / "new", new)
    fpprof("diff", *paths, "--same-work")


TWINS = """
#include "cortex_m.h"
volatile uint32_t sink;
#define SPIN(name) NOINLINE void name(int turns) { while (turns--) sink++; }
#ifdef TWIN
SPIN(cold)
#endif
SPIN(hot)
NOINLINE void frame(void) { hot(500); sink = 0; }
int main(void)
{
#ifdef TWIN
    cold(1);
#endif
    systick_start(TICK);
    for (;;)
        frame();
}
void SysTick_Handler(void) { for (int i = 0; i < 100; i++) sink ^= i; }
"""


def record_twins(path, *options, flags=(), tick=1 << 23):
    elf = build_for_qemu(
        source_file(TWINS),
        MACHINE,
        compiler="clang",
        flags=[f"-DTICK={tick}", *flags],
        link_flags=["-Wl,--icf=all"],
    )
    passes = ["--from", "frame", "--until", "frame", "--samples", 150, "--rate", 25000]
    on_qemu("sample", elf, *passes, *options, "--save", path)
    return path


def test_functions_that_the_linker_folds_are_no_regression(tmp_path):
    base, new = record_twins(tmp_path / "base"), record_twins(tmp_path / "new", flags=["-DTWIN"])
    assert '"cold"' in new.read_text() and '"cold"' not in base.read_text()
    fpprof("diff", base, new, "--share-threshold", 20)


def test_the_place_of_interrupts_is_no_regression(tmp_path):
    base = record_twins(tmp_path / "base", tick=3001)
    new = record_twins(tmp_path / "new", "--interrupts", "nested", tick=3001)
    assert "frame;hot;[interrupt]" in fpprof("report", new, "--format", "folded").stdout
    fpprof("diff", base, new, "--share-threshold", 15)
