"""Runs the QEMU job of docs/ci.md as a runner would, on a project with a slower pull request."""

import re
from xml.etree import ElementTree

import yaml
from harness.paths import FPPROF, ROOT
from harness.remote import qemu_firmware
from harness.run import ENVIRONMENT, run


def test_the_qemu_job_fails_a_slower_build_and_leaves_its_summary_and_graphs(tmp_path):
    workflow = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.S)[1]
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    builds = {"base": qemu_firmware("passes.c"), "new": qemu_firmware("passes.c", "ENCODE=30000")}
    for side, elf in builds.items():
        (tmp_path / side).mkdir()
        (tmp_path / side / "Makefile").write_text(f"all:\n\tinstall -D {elf} {job['env']['ELF']}\n")
    environment = {
        **ENVIRONMENT,
        **job["env"],
        "SAMPLES": "200",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "PATH": f"{FPPROF.parent}:{ENVIRONMENT['PATH']}",
    }

    scripts = [step["run"] for step in job["steps"] if "run" in step]
    assert "apt-get" in scripts[0]
    where = {"cwd": tmp_path, "env": environment}
    results = [run(["sh", "-ec", script], None, **where) for script in scripts[1:]]

    assert [result.returncode for result in results] == [0, 1]
    assert re.search(r"^\|.*regression.*encode", (tmp_path / "summary").read_text(), re.M)
    patterns = job["steps"][-1]["with"]["path"].split()
    uploaded = {path.name for pattern in patterns for path in tmp_path.glob(pattern)}
    assert uploaded == {"base.fpprof", "new.fpprof", "base.svg", "new.svg", "diff.svg"}
    assert "encode" in "".join(ElementTree.parse(tmp_path / "diff.svg").getroot().itertext())
