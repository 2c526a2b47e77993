"""`fpprof backtrace` on cores in every state, and on addresses from a log."""

import json
import re

import pytest
from harness.board import Board, assert_unharmed, on_board
from harness.firmware import build, source_file, symbols
from harness.remote import backtrace_functions, on_qemu, qemu_firmware
from harness.run import fpprof, run

HANDLER = ["log_fault", "HardFault_Handler", None]
CALLERS = ["parse", "receive", "main", "Reset_Handler"]
CALLS_A_POINTER = """
void (*volatile callback)(void) = (void (*)(void))POINTER;
void HardFault_Handler(void) { for (;;) ; }
__attribute__((noinline)) int notify(void) { callback(); return callback != 0; }
int main(void) { return notify() + 1; }
"""
SPINS_IN_HARDFAULT = """
void HardFault_Handler(void) { for (;;) ; }
int main(void) { return *(volatile int *)0x70000000; }
"""


def crash(*macros, **options):
    return build("crash.c", flags=[f"-D{macro}" for macro in macros], **options)


def addresses(text):
    """One for each physical frame, of which inlined functions share one."""
    found = [int(address, 16) for address in re.findall(r"^#\d+ (0x[0-9a-f]{8}) ", text, re.M)]
    return [address for address, before in zip(found, [None, *found]) if address != before]


def true_addresses(halt):
    return [frame["address"] & ~1 for frame in halt["stack"]]


@pytest.mark.parametrize("cpu, via", [("m0", "usb"), ("m4f", "openocd"), ("m33", "usb")])
def test_a_fault_inside_an_interrupt_shows_all_three_levels(cpu, via, tmp_path):
    elf, dump = crash("IN_INTERRUPT", cpu=cpu), tmp_path / "core"
    result = on_board(elf, "backtrace", "--save-dump", dump, via=via, board=["--cpu", cpu])
    assert addresses(result.stdout) == true_addresses(result.report["halts"][-1])
    assert re.findall(r"interrupted by (.*) \(", result.stdout) == ["HardFault", "IRQ 1"]
    assert result.stdout.startswith("Core 0 is running in HardFault.\n")
    assert result.stdout.endswith("-- reached the entry function\n")
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == result.stdout
    assert not result.report["stray_reads"]
    assert result.report["cores"][0]["state"] == "running"


def test_code_on_the_process_stack_is_found_below_a_handler_and_in_the_dump(tmp_path):
    elf, dump = crash("ON_PSP"), tmp_path / "core"
    result = on_board(elf, "backtrace", "--save-dump", dump)
    assert "EXC_RETURN 0xfffffffd" in result.stdout
    assert backtrace_functions(result.stdout)[:6] == [*HANDLER, "damage", "parse", "receive"]
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == result.stdout


def test_openocds_gdb_server_gives_the_process_stack_pointer():
    elf = crash("ON_PSP")
    with Board(elf) as board, board.openocd(gdb=True) as server:
        text = fpprof("backtrace", "--elf", elf, "--gdb", server.gdb_port).stdout
    assert backtrace_functions(text)[:6] == [*HANDLER, "damage", "parse", "receive"]
    assert board.report["cores"][0]["state"] == "running"


def test_a_halted_core_stays_halted_unless_told():
    elf = crash("SPIN")
    result = on_board(elf, "backtrace", board=["--halted"])
    assert result.stdout.startswith("Core 0 is halted.\n")
    assert backtrace_functions(result.stdout) == ["damage", *CALLERS]
    assert result.report["cores"][0]["state"] == "halted"
    assert result.report["registers_after"] == result.report["registers_before"]
    result = on_board(elf, "backtrace", "--resume", board=["--halted"])
    assert result.report["cores"][0]["state"] == "running"


@pytest.mark.parametrize("cpu", ["m0", "m4f", "m33"])
def test_a_locked_up_core_shows_what_is_certain_and_stays_locked_up(cpu, tmp_path):
    elf, dump = crash("LOCKUP", cpu=cpu), tmp_path / "core"
    result = on_board(elf, "backtrace", "--save-dump", dump, board=["--cpu", cpu])
    assert result.stdout.startswith("Core 0 has locked up in HardFault.\n")
    assert "frames may be missing here" in result.stdout
    functions = backtrace_functions(result.stdout)
    assert functions[0] == "[unknown]" and functions[-6:] == [None, "damage", *CALLERS]
    assert set(functions[1:-6]) <= {"HardFault_Handler"}
    assert result.report["cores"][0]["state"] == "locked up"
    assert result.report["registers_after"] == result.report["registers_before"]
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == result.stdout


def test_every_core_is_listed():
    result = on_board(crash("SPIN"), "backtrace", "--core", "all", board=["--chip", "rp2350"])
    assert re.findall(r"^Core (\d)", result.stdout, re.M) == ["0", "1"]
    assert_unharmed(result.report)


