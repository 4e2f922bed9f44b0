"""The manual's links, settings and examples, taken from its own pages."""

import json
import os
import re
import shutil
import subprocess
import urllib.request

import pytest

from archives import zipped
from harness import (BUILD, KEY, PATIENCE, ROOT, SANDLOT, Daemon, environment, fields, outputs,
                     sandlot, skip_unless)
from manual import PAGES, STRICTLY, assert_shown, blocks, commands, prose
from platforms import NODE
from workspaces import DISK, Workspace
from world import own_network

INSTALLING = "test_installing.py runs it"
# By page, and by how a block starts. Every other block is run.
NOT_RUN_HERE = {
    "README.md": {"": INSTALLING},
    "backup.md": {"": INSTALLING},
    "deployment.md": {"sandlot config": INSTALLING, "cmake": INSTALLING,
                      "docker": "needs a registry", "export": "test_compose.py does the same"},
    "backends.md": {"": "test_with_engines.py does the same"},
    "kubernetes.md": {"": "test_with_engines.py does the same"},
    "fastgpt-agents.md": {"": "test_compose.py does the same"},
    "images.md": {"docker save": "test_image_archives.py does the same"},
    "hosted-runs.md": {"": "needs AWS"},
    "hosted-workspaces.md": {"": "needs a provider"},
    "performance.md": {"": "measures for minutes"},
    "lambda.md": {"SRE.init": "is a part of SmythOS's configuration"},
    "clients.md": {"": "the clients' own tests run it"},
    "writing-code.md": {"": "has a test below"},
    "workspaces.md": {"python -m venv": "has a test below"},
}
EXAMPLES = [block for block in blocks("sh", "js", "python", "ts")
            if not block.text.startswith(tuple(NOT_RUN_HERE.get(block.page, ())))]

# A reader would leave the daemon running, and go on in another terminal.
SERVING_IN_THE_BACKGROUND = """
sandlot() {
  [[ $1 == serve ]] || { command sandlot "$@"; return; }
  (exec sandlot "$@" >log 2>&1) &
  trap "kill $!; wait" EXIT
  until grep -qs '"listening"' log; do kill -0 $! || { cat log; exit 1; }; sleep 0.05; done
}
"""


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_links_lead_to_pages_and_headings_and_the_readme_to_every_page():
    broken, reached = [], set()
    for page in PAGES:
        text = re.sub(r"`[^`\n]*`", "", prose(page))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page.name == "README.md":
                reached.add(target)
    assert broken == [] and set(PAGES) - reached <= {ROOT / "README.md"}


def test_the_source_names_only_pages_that_exist():
    found = subprocess.check_output(["grep", "-rhoIE", r"docs/[a-z-]+\.md", "src", "deploy"],
                                    cwd=ROOT, text=True)
    assert [path for path in set(found.split()) if not (ROOT / path).exists()] == []


def documented_settings():
    """Each name in a table with a column of defaults, and its default if that is a plain value."""
    heading = r"^\| (?:Setting|OpenSandbox \| Devbox) \| Default .*\n.*\n"
    for page in PAGES:
        for table in re.findall(heading + r"((?:\|.*\n)+)", prose(page), re.M):
            for row in table.splitlines():
                *names, default, _ = [cell.strip() for cell in row.split("|")[1:-1]]
                names = re.findall(r"`([^`]+)`", " ".join(names))
                values = re.sub(r", for no limit$", "", default).split(", ")
                values *= len(names) if len(values) == 1 else 1
                for index, name in enumerate(names):
                    yield name, values[index] if len(values) == len(names) else default


def test_the_reference_has_every_setting_with_its_default_and_no_other():
    actual = json.loads(subprocess.check_output([SANDLOT, "config", "--json"],
                                                env={"SANDLOT_CONFIG": os.devnull}))
    documented = dict(documented_settings())
    assert documented.keys() == actual.keys()
    wrong = {}
    for name, value in actual.items():
        said = documented[name]
        if isinstance(value, (bool, int, float)):
            # A zero may be put in words, as it stands for a rule.
            is_right = said.strip("`") == json.dumps(value) or not value and not said[0].isdigit() \
                and said != "`true`"
        elif re.fullmatch(r"`[a-z0-9.:/-]+`", said) and said.strip("`") not in actual and value:
            is_right = value in (said.strip("`"), [said.strip("`")])
        else:
            is_right = not value or said not in ("", "none", "empty")
        if not is_right:
            wrong[name] = (said, value)
    assert wrong == {}


@pytest.mark.parametrize("text", [block.text for block in blocks("toml")] + [
    re.sub(r"^#(?=\w)", "", (ROOT / "deploy/debian/sandlot.toml").read_text(), flags=re.M)],
    ids=lambda text: text.split()[0])
