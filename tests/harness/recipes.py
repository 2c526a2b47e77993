"""The text of docs/recipes.md, and a place to follow it."""

import os
import re
import shlex
from pathlib import Path

from .paths import FPPROF, ROOT

# The page's runs would show no more than these samples do.
SHORT_RUN = f'exec {shlex.quote(str(FPPROF))} "$@" --samples 20 --rate max'


def blocks(heading: str) -> list[str]:
    """The code under that heading."""
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def append_files(folder: Path, files: list[str]) -> None:
    """Each starts with its name, in a comment."""
    for text in files:
        with (folder / text.split()[1]).open("a") as file:
            file.write(text)


def with_stand_in(folder: Path, environment: dict[str, str], flasher: str) -> dict[str, str]:
    """An environment with fpprof, and a `flasher` that adds its arguments to folder/flashed."""
    scripts = {"fpprof": SHORT_RUN, flasher: f"printf '%s|' \"$@\" >>'{folder}/flashed'"}
    (folder / "bin").mkdir()
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return {**environment, "PATH": f"{folder / 'bin'}{os.pathsep}{environment['PATH']}"}
