"""Both sides of each limit on contexts, skills and MCP."""

import base64
import json
import zipfile

import pytest

from archives import zipped
from limits import MIB, Refused, Tried, assert_edge, edge, nested
from test_mcp import Plain, message, text_of
from test_skills import manual
from workspaces import Workspace

both_languages = pytest.mark.parametrize("language", ["python", "javascript"])


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Tried(tmp_path_factory.mktemp("agents"), workspaces_skill_mib=5,
               workspaces_output_kib=100, workspaces_log_mib=1) as started:
        yield started


@pytest.fixture(scope="module")
def shared(daemon):
    with Workspace(daemon) as made:
        yield made


def cell(workspace, code, language="python", **members):
    return workspace.post(f"/contexts/{language}", code=code, **members)


@both_languages
@edge(4 * MIB, "413", "4 MiB")
def test_a_cells_code(shared, language, n):
    code = "\n6 * 7".rjust(n, "#" if language == "python" else "/")
    assert cell(shared, code, language)["results"][0]["json"] == 42


@edge(100, "400", "1 to 100")
def test_a_contexts_name(shared, n):
    cell(shared, "1", name="n" * n)
    assert "n" * n in [context["name"] for context in shared.get("/contexts")["contexts"]]


@edge(86400, "400", "to 86400", beyond=86400.001)
def test_a_cells_timeout(shared, n):
    assert cell(shared, "1", timeout_seconds=n)["status"] == "ok"


@pytest.mark.parametrize("size", [100 << 10, (100 << 10) + 1, MIB, MIB + 1])
def test_a_cells_tail_and_log(shared, size):
    reply = cell(shared, f"print(end='@' * {size})")
    assert (reply["stdout"].count("@"), reply["truncated"]) == (100 << 10, size > 100 << 10)
    if reply["truncated"]:
        assert shared.sh(f"wc -c <{reply['stdout_file']}") == str(min(size, MIB))


def test_the_logs_that_a_context_keeps(shared):
    logs = []
    for count in 8, 1:
        logs += [cell(shared, "print('x' * 200_000)")["stdout_file"] for _ in range(count)]
        assert sorted(shared.exec(f"ls {' '.join(logs)}")["stdout"].split()) == sorted(logs[-8:])


@both_languages
@pytest.mark.parametrize("size", [262_144, 262_145])
def test_a_text_is_cut(shared, language, size):
    text = "x" * (size - len("''"))
    (result,) = cell(shared, repr(text), language)["results"]
    assert (result["text"], result.get("json")) == (
        (repr(text), text) if size == 262_144 else (f"'{text}... [1 more characters]", None))


@both_languages
@pytest.mark.parametrize("depth", [32, 33])
def test_how_deep_a_value_comes_as_json(shared, language, depth):
    (result,) = cell(shared, nested(depth), language)["results"]
    assert result.get("json") == (json.loads(nested(32)) if depth == 32 else None)


@both_languages
@pytest.mark.parametrize("size", [65_536, 65_537])
def test_a_cells_message_is_cut(shared, language, size):
    start, code = {"python": ("Exception: ", "raise Exception"),
                   "javascript": ("Error: ", "throw Error")}[language]
    whole = start.ljust(size, "@")
    told = cell(shared, f"{code}('{whole[len(start):]}')", language)["error"]["message"]
    assert (told == whole) == (size == 65_536) and told.count("@") == 65_536 - len(start)


@pytest.mark.parametrize("shape, kept", [
    ((1000, 20), (1000, 20)), ((1001, 1), (1000, 1)), ((100, 200), (100, 200)),
    ((1, 201), (1, 200)), ((101, 200), (100, 200))], ids=str)
def test_a_table_is_cut(shared, shape, kept):
    code = f"import numpy, pandas\npandas.DataFrame(numpy.ones({shape}, int))"
    (table,) = cell(shared, code)["results"]
    assert table["rows"] == [[1] * kept[1]] * kept[0]
    assert (table["total_rows"], table["total_columns"]) == shape


