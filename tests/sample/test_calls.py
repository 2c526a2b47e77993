"""--call, judged by assembly whose instructions can be counted, and by the board's own counts."""

import contextlib
import json
import signal
from collections import Counter

import pytest
from harness import rtos
from harness.board import Board, assert_unharmed, on_board
from harness.firmware import build, source_file
from harness.remote import MACHINE, on_qemu, qemu_firmware
from harness.run import fpprof

SPIN = 2 + 2 * 100
KNOWN = {
    "forward": [1 + SPIN] * 2,
    "by_pointer": [7 + 2 + 1 + SPIN],
    "recurse": [5 + 5 + 4],
    "ping": [6 * 2 + 1 + 5],
    "interrupted": [10 + 10 + 3 + 1],
    "IRQ0_Handler": [10 + 3],
    "IRQ1_Handler": [3],
    "IRQ2_Handler": [1],
    "leaf": [2] * 9,
}
BY_EVENT = [7 + cost for cost in (3, 5, 7, 9, 11, 13, 14 + 12)]
DESCENT = 39 * 5 + 4


def read_passes(recording):
    """The costs of the passes that ended, and the run's summary."""
    lines = [line.split(" ", 1) for line in recording.read_text().splitlines()]
    passes = [rest.split() for word, rest in lines if word == "pass"]
    return [int(words[0]) for words in passes if words[3] != "cut"], json.loads(lines[-1][1])


@pytest.fixture
def calls_on_qemu(tmp_path):
    def measure(elf, function, mode, *arguments, **options):
        command = ["--mode", mode, "--call", function, "--save", tmp_path / "run", *arguments]
        on_qemu("sample", elf, *command, **options)
        return read_passes(tmp_path / "run")

    return measure


@pytest.mark.parametrize("mode", ["count", "halt"])
@pytest.mark.parametrize("function", KNOWN)
def test_a_call_lasts_from_its_entry_to_its_return(calls_on_qemu, mode, function):
    elf = qemu_firmware("count/known.S", machine="microbit")
    costs, summary = calls_on_qemu(elf, function, mode, machine="microbit")
    assert costs == KNOWN[function] and summary["all_passes_timed"]


@pytest.mark.parametrize("mode", ["count", "halt"])
def test_a_handler_ends_at_whichever_return_and_before_the_one_chained_to_it(calls_on_qemu, mode):
    costs, _ = calls_on_qemu(qemu_firmware("worst_case.c", "FRAMES=7"), "IRQ0_Handler", mode)
    assert costs == BY_EVENT[1:] + BY_EVENT[:1]


STORM = """
#include "cortex_m.h"
volatile uint32_t sink, runs;
NOINLINE void leaf(void) { sink++; }
void (*volatile hook)(void) = leaf;
NOINLINE void work(void)
{
    switch (runs++ % 6) {
    case 0: leaf(); sink += 3; break;
    case 1: hook(); sink *= 5; break;
    case 2: irq_pend(0); sink ^= 7; break;
    case 3: if (sink & 1) hook(); break;
    case 4: sink <<= 1; break;
    case 5: leaf();
    }
}
void SysTick_Handler(void) { leaf(); }
void IRQ0_Handler(void) { leaf(); work(); }
int main(void)
{
    irq_enable(0, 0x80);
    systick_start(97);
    while (runs < 60) irq_pend(0);
    semihosting_exit(0);
}
"""


@pytest.mark.parametrize(
    "machine, opt", [pytest.param("microbit", "-Os", marks=pytest.mark.long), ("mps2-an386", "-O2")]
)
def test_breakpoints_and_the_count_agree_on_a_handler_that_is_preempted_and_chained_to_itself(
    calls_on_qemu, machine, opt
):
    elf = qemu_firmware(source_file(STORM), machine=machine, opt=opt)
    counted, stopped = (
        calls_on_qemu(elf, "IRQ0_Handler", mode, machine=machine)[0] for mode in ("count", "halt")
    )
    assert len(counted) == len(stopped) == 60
    assert counted == stopped


@pytest.mark.parametrize("mode", ["count", "halt"])
def test_a_call_lasts_through_a_switch_of_tasks_and_one_that_overlaps_it_is_missed(
    calls_on_qemu, mode
):
    elf = qemu_firmware("count/known.S", machine="microbit")
    costs, summary = calls_on_qemu(elf, "yield", mode, machine="microbit")
    # Its own 10, and the coroutine up to where that has swapped back.
    assert costs[0] == 10 + 4 + 9 and not summary["all_passes_timed"]


@pytest.mark.long
def test_breakpoints_and_the_count_agree_under_a_kernel(calls_on_qemu):
    elf = rtos.build("rtos/shares.c", MACHINE)
    counted, stopped = (
        calls_on_qemu(elf, "spin", mode, "--passes", 6)[0] for mode in ("count", "halt")
    )
    assert counted == pytest.approx(stopped, rel=0.02) and len(set(counted)) > 2


