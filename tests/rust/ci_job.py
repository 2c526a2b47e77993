"""Runs the Cargo job of docs/ci.md on pull requests."""

import json
from pathlib import Path

from harness import rust
from harness.ci_job import run_job
from harness.paths import FIRMWARE

MANIFEST = """
[package]
name = "app"
edition = "2024"
"""

MAIN = """
#![no_std]
#![no_main]
#![allow(non_snake_case, dead_code)]
#[path = "%s"]
mod runtime;
use core::hint::black_box;

#[inline(never)]
fn encode(turns: u32) { for turn in 0..turns { black_box(turn); } }
#[inline(never)]
fn frame() { encode(black_box(%d)); black_box(()); }
fn __cortex_m_rt_main() -> ! { loop { frame() } }
fn __cortex_m_rt_SysTick() {}
"""


def test_the_job_passes_a_faster_build_and_fails_a_slower_one(tmp_path):
    def check_out(side, turns):
        (tmp_path / side / "src/main.rs").write_text(MAIN % (FIRMWARE / "rust/runtime.rs", turns))

    flags = ["-Clink-arg=--defsym=FLIPPED_STACK=2048", *rust.library_flags("m4f")]
    flags += rust.link_flags(0)
    config = f'[build]\nrustc = "{rust.RUSTC}"\nrustflags = {json.dumps(flags)}\n'
    for side in ("base", "new"):
        for folder in ("src", ".cargo"):
            (tmp_path / side / folder).mkdir(parents=True)
        (tmp_path / side / "Cargo.toml").write_text(MANIFEST)
        (tmp_path / side / ".cargo/config.toml").write_text(config)
    check_out("base", 100)

    check_out("new", 50)
    faster = run_job("Cargo", tmp_path, [Path(rust.CARGO)])
    assert faster.status == 0 and "the total fell" in faster.summary

    check_out("new", 200)
    slower = run_job("Cargo", tmp_path, [Path(rust.CARGO)])
    assert slower.status == 1 and "encode got slower" in slower.summary
