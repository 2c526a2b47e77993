"""`fpprof stack` on the test kernel."""

import json
import re

import pytest
from harness import board, firmware, rtos
from harness.chips import CHIPS
from harness.run import fpprof, run
from harness.stacks import MACHINE, memory_writes, on_board, on_qemu, watch

SIZES = {"main": 1024, "alpha": 512, "beta": 768, "gamma": 1024}
LAYOUT = firmware.Layout(stack_size=SIZES["main"])
TASKS = ("alpha", "beta", "gamma")
QEMU_OPTIONS = ["-display", "none", "-nic", "none", "-semihosting", "-icount", "shift=5"]
ON_HEAP = "STACK_OF(array)=NULL"


def stacks_of(elf):
    symbols = firmware.symbols(elf)
    lows = [symbols["__StackLimit"], *(symbols[f"{name}_stack"] for name in TASKS)]
    return list(zip(lows, SIZES.values()))


def sums(stderr):
    return re.findall(r"^sum \w+$", stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "compiler, cpu, via",
    [("gcc", "m4", "usb"), ("clang", "m0plus", "usb"), ("gcc", "m7", "openocd")],
)
def test_each_mark_is_the_deepest_write_and_the_firmware_does_not_notice(compiler, cpu, via):
    # With flash at 0, QEMU can run the same file without fpprof.
    built = {"compiler": compiler, "cpu": cpu, "layout": LAYOUT._replace(flash=0)}
    elf = rtos.build("rtos/depths.c", None, "ROUNDS=2500", **built)
    options = watch(*stacks_of(elf))
    result = on_board(elf, "--rate", "max", duration="2m", board=options, via=via)
    for (name, size), seen in zip(SIZES.items(), result.report["watched"]):
        stack = result.stacks[name]
        assert (stack["size"], stack["status"]) == (size, "painted")
        assert abs(stack["used"] - seen["used"]) <= 8, name
    for name in TASKS:
        assert result.samples[name]["path"][:3] == [f"[task {name}]", "worker", "descend"]

    alone = run(["qemu-system-arm", "-M", "mps2-an500", *QEMU_OPTIONS, "-kernel", elf]).stderr
    assert len(set(sums(alone))) == 4
    assert sums(result.stderr) == sums(alone)


def test_the_kernels_fill_is_used_and_left_alone():
    elf = rtos.build("rtos/depths.c", None, "ROUNDS=9999", "FILL_NEW_STACKS=1", layout=LAYOUT)
    result = on_board(elf)
    assert {result.stacks[name]["status"] for name in (*TASKS, "IDLE")} == {"found"}
    assert min(write["address"] for write in memory_writes(result.report)) > stacks_of(elf)[0][0]


@pytest.fixture(scope="module")
def static_stacks():
    return on_qemu(rtos.build("rtos/depths.c", MACHINE, "ROUNDS=100"), duration="1").stacks


@pytest.mark.parametrize(
    "defines",
    [["HEAP=4"], ["HEAP=1", "FILL_NEW_STACKS=1"], ["HEAP=3", "configRECORD_STACK_HIGH_ADDRESS=1"]],
)
def test_a_stack_from_the_heap_has_its_size(defines, static_stacks):
    elf = rtos.build("rtos/depths.c", MACHINE, "ROUNDS=100", ON_HEAP, *defines)
    stacks = on_qemu(elf, duration="1").stacks
    for name in TASKS:
        assert stacks[name]["size"] == SIZES[name]
        assert stacks[name]["used"] == pytest.approx(static_stacks[name]["used"], abs=64)


@pytest.mark.parametrize("fill", [0, 1])
def test_a_stack_of_unknown_size_is_not_painted(fill):
    elf = rtos.build("rtos/shares.c", None, "HEAP=3", f"FILL_NEW_STACKS={fill}", layout=LAYOUT)
    result = on_board(elf, "--limit", "90%", duration="0", status=4)
    assert "configRECORD_STACK_HIGH_ADDRESS" in result.notes
    assert result.stacks["radio"]["size"] is None
    assert result.stacks["radio"]["unused"] == (pytest.approx(430, abs=20) if fill else None)
    low = firmware.symbols(elf)["__StackLimit"]
    assert all(write["address"] > low for write in memory_writes(result.report))


def test_no_task_is_painted_while_another_core_could_run_it():
    elf = rtos.build("rtos/shares.c", None, "configNUMBER_OF_CORES=2", layout=LAYOUT)
    result = on_board(elf, duration="0")
    assert "--core all" in result.stacks["radio"]["reason"]
    assert result.stacks["main"]["status"] == "painted"


def test_tasks_on_two_cores_are_painted_with_both_halted():
    layout = LAYOUT._replace(flash=CHIPS["rp2040"].flash)
    elf = rtos.build("rtos/pinned.c", None, "configNUMBER_OF_CORES=2", cpu="m0plus", layout=layout)
    symbols = firmware.symbols(elf)
    names = ("first", "second")
    options = ["--chip", "rp2040", *watch(*((symbols[f"{name}_stack"], 512) for name in names))]
    result = on_board(elf, "--core", "all", board=options)
    board.assert_unharmed(result.report)
    for name, seen in zip(names, result.report["watched"]):
        assert result.stacks[name]["status"] == "painted"
        assert abs(result.stacks[name]["used"] - seen["used"]) <= 8


