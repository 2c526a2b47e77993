"""Runs a job of docs/ci.md as a runner would, once it has its checkouts and its tools."""

import re
from pathlib import Path
from typing import NamedTuple, Sequence

import yaml

from .paths import FPPROF, ROOT
from .run import ENVIRONMENT, run


class Outcome(NamedTuple):
    status: int
    summary: str
    uploaded: set[str]


def run_job(heading: str, folder: Path, tools: Sequence[Path] = ()) -> Outcome:
    """`folder` holds `base` and `new`. The folders of `tools` come first in PATH."""
    page = (ROOT / "docs/ci.md").read_text()
    (workflow,) = re.findall(rf"^## {heading}\n.*?```yaml\n(.*?)```", page, re.S | re.M)
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    summary = folder / "summary"
    summary.write_text("")
    path = [*(str(tool.parent) for tool in (FPPROF, *tools)), ENVIRONMENT["PATH"]]
    environment = {**ENVIRONMENT, **{name: str(value) for name, value in job["env"].items()}}
    environment |= {"GITHUB_STEP_SUMMARY": str(summary), "PATH": ":".join(path)}

    install, *scripts, gate = [step["run"] for step in job["steps"] if "run" in step]
    assert "apt-get" in install
    for script in scripts:
        run(["sh", "-ec", script], cwd=folder, env=environment)
    status = run(["sh", "-ec", gate], None, cwd=folder, env=environment).returncode
    uploaded = {file.name for file in folder.glob(job["steps"][-1]["with"]["path"])}
    return Outcome(status, summary.read_text(), uploaded)
