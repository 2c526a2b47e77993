"""--qemu: samples by instruction count, semihosting, and the ends that a run can come to."""

import json
import signal
import subprocess

import pytest
from harness.board import assert_share
from harness.firmware import QEMU_MACHINES, build, source_file
from harness.paths import FPPROF
from harness.remote import MACHINE, on_qemu, qemu_firmware
from harness.run import ENVIRONMENT, parse_folded, share


def program(body):
    head = '#include <stdio.h>\n#include "cortex_m.h"\nvolatile int sink;\n'
    work = "NOINLINE void work(int turns) { while (turns--) sink++; }\n"
    return qemu_firmware(source_file(f"{head}{work}int main(void) {{ {body} }}\n"))


def test_loops_of_equal_instruction_count_get_a_third_each():
    result = on_qemu("sample", qemu_firmware("thirds.c"), "--samples", 600)
    stacks = parse_folded(result.stdout)
    assert sum(stacks.values()) == 600
    for function in ("integers", "floats", "device_reads"):
        assert_share(share(stacks, function), 1 / 3, 600)
    assert {stack[:2] for stack in stacks if len(stack) > 1} == {("Reset_Handler", "main")}
    assert "instructions" in result.stderr


@pytest.mark.parametrize("machine", QEMU_MACHINES)
def test_each_machine_runs_and_counts_a_pass_exactly(machine, tmp_path):
    elf = qemu_firmware("passes.c", machine=machine)
    passes = ["--from", "filter", "--until", "encode", "--passes", 3]
    result = on_qemu("sample", elf, *passes, "--stats", tmp_path / "s.json", machine=machine)
    stats = json.loads((tmp_path / "s.json").read_text())
    assert stats["unit"] == "instructions"
    assert 2 * 6000 < stats["pass_cost_sum"] / 3 < 2 * 6000 + 8
    assert share(parse_folded(result.stdout), "frame") == 1


def test_duration_and_rate_are_in_virtual_time():
    result = on_qemu("sample", qemu_firmware("passes.c"), "--duration", "200ms", "--rate", 250)
    assert sum(parse_folded(result.stdout).values()) in (49, 50)


def test_output_appears_once_and_a_short_run_still_gives_its_samples():
    elf = program('puts("before"); work(20000); puts("after"); semihosting_exit(0);')
    result = on_qemu("sample", elf, "--samples", 100)
    assert result.stderr.count("before\nafter\n") == 1
    assert "before" not in result.stdout
    assert sum(parse_folded(result.stdout).values()) == 100
    assert "the firmware exited" in result.stderr


def test_output_appears_once_in_a_run_that_outgrows_its_first_recording():
    elf = program('puts("early"); work(4000000); puts("late"); semihosting_exit(0);')
    result = on_qemu("sample", elf, "--rate", 10, "--duration", "inf")
    assert result.stderr.count("early\n") == result.stderr.count("late\n") == 1


@pytest.mark.parametrize(
    "ending, message",
    [
        ("semihosting_exit(1);", "exited with status 1"),
        ('__asm__ volatile("cpsid f\\n udf 0");', "locked up"),
    ],
)
def test_a_bad_end_fails_and_keeps_the_samples(ending, message):
    result = on_qemu("sample", program(f"work(50000); {ending}"), status=3)
    assert message in result.stderr
    assert share(parse_folded(result.stdout), "work") > 0.9


def test_firmware_that_sleeps_for_good_ends_the_run():
    elf = program("work(50000); for (;;) wait_for_interrupt();")
    assert "nothing will wake it" in on_qemu("sample", elf, "--duration", "inf").stderr


def test_work_before_a_long_sleep_is_all_sampled():
    elf = program("work(50000); for (;;) wait_for_interrupt();")
    stacks = parse_folded(on_qemu("sample", elf).stdout)
    assert sum(stacks.values()) >= 50000 * 4 / 5000


def test_firmware_gets_at_no_file_of_the_host(tmp_path):
    call = """
        static const char name[] = "made";
        const uint32_t block[] = { (uint32_t)name, 4, 4 };
        register uint32_t r0 __asm__("r0") = 1;
        register const void *r1 __asm__("r1") = block;
        __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
        semihosting_exit(r0 != UINT32_MAX);
    """
    on_qemu("sample", program(call), cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_writes_the_samples_so_far():
    elf = program('work(50000); puts("under way"); for (;;) work(1000);')
    command = [FPPROF, "sample", "--qemu", MACHINE, "--elf", elf, "--duration", "inf"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as process:
        assert process.stderr.readline() == "under way\n"
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert process.returncode == 0
    assert share(parse_folded(output), "work") > 0.9


def test_mistakes_name_their_cause(tmp_path):
    elf = qemu_firmware("thirds.c")
    assert "-M help" in on_qemu("sample", elf, machine="mps2-an999", status=3).stderr
    assert "-wr\tong" in on_qemu("sample", elf, "--qemu-arg", "-wr\tong", status=3).stderr
    assert "no core 1" in on_qemu("sample", elf, "--core", 1, status=2).stderr
    assert "link the firmware for" in on_qemu("sample", build("thirds.c"), status=3).stderr
    no_qemu = {**ENVIRONMENT, "PATH": str(tmp_path)}
    assert "install QEMU" in on_qemu("sample", elf, env=no_qemu, status=3).stderr
