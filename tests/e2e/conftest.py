import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("browser", "clients", "harness", "limits", "openapi", "openapi_tour",
                               "opensandbox", "platforms", "rigs", "workspaces")

from browser import Browser, Tab  # noqa: E402
from harness import BACKEND, ROOT, Daemon, sandlot, skip_unless  # noqa: E402
from opensandbox import OpenSandbox, OpenSandboxSdk  # noqa: E402
from platforms import AwsSdk  # noqa: E402
from workspaces import DISK, OTHER_IMAGE, Workspace  # noqa: E402
from world import World, own_network  # noqa: E402


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """With every setting at its default, if the host has loop devices."""
    with Daemon(tmp_path_factory.mktemp("default"), workspaces_disk=DISK) as started:
        yield started


@pytest.fixture(scope="session")
def cold(tmp_path_factory, request):
    if BACKEND == "lambda":  # Which has no other path.
        yield request.getfixturevalue("daemon")
        return
    with Daemon(tmp_path_factory.mktemp("cold"), runs_fork="false") as started:
        yield started


@pytest.fixture(scope="session")
def node24(tmp_path_factory):
    node = ROOT / "build/node24"
    skip_unless((node / "bin/node").exists(), "no Node 24 in build/node24 (it needs micromamba)")
    with Daemon(tmp_path_factory.mktemp("node24"), image_node=node) as started:
        yield started


@pytest.fixture(scope="module")
def sdk():
    """It stays in the network where it starts, which may be a module's own."""
    with AwsSdk() as started:
        yield started


@pytest.fixture
def client(daemon):
    """The default daemon, for a project that has nothing yet."""
    return daemon.project()


@pytest.fixture(scope="session")
def opensandbox_sdk():
    with OpenSandboxSdk() as started:
        yield started


@pytest.fixture
def server(opensandbox_sdk, client):
    return OpenSandbox(opensandbox_sdk, client)


@pytest.fixture
def sandbox(server):
    with server.create() as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def tab(browser, client):
    with Tab(browser, client) as opened:
        yield opened


@pytest.fixture(params=["daemon", "cold"])
def any_python(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["daemon", "cold", "node24"])
def any_node(request):
    return request.getfixturevalue(request.param)


@contextlib.contextmanager
def image_directory(*more_names):
    """With the default image, and copies of it that each have a directory of their own name."""
    default = Path(sandlot("image", "build").stdout.strip())
    with tempfile.TemporaryDirectory(dir=default.parents[1]) as directory:
        for name in default.name, *more_names:
            subprocess.run(["cp", "-a", "--link", default, f"{directory}/{name}"], check=True)
        for name in more_names:
            Path(directory, name, name).mkdir()
        yield {"image_directory": directory}


@pytest.fixture
def images():
    """The setting for an image directory of the test's own."""
    with image_directory() as setting:
        yield setting


@pytest.fixture(scope="session")
def directory_of_two_images():
    with image_directory(OTHER_IMAGE) as setting:
        yield setting


@pytest.fixture
def two_images(directory_of_two_images):
    """Tests share the directory, so each leaves it as it was."""
    directory = Path(directory_of_two_images["image_directory"])
    before = set(directory.iterdir())
    yield directory_of_two_images
    for name in directory.glob("name-*"):
        name.unlink()
    assert set(directory.iterdir()) == before


@pytest.fixture
def start_daemon(tmp_path):
    """For a test that needs its own settings, or harms its daemon."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **settings: stack.enter_context(Daemon(tmp_path, *args, **settings))


@pytest.fixture
def workspace(daemon):
    with Workspace(daemon) as made:
        yield made


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    skip_unless(os.geteuid() == 0, "making a network namespace needs root")
    with own_network(), contextlib.ExitStack() as stack:
        yield World(tmp_path_factory.mktemp("world"), stack)
