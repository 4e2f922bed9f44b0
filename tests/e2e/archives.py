"""Small tar and OCI archives."""

import gzip
import hashlib
import io
import json
import tarfile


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