@pytest.mark.parametrize(
    "macro, heading, inner",
    [
        ("BAD_READ", "Fault: a bus error on a data access at 0x70000004 (PRECISERR).", 3),
        ("LOCKUP", "Fault: an undefined instruction (UNDEFINSTR).", 3),
        ("FAILING_EXIT", "Core 0 has stopped: the firmware exited.", 2),
    ],
)
def test_qemu_runs_to_the_mishap_and_it_is_explained(macro, heading, inner):
    text = on_qemu("backtrace", qemu_firmware("crash.c", macro), "--after", "1ms").stdout
    assert heading in text.splitlines()
    assert backtrace_functions(text)[inner:] == ["damage", *CALLERS]


def test_json_and_markdown_say_what_the_text_says(tmp_path):
    paths = [tmp_path / name for name in ("stack.txt", "stack.json", "stack.md")]
    outputs = [word for path in paths for word in ("-o", path)]
    on_qemu("backtrace", qemu_firmware("crash.c", "IN_INTERRUPT"), "--after", "1ms", *outputs)
    text, document, markdown = (path.read_text() for path in paths)
    frames, (core,) = json.loads(document)["frames"], json.loads(document)["cores"]
    lines = ["#{number} {address:#010x} {function} at {file}:{line}".format(**f) for f in frames]
    assert lines == [line for line in text.splitlines() if line.startswith("#")]
    assert [frame["function"] for frame in frames if frame["inlined"]] == ["irq_pend"]
    assert [f["interrupted_by"] for f in frames if f["interrupted_by"]] == ["HardFault", "IRQ 1"]
    assert core["complete"] and core["registers"]["pc"] == frames[0]["address"]
    assert re.findall(r"0x[0-9a-f]{8}", markdown) == [f"{f['address']:#010x}" for f in frames]


@pytest.fixture(scope="module")
def logged():
    """An ELF, the return addresses of three calls, and the lines that addr2line gives the calls."""
    elf = crash()
    listing = run(["arm-none-eabi-objdump", "-d", elf]).stdout
    calls = [re.search(rf"(\w+):.*\tbl\t\w+ <{name}>", listing)[1] for name in CALLERS[:3]]
    places = run(["arm-none-eabi-addr2line", "-fpe", elf, *calls]).stdout.splitlines()
    returns = [int(call, 16) + 4 for call in calls]
    lines = [f"#{i} {at:#010x} {place}\n" for i, (at, place) in enumerate(zip(returns, places))]
    return elf, returns, "".join(lines)


@pytest.mark.parametrize("spelling", ["{:#x}", "{:08X},", "{:x}"])
@pytest.mark.parametrize("thumb", [0, 1])
def test_return_addresses_are_named_by_their_calls(logged, spelling, thumb):
    elf, returns, expected = logged
    words = [spelling.format(address + thumb) for address in returns]
    assert fpprof("backtrace", "--elf", elf, *words).stdout == expected


@pytest.mark.parametrize(
    "template, encoding",
    [
        ("[00001234] \x1b[31mfault:\r\n\x1b[1m0x{:08x}\r\n0x{:08x} 0x{:08x} 0x0", "utf-8"),
        ("[00001234] 12.00000500 trace: {:08x}, {:08x}, {:08x}.\n", "utf-8-sig"),
        ("Backtrace \u00b5C:0x{:X}|0x{:X}|0x{:X}\r\n", "utf-16"),
    ],
)
def test_addresses_are_found_in_a_log(logged, template, encoding, tmp_path):
    elf, returns, expected = logged
    log = template.format(*returns)
    (tmp_path / "log").write_bytes(log.encode(encoding))
    assert fpprof("backtrace", "--elf", elf, tmp_path / "log").stdout == expected
    assert fpprof("backtrace", "--elf", elf, "-", input=log).stdout == expected
    assert fpprof("backtrace", "--elf", elf, log).stdout == expected


def test_a_pc_and_an_exc_return_in_a_list(logged):
    entry = symbols(logged[0])["receive"]
    text = fpprof("backtrace", "--elf", logged[0], "0x20000000", "0xfffffff9", hex(entry)).stdout
    assert backtrace_functions(text) == ["[unknown]", None, "receive"]


def test_a_log_with_no_addresses_or_no_end_is_refused(logged):
    command = ["backtrace", "--elf", logged[0]]
    assert "holds no address" in fpprof(*command, "-", input="all is well\n", status=2).stderr
    assert "limit" in fpprof(*command, "/dev/zero", status=2).stderr
    assert "cannot read missing.log" in fpprof(*command, "missing.log", status=2).stderr
    assert "add --elf" in fpprof("backtrace", "0x100", status=2).stderr


def test_sampling_crashed_firmware_points_to_backtrace():
    elf = build(source_file(SPINS_IN_HARDFAULT))
    result = on_board(elf, "sample", "--samples", 20, "--rate", "max", status=3)
    assert "fpprof backtrace" in result.stderr


@pytest.mark.parametrize("pointer", ["0", "0x70000001"])
def test_a_call_through_a_bad_pointer_shows_its_callers(pointer):
    elf = build(source_file(CALLS_A_POINTER), flags=[f"-DPOINTER={pointer}"])
    result = on_board(elf, "backtrace")
    expected = ["HardFault_Handler", "[unknown]", "notify", "main", "Reset_Handler"]
    assert re.findall(r"^#\d+ \S+ (\S+)", result.stdout, re.M) == expected
