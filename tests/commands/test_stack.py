"""`fpprof stack` on firmware with no kernel. The board's watch on writes gives the right answer."""

import re
import signal
import subprocess

import pytest
from harness import board, firmware
from harness.chips import build_for_chip
from harness.paths import STUB
from harness.remote import qemu_server
from harness.run import fpprof
from harness.stacks import JSON, MACHINE, memory_writes, on_board, on_qemu, parse, watch

SIZE = 4096
TOP = 0x20020000
LOW = TOP - SIZE
REGION = f"--region=mine={LOW:#x}:{SIZE}"
PLAIN = "CANARY_WORDS=0"


def build(*defines, flash=0, more=(), size=SIZE):
    flags = [f"-D{define}" for define in defines]
    layout = firmware.Layout(flash=flash, stack_size=size)
    return firmware.build(["stack_use.c", *more], cpu="m3", flags=flags, layout=layout)


def build_for_board(*defines, **options):
    return build(*defines, flash=0x08000000, **options)


def with_symbols(elf, folder, **symbols):
    """A copy with these linker symbols in place of CMSIS's."""
    copy = folder / "other.elf"
    options = [f"--strip-symbol={name}" for name in ("__StackTop", "__StackLimit", "__HeapLimit")]
    options += [f"--add-symbol={name}={value:#x}" for name, value in symbols.items()]
    subprocess.run(["arm-none-eabi-objcopy", *options, elf, copy], check=True)
    return copy


@pytest.fixture(scope="module")
def true_use():
    """Of the firmware with the usual depth."""
    with board.Board(build_for_board(PLAIN), *watch((LOW, SIZE))) as powered:
        pass
    return powered.report["watched"][0]["used"]


@pytest.mark.parametrize("via", ["usb", "openocd"])
def test_paint_stays_below_sp_and_shows_the_deepest_write(via, true_use):
    result = on_board(build_for_board(PLAIN), "--pattern", "0xC0FFEE11", via=via)
    assert result.stacks["main"]["size"] == SIZE
    assert abs(result.stacks["main"]["used"] - true_use) <= 8
    writes = memory_writes(result.report)
    assert len(writes) > 800
    for write in writes:
        assert (write["state"], write["value"]) == ("halted", 0xC0FFEE11)
        assert LOW + 32 <= write["address"] < write["msp"] - 8
    if via == "usb":
        board.assert_unharmed(result.report)
        assert max(halt["microseconds"] for halt in result.report["halts"]) < 4500


@pytest.mark.parametrize("words", [1, 8, 16])
def test_a_canary_survives(words, true_use):
    result = on_board(build_for_board(f"CANARY_WORDS={words}"))
    assert min(write["address"] for write in memory_writes(result.report)) >= LOW + 4 * words
    assert result.stacks["main"]["used"] == pytest.approx(true_use, abs=16)


@pytest.mark.parametrize("fill", ["0xCCCCCCCC", "0x12345678"])
def test_a_fill_from_boot_is_read_and_nothing_is_written(fill, true_use):
    elf = build_for_board("BOOT_DEPTH=20", f"OWN_FILL={fill}")
    with board.Board(elf) as powered:
        found = parse(powered.fpprof("stack", "--elf", elf, "--duration", 0, *JSON).stdout)
    assert found.stacks["main"]["status"] == "found"
    assert found.stacks["main"]["used"] > 1.8 * true_use
    assert not memory_writes(powered.report) and not powered.report["halts"]

    afresh = on_board(elf, "--repaint")
    assert afresh.stacks["main"]["used"] == pytest.approx(true_use, abs=16)
    assert len({write["value"] for write in memory_writes(afresh.report)}) == 1


def test_the_stub_s_fill_shows_the_use_since_boot_and_where_the_stack_ends(true_use, tmp_path):
    elf = build_for_board(PLAIN, "BOOT_DEPTH=20", more=[STUB / "fpprof_paint.c"])
    result = on_board(with_symbols(elf, tmp_path), duration="0")
    assert (result.stacks["main"]["size"], result.stacks["main"]["status"]) == (SIZE, "found")
    assert result.stacks["main"]["used"] == pytest.approx(true_use * 21 / 11, abs=32)
    assert not memory_writes(result.report)


def test_an_overflow_before_the_run_is_not_painted_over():
    elf = build_for_board(PLAIN, "BOOT_DEPTH=40", more=[STUB / "fpprof_paint.c"], size=1024)
    assert on_board(elf, duration="0").stacks["main"]["status"] == "full"


def test_space_that_is_reserved_but_not_written_shows_in_the_samples():
    elf = build("SPARSE", PLAIN, "DEPTH=1")
    result = on_qemu(elf, "--limit", "main=2000", status=1)
    assert result.stacks["main"]["used"] < 200
    assert result.stacks["main"]["sampled"] >= 2048
    assert result.samples["main"]["path"] == ["Reset_Handler", "main", "reserve_much"]
    assert "lower bound" in result.notes
    assert "main was sampled at a depth of" in result.stderr


