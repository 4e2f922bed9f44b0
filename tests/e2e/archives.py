"""Small tar, zip and OCI archives."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile


def tar(*entries):
    """Each entry is a name with its bytes, or with a type and a link's target."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
            else:
                (entry.type, entry.linkname), content = content, b""
            writer.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def oci(*layers, architecture="amd64"):
    blobs = {}

    def add(content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        blobs[f"blobs/sha256/{hashlib.sha256(content).hexdigest()}"] = content
        return {"digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "size": len(content)}

    digests = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]
    config = add({"os": "linux", "architecture": architecture, "rootfs": {"diff_ids": digests}})
    manifest = add({"config": config, "layers": [add(gzip.compress(layer, 0)) for layer in layers]})
    platforms = [manifest | {"platform": {"architecture": name}} for name in ("s390x", "amd64")]
    index = json.dumps({"manifests": [add({"manifests": platforms})]}).encode()
    return tar(("index.json", index), *blobs.items())


class RawName(zipfile.ZipInfo):
    """A name in some other encoding than UTF-8, or in UTF-8 without the flag that says so."""

    def __init__(self, name):
        super().__init__(name.decode("cp437"))

    def _encodeFilenameFlags(self):
        return self.filename.encode("cp437"), self.flag_bits


def zipped(files, encoding=None, compression=zipfile.ZIP_DEFLATED):
    """Each value is a file's content, or a pair of a mode and that."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in files.items():
            entry = RawName(name.encode(encoding)) if encoding else zipfile.ZipInfo(name)
            if isinstance(content, tuple):
                entry.external_attr, content = content[0] << 16, content[1]
            else:
                entry.create_system = 0  # MS-DOS, as Windows writes it.
            writer.writestr(entry, content, compression, compresslevel=1)
    return archive.getvalue()


def zstd(content, *options):
    return subprocess.run(["zstd", *options], input=content, capture_output=True, check=True).stdout
