"""`isolation = "basic"`. Each denial has a twin that must work."""

import os
import socket

import pytest

from harness import Daemon, answer, failure, fields, outputs, sandlot, skip_unless, wait_until
from platforms import NODE, Dify, FastGpt, Lambda

# Ids that no other test's daemon has, since there is no namespace to keep them apart.
BASIC = {"isolation": "basic", "jail_first_host_id": 2_100_000_000, "runs_warm": "python"}


@pytest.fixture(scope="module")
def basic(world):
    skip_unless(os.geteuid() == 0, "basic isolation needs root")
    return world.daemon("basic", limits_disk_mib=16, limits_processes=32, **BASIC)


def attempts(daemon, imports, **expressions):
    """What each gives, or the name of its errno."""
    tried = ", ".join(f"{name!r}: attempt(lambda: {code})" for name, code in expressions.items())
    return outputs(daemon.python(f"""
        import errno, os, {imports}
        def attempt(action):
            try:
                return action() is None or True
            except OSError as error:
                return errno.errorcode[error.errno]
        def run(): return {{{tried}}}"""))


def run_directories(daemon):
    return list(daemon.directory.glob("data/basic/*/sandbox/run-*"))


def test_it_says_what_it_gives_up(basic):
    assert "polled" in basic.events("basic_isolation")[0]["gives_up"]
    assert not basic.events("cold_path")
    done = sandlot("doctor", "--data-dir", basic.directory / "data", **BASIC)
    assert done.returncode == 0 and "WEAKER" in done.stdout and "polled" in done.stdout, done.stdout
    refusal = basic.call("POST", "/v1/workspaces", {"app": "a", "user": "u"})
    assert refusal.status == 503 and "basic" in refusal.text


def test_files_go_in_and_out_and_libraries_work(basic):
    members = {"input_fields": fields(a="file"), "output_fields": fields(b="file")}
    inputs = {"a": {"id": basic.upload("a.csv", b"n\n1\n2\n")["id"]}}
    for reply in [
        basic.python("""
            import pandas, matplotlib.pyplot as plt, tempfile
            def run(inputs):
                plt.plot([1]), plt.savefig(tempfile.TemporaryFile())
                pandas.read_csv(inputs.a).to_csv("b.csv", index=False)
                return {"b": "b.csv"}""", inputs, **members),
        basic.javascript("""
            import fs from "fs";
            function main(a) {
              fs.writeFileSync(`${__dirname}/own.js`, "exports.name = 'b.csv'");
              fs.copyFileSync(a, `${require("os").tmpdir()}/t`), process.kill(process.pid, 0);
              fs.copyFileSync(a, require("./own.js").name);
              return { b: "b.csv" };
            }""", inputs, **members),
    ]:
        assert basic.download(outputs(reply)["b"]) == b"n\n1\n2\n"
    assert failure(basic.python("def run():\n 1 / 0"), "exception")["line"] == 2


def test_each_door_works(basic, sdk):
    assert FastGpt(basic).value(
        "python", "def main(): return http_request('https://site.test')['status']") == 200
    assert FastGpt(basic).value(
        "js", "const main = async () => (await httpRequest('http://site.test')).status") == 200
    assert Dify(basic).node("jinja2", "{{ a }}", {"a": 1}) == "1"
    aws = Lambda(sdk, basic)
    aws.create("f", {"n.mjs": "export default 1", "index.mjs": """
        import n from "./n.mjs"; import fs from "fs/promises";
        const refusal = (promise) => promise.catch((error) => error.code);
        export const handler = async () =>
          [n, await refusal(fs.writeFile("a", "")), await refusal(fs.readdir(".."))];"""})
    assert aws.result("f") == [1, "EACCES", "EACCES"]


def test_a_run_is_a_user_of_its_own_who_can_write_only_to_its_directory(basic):
    held, other = basic.hold(731)
    theirs = os.readlink(f"/proc/{other.pid}/cwd").rpartition("/sandbox/")[2]
    status = other.status
    assert int(status["Uid"][0]) > BASIC["jail_first_host_id"] and status["Groups"] == []
    assert (status["CapPrm"], status["NoNewPrivs"]) == (["0" * 16], ["1"])
    chown, dac_override, fowner, kill, setuid = 0, 1, 3, 5, 7
    kept = f"{sum(1 << bit for bit in (chown, dac_override, fowner, kill, setuid)):016x}"
    of_root = [each for process in basic.process.descendants()
               if "0" in (each := process.status).get("Uid", [])]
    assert {each["CapPrm"][0] for each in of_root if each["Name"] != ["sandlot-launch"]} - {
        "0" * 16} == {kept}
    assert attempts(
        basic, "subprocess",
        own="open('a', 'w')", null="open('/dev/null', 'w')", image="open('/etc/os-release')",
        child="subprocess.Popen(['sleep', '9'], start_new_session=True).kill()",
        tmp="open('/var/tmp/a', 'w')", host=f"os.stat({str(basic.directory)!r})",
        proc="os.stat('/proc/1')", runs="os.listdir('/sandbox')",
        theirs=f"os.listdir('/sandbox/{theirs}')", signal=f"os.kill({other.pid}, 0)",
        warden="os.kill(os.getppid(), 0)", root="os.setuid(0)", chroot="os.chroot('.')",
        hidden_memory="os.memfd_create('a')", inherited="[os.fstat(3)]",
    ) == {"own": True, "null": True, "image": True, "child": True, "tmp": "EACCES",
          "host": "ENOENT", "proc": "ENOENT", "runs": "EACCES", "theirs": "EACCES",
          "signal": "EPERM", "warden": "EPERM", "root": "EPERM", "chroot": "ENOSYS",
          "hidden_memory": "ENOSYS", "inherited": "EBADF"}
    basic.release(731), answer(held)


