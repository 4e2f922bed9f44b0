"""The web console's pages of workspaces."""

import pytest

from browser import MARKUP, Tab, eventually
from harness import wait_until
from workspaces import DISK, Workspace


@pytest.fixture
def workspace(client):
    with Workspace(client) as made:
        yield made


def names(tab):
    return tab.role("treeitem").locator(".name").allTextContents()


def state_is(tab, state):
    eventually(tab.page.locator(".heading .badge").textContent, state)


def save(tab):
    tab.see("unsaved")
    tab.press("Control+s")
    tab.page.getByText("unsaved").waitFor(state="detached")


def test_the_lifecycle_from_creating_to_deleting(tab, client):
    script = f"echo '{MARKUP}'; [ ! -e slow ] || sleep 4104; exit 3"
    client.ok("PUT", "/v1/apps/shop", {"startup_script": script})
    tab.sign_in("workspaces?app=shop").click("New workspace")
    tab.role("textbox", "User", tab.role("dialog")).fill(MARKUP)
    tab.answer("Create")
    tab.role("heading", f"shop / {MARKUP}").waitFor()
    tab.see("No files yet")
    workspace = Workspace(client, "shop", MARKUP)
    workspace.write("slow", b"")
    tab.click("Startup log", "tab")
    tab.see("exit code 3")
    assert tab.role("log").textContent() == f"{MARKUP}\n"

    tab.role("link", "Workspaces").first().click()
    tab.role("meter", "Memory", tab.role("table")).waitFor()
    (row,) = tab.rows("Workspaces")
    assert row[:2] == [f"shop / {MARKUP}", "running"]
    assert row[2].endswith("of 2 GiB") and row[3].endswith("of 10 GiB")
    tab.field("State").selectOption("stopped")
    tab.see("No workspace matches")

    tab.go(f"workspaces/{workspace.id}")
    for button, state in ("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped"):
        tab.click(button)
        state_is(tab, state)
    # Looking at it does not wake it.
    tab.page.reload()
    for view in "Terminal", "Preview", "Files":
        tab.click(view, "tab")
        tab.see("This workspace is stopped")
    tab.click("Startup log", "tab")
    tab.see("exit code 3")
    assert workspace.get()["state"] == "stopped"

    tab.click("Archive")
    tab.answer("Archive")
    state_is(tab, "archived")
    tab.click("Start")
    tab.see("starting: prepare")
    assert tab.role("progressbar").isVisible()
    client.release(4104)
    state_is(tab, "running")
    tab.click("Delete")
    tab.answer("Delete")
    tab.see("No workspaces yet")


def test_editing_changes_only_what_was_edited(tab, workspace):
    files = {
        "windows.py": ("\ufeffa = 1\r\nb = 'é'\r\n", "\ufeffa = 1\r\nb = 'é'\r\nx\r\ny\r\nz"),
        "mixed.txt": ("a\r\nb\nc\rd\u2028", "a\r\nb\nc\rd\u2028x\ny\nz"),
        "empty": ("", "x\ny\nz")}
    for name, (before, _) in files.items():
        workspace.write(name, before.encode(), mode="750")
    workspace.write("latin.txt", "é".encode("latin-1"))
    workspace.sh("truncate -s 9M large")
    tab.sign_in(f"workspaces/{workspace.id}")
    for name, (_, after) in files.items():
        tab.click(name, "treeitem")
        tab.see(name, tab.card("Open file"))
        tab.field("File content").press("Control+End")
        tab.press("x", "Enter")
        tab.page.evaluate("""{
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", "y\\r\\nz");
            document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""")
        save(tab)
        assert workspace.read(name) == after.encode()
    assert workspace.sh("stat -c %a windows.py") == "750"
    tab.click("large", "treeitem")
    tab.see("too large to edit")
    tab.click("latin.txt", "treeitem")
    tab.see("not UTF-8 text")
    assert tab.download("Download") == ("latin.txt", b"\xe9")


def test_no_edit_is_lost_without_a_question(tab, workspace):
    workspace.sh("echo one >a; echo two >b")
    tab.sign_in("runs").go(f"workspaces/{workspace.id}")
    tab.click("a", "treeitem")
    tab.write("File content", "mine")
    for leave in (lambda: tab.click("b", "treeitem"), lambda: tab.click("Apps", "link"),
                  lambda: tab.page.evaluate("history.go(-3)")):
        leave()
        tab.see("Your changes to a are not saved")
        tab.answer("Cancel")
    tab.click("Startup log", "tab")
    tab.click("Stop")
    state_is(tab, "stopped")
    tab.click("Files", "tab")
    assert tab.lines("File content") == ["mine"] and workspace.id in tab.page.url()

    workspace.write("a", b"the agent's")
    tab.click("Save")
    tab.see("a was changed after you opened it")
    tab.answer("Cancel")
    assert workspace.read("a") == b"the agent's"
    tab.click("Save")
    tab.answer("Overwrite")
    eventually(lambda: workspace.read("a"), b"mine")

    tab.write("File content", "unwanted")
    tab.click("Secrets", "link")
    tab.answer("Discard")
    tab.see("No secrets yet")