def test_an_overflow_is_reported_and_fails_any_limit():
    elf = build(PLAIN, "DEPTH=30", size=1024)
    result = on_qemu(elf)
    assert (result.stacks["main"]["status"], result.stacks["main"]["used"]) == ("full", 1024)
    assert result.stacks["main"]["sampled"] > 1024
    assert "full or overflowed" in on_qemu(elf, "--limit", "100%", status=1).stderr


def test_the_region_that_is_suggested_for_a_full_stack_measures_it():
    elf = build(PLAIN, "DEPTH=30", size=1024)
    (region,) = re.findall(r"--region (\S+K)", on_qemu(elf).notes)
    main = on_qemu(elf, "--region", region).stacks["main"]
    assert main["status"] == "painted" and main["used"] > 1024


def test_the_marks_are_written_after_the_firmware_has_failed():
    result = on_qemu(build("DEPTH=30", size=1024), status=3)
    assert result.stacks["main"]["status"] == "full"


@pytest.mark.parametrize(
    "symbols",
    [
        {"_estack": TOP, "_Min_Stack_Size": SIZE},
        {"__StackTop": TOP, "__StackBottom": LOW, "__StackLimit": LOW - 0x1000},
        {"_stack_start": TOP, "_stack_end": LOW},
        {"_stack_start": TOP, "__sheap": LOW},
        {"STACK$$Limit": TOP, "STACK$$Base": LOW},
        {"CSTACK$$Limit": TOP, "CSTACK$$Base": LOW},
        {"_estack": TOP, "_sstack": LOW},
        {"_vStackTop": TOP, "_vStackBase": LOW},
        {"__STACK_END": TOP, "__stack": LOW},
        {"__stack": TOP, "__stack_size": SIZE},
    ],
    ids=" ".join,
)
def test_each_linker_script_gives_the_stack(symbols, true_use, tmp_path):
    elf = with_symbols(build(PLAIN), tmp_path, **symbols)
    main = on_qemu(elf).stacks["main"]
    assert (main["address"], main["size"]) == (LOW, SIZE)
    assert abs(main["used"] - true_use) <= 8


def test_a_stack_that_flip_link_put_below_the_data_starts_with_the_ram(true_use, tmp_path):
    elf = with_symbols(build(PLAIN), tmp_path, _stack_start=TOP, __sdata=TOP, __sheap=TOP + 64)
    main = on_qemu(elf).stacks["main"]
    assert main["address"] == 0x20000000 and abs(main["used"] - true_use) <= 8


def test_zephyr_s_main_stack_is_an_array(true_use, tmp_path):
    array = tmp_path / "array.s"
    array.write_text(f".global z_main_stack\n.type z_main_stack, %object\n"
                     f".set z_main_stack, {LOW}\n.size z_main_stack, {SIZE}\n")
    main = on_qemu(with_symbols(build(PLAIN, more=[array]), tmp_path)).stacks["main"]
    assert main["size"] == SIZE and abs(main["used"] - true_use) <= 8


def test_an_mpu_guard_hides_nothing_on_qemu(true_use):
    main = on_qemu(build(PLAIN, "MPU_GUARD", size=1024)).stacks["main"]
    assert main["status"] == "painted" and abs(main["used"] - true_use) <= 8


@pytest.mark.parametrize(
    "defines, symbols, option, reason",
    [
        ([], {}, None, "no linker symbol"),
        (["HEAP_BYTES=8"], {"_stack_start": TOP, "_stack_end": LOW, "__sheap": LOW}, None, "heap"),
        (["HEAP_BYTES=0x1F400"], {"_estack": TOP, "_Min_Stack_Size": SIZE}, None, "has grown"),
        (["HEAP_BYTES=0x1F400"], {}, REGION, "has grown"),
        (["HEAP_BYTES=8"], {}, "--region=all=0x20000000:128K", "lies in it"),
        ([], {"_stack_start": TOP, "_stack_end": 0x10000000}, None, "different memories"),
        ([], {}, "--region=other=0x20010000:1024", "no MSP or PSP"),
        ([], {}, "--region=hole=0x30000000:1024", "no memory"),
    ],
)
def test_nothing_is_painted_where_it_is_not_certain(defines, symbols, option, reason, tmp_path):
    elf = with_symbols(build_for_board(PLAIN, *defines), tmp_path, **symbols)
    result = on_board(elf, *([option] if option else []), duration="0", status=4)
    (stack,) = result.stacks.values()
    assert stack["used"] is None and reason in stack["reason"] and reason in result.notes
    assert not memory_writes(result.report)


def test_registers_saved_below_a_psp_survive():
    elf = firmware.build("parked_psp.c")
    low = firmware.symbols(elf)["task_stack"]
    result = on_board(elf, f"--region=task={low}:1024", duration="0", status=4)
    assert "no backtrace reached its top" in result.stacks["task"]["reason"]
    assert not memory_writes(result.report)


