"""--from, --until and --passes, judged by the board's own count of cycles and by QEMU's."""

import contextlib
import json
import signal

import pytest
from harness.board import Board, assert_unharmed, on_board
from harness.firmware import build, source_file
from harness.remote import on_qemu, qemu_firmware
from harness.run import fpprof, parse_folded, share

FRAME = ["--from", "frame", "--until", "idle"]
LOOP = ["--from", "frame", "--until", "frame"]
FRAME_INSTRUCTIONS = 2 * (6000 + 3000 + 1000)
DEMCR, DWT_CTRL, DWT_CYCCNT, FP_CTRL = 0xE000EDFC, 0xE0001000, 0xE0001004, 0xE0002000


@pytest.fixture
def passes(tmp_path):
    """Samples passes.c on the board, and returns the run and its stats."""

    def run(*arguments, macros=(), cpu="m4f", elf=None, board=(), **options):
        elf = elf or build("passes.c", cpu=cpu, flags=[f"-D{macro}" for macro in macros])
        stats = tmp_path / "stats.json"
        command = ["sample", "--rate", "max", "--stats", stats, *arguments]
        result = on_board(elf, *command, board=["--cpu", cpu, *board], **options)
        return result, json.loads(stats.read_text()) if stats.exists() else None

    return run


def cost(stats):
    return stats["pass_cost_sum"] / stats["costed_passes"]


def breakpoint_halts(report):
    """Those at an entry, without the steps that follow some of them."""
    halts = [halt for halt in report["halts"] if not halt["requested"]]
    return [halt for halt, before in zip(halts, [None, *halts])
            if not before or halt["cycle"] > before["cycle"] + 1]


def true_passes(report):
    """The cycles of each pass of FRAME, and whether a sample halted it."""
    ends = [halt["cycle"] for halt in breakpoint_halts(report)]
    sampled = [halt["cycle"] for halt in report["halts"] if halt["requested"]]
    return [(end - start, any(start < cycle < end for cycle in sampled))
            for start, end in zip(ends[::2], ends[1::2])]


def assert_no_breakpoint(report):
    """For runs through OpenOCD, which itself changes the other debug registers."""
    assert report["cores"][0]["state"] == "running"
    after = report["registers_after"]
    assert not any(after[name] for name in after if "FP_COMP" in name)


def pokes(*pairs):
    return [word for address, value in pairs for word in ("--poke", f"{address:#x}:{value:#x}")]


@pytest.mark.parametrize("cpu, via", [("m4f", "usb"), ("m33", "usb"), ("m7", "openocd")])
def test_cost_is_the_true_cycles_of_passes_that_were_not_sampled(passes, cpu, via):
    result, stats = passes(*FRAME, "--passes", 4, cpu=cpu, via=via, board=["--gap", 300])
    truth = true_passes(result.report)
    assert stats["passes"] == len(truth) == 4
    unsampled = [cycles for cycles, sampled in truth if not sampled]
    assert (stats["costed_passes"], stats["pass_cost_sum"]) == (len(unsampled), sum(unsampled))
    assert 0 < cost(stats) - FRAME_INSTRUCTIONS < 40
    assert share(parse_folded(result.stdout), "idle") == 0
    assert "too short" not in result.stderr
    assert_no_breakpoint(result.report)


def test_a_turn_of_a_loop_under_interrupts_is_counted_once(passes):
    result, stats = passes(*LOOP, "--passes", 12, macros=["TICK_CYCLES=499"])
    cycles = [halt["cycle"] for halt in breakpoint_halts(result.report)]
    assert stats["passes"] == len(cycles) - 1 == 12
    assert cost(stats) == pytest.approx((cycles[-1] - cycles[0]) / 12, abs=20)
    assert "too short" in result.stderr and "a second run without --passes," in result.stderr
    assert_unharmed(result.report)


def test_a_loop_of_short_turns_runs_free_between_timed_ones(passes):
    short = ["FILTER=60", "ENCODE=30", "CHECKSUM=10", "IDLE=50"]
    result, stats = passes(*LOOP, "--samples", 150, macros=short)
    assert stats["samples"] == 150 and 0 < cost(stats) - 300 < 40
    assert "ran freely between timed turns" in result.stderr
    assert result.report["cores"][0]["functions"]["frame"]["calls"] > 10 * stats["passes"]
    assert share(parse_folded(result.stdout), "filter") == pytest.approx(120 / cost(stats), abs=0.2)


def test_the_counter_may_wrap_and_the_firmwares_own_keeps_running(passes):
    running = pokes((DEMCR, 1 << 24), (DWT_CTRL, 1), (DWT_CYCCNT, 2**32 - 150_000))
    long = ["FILTER=100000"]
    board = ["--boot", 100_000, "--gap", 2000, *running]
    result, stats = passes(*LOOP, "--passes", 1, macros=long, board=board)
    start, end = (halt["cycle"] for halt in breakpoint_halts(result.report))
    assert start < 250_000 < end
    assert cost(stats) == end - start
    assert "was also sampled" in result.stderr
    assert_unharmed(result.report)


@pytest.mark.parametrize("cpu, board", [("m0", []), ("m4f", ["--no-cyccnt"])])
def test_a_core_with_no_counter_says_so(passes, cpu, board):
    result, stats = passes(*FRAME, "--passes", 2, cpu=cpu, board=["--gap", 500, *board])
    assert "no cycle counter" in result.stderr
    assert (stats["passes"], stats["costed_passes"]) == (2, 0) and stats["samples"] > 0
    assert_unharmed(result.report)


