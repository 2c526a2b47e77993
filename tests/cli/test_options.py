"""The options of `sample`: what they accept, and what they say of the rest."""

import json

import pytest
from harness import firmware
from harness.board import Board
from harness.run import fpprof

MACHINE = "mps2-an385"


@pytest.fixture(scope="module")
def elf():
    return firmware.build_for_qemu("shallow.c", MACHINE)


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--duration 0", "--duration cannot be '0'"),
        ("--duration -1s", "--duration cannot be '-1s'"),
        ("--duration nan", "--duration cannot be 'nan'"),
        ("--duration 1,5s", "--duration cannot be '1,5s'"),
        ("--samples 0", "--samples cannot be '0'"),
        ("--samples 1e3", "--samples cannot be '1e3'"),
        ("--rate 0", "--rate cannot be '0'"),
        ("--rate inf", "--rate cannot be 'inf'"),
        ("--speed 4MHz", "--speed cannot be '4MHz'"),
        ("--core first", "--core cannot be 'first'"),
        ("--mode none", "--mode cannot be 'none'"),
        ("--openocd 70000", "--openocd"),
        ("--probe 1234 --openocd 1", "--probe and --openocd each choose a target"),
        (f"--qemu {MACHINE} --speed 100", "--speed is for a probe"),
        (f"--qemu {MACHINE} --core all", "--core all needs a probe"),
        (f"--qemu {MACHINE} --mode pc", "--mode pc needs a probe"),
        ("--qemu-arg=-S", "--qemu-arg is for --qemu"),
        ("--seed 1", "--seed is for --qemu"),
        ("app.elf", "unexpected argument 'app.elf'\nhint: write --elf app.elf"),
        ("app.svg", "unexpected argument 'app.svg'\nhint: for example"),
    ],
)
def test_wrong_usage_is_refused_before_the_probe_is_touched(elf, options, cause):
    with Board(elf) as board:
        result = board.fpprof("sample", "--elf", elf, *options.split(), status=2)
    assert cause in result.stderr and "hint:" in result.stderr
    assert board.report["packets"] == 0


@pytest.mark.parametrize(
    "options, samples",
    [
        ("--duration 50ms --rate 200", 10),
        ("--duration 0.05 --rate 0.4kHz", 20),
        ("--duration 0.001m --rate 500Hz", 30),
        ("--duration inf --samples 7", 7),
        ("--duration 1s --samples 7 --rate 1000", 7),
    ],
)
def test_the_limits_set_the_number_of_samples(elf, tmp_path, options, samples):
    stats = tmp_path / "stats.json"
    fpprof("sample", "--elf", elf, "--qemu", MACHINE, "--stats", stats, *options.split())
    assert json.loads(stats.read_text())["samples"] == samples


def test_a_seed_repeats_a_run_on_qemu_exactly():
    options = ["--elf", firmware.build_for_qemu("varied.c", MACHINE), "--qemu", MACHINE]
    first, again, other = (
        fpprof("sample", *options, "--samples", 60, "--seed", seed).stdout for seed in (1, 1, 2)
    )
    assert first == again != other
