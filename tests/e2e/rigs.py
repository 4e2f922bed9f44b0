"""Runs tests again within the throw-away machines and engines of tests/rigs."""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, environment, sandlot, skip_unless

RIGS = ROOT / "tests/rigs"
IS_WHOLE_MATRIX = bool(os.environ.get("TEST_MATRIX"))


def share(modules, expression=""):
    """Arguments for pytest that pick those tests, or all that are marked `jail` in the whole
    matrix. Files are named either way, since collecting the others is slow in some rigs."""
    if IS_WHOLE_MATRIX:
        return [str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("tests/e2e/test_*.py"))
                if "mark.jail" in path.read_text()]
    return ["-k", expression, *(f"tests/e2e/test_{name}.py" for name in modules.split())]


def passes(*command, **settings):
    """Returns how many tests each pytest within the rig passed."""
    skip_unless(os.geteuid() == 0, "the rigs need root")
    images = Path(sandlot("image", "build").stdout.strip()).parent
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env=environment(image_directory=images, **settings), text=True,
                          timeout=7200 if IS_WHOLE_MATRIX else 1500)
    print(done.stdout)
    assert done.returncode == 0
    summaries = re.findall(r"^(\d+) passed(?:, \d+ deselected)? in", done.stdout, re.M)
    return [int(count) for count in summaries]


def passes_in_rig(*command, **settings):
    skip_unless(Path("/sys/fs/cgroup/memory/tasks").exists(), "these rigs need cgroup v1")
    return passes(*command, **settings)
