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
    return [int(n) for n in re.findall(r"^(\d+) passed, \d+ deselected in", done.stdout, re.M)]