@pytest.mark.costly
@pytest.mark.parametrize("inches, pixels", [(19, 1900), (20, 2000), (40, 2000)])
def test_a_figure_is_scaled_down(shared, inches, pixels):
    figure = f"plt.figure(figsize=({inches}, 1)).add_axes((0, 0, 1, 1)).axis('off');"
    (image,) = cell(shared, f"import matplotlib.pyplot as plt\n{figure}")["results"]
    width = int.from_bytes(base64.b64decode(image["data"])[16:20], "big")
    assert pixels <= width <= pixels + 20  # With its margins.


def test_a_tables_field_is_cut(shared):
    (table,) = cell(shared, "import pandas\npandas.Series(['x' * 1000, 'x' * 1001])")["results"]
    assert table["rows"] == [["x" * 1000], ["x" * 1000 + "... [1 more characters]"]]


@pytest.mark.parametrize("count", [50, 51])
def test_a_cells_results_by_count(shared, count):
    results = cell(shared, f"display(*range({count}))")["results"]
    assert [result["json"] for result in results[:50]] == list(range(50))
    assert ["1 left out: a cell may have 50 results" in last["text"] for last in results[50:]] \
        == [True] * (count - 50)


@edge(8 * MIB, "8 MiB in all", beyond=8 * MIB + 4)
def test_a_cells_results_by_size(shared, n):
    size = (n - len(json.dumps({"type": "image", "mime_type": "image/png", "data": ""}))) // 4 * 3
    png = rf"b'\x89PNG\r\n\x1a\n'.ljust({size}, b'\0')"
    (result,) = cell(shared, f"class Picture: _repr_png_ = lambda _: {png}\nPicture()")["results"]
    if result["type"] == "text":
        raise Refused(result["text"])
    assert len(base64.b64decode(result["data"])) == size


def publish(client, files, name="package"):
    return client.ok("POST", f"/v1/skills?name={name}", zipped({"SKILL.md": manual("a")} | files))


@pytest.mark.parametrize("files, most, words", [
    (lambda n: {"SKILL.md": manual("é" * n)}, 256, "256 characters"),
    (lambda n: {"SKILL.md": manual("a", "é" * n)}, 4096, "description 4096"),
    (lambda n: {"SKILL.md": "---\n" + "\nname: a\n---".rjust(n - 4, "#") + "\n# Use it"},
     64 << 10, "64 KiB"),
    (lambda n: {"entrypoint.sh": "#" * n}, 256 << 10, "262144 bytes"),
    (lambda n: {f"{index}/SKILL.md": manual("a") for index in range(n - 1)}, 200, "200 skills"),
    (lambda n: {("d" * 99 + "/") * 20 + "f" * (n - 2000): "x"}, 2048, "2048 bytes"),
    (lambda n: {"f" * n: "x"}, 255, "255 bytes"),
    (lambda n: {"zeros": bytes(n - len(manual("a")))}, 5 * MIB, "5 MiB (workspaces.skill_mib)"),
], ids=["name", "description", "front matter", "entry point", "skills", "path", "file's name",
        "unpacked"])
def test_what_a_package_holds(daemon, shared, files, most, words):
    def attempt(n):
        given = {"SKILL.md": manual("a")} | files(n)
        version = publish(daemon, given)["version"]
        shared.ensure(skills=["package"])
        sizes = shared.sh(f"find projects/package@{version} -type f -printf '%P %s\\n'")
        assert dict(map(str.split, sizes.splitlines())) == {
            name: str(len(text.encode() if isinstance(text, str) else text))
            for name, text in given.items()}

    assert_edge(daemon, attempt, most, words)


@edge(5 * MIB, "413", "5 MiB (workspaces.skill_mib)")
def test_a_package_as_it_is_sent(daemon, n):
    def package(size):
        return zipped({"SKILL.md": manual("a"), ".DS_Store": bytes(size)},
                      compression=zipfile.ZIP_STORED)

    content = package(n - len(package(0)))
    assert daemon.ok("POST", "/v1/skills", iter([content]))["size"] == len(manual("a"))


