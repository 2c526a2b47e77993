"""Runs the CMake job of docs/ci.md on pull requests. tests/rust/ci_job.py has Cargo's."""

import re

from harness.ci_job import run_job
from harness.paths import FIRMWARE, STUB

TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_COMPILER_FORCED ON)
set(CMAKE_C_FLAGS_INIT "-mthumb -mcpu=cortex-m4")
"""

PROJECT = f"""
cmake_minimum_required(VERSION 3.21)
project(app C)
add_executable(app.elf main.c {FIRMWARE}/vectors.c {STUB}/startup.c)
target_link_options(app.elf PRIVATE -nostdlib -T{FIRMWARE}/firmware.ld
                    -Wl,--defsym=FLASH_ORIGIN=0,--defsym=STACK_SIZE=2048)
"""

MAIN = """
volatile unsigned sink;
__attribute__((noipa)) void encode(unsigned turns) { while (turns--) sink++; }
__attribute__((noipa)) void report(void) { volatile char line[%(buffer)d]; line[0] = 0; }
__attribute__((noipa)) void frame(unsigned count) { encode(count == 50 ? %(late)d : 100); }
int main(void)
{
    report();
    for (unsigned count = 0;; count++) frame(count);
}
"""


def test_the_job_fails_a_late_frame_or_a_deep_stack_and_posts_both_tables(tmp_path):
    def check_out(side, late=100, buffer=100):
        (tmp_path / side / "main.c").write_text(MAIN % {"late": late, "buffer": buffer})

    for side in ("base", "new"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "arm-none-eabi.cmake").write_text(TOOLCHAIN)
        (tmp_path / side / "CMakeLists.txt").write_text(PROJECT)
        check_out(side)
    same = run_job("CMake", tmp_path)
    assert same.status == 0 and "No regression" in same.summary
    assert same.uploaded == {"base.svg", "new.svg", "diff.svg"}

    check_out("new", late=150)
    late = run_job("CMake", tmp_path)
    assert late.status == 1 and "the costliest pass rose" in late.summary
    assert re.search(r"^\|.*slower.*encode", late.summary, re.M)

    check_out("new", buffer=1800)
    deep = run_job("CMake", tmp_path)
    assert deep.status == 1 and "No regression" in deep.summary and "report" in deep.summary
