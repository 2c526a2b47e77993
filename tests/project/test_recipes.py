"""The recipes work as the page gives them. tests/rust/recipe.py has Cargo's."""

import shlex
import shutil

import pytest
from harness import recipes
from harness.board import Board
from harness.chips import build_for_chip
from harness.paths import FIRMWARE, STUB
from harness.run import run

PROJECT = f"""
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_COMPILER_FORCED ON)
set(CMAKE_C_FLAGS "-mthumb -mcpu=cortex-m4 -O2 -g -I{STUB}")
project(app C)
add_executable(app {FIRMWARE}/shallow.c {FIRMWARE}/vectors.c {STUB}/startup.c)
target_link_options(app PRIVATE -nostartfiles -T{FIRMWARE}/firmware.ld)
"""


def test_the_cmake_target_flashes_and_then_profiles(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    target, command = recipes.blocks("CMake")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    recipes.append_files(folder, [target])
    run(["cmake", "-B", "build"], cwd=folder)
    run(["cmake", "--build", "build"], cwd=folder)
    with Board(folder / "build/app", "--chip", "stm32f4") as board:
        environment = recipes.with_stand_in(tmp_path, board.environment, "openocd")
        board.run(shlex.split(command), cwd=folder, env=environment)
    assert f"|program {{{folder}/build/app}} verify" in (tmp_path / "flashed").read_text()
    assert "main" in (folder / "build/app.svg").read_text()


@pytest.mark.long
def test_openocd_as_started_for_another_computer_serves_a_profile(tmp_path):
    server, client = map(shlex.split, recipes.blocks("From Windows or macOS"))
    elf = shutil.copy(build_for_chip("shallow.c", "rp2040"), tmp_path / "app.elf")
    commands = [f"source [find {value}]" if option == "-f" else value
                for option, value in zip(server[1::2], server[2::2])]
    with Board(elf, "--chip", "rp2040") as board:
        board.adapter = []
        with board.openocd(commands, gdb=True) as openocd:
            arguments = [openocd.port if word == "6666" else word for word in client[1:]]
            board.fpprof(*arguments, "--samples", 20, cwd=tmp_path)
    assert "main" in (tmp_path / "app.svg").read_text()