ESCAPE = """
#include <setjmp.h>
#include "cortex_m.h"
static jmp_buf out;
static volatile uint32_t sink, turn;
NOINLINE void parse(void) { if (turn == 1) longjmp(out, 1); sink++; }
int main(void)
{
    for (turn = 0; turn < 4; turn++) {
        if (!setjmp(out)) parse();
        for (int i = 0; i < 1000; i++) sink++;
    }
    semihosting_exit(0);
}
"""


@pytest.mark.parametrize("mode, status", [("count", 0), ("halt", 4)])
def test_a_longjmp_out_of_a_call_fails_no_limit(mode, status):
    elf = qemu_firmware(source_file(ESCAPE))
    on_qemu("sample", elf, "--mode", mode, "--call=parse", "--limit=parse=500", status=status)


PROBES = [
    ("usb", []),
    ("usb", ["--probe", "stlink-v2"]),
    ("usb", ["--probe", "jlink"]),
    ("openocd", []),
]


def calls_on_board(tmp_path, function, passes, via="usb", board=(), cpu="m4f"):
    command = ["--call", function, "--passes", passes, "--timeout=10s", "--reset"]
    command += ["--save", tmp_path / "run"]
    elf = build("worst_case.c", cpu=cpu, flags=["-DLATE_TURNS=500"])
    result = on_board(elf, "sample", *command, via=via, board=["--cpu", cpu, *board])
    if via == "usb":
        assert_unharmed(result.report)
    return *read_passes(tmp_path / "run"), result.report


@pytest.mark.parametrize("via, board", PROBES)
def test_a_handlers_cycles_on_a_board(tmp_path, via, board):
    costs, summary, _ = calls_on_board(tmp_path, "IRQ0_Handler", 7, via, board)
    assert costs == BY_EVENT[1:] + BY_EVENT[:1] and summary["all_passes_timed"]


@pytest.mark.long
def test_a_handlers_cycles_through_a_gdb_server(tmp_path):
    elf = build("worst_case.c", flags=["-DLATE_TURNS=500"])
    with Board(elf, "--gap", 20_000) as board, contextlib.ExitStack() as servers:
        port = servers.enter_context(board.openocd(gdb=True)).gdb_port
        calls = ["--limit=IRQ0_Handler=33", "--passes=7", "--save", tmp_path / "run"]
        fpprof("sample", "--gdb", port, "--elf", elf, *calls)
    assert sorted(read_passes(tmp_path / "run")[0]) == BY_EVENT


@pytest.mark.parametrize("fault", ["reset", pytest.param("lost-link", marks=pytest.mark.long)])
def test_a_fault_in_mid_call_gives_no_false_cost(tmp_path, fault):
    board = ["--fault", f"{fault}@4+9"]
    costs, _, report = calls_on_board(tmp_path, "IRQ0_Handler", 4, board=board)
    assert report["faults_injected"] == 1 and len(costs) == 4 and set(costs) <= set(BY_EVENT)


def test_ctrl_c_in_mid_call_leaves_no_breakpoint_behind(tmp_path):
    board = ["--fault", f"signal={int(signal.SIGINT)}@9+5"]
    assert calls_on_board(tmp_path, "IRQ0_Handler", 10**6, board=board)[1]["passes"] < 10


def test_a_deep_recursion_on_a_board_is_one_call_with_few_halts(tmp_path):
    costs, summary, report = calls_on_board(tmp_path, "descend", 2, cpu="m33")
    assert costs == [DESCENT] * 2 and summary["all_passes_timed"]
    stops = Counter(halt["stack"][0]["function"] for halt in report["halts"])
    assert stops["descend"] < 2 * 40


def test_a_core_with_four_breakpoints_and_no_counter_still_follows_a_handler(tmp_path):
    _, summary, _ = calls_on_board(tmp_path, "IRQ0_Handler", 7, cpu="m0")
    assert summary["passes"] == 7 and not summary["all_passes_timed"]


NAMES = """
#include "cortex_m.h"
volatile uint32_t sink;
namespace app {
NOINLINE void fir() { sink = sink + 1; }
static inline void mix() { sink = sink * 3; }
void scale() { sink = sink * 5; }
}
NOINLINE void fit() { app::mix(); app::scale(); }
void (*volatile hook)() = app::scale;
int main() { app::fir(); fit(); hook(); semihosting_exit(0); }
"""


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--call", "app::fri"], 2, "did you mean 'app::fir'?"),
        (["--call", "mix"], 2, "app::mix is always inlined, so it has no entry; mark it noinline"),
        (["--from", "app::mix", "--until", "fit"], 2, "or name fit"),
        (["--mode=count", "--limit", "app::fri=9"], 2, "did you mean 'app::fir'?"),
        (["--limit", "app::scale=99"], 4, "app::scale is also inlined in fit"),
        (["--mode=count", "--limit", "app::scale=99"], 4, "Some of its calls were inlined"),
        (["--call", "main"], 4, "ended before it returned"),
        (["--call", "fit", "--until", "fit"], 2, "leave out --from and --until"),
    ],
)
def test_a_name_that_cannot_be_measured_gets_the_right_hint(arguments, status, message):
    elf = qemu_firmware(source_file(NAMES, "main.cpp"))
    assert message in on_qemu("sample", elf, *arguments, status=status).stderr
