"""`fpprof stack` paints only what is dead and needed, and its gate says only what it knows."""

import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import board, firmware, rtos
from harness.remote import qemu_server
from harness.run import fpprof
from harness.stacks import JSON, MACHINE, memory_writes, on_board, on_qemu, parse, watch

SMALL = firmware.Layout(stack_size=2048)
LARGE = firmware.Layout(stack_size=120 * 1024)
TOP = 0x20020000


def excursion(depth, repeats, *flags, layout=LARGE):
    flags = [f"-DBYTES={depth}", f"-DREPEATS={repeats:d}", *flags]
    return firmware.build("excursion.c", cpu="m3", flags=flags, layout=layout)


@pytest.mark.parametrize("flags", [[], ["-DFRESH_CONTEXT"]])
def test_the_frames_below_a_coroutine_are_not_painted(flags):
    elf = firmware.build("coroutines.c", flags=flags, layout=SMALL)
    result = on_board(elf, duration="0", status=4)
    assert "coroutine" in result.stacks["main"]["reason"]
    assert not memory_writes(result.report)


@pytest.mark.parametrize("defines", [["IN_TASK=0"], ["IN_TASK=9999", "FRESH_CONTEXT"]])
def test_nor_are_those_below_a_task_s_coroutine(defines):
    result = on_board(rtos.build("coroutines.c", None, *defines, layout=SMALL), duration="0")
    assert "coroutine" in result.stacks["parent"]["reason"]
    assert result.stacks["IDLE"]["status"] == "painted"


@pytest.mark.parametrize("defines, status", [([], "painted"), (["BY_POINTER"], "unmeasured")])
def test_locals_that_a_kernel_s_start_abandons_are_not_painted(defines, status):
    result = on_board(rtos.build("rtos/main_locals.c", None, *defines, layout=SMALL))
    assert result.stacks["main"]["status"] == status
    assert max(write["address"] for write in memory_writes(result.report)) < TOP - 4 * 132


@pytest.mark.parametrize("pattern", [[], ["--pattern=0x600DF00D"]])
def test_an_earlier_run_s_marks_fail_no_limit(pattern):
    elf = excursion(1200, False, *(["-DPAINT=0x600DF00D"] if pattern else []), layout=SMALL)
    command = ("stack", "--elf", elf, "--rate=100", "--limit=50%", *JSON)
    with board.Board(elf) as powered:
        powered.fpprof(*command, *pattern, "--duration=0.1", status=1)
        earlier = powered.fpprof(*command, "--duration=0", status=4)
        again = parse(powered.fpprof(*command, "--duration=0.1").stdout)
    assert parse(earlier.stdout).stacks["main"]["used"] > 1200
    assert "by an earlier run's paint" in earlier.stderr
    assert again.stacks["main"]["used"] < 32


def test_paint_that_was_never_watched_passes_no_limit():
    result = on_board(excursion(0, False, layout=SMALL), "--limit=50%", duration="0", status=4)
    assert "not watched" in result.notes


@pytest.mark.parametrize("recurs", [0, 1])
def test_a_task_that_ran_before_it_was_painted_passes_only_a_limit_that_it_cannot_exceed(recurs):
    elf = rtos.build("rtos/brief_depths.c", MACHINE, f"RECURS={recurs}")
    if recurs:
        notes = on_qemu(elf, "--limit=job=90%", status=4).notes
        # Which note it is depends on whether the task was seen a second time.
        assert "come and go" in notes or "came and went" in notes
    else:
        assert "job" in on_qemu(elf, "--limit=job=500", status=4).stderr
        on_qemu(elf, "--limit=90%")


def test_a_thread_on_an_unknown_stack_leaves_a_limit_on_all_stacks_undecided():
    elf = excursion(0, False, "-DOWN_THREAD", layout=SMALL._replace(flash=0))
    assert "a stack that is not listed" in on_qemu(elf, "--limit=80%", status=4).notes
    on_qemu(elf, "--limit=main=80%")


def test_a_coroutine_on_a_stack_of_its_own_is_no_overflow():
    elf = firmware.build_for_qemu("coroutines.c", MACHINE, flags=["-DSTATIC_STACK"])
    assert on_qemu(elf, "--limit=80%", status=4).stacks["main"]["status"] == "painted"


def test_a_large_stack_is_painted_only_near_its_top():
    result = on_board(excursion(2400, True), "--limit=50%", board=watch((TOP - 8192, 8192)))
    assert result.stacks["main"]["used"] == result.report["watched"][0]["used"] > 2400
    assert len(memory_writes(result.report)) <= 4096


def test_a_stack_that_outgrew_its_paint_once_passes_no_limit():
    result = on_board(excursion(20000, False), "--limit=main=18000", duration="1ms", status=4)
    assert result.stacks["main"]["status"] == "painted"
    assert "beyond the part that was painted" in result.notes


def relay_and_time_halts(listener, port):
    """When each interrupt and the continue after it passed on their way to a GDB server."""
    halts, began = [], None
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(65536)):
                return halts
            if source is client and began and re.search(rb"\$(c#|vCont;c)", data):
                halts.append((began, time.monotonic()))
                began = None
            if source is client and b"\x03" in data:
                began = time.monotonic()
            (server if source is client else client).sendall(data)


def test_painting_and_reading_halt_the_core_for_a_small_share_of_the_time():
    elf = excursion(0, False, layout=firmware.Layout(flash=0, stack_size=8192))
    with qemu_server(elf, machine=MACHINE) as port, ThreadPoolExecutor() as pool:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(60)
            relayed = pool.submit(relay_and_time_halts, listener, port)
            fpprof("stack", "--gdb", listener.getsockname()[1], "--elf", elf, "--duration=0")
            halts = relayed.result()
    share = sum(end - start for start, end in halts) / (halts[-1][1] - halts[0][0])
    # The relay sees a continue late whenever the machine is busy.
    assert len(halts) > 40 and share < 0.15
