"""Both sides of each limit on a workspace's settings, commands, files and previews."""

import itertools
import json
import string

import pytest
import websockets

from harness import wait_until
from limits import MIB, Refused, Tried, assert_edge, assert_range, edge, nested, within_caps
from test_workspace_commands import converse
from workspaces import Workspace

USUAL = {"memory_mib": 800, "cpu_cores": 1, "processes": 100, "disk_mib": 1000}
MOST = {"memory_mib": 900, "cpu_cores": 3, "processes": 300, "disk_mib": 2000}
LEAST = {"memory_mib": 32, "cpu_cores": 0.05, "processes": 8, "disk_mib": 16}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    settings = {f"workspaces_{name}": value for name, value in USUAL.items()}
    settings |= {f"workspaces_max_{name}": value for name, value in MOST.items()}
    with Tried(tmp_path_factory.mktemp("workspaces"), workspaces_output_kib=1024,
               workspaces_log_mib=2, **settings) as started:
        yield started


@pytest.fixture(scope="module")
def shared(daemon):
    with Workspace(daemon) as made:
        yield made


@pytest.mark.parametrize("member", ["app", "user", "chat"])
def test_identities(daemon, member):
    def attempt(n):
        name = "é" * 100 + "x" * (n - 200)
        with Workspace(daemon, **{"scope": "chat", "chat": "c", member: name}) as workspace:
            assert workspace.record[member] == name

    assert_edge(daemon, attempt, 256, "400", "256 bytes")


def test_the_operators_limits_are_the_defaults(shared):
    assert shared.get("/usage")["limits"] == USUAL


@pytest.mark.parametrize("name", MOST)
def test_limits_that_may_be_asked_for(daemon, name):
    def attempt(n):
        with Workspace(daemon, limits={name: n}) as workspace:
            assert workspace.get("/usage")["limits"] == USUAL | {name: n}

    assert_range(daemon, attempt, LEAST[name], MOST[name], "400",
                 f"from {LEAST[name]} to {MOST[name]} (workspaces.max_{name})")


def test_the_memory_of_all_together(tmp_path):
    with Tried(tmp_path, workspaces_total_memory_mib=200) as daemon, Workspace(daemon) as workspace:
        assert workspace.exec("b'x' * (100 << 20)", language="python")["exit_code"] == 0
        error = workspace.exec("b'x' * (200 << 20)", language="python")["error"]
        assert error["kind"] == "memory" and "workspaces.total_memory_mib" in error["message"]


@pytest.mark.parametrize("name, least, most", [
    ("idle_seconds", 0.1, 365 * 86400), ("startup_timeout_seconds", 0.001, 86400)])
def test_times_that_may_be_asked_for(daemon, name, least, most):
    assert_range(daemon, lambda n: daemon.ok("PUT", "/v1/apps/asking", {name: n}), least, most,
                 "400", f"from {least} to {most}")


@pytest.mark.parametrize("name", ["image", "run_as"])
@edge(128, "400", "up to 128")
def test_the_name_in_a_setting(daemon, name, n):
    assert daemon.ok("PUT", "/v1/apps/asking", {name: "x" * n})[name] == "x" * n


@pytest.mark.parametrize("members", [{}, {"shell": "quotes"}], ids=["plain", "in a shell"])
@edge(100_000, "413", "100000 bytes")
def test_a_commands_environment(shared, members, n):
    value = "'" * (n - 1)
    assert shared.sh("printenv A", environment={"A": value}, **members) == value


@pytest.mark.costly
@edge(100_000, "413", "100000 bytes")
def test_an_environment_of_the_most_variables(daemon, n):
    names = map("".join, itertools.product("vwxyzqj", *[string.ascii_lowercase] * 3))
    variables = dict.fromkeys(itertools.islice(names, 25_000), "") | {"vaaa": "x" * (n - 100_000)}
    with Workspace(daemon, environment=variables) as workspace:
        assert workspace.sh("env | grep -c '^[a-z]\\{4\\}='") == "25000"


