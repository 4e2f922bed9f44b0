"""Clients of the doors for other products, which call as those products do."""

import base64
import json
import re
import subprocess
import textwrap
import threading

from archives import zipped
from harness import ROOT, answer, skip_unless

SDK = ROOT / "tests/sdk"
NODE = ROOT / "build/node24/bin/node"


def tidy(code):
    return textwrap.dedent(code).lstrip("\n")


class FastGpt:
    def __init__(self, daemon):
        self.daemon = daemon

    def start(self, language, code, variables={}, **members):
        return self.daemon.send({"code": tidy(code), "variables": variables, **members},
                                path=f"/sandbox/{language}")

    def run(self, *arguments, **members):
        response = answer(self.start(*arguments, **members))
        assert response.status == 200, response.text
        return response.json

    def data(self, *arguments):
        reply = self.run(*arguments)
        assert list(reply) == ["success", "data"] and reply["success"] is True, reply
        return reply["data"]

    def value(self, *arguments):
        return self.data(*arguments)["codeReturn"]

    def message(self, *arguments):
        reply = self.run(*arguments)
        assert list(reply) == ["success", "message"] and reply["success"] is False, reply
        return reply["message"]


class Dify:
    def __init__(self, daemon):
        self.daemon = daemon

    def start(self, language, code, **members):
        body = {"language": language, "code": tidy(code), "preload": "", "enable_network": True}
        headers = {"X-Api-Key": self.daemon.key, "Content-Type": "application/json"}
        return self.daemon.send(body | members, path="/v1/sandbox/run", headers=headers)

    def run(self, *arguments, **members):
        response = answer(self.start(*arguments, **members))
        assert (response.status, response.json["code"], response.json["message"]) == (
            200, 0, "success"), response.text
        return response.json["data"]

    def stdout(self, *arguments, **members):
        data = self.run(*arguments, **members)
        assert (data["error"], data["exit_code"]) == ("", 0), data
        return data["stdout"]

    def node(self, kind, code, inputs):
        """A code or template node: its inputs go into the script, and its result comes out."""
        packed = base64.b64encode(json.dumps(inputs, ensure_ascii=False).encode()).decode()
        given = f"json.loads(base64.b64decode('{packed}'))"
        script = {
            "python3": f"{tidy(code)}\nimport base64, json\n"
                       f"text = json.dumps(main(**{given}), indent=4)\n"
                       "print(f'<<RESULT>>{text}<<RESULT>>')",
            "nodejs": f"{tidy(code)}\nvar given = JSON.parse(Buffer.from('{packed}', 'base64'))\n"
                      "console.log(`<<RESULT>>${JSON.stringify(main(given))}<<RESULT>>`)",
            "jinja2": "import base64, json\nfrom jinja2.sandbox import SandboxedEnvironment\n"
                      f"text = SandboxedEnvironment().from_string({code!r}).render(**{given})\n"
                      "print(f'<<RESULT>>{text}<<RESULT>>')",
        }[kind]
        printed = self.stdout("nodejs" if kind == "nodejs" else "python3", script)
        result = re.search("<<RESULT>>(.*)<<RESULT>>", printed, re.S)[1]
        return result if kind == "jinja2" else json.loads(result)


class Sdk:
    """A real one, in a process of its own, by way of `script`."""

    def __init__(self):
        skip_unless(NODE.exists() and (SDK / "node_modules").exists(),
                    "an SDK needs what scripts/test installs")
        self.process = subprocess.Popen([NODE, SDK / self.script], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True)
        self.turn = threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def call(self, **request):
        with self.turn:
            line = json.dumps(request, default=lambda b: {"base64": base64.b64encode(b).decode()})
            print(line, file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())


class AwsSdk(Sdk):
    script = "aws.mjs"


class Lambda:
    def __init__(self, sdk, daemon, key_id="default", secret=None, **options):
        self.sdk, self.daemon = sdk, daemon
        self.options = options | {
            "endpoint": f"http://{daemon.host}:{daemon.port}",
            "credentials": {"accessKeyId": key_id, "secretAccessKey": secret or daemon.key}}

    def of_project(self, name):
        lines = self.daemon.cli("key", "create", "--aws", "--project", name).split()
        return Lambda(self.sdk, self.daemon, *(line.split("=")[1] for line in lines))

    def call(self, operation, **members):
        return self.sdk.call(operation=operation, input=members, **self.options)

    def ok(self, operation, **members):
        reply = self.call(operation, **members)
        assert "error" not in reply, reply
        return reply

    def refusal(self, operation, **members):
        reply = self.call(operation, **members)
        return reply["$metadata"]["httpStatusCode"], reply["error"], reply["message"]

    @staticmethod
    def creation(name, files, **settings):
        is_python = isinstance(files, dict) and any(name.endswith(".py") for name in files)
        if isinstance(files, dict):
            files = zipped({name: tidy(text).encode() for name, text in files.items()})
        return {"FunctionName": name, "Code": {"ZipFile": files}, "Handler": "index.handler",
                "Runtime": "python3.12" if is_python else "nodejs18.x", "Timeout": 900,
                "Role": "arn:aws:iam::000000000000:role/r", "MemorySize": 256} | settings

    def create(self, *arguments, **settings):
        return self.ok("CreateFunction", **self.creation(*arguments, **settings))

    def invoke(self, name, event={}, **members):
        reply = self.ok("Invoke", FunctionName=name, Payload=json.dumps(event), **members)
        assert reply["$metadata"]["attempts"] == 1
        return reply

    def result(self, *arguments):
        reply = self.invoke(*arguments)
        assert "FunctionError" not in reply, reply
        return json.loads(reply["Payload"])

    def error(self, *arguments):
        reply = self.invoke(*arguments)
        assert (reply["StatusCode"], reply.get("FunctionError")) == (200, "Unhandled"), reply
        return json.loads(reply["Payload"])
