"""The Python package as a user installs it, and its two clients behind one blocking face."""

import asyncio
import importlib
import inspect
import sys

import pytest

from clients import install, succeed


@pytest.fixture(scope="session")
def python_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("python")
    venv = directory / "project/venv"
    succeed(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv,
            cwd=directory)
    # Debian's setuptools builds the wheel. To pip, this 0 means "no isolation".
    return install("Python", directory, PATH=f"{venv}/bin:/usr/bin:/bin", PIP_NO_INDEX="1",
                   PIP_NO_BUILD_ISOLATION="0", PIP_NO_CACHE_DIR="1")


@pytest.fixture(scope="session")
def package(python_project):
    (installed,) = python_project.glob("venv/lib/*/site-packages")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(installed)
        return importlib.import_module("sandlot")


class Awaited:
    """Awaits whatever a part of the asynchronous client returns."""

    def __init__(self, part, loop):
        self._part, self._loop = part, loop

    def __getattr__(self, name):
        return self._face(getattr(self._part, name))

    def _face(self, value):
        if inspect.ismethod(value):
            return lambda *arguments, **options: self._face(value(*arguments, **options))
        if inspect.iscoroutine(value):
            return self._face(self._loop.run_until_complete(value))
        if inspect.isasyncgen(value):
            return self._items(value)
        return Awaited(value, self._loop) if type(value).__name__.startswith("Async") else value

    def _items(self, items):
        try:
            while (item := self._loop.run_until_complete(anext(items, None))) is not None:
                yield item
        finally:
            self._loop.run_until_complete(items.aclose())


@pytest.fixture(params=["blocking", "async"])
def connect(package, request):
    loop, opened = asyncio.new_event_loop(), []

    def connect(*arguments, **options):
        opened.append(package.Sandlot(*arguments, **options) if request.param == "blocking"
                      else Awaited(package.AsyncSandlot(*arguments, **options), loop))
        return opened[-1]

    yield connect
    for each in opened:
        each.close()
    loop.close()