def test_firmware_that_zeroes_the_counter_gets_no_false_cost(passes):
    result, stats = passes(*LOOP, "--passes", 6, macros=["ZEROES_CYCCNT"])
    assert "sets or stops the cycle counter" in result.stderr
    assert (stats["passes"], stats["costed_passes"]) == (6, 0)


@pytest.mark.parametrize("via", ["usb", "openocd"])
def test_start_up_is_caught_after_a_reset(passes, via):
    result, stats = passes("--from", "main", "--until", "frame", "--passes", 1, "--reset", via=via)
    assert 0 < cost(stats) - 2 * 1000 < 30
    assert_no_breakpoint(result.report)


@pytest.mark.parametrize("fault", ["reset", "power-cycle", "lost-link", "fault", "parity"])
def test_a_fault_in_mid_pass_gives_no_false_cost(passes, fault):
    board = ["--gap", 1000, "--fault", f"{fault}@1+12"]
    result, stats = passes(*FRAME, "--passes", 4, "--duration", 60, "--rate", 0.01, board=board)
    assert result.report["faults_injected"] == 1
    assert stats["passes"] == 4 and 0 < cost(stats) - FRAME_INSTRUCTIONS < 40
    assert_unharmed(result.report)


@pytest.mark.parametrize("transfers", [0, 3, 7, 12, 18, 25])
def test_ctrl_c_leaves_no_breakpoint_behind(passes, transfers):
    board = ["--fault", f"signal={int(signal.SIGINT)}@6+{transfers}"]
    result, _ = passes(*LOOP, "--passes", 10**6, board=board)
    assert_unharmed(result.report)


def test_anothers_breakpoints_are_kept(passes):
    def taken(count):
        comparators = [(FP_CTRL + 8 + 4 * i, 0x48100001 + 4 * i) for i in range(count)]
        return pokes((FP_CTRL, 3), *comparators)

    result, _ = passes(*FRAME, "--passes", 2, board=taken(5))
    assert_unharmed(result.report)
    result, _ = passes(*FRAME, "--passes", 2, board=taken(6), status=3)
    assert "all 6 of the core's breakpoints are in use" in result.stderr
    assert_unharmed(result.report)


@pytest.mark.parametrize("cpu, status", [("m4f", 2), ("m33", 0)])
def test_code_in_ram_needs_the_second_revision_of_the_fpb(passes, cpu, status):
    source = """
        volatile int turns;
        __attribute__((noipa, section(".ramfunc"))) void fast(void) { turns++; }
        int main(void) { for (;;) fast(); }
    """
    loop = ["--from", "fast", "--until", "fast", "--passes", 2]
    result, _ = passes(*loop, elf=build(source_file(source), cpu=cpu), cpu=cpu, status=status)
    assert ("runs from flash" in result.stderr) == bool(status)
    assert_unharmed(result.report)


@pytest.mark.parametrize(
    "ends, message", [(("main", "frame"), "--reset"), (("frame", "main"), "next entry of main")]
)
def test_no_completed_pass_is_too_little_data(passes, ends, message):
    result, _ = passes("--from", ends[0], "--until", ends[1], "--duration", "1s", status=4)
    assert "no pass completed" in result.stderr and message in result.stderr
    assert_unharmed(result.report)


def test_through_openocds_gdb_server(tmp_path):
    elf = build("passes.c")
    with Board(elf, "--gap", 20_000) as board, contextlib.ExitStack() as servers:
        port = servers.enter_context(board.openocd(gdb=True)).gdb_port
        command = ["sample", "--gdb", port, "--elf", elf]
        plain = fpprof(*command, "--samples", 10)
        # The pause that makes up for the first pass's halts must end, and is no wait for a pass.
        limits = ["--passes", 2, "--timeout", "5s"]
        fpprof(*command, *LOOP, *limits, "--stats", tmp_path / "stats.json")
    assert sum(parse_folded(plain.stdout).values()) == 10
    assert share(parse_folded(plain.stdout), "Reset_Handler") == 1
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert 0 < cost(stats) - FRAME_INSTRUCTIONS - 2 * 5000 < 40
    assert_no_breakpoint(board.report)


def test_qemu_counts_each_turn_once_although_interrupts_fall_on_its_entry(tmp_path):
    short = ["FILTER=6", "ENCODE=7", "CHECKSUM=3", "IDLE=4"]
    elf = qemu_firmware("passes.c", "TICK_CYCLES=61", "FRAMES=200", *short)
    on_qemu("sample", elf, *LOOP, "--stats", tmp_path / "stats.json")
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["passes"] == stats["costed_passes"] == 199


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--from", "farme", "--until", "idle"], "did you mean 'frame'?"),
        (["--from", "frame", "--until", "systick_handler"], "did you mean 'SysTick_Handler'?"),
        (["--from", "frame", "--until", "Reset"], "did you mean 'Reset_Handler'?"),
        (["--from", "__StackTop", "--until", "idle"], "no function called '__StackTop'"),
        (["--from", "systick_start", "--until", "idle"], "always inlined"),
        (["--from", "frame"], "both --from and --until"),
        (["--passes", 3], "both --from and --until"),
        ([*LOOP, "--passes", 0], "--passes"),
    ],
)
def test_wrong_usage_names_its_cure(arguments, message):
    assert message in on_qemu("sample", qemu_firmware("passes.c"), *arguments, status=2).stderr