def test_files_are_made_uploaded_moved_and_deleted(tab, workspace):
    odd = f"{MARKUP} 100%?#.txt"
    tab.sign_in(f"workspaces/{workspace.id}").click("New folder")
    tab.type("docs")
    tab.press("Enter")
    tab.upload("Upload into /workspace/docs", {odd: MARKUP.encode(), "b": b"\0\xff"})
    eventually(lambda: names(tab), ["docs", odd, "b"])
    assert workspace.read("docs/b") == b"\0\xff"
    tab.upload("Upload into /workspace/docs", {"b": b"new"})
    tab.answer("Replace")
    eventually(lambda: workspace.read("docs/b"), b"new")

    tab.click("New file")
    tab.field("Path").fill("docs/b")
    tab.press("Enter")
    tab.see("docs/b is there already")
    tab.field("Path").fill("src/main.py")
    tab.press("Enter")
    tab.write("File content", "print(1)")
    save(tab)
    assert workspace.read("src/main.py") == b"print(1)"

    tab.role("tree").focus()
    tab.press("Home", "ArrowRight", "Enter")
    eventually(lambda: tab.lines("File content"), [MARKUP])
    tab.press("ArrowLeft", "F2")
    tab.field("Path").fill("notes")
    tab.press("Enter")
    tab.see(f"notes/{odd}", tab.card("Open file"))
    tab.role("tree").press("Delete")
    tab.answer("Delete")
    eventually(lambda: names(tab), ["src", "main.py"])
    assert workspace.sh("ls") == "src"


def test_of_ten_thousand_files_only_those_in_view_are_drawn(tab, workspace):
    workspace.sh("mkdir many; cd many; touch f{1..10000} 'Odd[1]*.txt'; echo last >z")
    tab.sign_in(f"workspaces/{workspace.id}").click("many", "treeitem")
    eventually(lambda: names(tab)[:4], ["many", "f1", "f2", "f3"])
    tab.press("End", "Enter")
    eventually(lambda: tab.lines("File content"), ["last", ""])
    assert names(tab)[-3:] == ["f10000", "Odd[1]*.txt", "z"] and len(names(tab)) < 80
    tab.field("Find by name").fill("oDD[1]*")
    eventually(lambda: names(tab), ["many/Odd[1]*.txt"])


def test_the_terminal(tab, workspace):
    def enter(line):
        tab.type(line)
        tab.press("Enter")

    def columns(name):
        enter(f"stty size >{name}")
        size = wait_until(lambda: workspace.sh(f"cat {name} || true"), "it has run")
        return int(size.split()[1])

    tab.sign_in(f"workspaces/{workspace.id}").click("Terminal", "tab")
    screen = tab.page.locator(".xterm-rows")
    tab.see("#", screen)
    enter(r"printf '\e[38;2;250;200;7m%s\e[0m <b>é\n' $((6 * 7))x")
    tab.see("42x <b>é", screen)
    assert tab.page.evaluate("""getComputedStyle([...document.querySelectorAll(".xterm-rows span")]
        .find(span => span.textContent == "42x")).color""") == "rgb(250, 200, 7)"
    wide = columns("wide")
    rows = screen.locator("> div").count()
    tab.page.setViewportSize(width=1000, height=700)
    wait_until(lambda: screen.locator("> div").count() < rows, "it has shrunk")
    assert 80 < columns("narrow") < wide

    enter("yes $((9 * 9))y")
    tab.see("81y", screen)
    tab.press("Control+c")
    enter("echo $((8 * 8))y")
    tab.see("64y", screen)

    tab.press("Shift+Tab", "ArrowLeft")
    eventually(lambda: names(tab), ["narrow", "wide"])
    tab.press("ArrowRight", "Tab")
    enter("exit 5")
    tab.see("The shell has ended with exit code 5")
    tab.click("New shell")
    enter("echo $((7 * 8))")
    tab.see("56", screen)


PAGE = """<p id="out"></p><script>
    try { out.textContent = "took " + parent.sessionStorage.length }
    catch (error) { out.textContent = error.name + " at " + origin }
</script>"""


def preview(tab, target):
    tab.field("Path or port").fill(target)
    tab.press("Enter")
    return tab.page.frameLocator("iframe")


def test_previews_of_files_and_ports_are_in_another_origin(tab, workspace):
    workspace.write("site/index.html", PAGE.encode())
    workspace.exec("python3 -m http.server 3000", background=True)
    workspace.sh("until curl -so /dev/null localhost:3000; do sleep 0.05; done")
    tab.sign_in(f"workspaces/{workspace.id}?tab=Preview")
    preview(tab, "missing.html")
    tab.see("missing.html", tab.role("alert"))
    port = tab.client.events("listening")[0]["previews"].split(":")[1]
    tab.see(f"SecurityError at http://sandlot.test:{port}", preview(tab, "site/index.html"))
    assert tab.role("link", "Open in a new tab").getAttribute("href").endswith("/index.html")
    tab.see("Directory listing", preview(tab, "localhost:3000"))


def test_previews_on_the_apis_listener_have_no_origin(browser, start_daemon):
    daemon = start_daemon(workspaces_disk=DISK, previews_share_api_origin="true", runs_warm=" ")
    with Workspace(daemon) as workspace, Tab(browser, daemon) as tab:
        workspace.write("index.html", PAGE.encode())
        tab.sign_in(f"workspaces/{workspace.id}?tab=Preview")
        tab.see("SecurityError at null", preview(tab, "index.html"))
