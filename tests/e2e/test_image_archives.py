import gzip
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from archives import oci, tar
from harness import ROOT, answer, assert_refused, outputs, sandlot, skip_unless


@pytest.fixture
def bring(tmp_path):
    def run(content):
        (tmp_path / "my image.tar.gz").write_bytes(content)
        return sandlot("image", "import", tmp_path / "my image.tar.gz",
                       image_directory=tmp_path / "images")

    return run


def files_of(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in Path(root).rglob("*")
            if path.is_file() and not path.is_symlink() and path.parent.name != "etc"}


def test_a_daemon_lists_an_image_that_was_imported_while_it_serves(start_daemon, images, tmp_path):
    daemon = start_daemon(**images)
    (tmp_path / "tiny.tar").write_bytes(oci(tar(("a", b"1"))))
    path = Path(sandlot("image", "import", tmp_path / "tiny.tar", **images).stdout.strip())
    served = daemon.ok("GET", "/v1/runtimes")["image"]["id"]

    def listed(daemon):
        found = daemon.ok("GET", "/v1/images")["images"]
        return [(image["id"], image["names"], image["served"]) for image in found]

    assert listed(daemon) == [(served, [], True), (path.name, ["tiny"], False)]
    daemon.stop()
    assert listed(start_daemon(workspaces_enabled="false", **images)) == [(served, [], True)]


def test_layers_apply_in_order_and_stay_inside_the_image(bring, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("host")
    done = bring(gzip.compress(oci(
        tar(("a/gone", b"1"), ("a/名", b"2"), ("b/old", b"3"), ("b/deep/old", b"4"), ("c/d", b"5"),
            (f"{outside}/kept", b"6"), ("out", (tarfile.SYMTYPE, str(outside))),
            ("up", (tarfile.SYMTYPE, "../../..")), ("tmp", (tarfile.SYMTYPE, str(outside))),
            ("null", (tarfile.CHRTYPE, ""))),
        tar(("a/.wh.gone", b""), ("b/deep/new", b"7"), ("b/.wh..wh..opq", b""), ("c", b"8"),
            ("twin", (tarfile.LNKTYPE, "a/名")), ("../../escape", b"9"), ("up/climb", b"10")),
    )))
    root = Path(done.stdout.strip())
    assert 'image.name = "my-image"' in done.stderr and not (root / "null").exists()
    found = files_of(root)
    assert {name: found[name] for name in found if not name.endswith("kept")} == {
        "a/名": b"2", "twin": b"2", "b/deep/new": b"7", "c": b"8", "escape": b"9", "climb": b"10"}
    assert files_of(outside) == {"kept": b"host"} and not (root / "tmp").is_symlink()

    through = bring(oci(tar(("x/out/kept", b""), ("out", (tarfile.SYMTYPE, str(outside)))),
                        tar(("out/.wh.kept", b""), ("out/planted", b""))))
    assert through.returncode == 2 and files_of(outside) == {"kept": b"host"}

    def images(*arguments):
        return sandlot("image", *arguments, image_directory=tmp_path / "images").stdout

    assert [root.name, "my-image"] == images("list").splitlines()[1].split()[:2]
    assert images("prune") == "" and images("prune", "--all") == f"removed {root.name}\n"
    assert list((tmp_path / "images").iterdir()) == []


GOOD = oci(tar(("a", b"payload" * 1000)))


@pytest.mark.parametrize("content, cause", [
    (b"plain text" * 100, "not a whole tar archive"), (GOOD[:6000], "not a whole tar archive"),
    (tar(("bin/sh", b"")), "not `docker export`"),
    (GOOD.replace(b"payload", b"PAYLOAD", 1), "does not match its digest"),
    (oci(tar(), architecture="riscv64"), "it is for linux/riscv64"),
    (oci(tar(("a/.wh...", b""))), "bad whiteout"),
    (oci(tar(("a/" * 3000 + "b", b""))), "/a" * 3000 + ": File name too long"),
    (tar(("manifest.json", b"[{}, {}]")), "holds 2 images"),
], ids=lambda value: value[-30:] if isinstance(value, str) else "")
def test_a_bad_archive_is_refused_and_leaves_nothing(bring, tmp_path, content, cause):
    done = bring(content)
    assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert list((tmp_path / "images").iterdir()) == []


@pytest.fixture
def small_image(tmp_path):
    """The setting for a directory whose image "small" has little but Python, and moves quickly."""
    skip_unless(os.geteuid() == 0 and Path("/sys/fs/cgroup/memory/tasks").exists(),
                "the Docker rig needs root and cgroup v1")
    default = sandlot("image", "build").stdout.strip()
    layer = subprocess.check_output(["chroot", default, "sh", "-c", """
        programs=$(echo /usr/bin/dash /usr/bin/env /usr/bin/rm /usr/bin/python3.*[0-9])
        libraries=$(ldd $programs /usr/lib/python3.*/lib-dynload/* 2>&1 | grep -o ' /lib[^ ]*')
        tar -ch /etc/passwd /bin/sh /usr/bin/python3 /usr/lib/python3.* $programs /lib64/* \\
          $(echo "$libraries" | sort -u) --hard-dereference"""])
    (tmp_path / "small.tar").write_bytes(oci(layer))
    settings = {"image_directory": tmp_path / "images"}
    assert sandlot("image", "import", tmp_path / "small.tar", **settings).returncode == 0
    return settings


def test_an_image_goes_to_docker_and_comes_back_changed(small_image, start_daemon, tmp_path):
    exported = sandlot("image", "export", tmp_path / "out.tar", image_name="small", **small_image)
    assert exported.returncode == 0 and "Writing the image" in exported.stderr
    assert sandlot("image", "import", tmp_path / "out.tar", **small_image).returncode == 0
    subprocess.run([ROOT / "tests/rigs/with-docker", "bash", "-euc", """
        image=$(docker load -qi "$0/out.tar" | sed 's/.*: //; q') && rm "$0/out.tar"
        docker run --name mine --network none "$image" \\
          /bin/sh -c 'rm /usr/bin/dash && python3 -c "print(6 * 7)" >/answer'
        docker commit mine mine && docker save mine >"$0/mine.tar"
    """, tmp_path], check=True)
    imported = sandlot("image", "import", tmp_path / "mine.tar", **small_image)
    (tmp_path / "mine.tar").unlink()
    assert "layer 3 of 3" in imported.stderr and imported.returncode == 0

    daemon = start_daemon(image_name="mine", **small_image)
    code = "import glob\ndef run(): return {'n': [*open('/answer'), *glob.glob('/usr/bin/da*')]}"
    assert outputs(daemon.python(code)) == {"n": ["42\n"]}
    assert_refused(answer(daemon.start("javascript", "")), 400, "unsupported", "javascript")
    assert [r["language"] for r in daemon.ok("GET", "/v1/runtimes")["runtimes"]] == ["python"]
