"""Tiny pip, npm and apt packages, and a mirror that serves them."""

import contextlib
import functools
import hashlib
import http.server
import io
import json
import subprocess
import tarfile
import threading
import zipfile


def make_wheel(folder, word):
    info = "greeter-1.0.dist-info"
    with zipfile.ZipFile(folder / "greeter-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeter.py", f"WORD = {word!r}")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def make_tarball(folder, word):
    files = {"package.json": json.dumps({"name": "@acme/shout", "version": "2.0.0"}),
             "index.js": f"module.exports = {word!r}"}
    with tarfile.open(folder / "shout.tgz", "w:gz") as tarball:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tarball.addfile(entry, io.BytesIO(text.encode()))


def make_deb(folder, word, script):
    tree = folder.parent / "deb"
    control = "Package: probe\nVersion: 3\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    for name, text in {"DEBIAN/control": control, "usr/share/probe/word": word,
                       "DEBIAN/postinst": script}.items():
        (tree / name).parent.mkdir(0o755, True, True)
        (tree / name).write_text(text)
        (tree / name).chmod(0o755)
    subprocess.run(["dpkg-deb", "--root-owner-group", "--build", tree, folder / "probe.deb"],
                   check=True, capture_output=True)


def add_apt_repository(folder):
    make_deb(folder, "c", "#!/bin/sh\nuseradd --system probe\n")
    deb = (folder / "probe.deb").read_bytes()
    entry = (folder.parent / "deb/DEBIAN/control").read_text() + \
        f"Filename: ../probe.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n"
    for name, suite in ("apt", "trixie"), ("apt-security", "trixie-security"):
        (lists := folder / f"{name}/dists/{suite}/main/binary-all").mkdir(parents=True)
        (lists / "Packages").write_text(entry)
        (lists.parents[1] / "Release").write_text(
            f"Codename: {suite}\nComponents: main\nDate: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n"
            f" {hashlib.sha256(entry.encode()).hexdigest()} {len(entry)} main/binary-all/Packages\n"
            f" {hashlib.sha256().hexdigest()} 0 main/binary-amd64/Packages\n")


@contextlib.contextmanager
def mirror(folder, address):
    """Serves `folder`, with /pip, /npm and /apt added, and yields its URL."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer((address, 0), handler) as server:
        url = f"http://{address}:{server.server_port}"
        for path in "pip/greeter", "npm/@acme":
            (folder / path).mkdir(parents=True)
        make_wheel(folder / "pip/greeter", "a"), make_tarball(folder, "b")
        add_apt_repository(folder)
        shasum = hashlib.sha1((folder / "shout.tgz").read_bytes()).hexdigest()
        release = {"name": "@acme/shout", "version": "2.0.0",
                   "dist": {"tarball": f"{url}/shout.tgz", "shasum": shasum}}
        (folder / "npm/@acme/shout").write_text(json.dumps(
            {"dist-tags": {"latest": "2.0.0"}, "versions": {"2.0.0": release}}))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
