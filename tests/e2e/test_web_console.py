"""The web console: how it is served, signing in, and the pages of settings."""

import gzip
import re
import subprocess

import pytest

from archives import zipped
from browser import MARKUP, Tab, eventually
from harness import PATIENCE, ROOT, SANDLOT, assert_refused, outputs
from platforms import NODE
from workspaces import Workspace


def get(daemon, path, **headers):
    return daemon.request(None, "GET", path, {k.replace("_", "-"): v for k, v in headers.items()})


def policy_of(daemon, **headers):
    text = get(daemon, "/", **headers).getheader("Content-Security-Policy")
    return dict(directive.split(" ", 1) for directive in text.split("; "))


def test_the_page_needs_no_key_and_has_a_strict_policy(daemon):
    page = get(daemon, "/")
    assert (page.status, page.getheader("Content-Type")) == (200, "text/html; charset=utf-8")
    assert page.getheader("X-Content-Type-Options") == "nosniff"
    (nonce,) = re.findall('nonce="([0-9a-f]{32})"', page.text)
    assert f"style-src 'self' 'nonce-{nonce}';" in page.getheader("Content-Security-Policy")
    policy = policy_of(daemon)
    assert nonce not in policy.pop("style-src")
    assert policy == {
        "default-src": "'none'", "script-src": "'self'", "connect-src": "'self'",
        "img-src": "'self' blob: data:", "base-uri": "'none'", "form-action": "'none'",
        "frame-src": f"http://{daemon.events('listening')[0]['previews']}",
        "frame-ancestors": "'none'", "require-trusted-types-for": "'script'",
        "trusted-types": "'none'"}
    assert_refused(get(daemon, "/console/index.html"), 404, "not_found", "no route")


@pytest.mark.parametrize("host, source", [
    ("Box.Lan:80", r"http://box\.lan:\d+"), ("[::1]:7263", r"http://\*:\d+"),
    ("a; script-src *", r"http://(localhost|\*):\d+")])
def test_only_a_host_that_it_can_spell_gets_into_the_policy(daemon, host, source):
    policy = policy_of(daemon, Host=host)
    assert re.fullmatch(source, policy["frame-src"]) and policy["script-src"] == "'self'"


def test_files_are_compressed_for_those_who_ask_and_sent_only_once(daemon):
    plain = get(daemon, "/console/main.js", Accept_Encoding="br, gzip; q=0")
    packed = get(daemon, "/console/main.js", Accept_Encoding="br, GZIP;q=0.5")
    assert (plain.getheader("Content-Encoding"), packed.getheader("Content-Encoding")) == (
        None, "gzip")
    assert gzip.decompress(packed.bytes) == plain.bytes
    assert packed.getheader("X-Content-Type-Options") == "nosniff"
    known = {"If_None_Match": packed.getheader("ETag")}
    assert get(daemon, "/console/main.js", **known).status == 304
    assert get(daemon, "/console/main.css", **known).status == 200


def test_the_licences_of_its_libraries_are_served(daemon):
    sections = get(daemon, "/console/notices.txt").text.split("-" * 80 + "\n")[1:]
    assert {"preact", "@codemirror/view", "@xterm/xterm", "style-mod"} <= {
        section.split()[0] for section in sections}
    assert all("Copyright" in section for section in sections)


def test_signing_in_and_out_by_keyboard_within_400_kib(tab):
    tab.page.goto(tab.url)
    assert tab.page.evaluate("isSecureContext") is False
    tab.field("API key").waitFor()
    tab.type("wrong é 表")
    tab.press("Enter")
    tab.see("This key opens no project", tab.role("alert"))
    tab.press("Control+a")
    tab.type(f" {tab.client.key} ")
    tab.press("Enter")
    tab.see(tab.client.ok("GET", "/v1/project")["name"])
    tab.field("Code").waitFor()
    sizes = tab.page.evaluate("performance.getEntries().map(entry => entry.transferSize ?? 0)")
    assert 100 << 10 < sum(sizes) < 400 << 10
    assert tab.page.evaluate("[localStorage.length, document.cookie, location.hash]") == [0, "", ""]

    # Tab indents within the editor, and leaves it after Escape.
    tab.field("Code").focus()
    tab.press("Tab")
    assert tab.lines("Code")[0].startswith("    def run")
    tab.press("Escape", "Tab")
    assert tab.page.evaluate("document.activeElement.textContent") == "Add an input"

    tab.page.reload()
    eventually(lambda: tab.lines("Code")[:1], ["    def run(inputs: Inputs) -> Outputs:"])
    assert tab.visit.report()["warningsOnLeaving"] == 1
    tab.role("button", "Sign out").press("Enter")
    tab.see("Your changes to the playground are not saved")
    tab.press("Tab", "Enter")
    tab.field("API key").waitFor()
    assert tab.page.evaluate("sessionStorage.length") == 0


