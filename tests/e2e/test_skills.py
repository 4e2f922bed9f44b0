"""Publishing skills, installing them, and editing one in its own workspace."""

import stat

import pytest

from archives import zipped
from harness import assert_refused
from workspaces import Workspace


def manual(name, description="Does things"):
    return f"---\nname: {name}\ndescription: {description}\n---\n# Use it\n"


def publish(client, files, query=""):
    return client.ok("POST", f"/v1/skills?{query}", zipped(files))


def path_of(package):
    return f"projects/{package['name']}@{package['version']}"


@pytest.mark.store
@pytest.mark.conformance
def test_a_published_skill_is_installed_for_an_app_and_listed(client):
    package = publish(client, {
        "skills/chart/SKILL.md": manual("chart", '"Draws: charts"'),
        "skills/表格/skill.md": manual("表格", ">\n  Reads\n  tables"),
        "skills/chart/draw": (stat.S_IFREG | 0o755, "echo drawn"),
        "entrypoint.sh": "echo $PWD >>/workspace/entered; echo ready"}, "name=office")
    assert client.ok("GET", "/v1/skills") == {"packages": [package]}
    client.ok("PUT", "/v1/apps/app", {"skills": ["office"], "startup_script": "ls projects >seen"})
    workspace, top = Workspace(client, chat="c"), f"/workspace/{path_of(package)}"
    listed = workspace.get("/skills")
    assert [(s["name"], s["description"], s["path"]) for s in listed["skills"]] == [
        ("chart", "Draws: charts", f"{top}/skills/chart/SKILL.md"),
        ("表格", "Reads tables", f"{top}/skills/表格/skill.md")]
    assert listed["packages"][0]["entrypoint"]["stdout"] == "ready\n"
    assert workspace.sh(f"{top}/skills/chart/draw", chat="c") == "drawn"
    if client.ok("GET", "/v1/capabilities")["workspaces"]["persistent_root"]:
        workspace.post("/stop")
    assert workspace.sh("cat entered seen").split() == [top, top.rsplit("/", 1)[1]]
    workspace.post("/archive")  # What it installed outside /workspace is gone.
    assert workspace.sh("cat entered").split() == [top, top]


@pytest.mark.store
def test_a_new_version_replaces_the_old_unless_that_is_pinned(client):
    old = publish(client, {"SKILL.md": manual("notes"), "n": "1"})
    follows = Workspace(client, skills=["notes"])
    pinned = Workspace(client, skills=[f"notes@{old['version']}"])
    follows.sh("mkdir projects/mine")
    new = publish(client, {"SKILL.md": manual("notes"), "n": "2"})
    assert client.ok("GET", "/v1/skills/notes") == {"versions": [new, old]}
    assert [w.sh("cat projects/*/n") for w in (follows, pinned)] == ["2", "1"]
    client.ok("DELETE", "/v1/skills/notes")
    assert follows.sh("ls -A . projects").split() == [".:", "projects", "projects:", "mine"]
    assert follows.get("/skills") == {"skills": [], "packages": []}


def test_skills_belong_to_a_project(daemon, client):
    publish(client, {"SKILL.md": manual("notes")})
    other = daemon.project()
    assert other.ok("GET", "/v1/skills") == {"packages": []}
    for response in (other.call("DELETE", "/v1/skills/notes"),
                     other.call("PUT", "/v1/apps/a", {"skills": ["notes"]}),
                     other.call("POST", "/v1/workspaces",
                                {"app": "a", "user": "u", "skills": ["notes"]})):
        assert_refused(response, 404, "not_found", 'published as "notes"')


CLEAN = {"SKILL.md": manual("报告"), "资料/说明.txt": "文", "entrypoint.sh": "true\necho ok\n"}


@pytest.mark.parametrize("content", [
    zipped({f"我的技能/{name}": text for name, text in CLEAN.items()}, "gbk"),
    zipped({name.replace("/", "\\"): text for name, text in CLEAN.items()}),
    zipped({"技能/": (stat.S_IFDIR | 0o755, ""), "__MACOSX/技能/._SKILL.md": b"\0\5\x16\7",
            "技能/.DS_Store": b"\0", ".DS_Store": b"\0"}
           | {f"技能/{name}": (stat.S_IFREG | 0o644, text) for name, text in CLEAN.items()}, "utf-8"),
    zipped(CLEAN | {"entrypoint.sh": "\ufefftrue\r\necho ok\r\n", ".git/HEAD": "x"}),
], ids=["Explorer", "PowerShell", "Finder", "Notepad"])
def test_zips_as_people_make_them_give_the_same_version(client, content):
    package = client.ok("POST", "/v1/skills", content)
    workspace = Workspace(client, skills=["报告"])
    assert workspace.sh(f"cd {path_of(package)}; find . -type f | sort").split() == [
        "./SKILL.md", "./entrypoint.sh", "./资料/说明.txt"]
    assert workspace.get("/skills")["packages"][0]["entrypoint"]["stdout"] == "ok\n"
    assert package["version"] == publish(client, CLEAN)["version"]


