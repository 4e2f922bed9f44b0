"""Keeps a sandbox from writing to the server's objects, since each write copies a page."""

import gc
from types import CodeType

from . import shim


def freeze() -> None:
    gc.collect()
    _stop_counting_references()
    gc.freeze()


def _stop_counting_references() -> None:
    frontier: list[object] = gc.get_objects()
    while fresh := shim.make_immortal(frontier):
        frontier = gc.get_referents(*fresh)
        # The collector does not look inside code objects, or at keys that are strings.
        for item in fresh:
            if type(item) is CodeType:
                frontier += item.co_consts, item.co_names
            elif type(item) is dict:
                frontier += item