@edge(255, "400", "up to 255")
def test_a_variables_name(shared, n):
    assert shared.sh(f"echo ${'A' * n}", environment={"A" * n: "set"}) == "set"


@edge(256 << 10, "413", "262144 bytes")
def test_the_startup_script(daemon, n):
    with Workspace(daemon, startup_script="\necho end".rjust(n, "#")) as workspace:
        assert workspace.record["startup"]["stdout"] == "end\n"


@pytest.mark.parametrize("more", [0, 1])
def test_what_the_startup_script_prints_and_sets(daemon, more):
    script = f"""head -c {16384 + more} /dev/zero
                 printf A=%0{100_000 - len('A=') + more}d >"$SANDLOT_ENV" """
    with Workspace(daemon, startup_script=script) as workspace:
        startup = workspace.record["startup"]
        assert (startup["stdout"].count("\0"), startup["truncated"]) == (16384, bool(more))
        assert ("100000 bytes" in startup.get("environment_error", "")) == bool(more)
        assert workspace.sh("echo ${#A}") == ("0" if more else "99998")


# The daemon's own members count too.
@pytest.mark.parametrize("language, remark, end", [
    ("shell", "#", "echo end"), ("python", "#", "print('end')"),
    ("javascript", "/", "console.log('end')")])
@edge(8 * MIB - 200, "413", "8 MiB", beyond=8 * MIB)
def test_a_command(shared, language, remark, end, n):
    assert shared.post("/exec", command=f"\n{end}".rjust(n, remark), language=language)["stdout"] \
        == "end\n"


@edge(100, "400", "1 to 100")
def test_a_shells_name(shared, n):
    shared.sh("A=kept", shell="s" * n)
    assert shared.sh("echo $A", shell="s" * n) == "kept"


@edge(86400, "400", "to 86400", beyond=86400.001)
def test_a_commands_timeout(shared, n):
    assert shared.sh("echo ran", timeout_seconds=n) == "ran"


@edge(8, "400", "8 deep")
def test_the_nesting_of_a_body(shared, n):
    shared.call("POST", "/exec", f'{{"command": {nested(n - 1)}, "command": "true"}}')


@pytest.mark.parametrize("size", [200, 201])
def test_a_commands_title_is_cut(shared, size):
    assert shared.exec("#" * size)["command"] == "#" * 200 + "..." * (size > 200)


@pytest.mark.parametrize("size", [MIB, MIB + 1, 2 * MIB, 2 * MIB + 1])
def test_a_commands_tail_and_log(shared, size):
    result = shared.exec(f"head -c {size} /dev/zero | tr '\\0' @")
    assert (result["stdout"].count("@"), result["truncated"]) == (MIB, size > MIB)
    assert (f"the first {2 * MIB} are in" in result["stdout"]) == (size > 2 * MIB)
    assert shared.call("GET", f"/commands/{result['id']}/stdout").text == "@" * min(size, 2 * MIB)


@pytest.mark.parametrize("command, kept", [("true", 100), ("printf %1048576s", 32)],
                         ids=["by count", "by size"])
def test_commands_that_are_remembered(workspace, command, kept):
    ids = []

    def attempt(later):
        """The oldest go as the next one starts."""
        while len(ids) <= later:
            wait_until(lambda: not any(c["has_processes"] for c in workspace.get("/commands")[
                "commands"]), "the last is over")
            ids.append(workspace.exec(command)["id"])
        assert workspace.get(f"/commands/{ids[0]}")["exit_code"] == 0

    assert_edge(workspace.client, attempt, kept, "404", "last 100, or 32 MiB")