def test_a_thread_s_stack_inside_the_main_one_is_not_painted():
    elf = firmware.build("parked_psp.c", flags=["-DPARKED_AT=__StackTop - 1024"])
    result = on_board(elf, duration="0", status=4)
    assert "two stacks" in result.stacks["main"]["reason"]
    assert not memory_writes(result.report)


@pytest.mark.parametrize("cores", ["0", "all"])
def test_a_second_core_s_stack_is_painted_only_with_that_core_halted(cores, tmp_path):
    elf = build_for_chip("two_cores.c", "rp2040")
    symbols = firmware.symbols(elf)
    low, top = symbols["core1_stack"], symbols["__StackTop"]
    pico = {"__StackOneBottom": low, "__StackOneTop": low + 1024}
    elf = with_symbols(elf, tmp_path, __StackTop=top, __StackBottom=top - 2048, **pico)
    options = ["--chip", "rp2040", *watch((top - 2048, 2048), (low, 1024))]
    result = on_board(elf, "--core", cores, board=options, duration="1")
    board.assert_unharmed(result.report)
    first, second = (seen["used"] for seen in result.report["watched"])
    assert abs(result.stacks["main"]["used"] - first) <= 8
    if cores == "all":
        assert abs(result.stacks["core1"]["used"] - second) <= 8
        assert result.samples["core1"]["path"][:2] == ["[core 1]", "core1_main"]
    else:
        assert "--core all" in result.stacks["core1"]["reason"]


@pytest.mark.parametrize("fault", ["fault", "parity", "lost-ack", "lost-link", "reset"])
def test_a_fault_while_painting_sends_no_paint_astray(fault, true_use):
    result = on_board(build_for_board(PLAIN), board=["--fault", f"{fault}@3+60"])
    assert result.report["faults_injected"] == 1
    for write in memory_writes(result.report):
        assert LOW + 32 <= write["address"] < write["msp"]
    assert abs(result.stacks["main"]["used"] - true_use) <= 8


def test_ctrl_c_while_painting_leaves_the_core_running():
    interrupt = ["--fault", f"signal={signal.SIGINT:d}@3+60"]
    result = on_board(build_for_board(PLAIN, size=32768), board=interrupt, status=None)
    assert result.stacks["main"]["reason"] == "the run ended too soon"
    board.assert_unharmed(result.report)


def test_a_gdb_server_serves_too(true_use):
    elf = build(PLAIN)
    with qemu_server(elf, machine=MACHINE) as port:
        result = parse(fpprof("stack", "--gdb", port, "--elf", elf, "--duration=0.3", *JSON).stdout)
    assert abs(result.stacks["main"]["used"] - true_use) <= 8


def test_a_region_needs_no_elf(true_use):
    with board.Board(build_for_board(PLAIN)) as powered:
        result = parse(powered.fpprof("stack", REGION, "--duration", 0.1, *JSON).stdout)
    assert abs(result.stacks["mine"]["used"] - true_use) <= 8


def test_a_stack_over_its_limit_is_not_shown_with_the_limit_of_another():
    regions = [REGION, "--region=other=0x20010000:1024"]
    result = on_qemu(build(PLAIN), *regions, "--limit=mine=8", "--limit=other=9", status=1)
    assert result.stderr.endswith(" bytes (--limit mine=8)\n")


def test_limits_and_formats(tmp_path):
    elf = build(PLAIN)
    used = on_qemu(elf).stacks["main"]["used"]
    on_qemu(elf, "--limit", f"main={used + 8}", "--limit", "50%")
    assert f"main used {used} bytes" in on_qemu(elf, f"--limit=main={used - 1}", status=1).stderr
    on_qemu(elf, "--limit", "5%", status=1)
    assert "there are main" in on_qemu(elf, "--limit", "mian=9999", status=2).stderr

    markdown, text = tmp_path / "stack.md", tmp_path / "stack.txt"
    fpprof("stack", "--qemu", MACHINE, "--elf", elf, "--duration=50ms", "-o", markdown, "-o", text)
    cells = ["0", "main", str(SIZE), str(used), f"{100 * used / SIZE:.1f}%"]
    assert text.read_text().splitlines()[1].split()[:5] == cells
    assert markdown.read_text().splitlines()[2].replace("|", " ").split()[:5] == cells


@pytest.mark.parametrize(
    "options, cause",
    [
        ([], "--elf"),
        (["--region=0x20000000:1024"], "NAME=ADDRESS:BYTES"),
        (["--region=a=0x20000002:1024"], "multiples of 4"),
        (["--region=a=0x20000000:0"], "64 bytes"),
        (["--region=a=0xFFFFFF00:1024"], "address space"),
        ([REGION, f"--region=b={LOW + 64}:64"], "overlaps"),
        ([REGION, "--pattern=0x123456789"], "32-bit"),
        ([REGION, "--limit=80"], "80%"),
        ([REGION, "--limit=nan%"], "80%"),
        ([REGION, "--limit=yours=80"], "names no stack"),
        ([REGION, "--duration=soon"], "500ms"),
    ],
)
def test_bad_usage_is_refused_before_any_target_is_sought(options, cause):
    assert cause in fpprof("stack", *options, status=2).stderr
