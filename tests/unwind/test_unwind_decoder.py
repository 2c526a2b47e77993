"""The Thumb decoder against objdump, and the analysis against the compiler's CFI."""

import functools
import json
import random
import re
from typing import NamedTuple

import pytest
from harness.firmware import build, source_file
from harness.run import run
from harness.unwinding import INSPECT, whole_libraries

NAMES = {**{f"r{number}": number for number in range(16)}, "sp": 13, "lr": 14, "pc": 15}
SP, LR, PC = 13, 14, 15
CONDITION = "(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"

# What each mnemonic writes, by the first pattern that matches. Any other writes its first operand.
WRITES = [
    (r"bl|blx|blxns", {LR}),
    (r"bx|bxns|bxaut", {PC}),
    (r"svc", {0, 1, 2, 3, 12}),
    (r"bkpt", {0}),
    (r"pac|pacbti", {12}),
    (r"pop|ldm.*|clrm", "list"),
    (r"ldrd|[su]m(ull|lal|aal|lsld).*|(asr|lsl|lsr|[su]q?r?sh[lr])l", slice(0, 2)),
    (r"vmov.*|vaddl?v.*|vr?ml[as]l?(da)?v.*|vmrs", "leading"),
    (r"v[id]w?dup.*|vshlc", slice(1, 2)),
    (r"mrc2?", slice(2, 3)),
    (r"mrrc2?", slice(2, 4)),
    (r"strex.?|stlex.?", slice(0, 1)),
    (r"cmp|cmn|tst|teq|st.*|push|cbn?z|aut.?|vctp.*|v(ld|st)m.*|vl(ld|st)m|f(ld|st)m.*", set()),
]


class Decoded(NamedTuple):
    address: int
    length: int
    operation: str
    writes: int
    reads: int
    rn: int
    immediate: int
    writeback: int
    sets_flags: int
    registers: list


class Listed(NamedTuple):
    length: int
    mnemonic: str
    operands: str
    line: str


def disassemble(elf):
    command = ["arm-none-eabi-objdump", "-dz", "-marmv8.1-m.main", "-Mreg-names-std", elf]
    pattern = r"^ *([0-9a-f]+):\t([0-9a-f]{4}(?: [0-9a-f]{4})?) +\t([^\t\n]*)\t?([^@\n]*).*"
    return {
        int(found[1], 16): Listed(
            len(found[2].split()) * 2, re.sub(r"\.[nw]$", "", found[3]), found[4].strip(), found[0]
        )
        for found in re.finditer(pattern, run(command).stdout, re.MULTILINE)
    }


def registers_in(text):
    text = re.sub(r"<[^>]*>", "", text)
    return [NAMES[word] for word in re.findall(r"\w+", text) if word in NAMES]


def listed_registers(operands):
    return registers_in(operands[operands.index("{"):])


@functools.cache
def what_is_written(mnemonic):
    found = (what for pattern, what in WRITES if re.fullmatch(f"({pattern}){CONDITION}", mnemonic))
    return next(found, slice(0, 1))


def expected_writes(listed):
    operands = [operand.strip() for operand in listed.operands.split(",")]
    what = what_is_written(listed.mnemonic)
    if what == "list":
        what = set(listed_registers(listed.operands))
    elif what == "leading":
        what = slice(0, 2 if operands[0] in NAMES else 0)
    if isinstance(what, slice):
        what = {NAMES[operand] for operand in operands[what] if operand in NAMES}
    written_back = re.search(r"^(\w+)!|\[(\w+)[^]]*\](!|, *#)", listed.operands)
    if written_back and not re.search(r"#-?0\]?!?$", listed.operands):
        what = what | set(registers_in(written_back[1] or written_back[2]))
    return what | ({SP} if re.match(r"v?(push|pop)", listed.mnemonic) else set())


def list_size(operands):
    floats = re.search(r"\{([sd])(\d+)(?:-[sd](\d+))?\}", operands)
    if not floats:
        return 4 * len(listed_registers(operands))
    return {"s": 4, "d": 8}[floats[1]] * (int(floats[3] or floats[2]) - int(floats[2]) + 1)


def expected_addressing(listed):
    """The offset of the first byte and the change of the base, where the text shows them."""
    if re.match(r"v?(push|pop|ldm|stm)", listed.mnemonic):
        size = list_size(listed.operands)
        descends = re.match(r"v?(push|(ld|st)mdb)", listed.mnemonic)
        writes_back = "!" in listed.operands or re.match(r"v?p", listed.mnemonic)
        change = -size if descends else size
        return (-size if descends else 0), (change if writes_back else 0)
    found = re.search(r"\[\w+(?:, #(-?\d+))?\](!)?(?:, #(-?\d+))?$", listed.operands)
    return found and (int(found[1] or 0), int((found[1] if found[2] else found[3]) or 0))


def expected_immediate(listed, decoded):
    numbers = re.findall(r"#(-?\d+)", listed.operands)
    if decoded.operation in ("branch", "branch if", "call"):
        return int(re.search(r"(?:0x)?([0-9a-f]+)(?: <.*)?$", listed.operands)[1], 16)
    if not numbers or "pc" in listed.operands:
        return None
    if decoded.operation in ("constant", "move top", "add immediate", "shift left"):
        number = int(numbers[-1])
        return {"sub": -number, "mvn": ~number}.get(listed.mnemonic[:3], number) % 2**32
    return None


