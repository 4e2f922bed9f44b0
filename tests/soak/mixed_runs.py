"""A mix of the runs that users make. Each is given a new number, which its reply must show."""

import hashlib

from harness import failure, fields, outputs, problems


def plain_python(client, n):
    assert outputs(client.python("def run(i): return {'n': i.n + 1}", {"n": n})) == {"n": n + 1}


def plain_javascript(client, n):
    reply = client.javascript("const main = (n) => ({ n: n + 1 });", {"n": n})
    assert outputs(reply) == {"n": n + 1}


def typed_fields(client, n):
    reply = client.python(
        "def run(i):\n print(i.text)\n return {'big': i.n ** 3, 'year': i.day.year}",
        {"n": str(n), "text": f"表 {n}", "day": "2025-04-30"},
        input_fields=fields(n="integer", text="string", day="date"),
        output_fields=fields(big="integer", year="integer"))
    assert (outputs(reply), reply["stdout"]) == ({"big": n ** 3, "year": 2025}, f"表 {n}\n")


def timers_and_crypto(client, n):
    reply = client.javascript("""
        import { createHash } from "node:crypto";
        import { promises as fs } from "node:fs";
        export async function main(n) {
          await new Promise((resolve) => setTimeout(resolve, 1));
          await fs.writeFile("/tmp/n", String(n));
          return { sum: createHash("sha256").update(await fs.readFile("/tmp/n")).digest("hex") };
        }""", {"n": n})
    assert outputs(reply) == {"sum": hashlib.sha256(b"%d" % n).hexdigest()}


def threads_and_children(client, n):
    reply = client.python("""
        import subprocess
        from concurrent.futures import ThreadPoolExecutor
        def run(i):
            echo = lambda k: int(subprocess.check_output(["echo", str(i.n + k)]))
            return {"all": list(ThreadPoolExecutor(2).map(echo, range(2)))}""", {"n": n})
    assert outputs(reply) == {"all": [n, n + 1]}


def own_loopback(client, n):
    reply = client.python("""
        import socket
        def run(i):
            server = socket.create_server(("127.0.0.1", 5000))
            socket.create_connection(("127.0.0.1", 5000)).sendall(b"%d" % i.n)
            return {"n": int(server.accept()[0].recv(99))}""", {"n": n})
    assert outputs(reply) == {"n": n}


def pandas_group_by(client, n):
    reply = client.python("""
        import pandas
        def run(i):
            rows = pandas.DataFrame({"key": list("aba"), "value": [i.n, 2, 3]})
            return rows.groupby("key")["value"].sum().to_dict()""", {"n": n})
    assert outputs(reply) == {"a": n + 3, "b": 2}


def files_in_and_out(client, n):
    content = b"%d," % n * 1000
    given = client.upload("in", content)
    reply = client.python(
        "def run(i):\n open('out', 'w').write(open(i.f).read()[::-1])\n return {'f': 'out'}",
        {"f": given}, input_fields=fields(f="file"), output_fields=fields(f="file"))
    assert client.download(outputs(reply)["f"]) == content[::-1]
    client.ok("DELETE", given["url"]), client.ok("DELETE", outputs(reply)["f"]["url"])


def asynchronous(client, n):
    url = client.submit("def run(i): return {'n': i.n}", inputs={"n": n})
    assert outputs(client.result(url)) == {"n": n}


def flow(client, n):
    def node(name, source):
        return {"id": name, "language": "python", "code": "def run(i): return {'n': i.n + 1}",
                "input_fields": [{"name": "n", "type": "integer", "source": source}]}

    reply = client.ok("POST", "/v1/flows", {
        "inputs": {"n": n}, "nodes": [node("a", "inputs.n"), node("b", "code-a.n")]})
    assert outputs(reply["nodes"]["b"]) == {"n": n + 2}
    client.ok("DELETE", f"/v1/executions/{reply['execution_id']}")


def fastgpt(client, n):
    reply = client.ok("POST", "/sandbox/js", {"code": "const main = ({ n }) => ({ n: n + 1 })",
                                              "variables": {"n": n}})
    assert reply == {"success": True, "data": {"codeReturn": {"n": n + 1}, "log": ""}}


def dify(client, n):
    reply = client.ok("POST", "/v1/sandbox/run", {"language": "python3", "code": f"print({n} + 1)"},
                      X_Api_Key=client.key)
    assert (reply["data"]["stdout"], reply["data"]["error"]) == (f"{n + 1}\n", "")


def exception(client, n):
    error = failure(client.python(f"def run():\n raise ValueError({n})"), "exception")
    assert (error["message"], error["line"]) == (f"ValueError: {n}", 2)


def wrong_input(client, n):
    reply = client.python("def run(i): return {}", {"n": f"x{n}"}, input_fields=fields(n="integer"))
    assert f"x{n}" in problems(reply, "invalid_input")["n"]


def crash(client, n):
    reply = client.python(f"import os\nprint({n}, flush=True)\nos.kill(os.getpid(), 9)")
    assert failure(reply, "crash") and reply["stdout"] == f"{n}\n"


def timeout(client, _):
    failure(client.python("import time\ntime.sleep(60)", timeout_seconds=0.05), "timeout")


def out_of_memory(client, _):
    failure(client.python("b'x' * (400 << 20)"), "memory")


# In a thousand.
SHARES = {plain_python: 520, plain_javascript: 150, typed_fields: 80, dify: 70, fastgpt: 40,
          exception: 30, wrong_input: 20, timers_and_crypto: 20, threads_and_children: 15,
          own_loopback: 10, pandas_group_by: 10, files_in_and_out: 10, asynchronous: 10, flow: 7,
          crash: 5, timeout: 2, out_of_memory: 1}


def run_any(client, draw):
    (kind,) = draw.choices(list(SHARES), SHARES.values())
    kind(client, draw.randrange(10 ** 12))