def test_a_region_may_be_a_task_s_stack_but_not_two():
    elf = rtos.build("rtos/depths.c", None, "ROUNDS=9999")
    _, alpha, beta, _ = stacks_of(elf)
    one = on_board(elf, f"--region=b={beta[0]}:{beta[1]}", duration="0")
    assert one.stacks["b"]["status"] == "painted"
    both = f"--region=ab={min(alpha[0], beta[0])}:{alpha[1] + beta[1]}"
    assert not memory_writes(on_board(elf, both, duration="0", status=4).report)


@pytest.mark.parametrize("fill", [0, 1])
def test_tasks_that_come_and_go_keep_their_own_marks(fill):
    elf = rtos.build("rtos/churn.c", MACHINE, "LIFE_TICKS=20", f"FILL_NEW_STACKS={fill}")
    result = on_qemu(elf, duration="200ms")
    assert set(result.stacks) == {"main", "IDLE", "parent", "ping", "pong", "brief"}
    assert result.stacks["ping"]["used"] < 100 < 200 < result.stacks["pong"]["used"]
    assert result.stacks["brief"]["used"] < 150


def test_paint_never_lands_on_a_task_that_has_taken_another_s_place():
    elf = rtos.build("rtos/churn.c", None, layout=LAYOUT)
    result = on_board(elf, "--rate", "max", duration="1")
    board.assert_unharmed(result.report)
    assert "Default_Handler" not in str(result.report["cores"][0]["stack"])
    for write in memory_writes(result.report):
        assert write["state"] == "halted"
        assert not 0 <= write["address"] - write["psp"] < 200


@pytest.mark.parametrize("link", ["0", "0x30000000", "0x40000000", "0x20000001", "__StackTop - 4"])
def test_a_damaged_list_costs_only_the_tasks_behind_the_damage(link):
    elf = rtos.build("rtos/damaged.c", None, f"LINK={link}", layout=LAYOUT)
    result = on_board(elf, duration="0")
    assert set(result.stacks) == {"main", "IDLE", "worker", "first"}
    assert "tasks may be missing" in result.notes
    assert not any(address >= 0x40000000 for address in result.report["stray_reads"])


def test_unprivileged_tasks_with_their_registers_kept_apart_are_named_and_measured():
    machine = "mps2-an505"
    sources = ["rtos/protected.c", "rtos/kernel.c", "rtos/heap.c"]
    flags = ["-DconfigRECORD_STACK_HIGH_ADDRESS=1", "-mgeneral-regs-only"]
    elf = firmware.build_for_qemu(sources, machine, flags=flags)
    target = ["--elf", elf, "--qemu", machine, "--seed", 1]
    folded = fpprof("sample", *target, "--samples", 40, "--format", "folded").stdout
    roots = {line.split(";")[0] for line in folded.splitlines() if "worker" in line}
    assert roots == {"[task shallow]", "[task deep]"}

    document = json.loads(fpprof("stack", *target, "--duration", "30ms", "--format", "json").stdout)
    used = {stack["name"]: stack["used"] for stack in document["stacks"]}
    frame = 4 * len(re.search(r"push\t{(.*)}", code := disassemble(elf))[1].split(","))
    frame += int(re.search(r"sub\tsp, #(\d+)", code)[1])
    # An interrupt's frame of 32 bytes may or may not have come at the deepest call.
    assert abs(used["deep"] - used["shallow"] - 10 * frame) <= 36
    assert used["IDLE"] is not None


def test_a_limit_within_the_bytes_that_paint_spares_is_undecided():
    """The task never runs again, so nothing shows how it has used those."""
    elf = rtos.build("rtos/deadlock.c", None, "configRECORD_STACK_HIGH_ADDRESS=1", layout=LAYOUT)
    used = on_board(elf, "--repaint").stacks["paused"]["used"]
    result = on_board(elf, "--repaint", "--limit", f"paused={used + 4}", status=4)
    assert f"paused may have used {used + 8} bytes" in result.stderr


IN_A_SYSTEM_CALL = r"""
#include "rtos/kernel.h"
static volatile unsigned sink;
static TaskHandle_t handle;
NOINLINE static void serve(void) { for (int i = 0; i < 2000; i++) sink++; }
__attribute__((naked)) static void call_on(void (*function)(void), void *top)
{
    __asm__("push {r4, lr}\n mov r4, sp\n mov sp, r1\n blx r0\n mov sp, r4\n pop {r4, pc}");
}
static void caller(void *unused) { for (;;) call_on(serve, (char *)handle + SYSTEM_CALL_BYTES); }
int main(void)
{
    StackType_t *above_its_block = (StackType_t *)0x20010000;
    handle = task_create(caller, "caller", above_its_block, 128, NULL, 2);
    vTaskStartScheduler();
}
"""


def test_a_system_call_on_a_stack_in_the_control_block_is_no_overflow():
    defines = ["SYSTEM_CALL_BYTES=512", "configRECORD_STACK_HIGH_ADDRESS=1", "FILL_NEW_STACKS=1"]
    elf = rtos.build(firmware.source_file(IN_A_SYSTEM_CALL), MACHINE, *defines)
    stack = on_qemu(elf, "--limit", "caller=50%", duration="20ms").stacks["caller"]
    assert stack["status"] == "found"


def disassemble(elf):
    return run(["arm-none-eabi-objdump", "--disassemble=descend", elf]).stdout
