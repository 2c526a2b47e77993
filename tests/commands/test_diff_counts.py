"""`diff` on counts: exact, always decided, and with the cause of each change."""

import json
import re

import pytest
from harness.counts import count
from harness.firmware import source_file
from harness.remote import on_qemu, qemu_firmware
from harness.run import fpprof

PASSES = ["--from", "frame", "--until", "frame", "--passes", 3]

LOOP = """
#include "cortex_m.h"
#define SPIN(turns) \\
    __asm__ volatile("movs r0, %0\\n 1: subs r0, #1\\n bne 1b" : : "i"(turns) : "r0", "cc")
volatile unsigned checks = CHECKS;
NOINLINE void filter(void) { SPIN(FILTER); }
NOINLINE void checksum(void) { SPIN(20); }
NOINLINE void frame(void)
{
    filter();
    for (unsigned i = checks; i > 0; i--) checksum();
}
int main(void) { for (;;) frame(); }
"""


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counts")

    def record(source, macros, *arguments):
        path = folder / "_".join(map(str, [*macros, *arguments, "run"]))
        if not path.exists():
            count(qemu_firmware(source, *macros), *arguments, "--save", path)
        return path

    return record


def loop(record, filter_turns, checks, arguments):
    return record(source_file(LOOP), [f"FILTER={filter_turns}", f"CHECKS={checks}"], *arguments)


def compare(base, new, status):
    result = json.loads(fpprof("diff", base, new, "--format", "json", status=status).stdout)
    own = {row["name"]: row for row in result["functions"] if row["scope"] == "own"}
    return result, own


def test_equal_builds_differ_by_nothing_and_one_instruction_in_a_loop_shows_exactly(record):
    base, new = record("count/known.S", []), record("count/known.S", ["SLOWER"])
    result, _ = compare(base, base, 0)
    assert {row["instruction_change"] for row in result["functions"]} == {0}
    assert "+0 (+0.0%)" in fpprof("diff", base, base).stdout

    result, own = compare(base, new, 1)
    assert result["total"]["new"] - result["total"]["base"] == 3 * 100
    assert result["total"]["margin_percent"] == 0
    changes = {name: row["instruction_change"] for name, row in own.items()}
    assert {name: change for name, change in changes.items() if change} == {"spin": 3 * 100}
    assert (own["spin"]["base_per_call"], own["spin"]["new_per_call"]) == (202, 302)
    assert result["headline"].endswith("spin got slower. spin costs more per call.")


def test_a_function_that_is_nearly_all_of_a_pass_is_named_although_its_share_stays(record):
    base, new = (loop(record, turns, 0, PASSES) for turns in (200, 250))
    assert compare(base, new, 1)[0]["headline"].endswith("filter costs more per call.")


def test_more_calls_are_told_from_costlier_calls(record):
    base, new = loop(record, 100, 2, PASSES), loop(record, 101, 4, PASSES)
    result, own = compare(base, new, 1)
    causes = {name: (own[name]["verdict"], own[name]["cause"]) for name in ("filter", "checksum")}
    assert causes == {
        "filter": ("slower", "costs more per call"),
        "checksum": ("regression", "called more often"),
    }
    assert (own["checksum"]["base_calls"], own["checksum"]["new_calls"]) == (2, 4)
    table = fpprof("diff", base, new, status=1).stdout
    assert "2 → 4" in table and "±" not in table and "chance" not in table
    assert compare(new, base, 0)[1]["checksum"]["cause"] == "called less often"


SHARED = """
#include "cortex_m.h"
static inline void burn(unsigned turns)
{
    __asm__ volatile("1: subs %0, #1\\n bne 1b" : "+l"(turns)::"cc");
}
NOINLINE void toggle(void) { burn(200); }
NOINLINE void crc(void) { burn(CRC); }
int main(void)
{
    for (volatile unsigned i = 0; i < 200; i++) continue;
    toggle(), toggle(), crc();
    semihosting_exit(0);
}
"""


def test_inlined_code_has_the_calls_of_its_hosts_and_the_one_that_rose_is_named(record):
    base, new = (record(source_file(SHARED), [f"CRC={turns}"]) for turns in (100, 200))
    result, own = compare(base, new, 1)
    assert (own["burn"]["new_calls"], own["burn"]["instruction_change"]) == (3, 200)
    assert result["headline"].endswith("burn, inlined in crc, costs more per call.")