@pytest.mark.costly
@edge(50_000, "413", "50000 entries")
def test_a_packages_entries(daemon, n):
    files = {"SKILL.md": manual("a")} | dict.fromkeys((f"{index:x}" for index in range(n - 1)), "x")
    package = zipped(files, compression=zipfile.ZIP_STORED)
    assert daemon.ok("POST", "/v1/skills", package)["size"] == len(manual("a")) + n - 1


@edge(128, "400", "128 bytes")
def test_a_packages_name(daemon, shared, n):
    publish(daemon, {}, "p" * n)
    shared.ensure(skills=["p" * n])
    assert [skill["package"] for skill in shared.get("/skills")["skills"]] == ["p" * n]


def test_the_packages_of_a_workspace(daemon, workspace):
    names = [publish(daemon, {}, f"p{index}")["name"] for index in range(101)]

    def attempt(n):
        workspace.ensure(skills=names[:n])
        assert len(workspace.get("/skills")["skills"]) == n

    assert_edge(daemon, attempt, 100, "400", "up to 100")


@pytest.fixture(scope="module")
def mcp(daemon, shared):
    return Plain(daemon, **shared.identity)


def result_of(mcp, name, **arguments):
    result = mcp.call(name, **arguments)
    if result["isError"]:
        raise Refused(text_of(result))
    return result


@edge(32, "400", "1 to 32 messages")
def test_a_batch(daemon, n):
    pings = [message("ping", id=index + 1) for index in range(n)]
    assert len(daemon.ok("POST", "/mcp", json.dumps(pings))) == n


@edge(64, "400", "64 deep")
def test_the_nesting_of_a_message(daemon, n):
    ping = message("ping", {"more": json.loads(nested(n - 2))})
    assert daemon.ok("POST", "/mcp", ping)["result"] == {}


@edge(3840 << 10, "3932160 can be shown")
def test_an_image(mcp, shared, n):
    shared.write("image", picture := b"GIF89a".ljust(n, b"x"))
    (image,) = result_of(mcp, "read_file", path="image")["content"]
    assert base64.b64decode(image["data"]) == picture


@edge(20, "up to 20")
def test_links_in_one_call(mcp, shared, n):
    shared.write("a", b"")
    assert text_of(result_of(mcp, "get_file_url", paths=["a"] * n)).count("http://") == n


@pytest.mark.parametrize("fitting", ["a\n" * 2000, ("a" * 1023 + "\n") * 50],
                         ids=["lines", "bytes"])
@pytest.mark.parametrize("tool, arguments, note", [
    ("read_file", {"path": "text"}, "Continue with offset="),
    ("shell", {"command": "cat text"}, "[Output truncated"),
    ("run_code", {"code": "print(end=open('text').read())"}, "[Output truncated")],
    ids=["read_file", "shell", "run_code"])
def test_a_result_is_cut(mcp, shared, fitting, tool, arguments, note):
    shared.write("text", fitting)
    assert mcp.ok(tool, **arguments) == fitting
    shared.write("text", fitting + "a")
    assert note in mcp.ok(tool, **arguments)


@pytest.mark.parametrize("tool, arguments, usual", [
    ("grep", {"pattern": "."}, 100), ("find", {"pattern": "*"}, 1000), ("ls", {}, 500)],
    ids=["grep", "find", "ls"])
def test_a_list_is_cut(mcp, shared, tool, arguments, usual):
    shared.sh(f"mkdir {tool}; for n in {{1..{usual}}}; do echo a >{tool}/$n; done")
    whole = mcp.ok(tool, path=tool, **arguments)
    assert len(whole.splitlines()) == usual
    shared.write(f"{tool}/last", b"a")
    assert mcp.ok(tool, path=tool, **arguments).startswith(
        f"{whole}[There are more. Continue with offset={usual}")


@edge(256 * MIB, "256 MiB", beyond=257 * MIB)  # It looks once for each piece that it reads.
def test_how_far_into_a_file_a_line_is_read(mcp, shared, n):
    shared.sh(f"printf %4096s >far; truncate -s {n - 1} far; echo >>far; echo last >>far")
    assert text_of(result_of(mcp, "read_file", path="far", offset=2)) == "last\n"
