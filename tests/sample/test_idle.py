"""--idle, and the CPU load where nothing shows when the firmware is idle."""

import json

import pytest
from harness.board import on_board, sample, true_stacks
from harness.firmware import build, build_for_qemu, source_file
from harness.profiles import shuffled, write_folded, write_recording
from harness.run import fpprof, share

PROGRAM = """
#include "cortex_m.h"

volatile uint32_t sink, ticks;

NOINLINE void work(void)
{
    for (unsigned i = 0; i < 500; i++)
        sink = i;
}

void SysTick_Handler(void)
{
    work();
    ticks++;
}

NOINLINE uint32_t now(void)
{
    PAUSE;
    return ticks;
}

static inline __attribute__((always_inline)) void spin(void)
{
    for (uint32_t start = now(); now() == start;)
        continue;
}

NOINLINE void wait_for_tick(void)
{
    spin();
    sink = 0;
}

NOINLINE void never_called(void)
{
}

int main(void)
{
    systick_start(10007);
    for (;;) {
        wait_for_tick();
        work();
        if (!ticks)
            never_called();
    }
}
"""

POLLING = {"main;work": 3000, "main;wait;now": 7000}


def firmware():
    return build(source_file(PROGRAM), flags=["-DPAUSE="])


def load_of(folder, *arguments):
    fpprof("report", *arguments, "--stats", folder / "stats")
    return json.loads((folder / "stats").read_text())["cpu_load_percent"]


@pytest.mark.parametrize("function", ["wait_for_tick", "spin"])
def test_a_function_and_its_callees_are_idle_and_handlers_on_it_are_not(tmp_path, function):
    elf, saved = firmware(), tmp_path / "run"
    options = ["--idle", function, "--interrupts", "nested", "--save", saved]
    result = sample(elf, 80, *options, board=["--gap", 3001])
    truth = true_stacks(result.report)
    assert share(truth, "[interrupt]") > 0
    load = pytest.approx(100 * (1 - share(truth, "wait_for_tick")), abs=1.3)
    assert result.stats["cpu_load_percent"] == load
    assert load_of(tmp_path, saved) == load_of(tmp_path, saved, "--elf", elf) == load


def test_without_it_every_output_says_that_the_load_is_unknown(tmp_path):
    files = [tmp_path / f"out.{kind}" for kind in ("txt", "md", "svg")]
    outputs = [word for file in files for word in ("-o", file)]
    options = ["--samples", 60, "--rate", "max", "--save", tmp_path / "run", *outputs]
    result = on_board(firmware(), "sample", *options, board=["--gap", 3001])
    for text in result.stderr, *(file.read_text() for file in files):
        assert "CPU load unknown" in text
    assert "--idle" in result.stderr and load_of(tmp_path, tmp_path / "run") is None
    resting = share(true_stacks(result.report), "wait_for_tick")
    after_the_fact = load_of(tmp_path, tmp_path / "run", "--idle", "wait_for_tick")
    assert after_the_fact == pytest.approx(100 * (1 - resting))


def test_an_idle_loop_that_never_runs_means_full_load():
    assert sample(firmware(), 10, "--idle", "never_called").stats["cpu_load_percent"] == 100


@pytest.mark.parametrize("command", ["sample", "top"])
def test_a_mistyped_function_is_refused_before_the_run(command):
    result = fpprof(command, "--elf", firmware(), "--idle", "wait_for_tock", status=2)
    assert "did you mean 'wait_for_tick'" in result.stderr


def test_several_functions_of_a_folded_file_can_be_idle(tmp_path):
    path = write_folded(tmp_path / "in", {"main;a": 1, "main;b;c": 2, "main;d": 7})
    assert load_of(tmp_path, path, "--idle", "a", "--idle", "b") == pytest.approx(70)
    assert load_of(tmp_path, path, "--idle", "e") is None
    assert "no sample is in a function called 'e'" in fpprof("report", path, "--idle", "e").stderr


@pytest.mark.parametrize("pause, is_known", [("", True), ('__asm("wfi")', False)])
def test_qemu_gives_a_load_only_if_the_firmware_never_sleeps(tmp_path, pause, is_known):
    elf = build_for_qemu(source_file(PROGRAM), "mps2-an386", flags=[f"-DPAUSE={pause}"])
    options = ["--samples", 30, "--idle", "wait_for_tick", "--stats", tmp_path / "stats"]
    fpprof("sample", "--elf", elf, "--qemu", "mps2-an386", *options)
    load = json.loads((tmp_path / "stats").read_text())["cpu_load_percent"]
    assert (load is not None) == is_known


def test_diff_takes_no_load_from_a_base_that_may_have_been_waiting(tmp_path):
    base = write_recording(tmp_path / "base", shuffled(POLLING))
    new = write_recording(tmp_path / "new", shuffled({"main;work": 6000, "main;[sleep]": 4000}))
    assert "--idle" in fpprof("diff", base, new, status=4).stdout
    assert "unknown" in fpprof("diff", new, base, status=1).stdout
    total = json.loads(fpprof("diff", new, base, "--format", "json", status=1).stdout)["total"]
    assert (total["base"], total["new"], total["change_percent"]) == (60, None, None)
    fpprof("report", base, "--idle", "wait", "--save", tmp_path / "named")
    assert "30.0% → 60.0%" in fpprof("diff", tmp_path / "named", new, status=1).stdout


def test_diff_holds_a_function_idle_on_both_sides_if_one_says_so(tmp_path):
    base = write_recording(tmp_path / "base", shuffled(POLLING))
    new = write_recording(tmp_path / "new", shuffled({"main;work": 4000, "main;wait;now": 6000}))
    fpprof("report", new, "--idle", "wait", "--save", tmp_path / "named")
    assert "30.0% → 40.0%" in fpprof("diff", base, tmp_path / "named", status=1).stdout