@pytest.mark.parametrize("language, code", [
    ("python", "import os, stat\ndef run(): return {'n': sum(stat.S_ISDIR(os.fstat(fd).st_mode) or"
               " stat.S_ISREG(os.fstat(fd).st_mode) for fd in range(99) if is_open(fd))}\n"
               "def is_open(fd):\n try: return os.fstat(fd)\n except OSError: pass"),
    ("javascript", "const main = () => ({ n: [...Array(99).keys()].filter((fd) => { try {"
                   " const s = require('fs').fstatSync(fd); return s.isDirectory() || s.size > 0"
                   " } catch {} }).length })")])
def test_it_inherits_neither_proc_nor_the_ledger(basic, language, code):
    assert outputs(basic.run(language, code)) == {"n": 0}


def test_the_only_socket_is_one_to_the_proxy(basic, world):
    assert attempts(
        basic, "socket", pair="socket.socketpair()", tcp="socket.socket()",
        udp="socket.socket(type=socket.SOCK_DGRAM)", unix="socket.socket(socket.AF_UNIX)",
        datagrams="socket.socketpair(type=socket.SOCK_DGRAM)",
        bind="socket.socketpair()[0].bind('\\0a')",
    ) == {"pair": True, "tcp": "ENETUNREACH", "udp": "ENOSYS", "unix": "ENOSYS",
          "datagrams": "ENOSYS", "bind": "EACCES"}
    with socket.create_server(("127.0.0.1", 0)) as on_host:
        reply = basic.python("""
            import asyncio, httpx, requests, socket, subprocess, urllib.request
            def run(inputs):
                url = "https://site.test/"
                direct = socket.create_connection(("127.0.0.1", inputs.port))
                direct.sendall(b"GET / HTTP/1.1\\r\\nHost: intranet.test\\r\\n\\r\\n")
                return {"direct": direct.recv(12).decode(), "clients": [
                    requests.get(url).status_code, urllib.request.urlopen(url).status,
                    asyncio.run(httpx.AsyncClient().get(url)).status_code,
                    int(subprocess.check_output(["curl", "-so/dev/null", "-w%{http_code}", url]))]}
        """, {"port": on_host.getsockname()[1]}, network="public")
        assert outputs(reply) == {"direct": "HTTP/1.1 403", "clients": [200] * 4}
        on_host.setblocking(False)
        with pytest.raises(BlockingIOError):
            on_host.accept()
    assert outputs(basic.javascript("""
        const main = async (url) =>
          ({ both: [(await fetch(url)).status, (await require("axios").get(url)).status] })
    """, {"url": "https://site.test/"}, network="public")) == {"both": [200, 200]}


def test_limits(basic):
    taking = """
        import time
        def run(i):
            kept = bytearray(b"x") * (i.n << 20)
            time.sleep(0.3)
            return {}"""
    assert outputs(basic.python(taking, {"n": 200})) == {}
    for too_much in 300, 2000:
        failure(basic.python(taking, {"n": too_much}), "memory")
    writing = """
        import time
        def run(i):
            for name in range(i.files): open(f"../tmp/{name}", "w").write("x" * (i.mib << 20))
            time.sleep(i.wait)
            return {}"""
    assert outputs(basic.python(writing, {"files": 3, "mib": 5, "wait": 0.6})) == {}
    failure(basic.python(writing, {"files": 4, "mib": 5, "wait": 20}), "disk")
    failure(basic.python(writing, {"files": 1, "mib": 17, "wait": 0}), "disk")
    twenty = "[subprocess.Popen(['sleep', '9']) for _ in range(20)]"
    assert attempts(basic, "subprocess", few=twenty, more=twenty) == {"few": True, "more": "EAGAIN"}
    spun = basic.javascript("function main() { for (;;); }", timeout_seconds=0.5)
    assert failure(spun, "timeout") and spun["usage"]["cpu_ms"] > 0


def test_nothing_outlives_a_run_or_the_daemon(basic):
    reply = basic.python("""
        import os, subprocess
        def run():
            subprocess.run("setsid sleep 732 & nohup sleep 732 &", shell=True)
            own = os.path.basename(os.path.dirname(os.getcwd()))
            os.chdir("../tmp")
            for _ in range(3000): os.mkdir("ab"), os.chdir("ab")
            os.chmod(".", 0)
            return {"own": own}""")
    wait_until(lambda: outputs(reply)["own"] not in [path.name for path in run_directories(basic)],
               "its directory has gone")
    assert not basic.find("sleep", "732")
    _, sleeping = basic.hold(733)
    basic.crash()
    wait_until(lambda: not sleeping.alive and not run_directories(basic), "all has gone")


def test_the_cold_path_with_node_24(tmp_path):
    skip_unless(os.geteuid() == 0 and NODE.exists(), "this needs root, and Node 24 in build/node24")
    with Daemon(tmp_path, runs_fork="false", image_node=NODE.parents[1], **BASIC) as daemon:
        reply = daemon.python("def run(): return {'n': open('a', 'w').write('a')}")
        assert outputs(reply) == {"n": 1}
        assert Dify(daemon).stdout("nodejs", "fs.writeFileSync(`${process.env.HOME}/a`, '')") == ""
