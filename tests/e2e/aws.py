"""What stands in for AWS: a daemon's Lambda door, behind a proxy that fails on request."""

import base64
import contextlib
import io
import json
import zipfile

from faults import FaultyProxy
from harness import KEY, Daemon

QUICK = {"workspaces_enabled": "false", "runs_warm": "python", "runs_spares": 1}


def is_invoke(request):
    return request.path.endswith("/invocations")


def is_create(request):
    return request.path.endswith("/functions")


def is_lookup(request):
    return request.method == "GET"


def is_iam(request):
    return request.path == "/"


def zip_in(creation):
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(creation.json["Code"]["ZipFile"])))


class Aws(FaultyProxy):
    """`states` are laid over the next configurations that are looked up, one each."""

    def __init__(self, daemon):
        super().__init__(daemon.port)
        self.daemon = daemon
        self.states = []
        self.settings = {"backend": "lambda", "backend_url": self.url,
                         "backend_key": f"default:{KEY}", "aws_accept_open_network": "true"}

    def rewrites(self, request):
        return is_lookup(request) and request.status == 200 and self.states

    def rewrite(self, request, reply):
        reply.body = {"Configuration": json.loads(reply.body)["Configuration"] | self.states.pop(0)}

    def deny(self, when, status, name, message="no", **options):
        headers = {"x-amzn-ErrorType": f"{name}:http://internal.invalid/"}
        return self.refuse(when, status, {"message": message}, headers, **options)

    def invocations(self):
        """How many it has really carried out for the operator's account."""
        return self.daemon.ok("GET", "/v1/usage")["shared"]["runs"]

    def functions(self, account="default"):
        return int(self.daemon.query(f"SELECT count(*) FROM functions WHERE project = '{account}'"))

    def new_account(self, name):
        pair = self.daemon.cli("key", "create", "--aws", "--project", name).split()
        key_id, secret = (line.split("=")[1] for line in pair)
        return {"access_key_id": key_id, "secret_access_key": secret, "region": "eu-west-3"}


@contextlib.contextmanager
def stand_in(directory):
    with Daemon(directory, backend="native", lambda_timeout_seconds=900, lambda_memory_mib=2048,
                **QUICK) as daemon, Aws(daemon) as aws:
        yield aws