# The close frame says 1009, but a reset may overtake it, as the message is not read to its end.
@edge(MIB)
def test_a_message_to_a_terminal(shared, n):
    async def talk(socket, until):
        await socket.send(f"stty raw -echo; echo go$?; head -c {n} | wc -c\n")
        await until("go0")
        await socket.send(b"x" * n)
        await until(str(n))

    try:
        converse(shared, "", talk)
    except websockets.ConnectionClosed as closed:
        raise Refused(closed)


@pytest.mark.parametrize("name", ["columns", "rows"])
def test_a_terminals_size(shared, name):
    def attempt(n):
        async def talk(_, until):
            await until(f"{name} {n};")

        try:
            converse(shared, f"{name}={n}&command=stty+-a", talk)
        except websockets.InvalidHandshake as refusal:
            raise Refused(refusal)

    assert_range(shared.client, attempt, 1, 10_000, "400")


def test_a_commands_open_files(shared):
    assert shared.sh("ulimit -Hn") == "16384"
    assert shared.exec("exec 16383>/dev/null")["exit_code"] == 0
    assert shared.exec("exec 16384>/dev/null")["exit_code"] != 0


@edge(4095, "400", "4095 bytes")
def test_a_path(shared, n):
    path = "/".join(["d" * 255] * 15 + ["d" * 200, "f"]).ljust(n, "f")
    assert shared.write(path, b"a")["path"] == path and shared.read(path) == b"a"


@edge(255, "400", "too long")
def test_a_files_name(shared, n):
    assert shared.write("n" * n, b"a")["name"] == "n" * n


@pytest.mark.parametrize("grows", [False, True], ids=["is", "would be"])
def test_a_file_in_which_text_is_replaced(workspace, grows):
    def attempt(n):
        before = n - 1 if grows else n
        workspace.sh(f"printf a >f; truncate -s {before} f")
        try:
            workspace.post("/replace", path="f", old="a", new="bb" if grows else "b")
        except Refused:
            assert workspace.sh("ls -A; head -c 1 f; wc -c <f") == f"f\na{before}"
            raise
        assert workspace.sh("head -c 1 f; wc -c <f") == f"b{n}"

    assert_edge(workspace.client, attempt, 32 * MIB, "413", "32 MiB")


@pytest.fixture(scope="module")
def crowded(daemon):
    """`wide` is 20,000 directories, itself included, and `lines` has 10,001."""
    with Workspace(daemon) as workspace:
        workspace.sh("mkdir wide; perl -e 'mkdir \"wide/$_\" for 2..20000'; seq 10001 >lines")
        yield workspace


@pytest.mark.parametrize("search", [
    lambda workspace, **page: workspace.get("/list", path="wide", **page),
    lambda workspace, **page: workspace.post("/glob", pattern="*", **page),
    lambda workspace, **page: workspace.post("/grep", pattern=".", path="lines", **page),
], ids=["list", "glob", "grep"])
def test_a_page(crowded, search):
    def attempt(n, **page):
        items, next_offset = search(crowded, **page).values()
        assert len(items) == next_offset == n

    attempt(1000)
    assert_range(crowded.client, lambda n: attempt(n, limit=n), 1, 10_000, "from 1 to 10000")


def test_a_page_ends_once_it_has_8_mib(shared):
    shared.sh("yes $(printf %0400d) | head -n 600 >long")
    first = shared.post("/grep", pattern="0", path="long", context=20)
    rest = shared.post("/grep", pattern="0", path="long", context=20, offset=first["next_offset"])
    sizes = [len(json.dumps(match, separators=",:")) for match in first["matches"]]
    assert sum(sizes[:-21]) <= 8 * MIB < sum(sizes)  # Those that await their lines are finished.
    assert [match["line"] for match in first["matches"] + rest["matches"]] == list(range(1, 601))


@edge(1000, "400", "1000 names")
def test_names_that_are_excluded(crowded, n):
    names = [str(index).ljust(200, "x") for index in range(n - 1)] + ["2"]
    found = crowded.post("/glob", pattern="{2,3}", exclude=names)["entries"]
    assert [entry["path"] for entry in found] == ["wide/3"]


