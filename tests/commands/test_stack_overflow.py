"""`backtrace` names the stack that has overflowed, and shows only frames that are really there."""

import json
import re

import pytest
from harness import rtos
from harness.board import on_board
from harness.firmware import QEMU_MACHINES, Layout, build, source_file, symbols
from harness.overflow import assert_outer_part, diagnosis, parts, shadow_stack
from harness.remote import on_qemu, qemu_server
from harness.run import fpprof, run

SMALL = Layout(ram_size=4096, stack_size=1024)
OVERFLOWING_TASK = """
#include "rtos/kernel.h"
volatile int sink;
NOINLINE int descend(int n) { volatile int pad[5]; pad[0] = n; return descend(n + 1) + pad[0]; }
void work(void *low) { SET_UP; sink = descend(0); }
void rest(void *unused) { for (;;) vTaskDelay(1); }
int main(void)
{
    static StackType_t stack[128] __attribute__((aligned(8)));
    task_create(rest, "bystander", NULL, 128, NULL, 1);
    task_create(work, "comms", STACK, 128, STACK, 2);
    vTaskStartScheduler();
}
"""


def overflow(*macros, **options):
    return build("overflow.c", flags=[f"-D{macro}" for macro in macros], **options)


def overflow_for(machine, *macros):
    cpu, layout = QEMU_MACHINES[machine]
    return overflow(*macros, cpu=cpu, layout=layout._replace(stack_size=1024))


def gdb_truth(elf, machine, tmp_path):
    """GDB's return addresses at the last function entry before the fault."""
    script, last_called = tmp_path / "script", "leaf" if "leaf" in symbols(elf) else "descend"
    past_the_mpu = "maintenance packet Qqemu.PhyMemMode:1\n" if machine == "mps2-an386" else ""
    with qemu_server(elf, "-S", "-icount", "shift=7", machine=machine) as port:
        script.write_text(
            f"target remote 127.0.0.1:{port}\n{past_the_mpu}set backtrace past-main\n"
            f"tbreak work\ncontinue\nbreak *{last_called}\ncommands\nbt\ncontinue\nend\n"
            "break *HardFault_Handler\ncontinue\n"
        )
        text = run(["gdb-multiarch", "-q", "-batch", "-nx", "-x", script, elf]).stdout
    last = text[text.rindex("#0 "):]
    return [int(address, 16) for address in re.findall(r"^#[1-9]\d* +(0x\w+)", last, re.M)]


@pytest.mark.parametrize(
    "cpu, options, macros",
    [
        ("m4f", {}, []),
        ("m0", {"opt": "-O0"}, []),
        ("m33", {"compiler": "clang"}, ["THROUGH_POINTER"]),
        ("m4f", {}, ["LOCKUP"]),
    ],
)
def test_a_stack_that_runs_off_ram_keeps_its_outer_frames(cpu, options, macros, tmp_path):
    elf = overflow(*macros, cpu=cpu, layout=SMALL, **options)
    dump = tmp_path / "core"
    arguments = ["--after", "50ms", "--save-dump", dump]
    result = on_board(elf, "backtrace", *arguments, board=["--cpu", cpu])
    assert diagnosis(result.stdout) == ["main stack (1024 bytes at 0x20000c00)"]
    inner, outer = parts(result.stdout)
    assert len(inner) == 1
    assert_outer_part(outer, shadow_stack(result), missing=8)
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == result.stdout


@pytest.mark.parametrize(
    "machine, macros",
    [
        ("mps2-an386", ["GUARD"]),
        ("mps2-an386", ["GUARD", "LEAF"]),
        ("mps2-an505", ["LIMIT=8"]),
        ("mps2-an505", ["LIMIT=200", "LOCKUP"]),
        ("mps2-an505", ["LIMIT=8", "LARGE"]),
    ],
)
def test_a_guard_or_a_limit_register_leaves_the_frames_that_gdb_saw(machine, macros, tmp_path):
    elf, dump = overflow_for(machine, *macros), tmp_path / "core"
    text = on_qemu("backtrace", elf, "--after", "20ms", "--save-dump", dump, machine=machine).stdout
    assert diagnosis(text) == [f"main stack (1024 bytes at {symbols(elf)['__StackLimit']:#x})"]
    inner, outer = parts(text)
    truth = gdb_truth(elf, machine, tmp_path)
    if "LARGE" in macros:
        assert inner[2:] == truth and not outer
    elif "LOCKUP" in macros:
        # QEMU is taken back to the faulting push, or to the call before it.
        assert inner[1:] in (truth, truth[1:]) and not outer
    else:
        assert len(inner) == 1
        assert_outer_part(outer, truth)
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == text


def test_a_stack_that_grows_into_memory_which_ignores_writes_is_diagnosed_while_it_runs():
    elf = overflow("DEPTH=300", layout=SMALL._replace(flash=0))
    text = on_qemu("backtrace", elf, "--after", "20ms").stdout
    assert diagnosis(text) == ["main stack (1024 bytes at 0x20000c00)"]
    assert re.findall(r"^#\d+ \w+ (\w+)", text, re.M)[-5:] == [
        "descend", "work", "run", "main", "Reset_Handler"
    ]


def test_frames_below_the_low_end_are_an_overflow_though_nothing_faults():
    for depth, expected in (100, ["main stack (1024 bytes at 0x20000c00)"]), (10, []):
        result = on_board(overflow(f"DEPTH={depth}", layout=SMALL), "backtrace", "--after", "50ms")
        assert diagnosis(result.stdout) == expected
        assert parts(result.stdout) == [shadow_stack(result), []]


def test_a_task_that_runs_off_ram_is_named_by_sample_and_by_the_dump(tmp_path):
    place = ["SET_UP=", "STACK=(StackType_t*)0x20000000", "configRECORD_STACK_HIGH_ADDRESS=1"]
    below_data = ["-Wl,--section-start=.data=0x20000200"]
    elf = rtos.build(source_file(OVERFLOWING_TASK), None, *place, link_flags=below_data)
    dump = tmp_path / "core"
    result = on_board(elf, "backtrace", "--after", "50ms", "--save-dump", dump)
    assert diagnosis(result.stdout) == ["stack of the task comms (512 bytes at 0x20000000)"]
    assert_outer_part(parts(result.stdout)[1], shadow_stack(result), missing=8)
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == result.stdout
    assert result.stdout in on_board(elf, "sample", "--duration", "5s", status=3).stderr


def test_psplim_names_the_task_and_invents_no_frame():
    limit = 'SET_UP=__asm__ volatile("msr psplim, %0" : : "r"(low))'
    elf = rtos.build(source_file(OVERFLOWING_TASK), "mps2-an505", limit, "STACK=stack")
    text = on_qemu("backtrace", elf, "--after", "5ms", "--format", "json", machine="mps2-an505")
    document = json.loads(text.stdout)
    found = document["cores"][0]["overflow"]
    assert (found["stack"], found["task"], found["size"]) == ("comms", True, 512)
    assert {frame["function"] for frame in document["frames"][1:]} <= {"descend", "work"}


def test_a_stack_pointer_that_was_overwritten_is_no_overflow():
    result = on_board(overflow("WILD", layout=SMALL), "backtrace", "--after", "50ms")
    assert "STKERR" in result.stdout and not diagnosis(result.stdout)
    assert [len(part) for part in parts(result.stdout)] == [1, 0]
