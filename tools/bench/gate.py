"""The gate's error rates, from more trials than its unit tests make."""

import subprocess
import sys

from harness.paths import BUILD

if __name__ == "__main__":
    programs = ("gate_trials", "gate_changes")
    sys.exit(any([subprocess.run([BUILD / name]).returncode for name in programs]))