@edge(20, "400", "from 0 to 20")
def test_lines_around_a_match(crowded, n):
    (match,) = crowded.post("/grep", pattern="^50$", path="lines", context=n)["matches"]
    assert match["before"] + match["after"] == [str(50 + by) for by in range(-n, n + 1) if by]


@edge(20_000, "413", "20000 directories")
def test_directories_that_are_watched(crowded, n):
    path = {20_000: "wide", 20_001: "."}[n]
    connection = crowded.client.send(None, "GET", f"{crowded.url}/watch?path={path}")
    with connection.getresponse() as response:
        if response.status != 200:
            raise Refused(f"{response.status} {response.read()}")
        assert response.readline() == b"event: start\n"
    connection.close()


def test_changes_that_are_told_at_once(workspace):
    workspace.sh("mkdir watched a b; touch a/{1..999} b/{1..1000}")
    with workspace.events("/watch?path=watched") as stream:
        next(stream)
        for name, overflows in ("a", False), ("b", True):
            workspace.sh(f"mv {name} watched")
            _, told = next(stream)
            assert (len(told["changes"]), told["overflow"]) == (1000, overflows)


def test_a_directory_that_leaves_is_no_longer_watched_and_its_neighbours_are(workspace):
    workspace.sh("mkdir -p watched/{a,a/b,a-b,ab}")
    with workspace.events("/watch?path=watched") as stream:
        next(stream)
        workspace.sh("mv watched/a left")
        assert next(stream)[1]["changes"] == [{"kind": "delete", "path": "watched/a"}]
        workspace.sh("mkdir left/x left/b/x watched/a-b/x watched/ab/x")
        paths = []
        while "watched/ab/x" not in paths:
            paths += [change["path"] for change in next(stream)[1]["changes"]]
        assert paths == ["watched/a-b/x", "watched/ab/x"]


def test_the_depth_of_a_listing_and_of_a_search(shared):
    shared.sh(f"mkdir -p deep/{'d/' * 129}")

    def attempt(n):
        assert len(shared.get("/list", path="deep", depth=n)["entries"]) == n

    assert_range(shared.client, attempt, 1, 128, "400", "from 1 to 128")
    assert len(shared.post("/glob", path="deep", pattern="d")["entries"]) == 128


@pytest.mark.parametrize("size", [500, 501])
def test_a_matching_line_is_cut(shared, size):
    shared.write("line", ("😀" * size).encode())
    (match,) = shared.post("/grep", pattern=".", path="line")["matches"]
    assert match["text"] == "😀" * 500 + "..." * (size > 500)


@pytest.mark.parametrize("size, matches", [(16 * MIB, 1), (17 * MIB, 0)])
def test_how_much_of_a_line_is_searched(shared, size, matches):
    shared.sh(f"printf %{size}s%1048576s @ >line")
    assert len(shared.post("/grep", pattern="@", path="line")["matches"]) == matches


@pytest.mark.parametrize("route, character", [("/glob", "x"), ("/glob", "["), ("/grep", "x")])
def test_a_pattern(shared, route, character):
    def attempt(n):
        assert shared.post(route, pattern=character * n, path="none")["next_offset"] is None

    shared.post("/mkdir", path="none")
    assert_edge(shared.client, attempt, 32_000, "400", "32,000", beyond=33_000)
    with within_caps(shared.client), pytest.raises(Refused, match="32,000"):
        attempt(8_000_000)


@edge(86400, "400", "86400 (previews.max_ttl_seconds)")
def test_the_life_of_a_link(shared, n):
    assert shared.post("/previews", port=80, ttl_seconds=n)["url"]


def test_the_port_of_a_link(shared):
    assert_range(shared.client, lambda n: shared.post("/previews", port=n), 1, 65535,
                 "400", "from 1 to 65535")
