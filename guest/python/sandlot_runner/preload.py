"""What each fork server loads beforehand, and what must then be renewed in each sandbox."""

import importlib
import io
import os
import sys

# A fork costs in proportion to the server's size, so the plain one is kept small.
PLAIN = "base64 collections datetime functools itertools math re time __future__"
STANDARD = """copy csv dataclasses decimal hashlib hmac random secrets statistics string textwrap
traceback typing urllib.parse uuid zoneinfo _strptime"""
LIBRARIES = """asyncio concurrent.futures.thread httpx jinja2 logging multiprocessing.pool pathlib
PIL.Image requests subprocess tempfile yaml"""
DATA = "numpy numpy.random pandas openpyxl"

TEMPLATE = "{% for row in rows %}{{ loop.index }}. {{ row.name | upper }}{% endfor %}"

FONT_LIST = "/var/cache/matplotlib"

MODULES = {
    "python": [PLAIN],
    "python-std": [PLAIN, STANDARD],
    "python-jinja": [PLAIN, "jinja2 jinja2.sandbox"],
    "python-libs": [PLAIN, STANDARD, LIBRARIES],
    "python-data": [PLAIN, STANDARD, DATA],
    "python-plot": [PLAIN, STANDARD, DATA, "matplotlib.pyplot"],
}


def load(runtime: str) -> None:
    for name in " ".join(MODULES[runtime]).split():
        try:
            importlib.import_module(name)
        except ImportError:
            pass  # An operator's own image may lack it.
    # The first chart imports the drawing back end.
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.bar(["a", "b"], [1, 2])
        pyplot.savefig(io.BytesIO())
        pyplot.close()


def rehearse() -> None:
    if pandas := sys.modules.get("pandas"):
        frame = pandas.DataFrame([{"key": "a", "value": 1}, {"key": "b", "value": 2}])
        frame.groupby("key")["value"].sum().to_dict()
    # The first template compiles its lexer.
    if sandbox := sys.modules.get("jinja2.sandbox"):
        sys.modules["jinja2"].Template(TEMPLATE).render(rows=[{"name": "a"}])
        sandbox.SandboxedEnvironment().from_string(TEMPLATE).render(rows=[{"name": "a"}])


def reseed() -> None:
    """`random` looks after itself; OpenSSL and numpy's global generator do not."""
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32.0)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(memoryview(os.urandom(32)).cast("I").tolist())


class _FontListFinder:
    """matplotlib insists on a writable cache, and takes seconds to fill an empty one."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "matplotlib.font_manager" and os.path.isdir(FONT_LIST):
            shutil = importlib.import_module("shutil")
            cache = sys.modules["matplotlib"].get_cachedir()
            shutil.copytree(FONT_LIST, cache, dirs_exist_ok=True)


def watch_for_matplotlib() -> None:
    sys.meta_path.insert(0, _FontListFinder)