def test_front_matter_may_come_from_notepad(client):
    package = publish(client, {"Skill.MD": "\ufeff\r\n---\r\nName: a\r\n\r\nDESCRIPTION: b\r\n---"})
    assert package["skills"] == [{"name": "a", "description": "b", "path": "Skill.MD"}]


GOOD = {"SKILL.md": manual("a")}
BAD = {
    "not a zip": b"plain text",
    "zip cannot be read": zipped(GOOD)[:-9],
    "no SKILL.md": zipped({}),
    "front matter between": zipped({"SKILL.md": "# Title"}),
    "has no name": zipped({"SKILL.md": "---\ndescription: d\n---\n"}),
    "line 3 is not YAML": zipped({"SKILL.md": manual("a", "Use when: ever")}),
    "UTF-16": zipped({"SKILL.md": manual("a").encode("utf-16")}),
    "give it a name": zipped({"a/SKILL.md": manual("a"), "b/SKILL.md": manual("b")}),
    "letters, digits": zipped({"SKILL.md": manual("../a")}),
    "../x": zipped(GOOD | {"../x": ""}),
    "beneath a file or a link": zipped(GOOD | {"l": (stat.S_IFLNK | 0o777, "/etc"), "l/x": ""}),
    "twice": zipped(GOOD | {"./SKILL.md": ""}),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_package_is_refused_with_its_cause(client, cause):
    assert_refused(client.call("POST", "/v1/skills", BAD[cause]), 400, "invalid_request", cause)
    assert client.ok("GET", "/v1/skills") == {"packages": []}


def test_an_oversized_package_is_refused_and_leaves_no_file(start_daemon, tmp_path):
    daemon = start_daemon(workspaces_skill_mib=1)
    for content in zipped(GOOD | {"zeros": bytes(2 << 20)}), bytes(2 << 20):
        assert_refused(daemon.call("POST", "/v1/skills", content), 413, "too_large", "skill_mib")
    assert not [path for path in (tmp_path / "data/archives").rglob("*") if path.is_file()]


def test_one_that_does_not_fit_is_not_half_installed(client):
    publish(client, GOOD | {f"part{i}": b"x" * (1 << 20) for i in range(40)})
    workspace = Workspace(client, skills=["a"], limits={"disk_mib": 32})
    listed = workspace.get("/skills")
    assert listed["skills"] == [] and "disk_mib" in listed["packages"][0]["error"]
    assert workspace.sh("find . -mindepth 1") == ""
    workspace.ensure(limits={"disk_mib": 128}), workspace.post("/stop")
    assert workspace.sh("ls projects/a@* | wc -l") == "41"


@pytest.mark.store
def test_a_skill_is_edited_and_published_from_its_own_workspace(client):
    first = publish(client, {"SKILL.md": manual("notes"), "kept": "k"})
    record = client.ok("POST", "/v1/skills/notes/workspace")
    assert (record["scope"], record["skill"]) == ("skill", "notes")
    assert client.ok("POST", "/v1/skills/notes/workspace")["id"] == record["id"]
    assert client.ok("POST", "/v1/skills/notes/publish")["version"] == first["version"]

    url, user = f"/v1/workspaces/{record['id']}", Workspace(client, skills=["notes"])
    client.ok("PUT", f"{url}/files/SKILL.md", "no front matter")
    refusal = client.call("POST", "/v1/skills/notes/publish")
    assert_refused(refusal, 400, "invalid_request", "SKILL.md: it must start")
    client.ok("PUT", f"{url}/files/SKILL.md", manual("notes", "Better"))
    client.ok("POST", f"{url}/archive")
    second = client.ok("POST", "/v1/skills/notes/publish")
    assert user.get("/skills")["skills"][0]["description"] == "Better"
    assert user.read(f"{path_of(second)}/kept") == b"k"
    assert_refused(client.call("POST", "/v1/skills/x/publish"), 404, "not_found", "no workspace")