def test_a_loop_that_never_idles_is_judged_by_the_turn(record):
    fast, slow = (loop(record, turns, 2, ["--duration", "50ms"]) for turns in (100, 150))
    assert compare(slow, fast, 0)[0]["total"]["verdict"] == "faster"
    own = compare(fast, slow, 1)[1]
    changed = {name: row["cause"] for name, row in own.items() if row["verdict"] != "same"}
    assert changed == {"filter": "costs more per call"}
    shorter = loop(record, 100, 2, ["--duration", "1ms"])
    assert "different durations" in fpprof("diff", fast, shorter, status=2).stderr


UNEVEN = """
#include "cortex_m.h"
#define SPIN(turns) \\
    __asm__ volatile("movs r0, %0\\n 1: subs r0, #1\\n bne 1b" : : "i"(turns) : "r0", "cc")
volatile unsigned frames;
NOINLINE void step(void) { SPIN(STEP); }
NOINLINE void tidy(void) { SPIN(TIDY); }
NOINLINE void rebuild(void) { SPIN(250); step(); step(); }
NOINLINE void frame(void)
{
    step();
    if (++frames % 5 == 0) rebuild();
    if (frames == 2) tidy();
}
int main(void)
{
    while (frames < FRAMES) frame();
    semihosting_exit(0);
}
"""


def uneven(record, *arguments, step=100, tidy=1, frames=12):
    macros = [f"STEP={step}", f"TIDY={tidy}", f"FRAMES={frames}"]
    return record(source_file(UNEVEN), macros, "--call", "frame", *arguments)


def test_counts_of_unequal_length_are_compared_in_the_passes_that_both_have(record):
    whole, four = uneven(record), uneven(record, "--passes", 4)
    for short in four, uneven(record, frames=4):
        for pair in (short, whole), (whole, short):
            result, _ = compare(*pair, 0)
            assert {row["instruction_change"] for row in result["functions"]} == {0}
            assert result["base"]["passes"] == result["new"]["passes"] == 4
    text = fpprof("diff", four, whole, "--worst-threshold", 0).stdout
    assert text.startswith("No regression up to pass 4.") and "in 4 → 4 passes" in text
    assert f"the last 8 of {whole}" in text
    total = compare(four, uneven(record, step=150), 1)[0]["total"]
    assert total["new"] - total["base"] == 2 * 50


def test_a_table_of_counts_has_a_function_once_and_no_change_that_reads_as_none(record):
    def rows(*arguments, status):
        lines = fpprof("diff", *arguments, status=status).stdout.splitlines()
        return [line.split() for line in lines if line.startswith(("regression", "slower"))]

    base, new = uneven(record), uneven(record, step=150, tidy=2)
    shown = [row[-1] for row in rows(base, new, status=1)]
    assert "step" in shown and "tidy" not in shown and len(set(shown)) == len(shown)
    assert "tidy" in [row[-1] for row in rows(base, new, "--all", status=1)]
    row = rows(uneven(record, frames=500), uneven(record, frames=500, tidy=2), status=0)[0]
    assert row[1:5] == ["0.008", "0.012", "+0.004", "0.002"] and row[-1] == "tidy"


def test_a_sampled_pass_that_the_other_run_did_not_reach_is_no_rise_of_the_worst(tmp_path):
    elf = qemu_firmware(source_file(UNEVEN), "STEP=100", "TIDY=1", "FRAMES=12")
    for passes in 4, 5:
        options = ["--call", "frame", "--passes", passes, "--save", tmp_path / str(passes)]
        on_qemu("sample", elf, *options, "--rate", 100000)
    gate = ["--worst-threshold", 5, "--format", "json"]
    result = fpprof("diff", tmp_path / "4", tmp_path / "5", *gate, status=4)
    worst = json.loads(result.stdout)["worst"]
    assert worst["new"] > 2 * worst["base"] and worst["verdict"] == "undecided"


def test_a_headline_adds_up_although_a_pass_leaves_out_its_idle_loop(record):
    recording = loop(record, 100, 2, [*PASSES, "--idle", "checksum"])
    headline = fpprof("report", recording, "--format", "table").stdout.splitlines()[0]
    numbers = re.search(r": (\d+) .* (\d+) passes, (\d+) less (\d+) idle = (\d+) ", headline)
    whole, passes, length, idle, cost = map(int, numbers.groups())
    assert (whole, idle, cost) == (passes * length, 2 * 42, length - idle)
