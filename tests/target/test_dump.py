"""Dumps: written for GDB, read from gcore, and damaged."""

import json
import random
import struct

import pytest
from harness.dumps import core_file, status_note
from harness.firmware import source_file
from harness.remote import (
    backtrace_functions,
    gdb,
    gdb_functions,
    on_qemu,
    qemu_firmware,
    qemu_server,
)
from harness.run import fpprof, run

NESTED = ["log_fault", "HardFault_Handler", None, "damage", "IRQ1_Handler", None]


@pytest.fixture(scope="module")
def elf():
    return qemu_firmware("crash.c", "IN_INTERRUPT")


@pytest.fixture(scope="module")
def saved(elf, tmp_path_factory):
    path = tmp_path_factory.mktemp("dump") / "crash.core"
    return path, on_qemu("backtrace", elf, "--after", "1ms", "--save-dump", path).stdout


def test_a_dump_gives_the_backtrace_that_the_target_gave(elf, saved):
    path, live = saved
    assert backtrace_functions(live)[:6] == NESTED
    assert fpprof("backtrace", "--elf", elf, "--dump", path).stdout == live


def test_gdb_opens_it_and_agrees_through_both_exceptions(elf, saved):
    path, live = saved
    ours = backtrace_functions(live)
    assert gdb_functions(gdb(elf, "bt", core=path)) == ours[: ours.index("main") + 1]
    assert "NT_PRSTATUS" in run(["readelf", "-n", path]).stdout


VARIABLES = """
volatile int zeroed, preset = 1, last[3000];
volatile float gain = 1;
void HardFault_Handler(void) { for (;;); }
int main(void)
{
    zeroed = 42, preset = 7, last[2999] = 9, gain *= 3;
    *(volatile int *)0x70000004 = 1;
}
"""


def test_gdb_prints_the_values_that_the_variables_had(tmp_path):
    elf, path = qemu_firmware(source_file(VARIABLES)), tmp_path / "core"
    result = on_qemu("backtrace", elf, "--after", "10ms", "--save-dump", path)
    assert "warning" not in result.stderr
    commands = ["-ex", "bt", "-ex", "print {zeroed, preset, last[2999]}"]
    shown = run(["gdb-multiarch", "-q", "-batch", "-nx", *commands, elf, path])
    assert "= {42, 7, 9}" in shown.stdout and "Could not fetch" not in shown.stderr
    assert gdb_functions(shown.stdout) == ["HardFault_Handler", None, "main"]


def test_a_file_from_gcore_is_read_and_can_be_saved_again(elf, saved, tmp_path):
    core, again = tmp_path / "gcore", tmp_path / "again"
    with qemu_server(elf, "-S") as port:
        commands = [f"target remote 127.0.0.1:{port}", "break log_fault", "continue"]
        gdb(elf, *commands, f"gcore {core}", "disconnect")
    result = fpprof("backtrace", "--elf", elf, "--dump", core, "--save-dump", again)
    ours = backtrace_functions(result.stdout)
    assert ours == backtrace_functions(saved[1])
    assert fpprof("backtrace", "--elf", elf, "--dump", again).stdout == result.stdout


def test_the_documented_format_is_read_and_unknown_notes_are_skipped(tmp_path):
    records = struct.pack("<4I", 0x20000108, 0x08000201, 0, 0x08000301)
    notes = [
        status_note(r7=0x20000100, sp=0x20000100, pc=0x08000100, xpsr=1 << 24),
        (b"FPPROF", 1, struct.pack("<3I", 0x20000100, 0x20000800, 0)),
        (b"FPPROF", 2, struct.pack("<4I", 0x1A, 0x30000400, 0x7F, 5)),
        (b"FPPROF", 99, b"later"),
    ]
    path = tmp_path / "made.core"
    path.write_bytes(core_file(notes, [(0x20000100, records)]))
    result = json.loads(
        fpprof("backtrace", "--dump", path, "--unwind", "fp", "--format", "json").stdout
    )
    assert [frame["address"] for frame in result["frames"]] == [0x08000100, 0x08000200, 0x08000300]
    registers = result["cores"][0]["registers"]
    assert (registers["psp"], registers["msp_s"]) == (0x20000800, 0x30000400)


def test_another_build_is_refused_unless_told(saved):
    command = ["backtrace", "--elf", qemu_firmware("crash.c"), "--dump", saved[0]]
    assert "another build" in fpprof(*command, status=2).stderr
    assert "#0 " in fpprof(*command, "--no-verify").stdout


def test_wrong_files_name_their_fault(elf, saved, tmp_path):
    whole = saved[0].read_bytes()
    cases = [
        (b"", "empty"),
        (b"#0 main\n", "not an ELF core file"),
        (elf.read_bytes(), "goes to --elf"),
        (whole[:18] + b"\x3e" + whole[19:], "not from an Arm"),
        (whole[:30], "cut short"),
        (whole[:-1], "cut short"),
        (core_file([]), "no registers"),
        (core_file([(b"CORE", 1, bytes(72))]), "wrong size"),
        (core_file([status_note(), (b"FPPROF", 1, bytes(8))]), "wrong size"),
    ]
    path = tmp_path / "bad.core"
    for content, message in cases:
        path.write_bytes(content)
        errors = fpprof("backtrace", "--elf", elf, "--dump", path, status=2).stderr
        assert message in errors and str(path) in errors and "hint: " in errors
    with open(path, "wb") as file:
        file.truncate(1 << 30)
    for other, message in [(path, "limit"), (tmp_path, "regular"), (tmp_path / "no", "No such")]:
        assert message in fpprof("backtrace", "--elf", elf, "--dump", other, status=2).stderr


def test_any_damage_ends_in_a_result_or_a_clear_error(elf, saved, tmp_path):
    whole = saved[0].read_bytes()
    chance = random.Random(1)
    statuses = set()
    for _ in range(30):
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 4, 30])):
            at = chance.randrange(2048 // 4) * 4  # the headers, the notes and the stack
            word = chance.choice([chance.randbytes(4), bytes(4), b"\xfe\xff\xff\xff"])
            damaged[at:at + 4] = word
        (tmp_path / "core").write_bytes(damaged)
        result = fpprof("backtrace", "--elf", elf, "--dump", tmp_path / "core", status=None)
        statuses.add(result.returncode)
        assert "\n#0 " in result.stdout or "hint: " in result.stderr
    assert statuses == {0, 2}


def test_options_that_clash_are_refused_and_destroy_nothing(elf, saved):
    before = saved[0].read_bytes()
    for options, message in [
        (["--qemu", "mps2-an386"], "--qemu does not go with --dump"),
        (["--reset"], "--reset does not go with --dump"),
        (["0x100"], "--dump does not go with a list"),
        (["--save-dump", saved[0]], "both an input and an output"),
        (["--save-dump", elf], "both an input and an output"),
    ]:
        result = fpprof("backtrace", "--elf", elf, "--dump", saved[0], *options, status=2)
        assert message in result.stderr
    assert saved[0].read_bytes() == before
