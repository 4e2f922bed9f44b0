"""OpenSandbox's API, by way of its own SDK and by hand."""

import base64
import json

from platforms import Sdk


class OpenSandboxSdk(Sdk):
    script = "opensandbox.mjs"


class Refused(Exception):
    def __init__(self, reply):
        super().__init__(reply)
        self.reply = reply
        self.verdict = reply.get("status"), reply.get("code")


def refusal(call, *arguments, **options):
    """Its status and code."""
    try:
        call(*arguments, **options)
    except Refused as refused:
        return refused.verdict
    raise AssertionError("it was not refused")


def verdict(response):
    assert response.json["message"], response.text
    return response.status, response.json["code"]


def volume(name, path="/workspace", **members):
    flags = {flag: members.pop(flag) for flag in ("createIfNotExists", "deleteOnSandboxTermination")
             if flag in members}
    return {"name": "v", "pvc": {"claimName": name, **flags}, "mountPath": path, **members}


class OpenSandbox:
    def __init__(self, sdk, daemon, **connection):
        self.sdk, self.daemon = sdk, daemon
        self.connection = {"domain": f"{daemon.host}:{daemon.port}", "protocol": "http",
                           "apiKey": daemon.key, "requestTimeoutSeconds": 240} | connection

    def call(self, method, *arguments, sandbox=None):
        """A method of the SDK's manager, or of a sandbox."""
        reply = self.sdk.call(connection=self.connection, sandbox=sandbox, method=method,
                              args=arguments)
        if "value" not in reply:
            raise Refused(reply)
        return reply["value"]

    def create(self, **options):
        usual = {"image": "example.test/any/image:1", "readyTimeoutSeconds": 240}
        return Sandbox(self, self.call("create", usual | options))

    def connect(self, sandbox_id):
        return Sandbox(self, self.call("connect", {"sandboxId": sandbox_id}))

    def ids(self, **filters):
        return [item["id"] for item in self.call("listSandboxInfos", filters)["items"]]

    def raw(self, method, path, body=None, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        body = json.dumps(body) if isinstance(body, list) else body
        return self.daemon.request(body, method, path,
                                   {"OPEN-SANDBOX-API-KEY": self.daemon.key} | named)


class Sandbox:
    def __init__(self, server, sandbox_id):
        self.server, self.id = server, sandbox_id
        self.url = f"/v1/sandboxes/{sandbox_id}"
        self.execd = f"/sandboxes/{sandbox_id}/proxy/44772"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.raw("DELETE", self.url)

    def call(self, method, *arguments):
        return self.server.call(method, *arguments, sandbox=self.id)

    def raw(self, method, path, *arguments, **headers):
        return self.server.raw(method, self.execd + path, *arguments, **headers)

    def run(self, command, **options):
        return self.call("commands.run", command, options)

    def sh(self, command, **options):
        result = self.run(command, **options)
        assert result["exitCode"] == 0, result
        return "\n".join(lines(result))

    def write(self, path, data, **members):
        self.call("files.writeFiles", [{"path": path, "data": data, **members}])

    def read(self, path, **options):
        return base64.b64decode(self.call("files.readBytes", path, options)["base64"])

    def state(self):
        return self.call("getInfo")["status"]["state"]


def lines(result, stream="stdout"):
    return [message["text"] for message in result["logs"][stream]]
