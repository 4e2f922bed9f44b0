"""One of everything that a project can own, and a request about it for every route that takes a
project's key. An owner's requests work in this order, and take it all apart."""

import base64
import json
import re
from typing import NamedTuple

from archives import zipped
from harness import fields, sleeper
from workspaces import Workspace

OWNER, NAME, CONTENT, CHANGED = "owner", "heirloom", "treasure", "altered"
LONG = {"timeout_seconds": 3600}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
FILL = f"""for name in {NAME} moved deleted; do echo {CONTENT} >$name; done; mkdir folder
    python -m http.server 8000 &>/dev/null &
    until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.02; done"""

# What a request does for another project.
ABSENT = "finds nothing"
APART = "works on its own things"
BLIND = "works, without showing what the owner is shown"
REFUSED = "is refused, as it is for the owner"


class Call(NamedTuple):
    method: str
    target: str
    body: object = None
    for_others: str = ABSENT
    headers: dict = {}
    listener: str = "api"


def cloud(key_id):
    return {"access_key_id": key_id, "secret_access_key": "test", "region": "eu-west-1"}


def skill(description):
    return zipped({"SKILL.md": f"---\nname: {NAME}\ndescription: {description}\n---\n"})


def function_code(result):
    source = f"def handler(event, context): return '{result}'"
    return {"ZipFile": base64.b64encode(zipped({"index.py": source})).decode()}


def function(name, result):
    return {"FunctionName": name, "Runtime": "python3.13", "Handler": "index.handler",
            "Timeout": 900, "Description": result, "Code": function_code(result)}


def python(code="def run(): return {}", **members):
    return {"language": "python", "code": code, **members}


def flow(value):
    return {"execution_id": NAME, "inputs": {"word": value}, "nodes": [python(id=value)]}


def sandbox(**claim):
    return {"image": {"uri": "any"}, "timeout": 3600, "metadata": {"label": NAME}, "volumes": [
        {"name": "v", "mountPath": "/mnt", "pvc": {"claimName": NAME, **claim}}]}


