"""The life of a FastGPT agent's sandbox, step by step as FastGPT drives it, on one daemon."""

import io
import json
import shlex
import zipfile

import pytest

from archives import zipped
from fastgpt_app import Editor, FastGptApp, Terminal, browse, preview_port
from harness import Daemon
from opensandbox import OpenSandbox, lines, refusal, volume
from workspaces import DISK

SESSION = "app-0123456789abcdef"
CHAT = "/workspace/sessions/c1"
SKILL = "/workspace/projects/0123456789abcdef01234567"
STATE = "~/.fastgpt/runtime/state.json"


class Agent:
    def __init__(self, server):
        self.server, self.generation = server, 0

    @property
    def claim(self):
        return f"fastgpt-session-{SESSION}-{self.generation}"

    def ensure(self):
        found = self.server.ids(metadata={"sessionId": SESSION}, pageSize=100)
        if found:
            return self.server.connect(found[0])
        reply = self.server.daemon.call("POST", "/v1/volumes/ensure",
                                        {"claimName": self.claim, "storageSize": "1Gi"})
        assert reply.json["claimName"] == self.claim
        denied = ["localhost", "host.docker.internal", "*.orb.local", "10.0.0.0/8", "fe80::/10"]
        return self.server.create(
            image="example.test/labring/fastgpt-agent-sandbox:v0.2.0", timeoutSeconds=None,
            entrypoint=["/home/sandbox/entrypoint.sh"], metadata={"sessionId": SESSION},
            resource={"cpu": "1", "memory": "2048Mi"},
            env={"FASTGPT_SESSION_ID": SESSION, "FASTGPT_WORKDIR": "/workspace",
                 "IDE_AGENT_ENABLED": "true", "FASTGPT_IDE_MAX_FILE_BYTES": "1000000"},
            volumes=[volume(self.claim, createIfNotExists=False, deleteOnSandboxTermination=False)],
            networkPolicy={"defaultAction": "allow",
                           "egress": [{"action": "deny", "target": target} for target in denied]})

    def sh(self, command):
        return self.ensure().sh(command, workingDirectory="/workspace")

    def endpoint(self, _, port):
        """What FastGPT does while it verifies a ticket."""
        assert len(self.sh("cat ~/.fastgpt-ide-agent-password")) == 43
        return "http://" + self.ensure().call("getEndpoint", port)["endpoint"]

    def prepare(self):
        """Gives whether the startup script ran."""
        sandbox = self.ensure()
        if sandbox.run(f"[ -d {SKILL} ]")["exitCode"] != 0:
            draft = "/workspace/projects/.tmp-1"
            sandbox.write(f"{draft}/package.zip", {"streamed": zipped({
                "skills/表 格/SKILL.md": (0o100644, "---\nname: tables\n---\n"),
                "entrypoint.sh": "touch ~/entered"})})
            self.sh(f"cd {draft} && unzip -Z1 package.zip | awk '/^\\// {{ exit 1 }}' && "
                    f"unzip -q package.zip && rm package.zip && mv {draft} {SKILL}")
        if sandbox.run(f"cat {STATE}")["exitCode"] == 0:
            return False
        self.sh("echo ZWNobyByYW4gPj5zdGFydHMK | base64 -d | "
                "/bin/bash > >(tail -c 8192) 2> >(tail -c 8192 >&2)")
        self.sh(f"cd {SKILL} && /bin/bash entrypoint.sh && test -e ~/entered")
        sandbox.write(self.sh(f"echo {STATE}"), '{"values":{}}')
        return True

    def stop(self):
        sandbox = self.ensure()
        sandbox.call("kill")
        assert refusal(sandbox.call, "getInfo")[0] == 404


@pytest.mark.conformance
def test_from_the_first_chat_to_an_archive_and_back(opensandbox_sdk, tmp_path):
    with (FastGptApp(lambda *arguments: agent.endpoint(*arguments)) as app,
          Daemon(tmp_path, runs_warm="python", workspaces_disk=DISK, **app.settings) as daemon):
        agent = Agent(OpenSandbox(opensandbox_sdk, daemon, useServerProxy=True))
        assert (agent.prepare(), agent.prepare()) == (True, False)
        sandbox = agent.ensure()
        assert agent.sh("find projects -iname SKILL.md -print0").split("\0") == [
            f"{SKILL[11:]}/skills/表 格/SKILL.md", ""]

        # The tools: write, edit, read, shell, grep, find, ls and a file's URL.
        page = f"{CHAT}/out/index.html"
        sandbox.write(page, "<h1>draft</h1>\n")
        sandbox.call("files.replaceContents",
                     [{"path": page, "oldContent": "draft", "newContent": "报告"}])
        assert sandbox.read(page).decode() == "<h1>报告</h1>\n"
        script = shlex.quote(f"cd {CHAT}; python3 -c 'print(6 * 7)'; ln -s out link; exit 3")
        result = sandbox.run(f"bash -c {script} >/tmp/b.log 2>&1\nc=$?\ncat /tmp/b.log\nexit $c")
        assert (lines(result), result["exitCode"]) == (["42"], 3)
        sandbox.call("files.deleteFiles", ["/tmp/b.log"])
        match = json.loads(agent.sh(f"rg --json 报告 {CHAT}").split("\n")[1])["data"]
        assert match["path"]["text"] == agent.sh(f"rg --files --hidden -g '*.html' {CHAT}") == page
        listed = sandbox.call("files.listDirectory", {"path": CHAT})
        assert [entry["type"] for entry in listed] == ["symlink", "directory"]
        assert sandbox.call("files.getFileInfo", [page])[page]["size"] == 16
        link = app.preview(SESSION, SESSION) + "/sessions/c1/out/"
        assert browse(preview_port(daemon), link).text == "<h1>报告</h1>\n"

        with Editor(daemon.port, app.ticket(SESSION)) as editor:
            editor.call("write_file", path="notes.md", content="c2F2ZWQ=")
            assert "notes.md" in editor.notice()["paths"]
        with Terminal(daemon.port, app.ticket(SESSION, channel="terminal")) as terminal:
            terminal.send("cat notes.md; echo $((6 * 7))\n")
            terminal.until("saved42")

        # The link's session is still in the proxy's cache, and its sandbox is gone.
        agent.stop()
        assert browse(preview_port(daemon), link).text == "<h1>报告</h1>\n"
        assert agent.ensure().id != sandbox.id
        assert agent.prepare() and agent.sh("cat starts") == "ran\nran"

        agent.sh("zip -r -y -q .archive.zip . -x .archive.zip")
        archive = agent.ensure().read("/workspace/.archive.zip")
        assert zipfile.ZipFile(io.BytesIO(archive)).read("notes.md") == b"saved"
        agent.stop()
        assert daemon.call("DELETE", f"/v1/volumes/{agent.claim}").status == 204
        assert daemon.ok("GET", "/v1/volumes")["volumes"] == []
        assert daemon.ok("GET", "/v1/workspaces")["workspaces"] == []

        agent.generation = "a1b2"
        agent.ensure().write("/workspace/.restore.zip", archive)
        assert agent.sh("ls; unzip -o -q .restore.zip -d . && rm .restore.zip") == ""
        assert agent.prepare()
        assert agent.sh("cat starts notes.md sessions/c1/link/*") == (
            "ran\nran\nran\nsaved<h1>报告</h1>")
        agent.stop(), daemon.call("DELETE", f"/v1/volumes/{agent.claim}")
