"""`diff` on counts of async tasks, on an executor of our own that has the shape of embassy's."""

from harness import rust
from harness.counts import count
from harness.run import fpprof


def test_a_speed_up_passes_and_a_slow_down_fails_and_is_named(tmp_path):
    crates = ["embassy_executor", "embassy_sync"]
    for name in ("base", "faster", "slower"):
        elf = rust.build("m4f", ["-O", f"--cfg={name}"], 0, "tasks.rs", crates)
        turns = ["--from=tasks::red", "--until=tasks::red", "--passes=20"]
        count(elf, *turns, "--save", tmp_path / name)
    assert "+0 (+0.0%)" in fpprof("diff", tmp_path / "base", tmp_path / "base").stdout
    assert "the total fell" in fpprof("diff", tmp_path / "base", tmp_path / "faster").stdout
    headline = fpprof("diff", tmp_path / "base", tmp_path / "slower", status=1).stderr
    assert "dsp got slower" in headline