def test_themes_and_empty_and_failed_pages(tab):
    def brightness():
        colour = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return "light" if int(re.findall(r"\d+", colour)[0]) > 127 else "dark"

    tab.sign_in("runs")
    assert brightness() == "light"
    tab.page.emulateMedia(colorScheme="dark")
    assert brightness() == "dark"
    tab.field("Theme").selectOption("light")
    tab.page.reload()
    tab.see("No runs yet")
    assert brightness() == "light"
    for place, text in {
        "workspaces": "No workspaces yet", "apps": "No app has settings yet",
        "skills": "No skills yet", "secrets": "No secrets yet", "nowhere/%": "no such page",
        "activity": "No run has ended", "runs/run_0": 'there is no run "run_0"',
        "workspaces/ws_0": "there is no workspace", "flows/none": "No flow is on record",
        "runs?since=soon": "since must be a time",
    }.items():
        tab.go(place)
        tab.see(text)
    tab.page.context().setOffline(True)
    tab.click("Secrets", "link")
    tab.see("Sandlot cannot be reached", tab.role("alert"))
    tab.page.context().setOffline(False)
    tab.click("Try again")
    tab.see("No secrets yet")


def test_an_apps_switch_script_skills_and_limits(tab, client):
    name = f"shop/{MARKUP}?#"
    tab.sign_in("skills").click("Publish a package")
    package = zipped({"SKILL.md": f"---\nname: notes\ndescription: '{MARKUP}'\n---\n",
                      "entrypoint.sh": "echo notes are ready"})
    for content, sign in (b"no zip", "the package is not a zip"), (package, MARKUP):
        tab.field("Zip file").setInputFiles({"name": "a.zip", "mimeType": "", "buffer": content})
        tab.answer("Publish")
        tab.see(sign)
    pinned = "notes@" + client.ok("GET", "/v1/skills")["packages"][0]["version"]

    tab.click("Apps", "link")
    tab.click("New app")
    tab.type(name)
    tab.press("Enter")
    tab.role("heading", name).waitFor()
    path = "/v1/apps/" + tab.page.url().split("#/apps/")[1]
    tab.write("Startup script", "echo hello $N")
    tab.field("notes").check()
    tab.field("Version of notes").selectOption(pinned)
    tab.field("Memory in MiB").fill("1")
    tab.click("Save")
    tab.see("limits.memory_mib must be", tab.role("alert"))
    tab.click("Runs", "link")
    tab.answer("Cancel")
    # What the form has no field for is kept, also if it is set while the form is open.
    client.ok("PUT", path, {"environment": {"N": 2**64 + 1}})
    tab.field("Memory in MiB").fill("512")
    tab.press("Control+s")
    tab.see("Saving keeps its environment")
    assert client.ok("GET", path) == {
        "name": name, "enabled": True, "startup_script": "echo hello $N", "skills": [pinned],
        "limits": {"memory_mib": 512}, "environment": {"N": 2**64 + 1}}

    with Workspace(client, name, "ann") as workspace:
        tab.click("Its workspaces", "link")
        tab.click(f"{name} / ann", "link")
        tab.click("Startup log", "tab")
        tab.see(f"hello {2**64 + 1}", tab.card("Startup script"))
        tab.see("notes are ready", tab.card(f"Skill {pinned}"))
        tab.click(name, "link")
        eventually(lambda: tab.facts(tab.card("Upgrade status")),
                   {"Current": "1", "Pending": "0", "Upgrading": "0", "Failed": "0"})
        tab.role("switch").press("Space")
        tab.see("Its agents get no workspace")
        assert workspace.call("POST", "/exec", {"command": "true"}).status == 403
        tab.role("link", "Apps").first().click()
        eventually(lambda: tab.rows("Apps"), [[name, "Off", "Yes", pinned, "1", "current"]])
        tab.role("switch").click()
        tab.page.getByRole("switch", checked=True).waitFor()
        assert workspace.sh("echo $N") == str(2**64 + 1)

        client.ok("PUT", path, {"image": "missing"})
        tab.click(name, "link")
        tab.see("missing", tab.role("alert", within=tab.card("Upgrade status")))
        workspace.sh("true")
        tab.go(f"workspaces/{workspace.id}")
        tab.see("Its upgrade failed")
        client.ok("PUT", path, {})
        tab.click("Try the upgrade again")
        tab.page.getByText("Its upgrade failed").waitFor(state="detached")
        tab.click(name, "link")
    tab.click("Delete the settings")
    tab.answer("Delete")
    tab.see("No app has settings yet")
    tab.click("Skills", "link")
    tab.click("Delete notes")
    tab.answer("Delete")
    tab.see("No skills yet")


