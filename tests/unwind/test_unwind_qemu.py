"""Exception frames and TrustZone on a second CPU, QEMU's, with GDB as a second unwinder."""

import functools
import re
import struct

import pytest
from harness.dumps import core_file, status_note
from harness.firmware import Layout, build, symbols
from harness.remote import backtrace_functions, gdb, gdb_functions, qemu_firmware, qemu_server
from harness.run import fpprof

NESTED = ["stop_here", "HardFault_Handler", None, "fault", "IRQ0_Handler", None, "pend", "work"]
NESTED += ["main", "Reset_Handler"]


def addresses(text):
    return [int(address, 16) for address in re.findall(r"^#[1-9]\d* +0x(\w+)", text, re.M)]


@pytest.mark.parametrize(
    "machine, macros",
    [
        ("microbit", []),
        ("microbit", ["PADDED"]),
        ("mps2-an386", ["FLOATS"]),
        ("mps2-an386", ["FLOATS", "PADDED"]),
        ("mps2-an505", ["FLOATS", "PADDED"]),
        ("mps3-an547", ["FLOATS"]),
    ],
)
def test_a_fault_inside_an_interrupt_as_gdb_sees_it(machine, macros):
    elf = qemu_firmware("unwind/nested.c", *macros, machine=machine)
    with qemu_server(elf, "-S", machine=machine) as port:
        commands = ["set backtrace past-main on", f"target remote 127.0.0.1:{port}"]
        theirs = gdb(elf, *commands, "tbreak stop_here", "continue", "bt", "detach")
        ours = fpprof("backtrace", "--gdb", port, "--elf", elf).stdout
    assert backtrace_functions(ours) == NESTED
    assert gdb_functions(theirs)[: len(NESTED)] == NESTED
    assert len(addresses(theirs)) >= 5 and set(addresses(theirs)) <= set(addresses(ours))


SECURE_RAM, NON_SECURE_RAM, RAM_SIZE = 0x38000000, 0x28200000, 0x10000
BANKED = [0x18, 0x19, 0x1A, 0x1B, 0x22, 0x23]
FPCCR = 0xE000EF34

CALL_OUT = ["call_non_secure", "__gnu_cmse_nonsecure_call"]

# What each letter of trustzone.c's script adds to the stack, outermost first.
LEVELS = {
    "n": [*CALL_OUT, "step"],
    "g": ["gateway", "step"],
    "t": [*CALL_OUT, "gateway", "step"],
    "N": [None, "IRQ0_Handler", "step"],
    "T": [None, "gateway", "step"],
    "S": ["wait_for_tick", None, "SysTick_Handler", "step"],
    "m": ["misalign", "wait_for_tick", None, "SysTick_Handler", "step"],
}


@functools.cache
def build_both():
    secure = build(
        "unwind/trustzone.c",
        cpu="m33",
        flags=["-mcmse"],
        layout=Layout(0x10000000, SECURE_RAM, RAM_SIZE),
        link_flags=["-Wl,--section-start=.gnu.sgstubs=0x10100000"],
    )
    names = ("gateway", "start_tick", "record")
    flags = [f"-D{name.upper()}={symbols(secure)[name]}" for name in names]
    layout = Layout(0x00200000, NON_SECURE_RAM, RAM_SIZE)
    return secure, build("unwind/trustzone.c", cpu="m33", flags=flags, layout=layout)


def dump_after(script, secure, non_secure, folder):
    """Runs the script, and makes a dump of what GDB reads and what the firmware has recorded."""
    word = int.from_bytes(script.encode(), "little")
    options = ["-S", "-icount", "shift=0", "-device", f"loader,file={non_secure}"]
    options += ["-device", f"loader,addr=0x38100000,data={word},data-len=8"]
    names = [*(f"r{number}" for number in range(13)), "sp", "lr", "pc", "xpsr"]
    parts = {SECURE_RAM: RAM_SIZE, NON_SECURE_RAM: RAM_SIZE, FPCCR: 4}
    with qemu_server(secure, *options, machine="mps2-an505") as port:
        text = gdb(
            secure,
            f"target remote 127.0.0.1:{port}",
            # The server reads as the core does, so only Secure code can see all the memory.
            f"hbreak *{symbols(secure)['recorded']}",
            "continue",
            "x/6uw 0x2830000C",
            *(f"dump memory {folder}/{at} {at} {at + size}" for at, size in parts.items()),
            *(f"hbreak *{symbols(elf)['stop_here']}" for elf in (secure, non_secure)),
            "continue",
            *(f'printf "{name}=%u\\n", ${name}' for name in names),
        )
    registers = {name: int(value) for name, value in re.findall(r"^(\w+)=(\d+)$", text, re.M)}
    recorded = text[text.index("0x2830000c"):]
    banked = [int(value) for value in re.findall(r"\t(\d+)", recorded)[:6]]
    banked[4:] = [control << 24 for control in banked[4:]]
    pairs = b"".join(struct.pack("<2I", *pair) for pair in zip(BANKED, banked))
    is_secure = registers["pc"] >= 0x10000000
    own = banked[2:5] if is_secure else [*banked[:2], banked[5]]
    notes = [status_note(**registers), (b"FPPROF", 1, struct.pack("<3I", *own))]
    loads = [(at, (folder / str(at)).read_bytes()) for at in parts]
    (folder / "core").write_bytes(core_file([*notes, (b"FPPROF", 2, pairs)], loads))
    return folder / "core"


def expected_stack(script):
    stack = ["Reset_Handler", "main", "step"]
    for letter in script:
        stack = ["move_to_psp", "step"] if letter == "p" else stack + LEVELS.get(letter, [])
    return [*stack, "stop_here"][::-1]


@pytest.mark.parametrize(
    "script",
    "n ngng t N T Ng nm nN nNS fN xfN xfS xfnfS pn pN qng qnS qnN pqngN pqnNgS".split(),
)
def test_trustzone_in_both_directions(script, tmp_path):
    secure, non_secure = build_both()
    core = dump_after(script, secure, non_secure, tmp_path)
    text = fpprof("backtrace", "--dump", core, "--elf", secure, "--elf", non_secure).stdout
    found = [name and name.removeprefix("__acle_se_") for name in backtrace_functions(text)]
    assert [name for name in found if name != "irq_pend"] == expected_stack(script), text
    assert "reached the entry function" in text
