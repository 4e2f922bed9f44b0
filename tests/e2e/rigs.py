"""Runs tests again within the throw-away machines and engines of tests/rigs."""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, environment, sandlot, skip_unless

RIGS = ROOT / "tests/rigs"


def passes(*command, **settings):
    """Returns how many tests each pytest within the rig passed."""
    skip_unless(os.geteuid() == 0, "the rigs need root")
    images = Path(sandlot("image", "build").stdout.strip()).parent
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env=environment(image_directory=images, **settings), text=True,
                          timeout=1500)
    print(done.stdout)
    assert done.returncode == 0
    summaries = re.findall(r"^(\d+) passed(?:, \d+ deselected)? in", done.stdout, re.M)
    return [int(count) for count in summaries]


def passes_in_rig(*command, **settings):
    skip_unless(Path("/sys/fs/cgroup/memory/tasks").exists(), "these rigs need cgroup v1")
    return passes(*command, **settings)
