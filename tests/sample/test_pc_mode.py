"""`--mode pc`: DWT_PCSR in bursts, with no halt."""

import pytest
from harness.board import assert_share, assert_unharmed, sample
from harness.chips import build_for_chip
from harness.firmware import build
from harness.run import share


@pytest.mark.parametrize("via, samples", [("usb", 4000), ("openocd", 600)])
def test_leaves_get_their_true_shares_without_a_halt(via, samples):
    result = sample(build("shallow.c"), samples, "--mode", "pc", via=via)
    core = result.report["cores"][0]
    assert result.stacks.total() == samples
    assert result.report["halts"] == []
    for leaf in ("checksum", "scramble"):
        true_share = core["functions"][leaf]["instructions"] / core["cycles"]
        # The samples of a burst are too close together to count as independent.
        assert_share(share(result.stacks, leaf), true_share, samples // 4)


def test_a_round_trip_brings_at_least_sixty_samples():
    short, long = (sample(build("shallow.c"), count, "--mode", "pc") for count in (1000, 7000))
    # The crash monitor looks at the core ten times a second, however fast the host is.
    looks = 10 * (long.stats["seconds"] - short.stats["seconds"])
    assert 6000 / (long.report["waits"] - short.report["waits"] - 2 * looks) >= 60
    assert_unharmed(long.report)


def test_both_cores_of_a_multidrop_chip_are_sampled():
    elf = build_for_chip("two_cores.c", "rp2040")
    result = sample(elf, 1000, "--mode", "pc", "--core", "all", board=["--chip", "rp2040"])
    assert {("[core 0]", "spin"), ("[core 1]", "spin")} <= set(result.stacks)
    assert result.report["halts"] == []
    assert_unharmed(result.report)


def test_a_core_without_the_register_gets_a_way_out():
    result = sample(build("shallow.c"), 100, "--mode", "pc", board=["--no-pcsr"], status=3)
    assert "no DWT_PCSR" in result.stderr and "--mode halt" in result.stderr
    assert_unharmed(result.report)


@pytest.mark.parametrize("kind", ["stall", "fault", "parity", "lost-link", "short-reply", "reset",
                                  "power-cycle"])
def test_faults_invent_no_samples(kind):
    board = [word for at in range(400, 3000, 397) for word in ("--fault", f"{kind}@0+{at}")]
    result = sample(build("shallow.c"), 3000, "--mode", "pc", board=board)
    assert result.report["faults_injected"] == len(board) // 2
    assert result.stacks.total() == 3000
    assert {name for name, in result.stacks} <= set(result.report["cores"][0]["functions"])
    assert_unharmed(result.report)


def test_a_lock_up_is_noticed():
    board = ["--fault", "lockup@0+1000"]
    result = sample(build("shallow.c"), 5000, "--mode", "pc", board=board, status=3)
    assert "locked up" in result.stderr
    assert result.stacks.total() > 0 and share(result.stacks, "[unknown]") == 0