def test_settings_files_are_accepted(tmp_path, text):
    (tmp_path / "sandlot.toml").write_text(text)
    done = sandlot("config", config=tmp_path / "sandlot.toml")
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """At the usual address, in a network that leads nowhere."""
    skip_unless(os.geteuid() == 0, "making a network namespace needs root")
    with own_network(), Daemon(tmp_path_factory.mktemp("manual"), listen=None,
                               workspaces_disk=DISK, runs_warm="python") as daemon:
        yield daemon


def shell_environment(data_dir):
    return environment(api_key=KEY, server_data_dir=data_dir, runs_warm="python") | {
        "PATH": f"{BUILD}:{os.environ['PATH']}", "URL": "http://127.0.0.1:7263", "KEY": KEY,
        "TOKEN": "a-token", "AWS_ACCESS_KEY_ID": "default", "AWS_SECRET_ACCESS_KEY": KEY}


@pytest.mark.parametrize("page", sorted({block.page for block in EXAMPLES}))
def test_examples(served, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "node_modules").symlink_to(ROOT / "tests/sdk/node_modules")
    (tmp_path / "sales.xlsx").write_text("any bytes")
    (tmp_path / "hello.zip").write_bytes(zipped({"index.js": "exports.handler = async (e) => e"}))
    script = ""
    for index, block in enumerate(block for block in EXAMPLES if block.page == page):
        assert block.language in ("sh", "js"), f"say how to run it, or why not:\n{block.text}"
        (tmp_path / f"{index}.mjs").write_text(block.text)
        shown = "".join(f"# {line}\n" for line in re.findall(r"^// (.*)", block.text, re.M))
        script += block.text if block.language == "sh" else f"{NODE} {index}.mjs\n{shown}"
    if "$id" in script and "id=" not in script:
        script = commands("workspaces.md", "URL=") + script

    command, data_dir = ["bash", "-ac"], served.directory / "data"
    if "sandlot serve" in script:
        command, data_dir = ["unshare", "--net", *command], tmp_path / "data"
        script = f"ip link set lo up\n{script}"
    done = subprocess.run([*command, STRICTLY + SERVING_IN_THE_BACKGROUND + script], cwd=tmp_path,
                          env=shell_environment(data_dir), stdin=subprocess.DEVNULL, text=True,
                          capture_output=True, timeout=PATIENCE)
    for workspace in served.ok("GET", "/v1/workspaces")["workspaces"]:
        served.ok("DELETE", f"/v1/workspaces/{workspace['id']}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert_shown(script, done.stdout)


def test_every_example_in_the_folder_is_among_those():
    scripts = "".join(block.text for block in EXAMPLES)
    assert [folder.name for folder in (ROOT / "examples").iterdir()
            if f"flow examples/{folder.name}/flow.json" not in scripts] == []


def test_writing_code(served):
    python, javascript, files = [block.text for block in blocks("python", "js", "sh")
                                 if block.page == "writing-code.md"]
    records = [{"price": 2.5, "quantity": 4}]
    assert outputs(served.python(python, {"records": records})) == {"total": 10}
    assert outputs(served.javascript(javascript, {"records": records, "day": "2025-04-30"})) == {
        "total": 2.5, "week": "2025-04-30"}
    (sheet,) = served.python("""
        import openpyxl
        def run():
            book = openpyxl.Workbook()
            for row in ["a", "b"], [1, None], [2, "x"]:
                book.active.append(row)
            book.save("sheet.xlsx")
            return {}""")["files"]
    reply = served.python(files, {"sheet": sheet}, input_fields=fields(sheet="file"),
                          output_fields=fields(table="file"))
    assert served.download(outputs(reply)["table"]) == b",a,b\n1,2,x\n"


def test_the_startup_script(served):
    with Workspace(served, startup_script=commands("workspaces.md", "python -m venv")) as workspace:
        assert workspace.sh("command -v python") == "/opt/venv/bin/python"


def test_the_mcp_clients_configurations(served):
    http, stdio = [json.loads(block.text.replace('KEY"}', f'{KEY}"}}'))["mcpServers"]["sandlot"]
                   for block in blocks("json") if block.page == "mcp.md"]
    message = b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n'
    request = urllib.request.Request(http["url"], message, http["headers"])
    assert b'"run_code"' in urllib.request.urlopen(request).read()
    assert b'"run_code"' in subprocess.check_output(
        [stdio["command"], *stdio["args"]], input=message,
        env=environment() | stdio["env"] | {"PATH": str(BUILD)})
