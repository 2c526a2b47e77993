"""What particular chips need of a debugger, and what they are better off without."""

import pytest
from harness.board import assert_unharmed, on_board, sample, untrue
from harness.firmware import build

DBGMCU_CR = 0xE0042004
F4 = ["--chip", "stm32f4"]

# By OpenOCD's flash drivers: the model, its core, the family's name and its newer ids.
STM32_FAMILIES = [
    ("stm32c0", "m0plus", "STM32C0", [0x44C, 0x44D, 0x493]),
    ("stm32u0", "m0plus", "STM32U0", [0x459, 0x489]),
    ("stm32u3", "m33", "STM32U3", [0x42A, 0x454]),
    ("stm32wb", "m4f", "STM32WB/WL", [0x494, 0x496]),
    ("stm32wba", "m33", "STM32WBA", [0x492, 0x4B0, 0x4B2]),
    ("stm32h7rs", "m4f", "STM32H7R/S", [0x485]),
]


def naps(depth, *flags, **options):
    return build("naps.c", flags=[f"-DDEPTH={depth}", *flags], **options)


def assert_sampled_in_sleep(result, samples):
    assert result.stacks.total() == samples and not untrue(result.stacks, result.report)
    assert any(stack[-1] == "[sleep]" for stack in result.stacks)
    assert result.report["resets"] == 0
    assert_unharmed(result.report)


@pytest.mark.parametrize(
    "chip, cpu, name, part",
    [(chip, cpu, name, part) for chip, cpu, name, parts in STM32_FAMILIES for part in parts],
)
def test_an_stm32_is_known_by_its_id_and_stays_reachable_in_stop(chip, cpu, name, part):
    board = ["--chip", chip, "--part", part, "--watchdog", 50]
    result = sample(naps(2, cpu=cpu), 6, board=board)
    assert result.stats["target"].startswith(f"{name} ")
    assert_sampled_in_sleep(result, 6)


def sleep_bits_set(elf):
    writes = sample(elf, 1, board=F4).report["writes"]
    return max((write["value"] for write in writes if write["address"] == DBGMCU_CR), default=0)


@pytest.mark.parametrize(
    "depth, bits, options",
    [
        (0, 0b000, {}),
        (1, 0b001, {}),
        (2, 0b111, {}),
        (2, 0b111, {"opt": "-O0"}),
        (2, 0b111, {"compiler": "clang"}),
    ],
)
def test_only_the_sleep_bits_that_the_firmware_needs_are_set(depth, bits, options):
    assert sleep_bits_set(naps(depth, **options)) == bits


def test_deep_sleep_that_a_bootloader_chose_counts_too():
    result = sample(naps(1), 10, board=[*F4, "--poke", "0xE000ED10:4"])
    assert_sampled_in_sleep(result, 10)


@pytest.mark.parametrize(
    "board, is_blamed",
    [(F4, True), ([*F4, "--poke", f"{DBGMCU_CR}:1"], False)],
    ids=["our bits", "the firmware's own"],
)
def test_a_fault_after_a_wfi_names_the_sleep_bits_that_we_set(board, is_blamed):
    elf = naps(1, "-DFAULTS_ON_WAKING")
    result = on_board(elf, "sample", "--samples", 60, "--rate", "max", board=board, status=3)
    assert "HardFault" in result.stderr
    assert ("DBGMCU" in result.stderr) == is_blamed


def test_a_fault_elsewhere_is_not_put_down_to_the_sleep_bits():
    elf = naps(1, "-DFAULTS_AT_WORK", "-DSLEEPS_AT_ONCE")
    result = on_board(elf, "sample", "--samples", 60, "--rate", "max", board=F4, status=3)
    assert "HardFault" in result.stderr and "DBGMCU" not in result.stderr


def test_an_mspm0_is_kept_powered_in_standby():
    board = ["--chip", "mspm0", "--poke", "0xE000ED10:4"]
    result = sample(naps(1, "-DSLEEPS_AT_ONCE", cpu="m0plus"), 15, board=board)
    assert_sampled_in_sleep(result, 15)
    assert result.stats["faults"] == 0


def test_an_mspm0_is_kept_powered_after_a_power_cycle():
    board = ["--chip", "mspm0", "--fault", "power-cycle@4+3"]
    result = sample(naps(2, "-DSLEEPS_AT_ONCE", cpu="m0plus"), 30, board=board)
    assert result.stacks.total() == 30 and not untrue(result.stacks, result.report)
    assert result.report["faults_injected"] == 1 and result.stats["faults"] <= 2
    assert_unharmed(result.report)


@pytest.mark.parametrize("chip", ["mcxa", "mcxn"])
def test_a_closed_mcx_is_opened_through_its_mailbox_only_if_it_may_be_reset(chip):
    elf, board = build("shallow.c", cpu="m33"), ["--chip", chip, "--locked"]
    refused = sample(elf, 3, board=board, status=3)
    assert "add --reset" in refused.stderr and refused.report["resets"] == 0
    opened = sample(elf, 3, "--reset", board=board)
    assert opened.stacks.total() == 3 and not untrue(opened.stacks, opened.report)


def test_an_open_mcx_is_not_reset():
    assert sample(build("shallow.c", cpu="m33"), 3, board=["--chip", "mcxn"]).report["resets"] == 0


def test_a_chip_with_its_secure_side_locked_gets_non_secure_accesses():
    result = sample(build("shallow.c", cpu="m33"), 5, board=["--chip", "nrf53", "--secure-locked"])
    assert result.stacks.total() == 5 and not untrue(result.stacks, result.report)


def test_an_m7_that_halts_in_a_handler_in_place_of_a_breakpoint_is_resumed():
    board = ["--cpu", "m7", "--breaks-in-handlers", "--gap", 3000]
    passes = ["--from", "frame", "--until", "frame", "--passes", 4]
    result = sample(build("passes.c", cpu="m7"), 10000, *passes, board=board)
    halts = result.report["halts"]
    stops = [halt["stack"][0]["function"] for halt in halts if not halt["requested"]]
    assert result.stats["passes"] == 4 and stops.count("SysTick_Handler") >= 4
    assert_unharmed(result.report)


def test_an_m7_that_another_debugger_halted_is_left_so():
    board = ["--cpu", "m7", "--poke", "0xE000EDF0:0xA05F0001", "--poke", "0xE000EDFC:0x400"]
    result = sample(naps(1, "-DFAULTS_ON_WAKING", cpu="m7"), 60, board=board, status=3)
    assert "something else halted the core" in result.stderr