def tool(name, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": {"name": name, "arguments": arguments}}


class Belongings:
    def __init__(self, owner):
        self.owner = owner
        self.file = owner.upload(NAME, CONTENT.encode())
        owner.ok("PUT", f"/v1/secrets/{NAME}", {"value": CONTENT})
        owner.ok("PUT", "/v1/cloud", cloud(CONTENT))
        owner.ok("PUT", f"/v1/apps/{NAME}", {"environment": {"WORD": CONTENT}})
        owner.ok("POST", f"/v1/skills?name={NAME}", skill(CONTENT))
        owner.ok("POST", "/v1/flows", flow(CONTENT))
        self.finished = owner.ok("POST", "/v1/runs", python(), Idempotency_Key=NAME)["id"]
        self.live = owner.submit(sleeper(7401), **LONG).rpartition("/")[2]
        self.workspace = Workspace(owner, NAME, NAME)
        self.sandboxes = [owner.ok("POST", "/sandboxes", sandbox())["id"] for _ in range(2)]
        self.gateway = owner.ok("POST", "/api/v1/devbox", {"name": NAME})["data"]["gateway"]
        self.of_skill = owner.ok("POST", f"/v1/skills/{NAME}/workspace")["id"]
        self.served = [self.workspace.id, *self.sandboxes, f"ws_{self.gateway['uniqueID']}"]
        self.commands = {}
        for each in self.served:
            self.exec(each, FILL, shell=NAME)
            self.commands[each] = self.exec(each, "sleep 7402", background=True, **LONG)["id"]
            self.exec(each, "until pgrep -f '^sleep 7402'; do sleep 0.02; done")
        self.workspace.post("/contexts/python", code=f"word = '{CONTENT}'")
        self.export = self.workspace.call("GET", "/export").bytes
        assert owner.call("POST", "/v1/volumes/ensure", {"claimName": "unused"}).status == 201
        self.marks = [NAME, CONTENT, self.file["id"], self.finished, self.live, self.of_skill,
                      *(each.removeprefix("ws_") for each in self.served)]

    def exec(self, workspace, command, **members):
        result = self.owner.ok("POST", f"/v1/workspaces/{workspace}/exec",
                               {"command": command, **members})
        assert not result.get("exit_code"), result
        return result

    def survey(self):
        """All that the owner can see of it, but for when it was last used."""
        paths = f"""files files/{self.file['id']} secrets cloud apps/{NAME} skills/{NAME} runs
            executions/{NAME} flows/{NAME} workspaces workspaces/{self.workspace.id} volumes
            workspaces/{self.workspace.id}/contexts sandboxes""".split()
        paths += [f"sandboxes/{each}/proxy/18080/policy" for each in self.sandboxes]
        seen = {}
        for path in paths:
            response = self.owner.call("GET", f"/v1/{path}")
            assert response.status == 200, response.text
            seen[path] = re.sub(r'"used_at":"[^"]*"', "", response.text)
        look = "find . /mnt -printf '%p %m %s %C@\\n' | sort; pgrep -af '^sleep 7402'; echo $name"
        return seen | {each: self.exec(each, look, shell=NAME)["stdout"] for each in self.served}

    def runs(self):
        execution = f"/v1/executions/{NAME}"
        with_file = {"inputs": {"f": self.file}, "input_fields": fields(f="file")}
        reading = "def run(inputs): return {'text': open(inputs.f).read()}"
        source = [{"name": "w", "type": "string", "source": "inputs.word"}]
        return [
            *(Call("GET", f"/v1/{name}", None, APART)
              for name in ("project", "capabilities", "runtimes", "images", "usage", "stats")),
            *(Call("GET", f"/v1/{name}", None, BLIND) for name in ("runs", "files", "secrets")),
            Call("POST", "/v1/runs", python(), BLIND, {"Idempotency-Key": NAME}),
            Call("POST", "/v1/runs", python(secrets=[NAME])),
            Call("POST", "/v1/runs", python(reading, **with_file), BLIND),
            Call("POST", "/v1/runs", python("def run(i): return {'w': i.w}", execution_id=NAME,
                                            input_fields=source), BLIND),
            *(Call(method, f"/v1/runs/{each}{rest}") for each in (self.finished, self.live)
              for method, rest in (("GET", ""), ("GET", "/events"), ("POST", "/cancel"))),
            Call("GET", f"/v1/flows/{NAME}"),
            Call("GET", execution),
            Call("GET", f"{execution}/variables/inputs.word"),
            Call("PUT", f"{execution}/variables/inputs", {"word": CHANGED}, APART),
            Call("POST", "/v1/flows", flow(CHANGED), APART),
            Call("DELETE", execution),
            Call("POST", f"/v1/files?name={NAME}", CHANGED, APART),
            Call("GET", self.file["url"]),
            Call("DELETE", self.file["url"]),
            Call("PUT", f"/v1/secrets/{NAME}", {"value": CHANGED}, APART),
            Call("DELETE", f"/v1/secrets/{NAME}"),
            Call("GET", "/v1/cloud"),
            Call("PUT", "/v1/cloud", cloud(CHANGED), APART),
            Call("PUT", "/v1/cloud/default", {"cloud": "shared"}, APART),
            Call("DELETE", "/v1/cloud"),
        ]

    def workspaces(self):
        command = f"/commands/{self.commands[self.workspace.id]}"
        inside = [
            *(("GET", rest) for rest in (
                "", "/usage", "/skills", "/commands", command, f"{command}/events",
                f"{command}/stdout", f"{command}/stderr", "/contexts", "/export", "/watch", "/list",
                f"/stat?path={NAME}", f"/files/{NAME}")),
            ("GET", "/terminal", None, ABSENT, UPGRADE),
            ("POST", "/exec", {"command": "touch new"}),
            ("POST", f"{command}/kill"),
            ("DELETE", f"/shells/{NAME}"),
            ("POST", "/contexts/python", {"code": "word"}),
            ("DELETE", "/contexts/python"),
            ("POST", "/previews", {"path": NAME}),
            ("POST", "/previews", {"port": 8000}),
            ("POST", "/glob", {"pattern": "*"}),
            ("POST", "/grep", {"pattern": "."}),
            ("POST", "/mkdir", {"path": "made"}),
            ("POST", "/move", {"from": "moved", "to": "elsewhere"}),
            ("POST", "/replace", {"path": NAME, "old": "t", "new": "", "all": True}),
            ("POST", "/uploads?chat=c&name=n", CHANGED),
            ("POST", "/import?path=copy", self.export),
            ("PUT", f"/files/{NAME}", CHANGED),
            ("DELETE", "/files/deleted"),
            *(("POST", f"/{step}") for step in ("pause", "resume", "upgrade", "stop", "archive")),
            ("DELETE", ""),
        ]
        of_skill, app = f"/v1/skills/{NAME}", f"/v1/apps/{NAME}"
        return [
            *(Call("GET", f"/v1/{name}", None, BLIND) for name in ("workspaces", "apps", "skills")),
            Call("POST", "/v1/workspaces", self.workspace.identity, BLIND),
            Call("POST", "/v1/workspaces", {"app": "a", "user": "u", "skills": [NAME]}),
            *(Call(method, self.workspace.url + rest, *more) for method, rest, *more in inside),
            Call("GET", app),
            Call("GET", f"{app}/upgrade", None, APART),
            Call("PUT", app, {"skills": [NAME]}),
            Call("PUT", app, {"environment": {"WORD": CHANGED}}, APART),
            Call("DELETE", app),
            Call("GET", of_skill),
            Call("GET", f"{of_skill}/upgrade", None, APART),
            Call("POST", f"{of_skill}/workspace", None, BLIND),
            Call("POST", f"{of_skill}/publish"),
            Call("POST", f"/v1/skills?name={NAME}", skill(CHANGED), APART),
            Call("DELETE", of_skill),
        ]

    def mcp(self):
        query = f"?app={NAME}&user={NAME}"
        return [Call("POST", f"/mcp{query}", tool("read_file", path=NAME), BLIND),
                Call("POST", f"/mcp/{query}", tool("shell", command="touch by-mcp"), APART)]

    def volumes(self):
        return [Call("GET", "/v1/volumes", None, BLIND),
                Call("POST", "/v1/volumes/ensure", {"claimName": NAME}, APART),
                Call("DELETE", "/v1/volumes/unused", None, APART)]

    def devbox(self):
        return [Call("POST", "/api/v1/devbox", {"name": NAME}, BLIND),
                Call("PUT", "/api/v1/devbox/a/b", None, REFUSED),
                *(Call(method, f"/api/v1/devbox/{NAME}{rest}", *body) for method, rest, *body in [
                    ("GET", ""), ("GET", f"/files/download?path=/workspace/{NAME}"),
                    ("POST", f"/files/upload?path=/workspace/{NAME}", CHANGED),
                    ("POST", "/exec", {"command": ["touch", "new"]}),
                    ("POST", "/pause"), ("POST", "/resume"), ("DELETE", "")])]

    def opensandbox(self, prefix, own):
        command, file = self.commands[own], f"/workspace/{NAME}"
        form = "".join(f'--B\r\nContent-Disposition: form-data; name="{name}"; filename="f"\r\n\r\n'
                       f"{text}\r\n" for name, text in (("metadata", json.dumps({"path": file})),
                                                        ("file", CHANGED))) + "--B--\r\n"
        execd = [
            *(("GET", rest) for rest in (
                "/ping", "/metrics", "/metrics/watch", f"/command/status/{command}",
                f"/command/{command}/logs", f"/files/info?path={file}",
                f"/files/download?path={file}", "/files/search?path=/workspace",
                "/directories/list?path=/workspace")),
            ("POST", "/command", {"command": "touch new"}),
            ("DELETE", f"/command?id={command}"),
            ("POST", "/session", {}),
            ("POST", f"/session/{NAME}/run", {"command": "name=other"}),
            ("DELETE", f"/session/{NAME}"),
            ("POST", "/files/replace", {file: {"old": "t", "new": ""}}),
            ("POST", "/files/upload", form, ABSENT,
             {"Content-Type": "multipart/form-data; boundary=B"}),
            ("POST", "/files/permissions", {file: {"mode": 600}}),
            ("POST", "/files/mv", [{"src": "/workspace/moved", "dest": "/workspace/elsewhere"}]),
            ("DELETE", "/files?path=/workspace/deleted"),
            ("POST", "/directories", {"/workspace/made": {"mode": 755}}),
            ("DELETE", "/directories?path=/workspace/folder"),
        ]
        inside = [
            *(("GET", rest) for rest in (
                "", "/endpoints/8000", "/proxy/8000", f"/proxy/8000/{NAME}",
                "/proxy/18080/policy")),
            *((method, f"/proxy/44772{rest}", *more) for method, rest, *more in execd),
            ("PATCH", "/proxy/18080/policy", [{"action": "deny", "target": "site.test"}]),
            ("DELETE", "/proxy/18080/policy", ["site.test"]),
            ("PATCH", "/metadata", {"label": CHANGED}),
            ("POST", "/renew-expiration", {"expiresAt": "2200-01-01T00:00:00Z"}),
            ("POST", "/pause"), ("POST", "/resume"), ("DELETE", ""),
        ]
        return [
            Call("GET", f"{prefix}/sandboxes", None, BLIND),
            Call("POST", f"{prefix}/sandboxes", sandbox(), APART),
            Call("POST", f"{prefix}/metrics/events", {}, APART),
            *(Call("PUT", f"{prefix}/{rest}", None, REFUSED)
              for rest in ("sandboxes", f"sandboxes/{own}", "snapshots", "snapshots/a")),
            *(Call(method, f"{prefix}/sandboxes/{own}{rest}", *more)
              for method, rest, *more in inside),
        ]


FUNCTIONS = "/2015-03-31/functions"


def function_calls(name):
    own = f"{FUNCTIONS}/{name}"
    return [Call("GET", FUNCTIONS, None, BLIND), Call("GET", f"{FUNCTIONS}/", None, BLIND),
            Call("GET", own), Call("GET", f"{own}/configuration"),
            Call("POST", f"{own}/invocations", {}),
            Call("PUT", f"{own}/code", function_code(CHANGED)),
            Call("PUT", f"{own}/configuration", {"Description": CHANGED}),
            Call("DELETE", own),
            Call("POST", FUNCTIONS, function(name, CHANGED), APART),
            Call("POST", "/", "Action=GetRole&RoleName=r", APART)]


FASTGPT_CALLS = [
    Call("GET", "/sandbox/modules", None, APART),
    Call("POST", "/sandbox/js", {"code": "const main = () => ({})", "variables": {}}, APART),
    Call("POST", "/sandbox/python", {"code": "def main(): return {}", "variables": {}}, APART)]
DIFY_CALLS = [
    Call("POST", "/v1/sandbox/run", {"language": "python3", "code": "1"}, APART),
    *(Call(method, f"/v1/sandbox/dependencies{rest}?language=python3", None, APART)
      for method, rest in (("GET", ""), ("GET", "/refresh"), ("POST", "/update")))]
