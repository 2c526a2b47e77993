"""The Cargo recipe works as the page gives it, beside a runner of the usual kind."""

import json
import shlex

from harness import recipes, rust
from harness.board import Board
from harness.paths import FIRMWARE
from harness.run import run

MANIFEST = f"""
[package]
name = "app"
edition = "2024"
[[bin]]
name = "app"
path = "{FIRMWARE}/rust/app.rs"
[profile.release]
debug = 2
"""

CONFIG = """
[build]
target = "thumbv7em-none-eabihf"
rustc = "%s"
[target.'cfg(all(target_arch = "arm", target_os = "none"))']
runner = "probe-rs run --chip STM32F411RETx"
rustflags = %s
"""


def test_the_runner_flashes_and_then_profiles(tmp_path):
    *files, command = recipes.blocks("Cargo")
    (tmp_path / ".cargo").mkdir()
    (tmp_path / "Cargo.toml").write_text(MANIFEST)
    flags = [*rust.library_flags("m4f"), *rust.link_flags(0x08000000)]
    (tmp_path / ".cargo/config.toml").write_text(CONFIG % (rust.RUSTC, json.dumps(flags)))
    recipes.append_files(tmp_path, files)
    run([rust.CARGO, "build", "--release"], cwd=tmp_path)
    elf = "target/thumbv7em-none-eabihf/release/app"
    with Board(tmp_path / elf, "--chip", "stm32f4") as board:
        environment = recipes.with_stand_in(tmp_path, board.environment, "probe-rs")
        board.run([rust.CARGO, *shlex.split(command)[1:]], cwd=tmp_path, env=environment)
    chip = "--chip|STM32F411RETx"
    assert (tmp_path / "flashed").read_text() == f"download|{chip}|{elf}|reset|{chip}|"
    assert "__cortex_m_rt_main" in (tmp_path / "app.svg").read_text()