def test_secrets_images_and_charts(tab, client):
    tab.sign_in("secrets").click("New secret")
    tab.field("Name").fill("no name")
    tab.field("Value").fill("first line\nsecond line")
    tab.answer("Store")
    tab.role("alert").waitFor()
    tab.field("Name").fill("TOKEN")
    tab.answer("Store")
    tab.role("cell", "TOKEN").waitFor()
    read = "import os\ndef run(): return {'value': os.environ['TOKEN']}"
    assert outputs(client.python(read, secrets=["TOKEN"])) == {"value": "first line\nsecond line"}
    tab.click("Delete TOKEN")
    tab.answer("Delete")
    tab.see("No secrets yet")
    assert client.python(read)["status"] == "error"

    tab.click("Activity", "link")
    eventually(lambda: [tab.facts().get(name) for name in ("Runs", "Failed")], ["2", "1"])
    bars = tab.page.getByRole("img", name="Throughput")
    assert [bars.locator(f"i.{tone}").count() for tone in ("good", "bad", "warning")] == [1, 1, 0]
    assert tab.page.getByRole("img", name="Latency").locator("i").count() >= 2
    assert tab.role("img", "Queue; the highest is 0").count() == 1

    tab.click("Images", "link")
    runtimes = client.ok("GET", "/v1/runtimes")
    tab.see("served", tab.page.getByRole("row", name=runtimes["image"]["id"]))
    python = runtimes["runtimes"][0]
    tab.field("Find a package").fill("PANDAS")
    eventually(lambda: tab.rows(f"Python {python['version']}"),
               [["pandas", python["packages"]["pandas"]]])


def test_keys_take_the_root_key_which_is_not_kept(tab, client):
    root_key = (client.directory / "data/root-key").read_text().strip()
    tab.sign_in("keys")
    for key, sign in (client.key, "takes the root key"), ("x", "not the root"), (root_key, "Label"):
        tab.field("Root key").fill(key)
        tab.press("Enter")
        tab.see(sign)
    tab.click("New key")
    tab.field("Project").fill("made-in-the-console")
    tab.field("Label").fill(MARKUP)
    tab.answer("Create")
    key = tab.role("figure", "The new key").locator("pre").textContent()
    tab.answer("Copy")
    tab.see("Copied")
    tab.press("Escape")
    made = {"Authorization": f"Bearer {key}"}
    assert client.ok("GET", "/v1/project", **made)["name"] == "made-in-the-console"
    row = tab.page.getByRole("row").filter(hasText=MARKUP)
    row.getByRole("button").click()
    tab.answer("Revoke")
    row.waitFor(state="detached")
    assert client.call("GET", "/v1/project", **made).status == 401

    assert root_key not in tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    tab.click("Runs", "link")
    tab.click("Keys", "link")
    tab.field("Root key").press("Control+v")
    assert tab.field("Root key").inputValue() == key


def test_without_workspaces_it_says_why(browser, start_daemon):
    daemon = start_daemon("--as", "dify", runs_warm=" ", previews_public_url="https://p.test/a/")
    assert policy_of(daemon)["frame-src"] == "https://p.test:443"
    with Tab(browser, daemon) as tab:
        tab.sign_in("workspaces")
        tab.see(daemon.ok("GET", "/v1/capabilities")["workspaces"]["error"]["message"])
        assert tab.role("button", "New workspace").isDisabled()


def test_its_benchmark_runs():
    report = subprocess.check_output(
        [NODE, ROOT / "bench/console.mjs", "--sandlot", SANDLOT, "--scale=0.002", "--turns=1"],
        text=True, timeout=PATIENCE)
    assert "| With 200 runs and 20 files |" in report and report.count("\n| ") > 10