def differences(listed, decoded):
    if decoded.length != listed.length:
        yield f"length {decoded.length}"
    writes = {number for number in range(16) if decoded.writes >> number & 1}
    if writes != expected_writes(listed) and decoded.operation != "nop":
        yield f"writes {writes}"
    named = set(registers_in(listed.operands)) | writes | {PC}
    if any(decoded.reads >> number & 1 for number in set(range(16)) - named):
        yield f"reads {decoded.reads:#x}"
    if expected_immediate(listed, decoded) not in (None, decoded.immediate):
        yield f"immediate {decoded.immediate:#x}"
    if decoded.operation in ("load", "store"):
        offset = (decoded.immediate + 2**31) % 2**32 - 2**31
        if expected_addressing(listed) not in (None, (offset, decoded.writeback)):
            yield f"offset {offset}, writeback {decoded.writeback}"
    elif decoded.operation != "add immediate" and re.match(r"v?(push|pop)", listed.mnemonic):
        yield "no transfer"
    if re.fullmatch(f"(cmp|cmn|tst|teq){CONDITION}", listed.mnemonic) and not decoded.sets_flags:
        yield "keeps the flags"


def pairs(elf):
    listing = disassemble(elf)
    rows = json.loads(f"[{','.join(run([INSPECT, 'code', elf]).stdout.splitlines())}]")
    return [(listing[row[0]], Decoded(*row)) for row in rows if row[0] in listing]


def complaints(compared):
    distinct = {listed.line.split(":", 1)[1]: (listed, decoded) for listed, decoded in compared}
    return [
        f"{listed.line}: {difference}"
        for listed, decoded in distinct.values()
        for difference in differences(listed, decoded)
    ]


def assemble(lines):
    text = ".syntax unified\n.thumb\n.global main\n.type main, %function\nmain:\n"
    return build(source_file(text + "\n".join(lines) + "\n", "main.s"), cpu="m55")


# objdump also names encodings that no Cortex-M has, or that Armv8.1-M has put to another use.
DOUBTED = re.compile(r"UNDEFINED|UNPREDICTABLE|illegal|invalid|overflow|\?|<und", re.IGNORECASE)
FOREIGN = re.compile(
    r"^(cf|ldf|stf|[ls]fm|crc|v[su]dot|vfm[as]l|(mcrr|mrrc|mrc)2? (8|14|15),)"
    r"|\bd(1[6-9]|[23]\d)"  # registers that M-profile lacks
    r"|^(ldmia|ldr[bhs]\w*|mrc2 .*) pc"
    r"|^(orrs|movs|c(inc|inv|neg)) "  # long shifts
    r"|(\[\w+|#-?0)\]!|, #-?0$"  # a writeback of nothing
)


def is_defined(listed, decoded):
    if not listed.mnemonic or decoded.operation == "unknown" or DOUBTED.search(listed.line):
        return False
    text = f"{listed.mnemonic} {listed.operands}"
    is_unpredictable = (
        re.search(r"^\S+ (\w+, )?pc\b", text) and decoded.operation != "load"
        or re.match(r"rev|rbit|clz", text) and decoded.reads.bit_count() > 1
        or re.match(r"v(ldm|stm|push|pop)", text)
        and not 0 < int(listed.line.split()[2][2:], 16) <= 32  # the number of words
    )
    return listed.length == 2 or not (is_unpredictable or FOREIGN.search(text))


def test_every_instruction_of_the_libraries():
    compared = pairs(whole_libraries("m55", "c", "m", "gcc"))
    assert len(compared) > 50000
    assert [listed.line for listed, decoded in compared if decoded.operation == "unknown"] == []
    assert complaints(compared)[:20] == []


def test_every_16_bit_encoding():
    codes = [code for code in range(0xE800) if code >> 8 != 0xBF or code % 16 == 0]
    compared = pairs(assemble(f".inst.n {code}" for code in codes))
    defined = [pair for pair in compared if is_defined(*pair)]
    assert len(defined) > 57000
    assert complaints(defined)[:20] == []


def test_random_32_bit_encodings():
    generator = random.Random(1)
    codes = [generator.randrange(0xE8000000, 2**32) for _ in range(60000)]
    compared = pairs(assemble(f".inst.w {code}" for code in codes))
    defined = [pair for pair in compared if is_defined(*pair)]
    assert len(defined) > 20000
    assert complaints(defined)[:20] == []


@pytest.mark.parametrize("cpu", [pytest.param("m0", marks=pytest.mark.long), "m4f"])
def test_the_analysis_agrees_with_cfi_at_every_call_in_the_libraries(cpu):
    elf = whole_libraries(cpu, "c", "m", "gcc", "stdc++")
    calls = json.loads(run([INSPECT, "calls", elf]).stdout)
    assert calls["compared"] > 20000
    assert calls["differing"] == []
    # These follow a call that the analysis proves not to return, which the compiler could not see.
    assert len(calls["missing"]) < calls["compared"] / 200
