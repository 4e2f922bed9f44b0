"""Where a sandbox's own files are. With basic isolation that is not /sandbox, which the daemon and
the fork server both take it for."""

import os
import sys

USUAL = "/sandbox"

root = USUAL


def settle() -> None:
    """Call in a new sandbox, before the code can have left its working directory."""
    global root
    root = os.path.dirname(os.getcwd())
    if root == USUAL:
        return
    sys.path = list(map(here, sys.path))
    sys.argv = [source()]
    os.environ.update(HOME=f"{root}/home")
    use_for_temporary_files(f"{root}/tmp")


def use_for_temporary_files(directory: str) -> None:
    os.environ["TMPDIR"] = directory
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None


def source() -> str:
    """A real file of a real module, which tracebacks, `inspect` and `pickle` all look for."""
    return f"{root}/code/main.py"


def here(path: str) -> str:
    return root + path[len(USUAL):] if path.startswith(f"{USUAL}/") else path


def as_usual(path: str) -> str:
    return USUAL + path[len(root):] if path.startswith(f"{root}/") else path
